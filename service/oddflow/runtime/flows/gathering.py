"""Records that were scored one by one, gathered into flows for the hunter, away from each request's path."""

import asyncio
from collections import Counter
from itertools import groupby

import numpy as np

from oddflow.data.batch import Batch
from oddflow.data.flows import Flows
from oddflow.features.context import flows_of
from oddflow.runtime.flows.delivery import Delivery

MOST_HELD = 1_000_000  # while the journal cannot be written


class Gathering:
    def __init__(self) -> None:
        self.lost = Counter[str]()
        self._batches: list[Batch] = []
        self._given: list[Flows] = []
        self._flows = Flows.of([])

    def add(self, batch: Batch) -> None:
        if any(batch.contexts):
            self._batches.append(batch)

    def add_flows(self, flows: Flows) -> None:
        """Of records that came with them."""
        self._given.append(flows)

    async def waiting(self) -> Delivery | None:
        """They stay here until they are handed over."""
        if self._batches or self._given:
            batches, given, self._batches, self._given = self._batches, self._given, [], []
            flows = Flows.joined([self._flows, *given, await asyncio.to_thread(_flows_of, batches)])
            self.lost["records that the hunter missed while the state was unavailable"] += len(
                flows[MOST_HELD:]
            )
            self._flows = flows[:MOST_HELD]
        return Delivery(self._flows.by_start(), scored=True) if len(self._flows) else None

    def handed_over(self) -> None:
        self._flows = Flows.of([])


def _flows_of(batches: list[Batch]) -> Flows:
    parts = []
    for _, alike in groupby(batches, lambda batch: batch.schema):
        batch = Batch.joined(alike)
        flows, rows = flows_of(batch)
        parts.append(flows[~np.array(batch.synthetic, bool)[rows]])
    return Flows.joined(parts)
