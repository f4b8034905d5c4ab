"""Loading, or on the first run compiling, every kernel that a request can need."""

from dataclasses import replace

from oddflow.batch import Batch
from oddflow.bundle import Bundle
from oddflow.engine import Engine, Policy
from oddflow.features import EXAMPLE
from oddflow.monitoring.counters import Counters
from oddflow.monitoring.drift import DriftWatch
from oddflow.readers.formats import peek, read_table
from oddflow.readers.json_array import read_json_array
from oddflow.readers.text import chunks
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
    list(read_json_array(b"[]", 1))


def warm_up_readers() -> None:
    from oddflow.logs.connection import Connections
    from oddflow.logs.derive import Deriver

    head, text = peek(chunks(iter([(",".join(map(str, EXAMPLE.values())) + "\n").encode() * 200])))
    list(read_table(head, text))
    Deriver().derive(Connections.of([(0, None, "::1", 1, "::1", 2, "tcp", "SF", 0, 0, 0, None, "zeek")]))
