"""Records that were scored one by one, gathered into flows for the hunter."""

from collections import Counter
from itertools import groupby

import numpy as np

from oddflow.data.batch import Batch
from oddflow.events.flows import Flows
from oddflow.features.context import flows_of
from oddflow.runtime.flows.delivery import Delivery

MOST_HELD = 1_000_000  # while the journal cannot be written
# So many records become flows in about a millisecond. A thread would cost more, in turns at the interpreter.
_AT_ONCE = 1000


class Gathering:
    def __init__(self) -> None:
        self.lost = Counter[str]()
        self._batches: list[Batch] = []
        self._records = 0  # in those batches
        self._given: list[Flows] = []
        self._flows = Flows.of([])

    def add(self, batch: Batch) -> None:
        if any(batch.contexts):
            self._batches.append(batch)
            self._records += len(batch)
            if self._records >= _AT_ONCE:
                self._convert()

    def add_flows(self, flows: Flows) -> None:
        """Of records that came with them."""
        self._given.append(flows)

    def waiting(self) -> Delivery | None:
        """They stay here until they are handed over."""
        self._convert()
        if self._given:
            flows, self._given = Flows.joined([self._flows, *self._given]), []
            self.lost["records that the hunter missed while the state was unavailable"] += len(
                flows[MOST_HELD:]
            )
            self._flows = flows[:MOST_HELD]
        return Delivery(self._flows.by_start(), scored=True) if len(self._flows) else None

    def handed_over(self) -> None:
        self._flows = Flows.of([])

    def _convert(self) -> None:
        batches, self._batches, self._records = self._batches, [], 0
        for _, alike in groupby(batches, lambda batch: batch.schema):
            batch = Batch.joined(alike)
            flows, rows = flows_of(batch)
            self._given.append(
                flows[~np.array(batch.synthetic, bool)[rows]] if any(batch.synthetic) else flows
            )
