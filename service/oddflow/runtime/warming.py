"""Loading, or on the first run compiling, every kernel that a request can need."""

from dataclasses import replace

from oddflow.data.batch import Batch
from oddflow.data.kdd import EXAMPLE
from oddflow.data.records import convert_record
from oddflow.engine import Engine, Policy
from oddflow.hunting.hunter import Rules
from oddflow.model.bundle import Bundle
from oddflow.pipeline.pipeline import Pipeline
from oddflow.runtime.monitoring.counters import Counters
from oddflow.runtime.monitoring.drift import DriftWatch
from oddflow.sources.formats import peek
from oddflow.sources.tables.reading import read_table
from oddflow.sources.text import chunks


def warm_up(bundle: Bundle, policy: Policy) -> None:
    """Judge an odd record on an engine that is then thrown away."""
    engine = Engine(bundle, replace(policy, frozen=False))
    extremes = {feature.name: feature.maximum for feature in bundle.schema.numeric}
    fields = {**bundle.schema.example, **extremes, "source": bundle.provenance.source}
    record = convert_record(fields, bundle.schema)
    engine.triage.apply([engine.triage.draft(record, "attack")])
    for observer in (Counters().observe, DriftWatch(bundle, engine.detector).observe):
        engine.observer = observer
        for name in bundle.detectors:
            engine.judge(Batch.of([record]), name)


def warm_up_hunter() -> None:
    from oddflow.hunting.demo import demo_site

    pipeline, restored = (Pipeline(Rules(conversations=1024)) for _ in range(2))
    [day], _ = demo_site().as_logs()
    morning, evening = day.split()
    pipeline.step(morning)
    pipeline.pause()
    restored.restore(pipeline.to_bytes())
    restored.step(evening)
    restored.pause()  # its pool of samples is full, and so is collected


def warm_up_readers() -> None:
    from oddflow.events.flows import Flow, Flows
    from oddflow.features.derive import Deriver

    head, text = peek(chunks(iter([(",".join(map(str, EXAMPLE.values())) + "\n").encode() * 200])))
    list(read_table(head, text))
    Deriver().derive(Flows.of([Flow(0, 0, "::1", 1, "::1", 2)]))
    warm_up_hunter()
