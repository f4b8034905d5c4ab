"""Loading, or on the first run compiling, every kernel that a request can need."""

from dataclasses import replace

from oddflow.batch import Batch
from oddflow.bundle import Bundle
from oddflow.engine import Engine, Policy
from oddflow.features import EXAMPLE
from oddflow.monitoring.counters import Counters
from oddflow.monitoring.drift import DriftWatch
from oddflow.readers.json_array import elements
from oddflow.records import convert_record


def warm_up(bundle: Bundle, policy: Policy) -> None:
    """Judge an odd record on an engine that is then thrown away."""
    engine = Engine(bundle, replace(policy, frozen=False))
    record = convert_record({**EXAMPLE, "src_bytes": 1e15, "source": bundle.provenance.source})
    engine.desk.apply([engine.desk.draft(record, "attack")])
    for observer in (Counters().observe, DriftWatch(bundle, engine.detector).observe):
        engine.observer = observer
        for name in bundle.detectors:
            engine.judge(Batch.of([record]), name)
    elements(b"[]", 1)
