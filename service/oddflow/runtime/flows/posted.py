"""What is posted: a sensor's own lines, the events that `watch` ships, and records that name their ends."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import Self

import msgspec
import numpy as np

from oddflow.data.batch import Batch
from oddflow.data.errors import RecordError
from oddflow.data.verdicts import Rejection, Verdict
from oddflow.events.events import Events
from oddflow.events.flows import Flows
from oddflow.events.one_way import OneWayRecords
from oddflow.features.context import flows_of
from oddflow.sources.sensors.reader import SensorReader

BAD_ROWS = "bad rows"
MOST_ERRORS = 20
_EMPTY_ARRAY = re.compile(rb"\s*\[\s*\]\s*")


class Receipt(msgspec.Struct):
    """What was taken.

    `errors` holds the first bad rows. A body that is `repeated` was counted the first time.
    """

    flows: int  # one-way records too
    names: int  # events of any other kind
    bad_rows: int = 0
    skipped: dict[str, int] = {}
    errors: list[Rejection] = []
    repeated: bool = False

    @classmethod
    def of(cls, events: Events) -> Self:
        flows = len(events[Flows]) + len(events[OneWayRecords])
        return cls(flows, len(events) - flows)


def read_lines(text: bytes) -> tuple[Events, Receipt]:
    """Each body stands alone, since any worker may get the next."""
    reader, errors = SensorReader(), list[Rejection]()

    def reject(line: int, error: RecordError) -> None:
        if len(errors) < MOST_ERRORS:
            errors.append(Rejection.of(error, line))

    events = reader.read_whole(b"" if _EMPTY_ARRAY.fullmatch(text) else text, reject)
    return events, msgspec.structs.replace(
        Receipt.of(events), bad_rows=reader.bad_rows, skipped=dict(reader.skipped), errors=errors
    )


MOST_HELD = 1_000_000  # while the journal cannot be written
# So many records become flows in about a millisecond. A thread would cost more, in turns at the interpreter.
_AT_ONCE = 1000


class Gathering:
    """Records that have had their verdicts, as flows with their p-values."""

    def __init__(self) -> None:
        self.lost = Counter[str]()
        self.has_real = False  # whether any record was not demo traffic
        self._answered: list[tuple[Batch, Sequence[Verdict]]] = []
        self._records = 0  # in those
        self._flows: list[Flows] = []

    def add(self, batch: Batch, verdicts: Sequence[Verdict]) -> None:
        self.has_real = self.has_real or not all(batch.synthetic)
        if any(batch.contexts):
            self._answered.append((batch, verdicts))
            self._records += len(batch)
            if self._records >= _AT_ONCE:
                self._convert()

    def take(self) -> Flows:
        self._convert()
        flows, self._flows = Flows.joined(self._flows), []
        return flows

    def put_back(self, flows: Flows) -> None:
        self.lost["records that the hunter missed while the state was unavailable"] += len(flows[MOST_HELD:])
        self._flows.insert(0, flows[:MOST_HELD])

    def _convert(self) -> None:
        answered, self._answered, self._records = self._answered, [], 0
        for _, alike in groupby(answered, lambda pair: pair[0].schema):
            batches, verdicts = zip(*alike, strict=True)
            batch = Batch.joined(batches) if batches[1:] else batches[0]
            flows, rows = flows_of(batch)
            flows.p_value = np.fromiter([each.p_value for some in verdicts for each in some], float)[rows]
            self._flows.append(
                flows[~np.array(batch.synthetic, bool)[rows]] if any(batch.synthetic) else flows
            )
