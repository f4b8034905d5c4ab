"""Events of any kinds, as they come from a sensor and go through the pipeline."""

from collections.abc import Iterable, Sequence
from typing import Self, TypeVar

import numpy as np

from oddflow.data.arrays import Floats, Mask
from oddflow.events.flows import Flows
from oddflow.events.one_way import OneWayRecords
from oddflow.events.protocols import PROTOCOLS
from oddflow.events.table import EventTable

KEPT_KINDS: dict[str, type[EventTable]] = {Flows.kind: Flows, **{each.kind: each for each in PROTOCOLS}}
KINDS = KEPT_KINDS | {OneWayRecords.kind: OneWayRecords}

OfKind = TypeVar("OfKind", bound=EventTable)


class Events:
    """One table for each kind that there is any of."""

    def __init__(self, *tables: EventTable, is_last: bool = False) -> None:
        self.is_last = is_last  # their source has ended, so nothing should wait for more
        by_kind = (
            [table for table in tables if type(table) is kind and len(table)] for kind in KINDS.values()
        )
        self.tables = [parts[0].joined(parts) if parts[1:] else parts[0] for parts in by_kind if parts]

    @classmethod
    def joined(cls, parts: Iterable["Events"]) -> Self:
        return cls(*(table for part in parts for table in part.tables))

    def __len__(self) -> int:
        return sum(map(len, self.tables))

    def __getitem__(self, kind: type[OfKind]) -> OfKind:
        for table in self.tables:
            if isinstance(table, kind):
                return table
        return kind.of([])

    def but(self, kind: type[EventTable], *instead: EventTable) -> "Events":
        return Events(*(table for table in self.tables if not isinstance(table, kind)), *instead)

    def by_start(self) -> "Events":
        return Events(*(table.by_start() for table in self.tables))

    def times(self) -> Floats:
        """Each event's place in the order, table after table."""
        return np.concatenate([np.empty(0), *(table.start - table.lead_seconds for table in self.tables)])

    def take(self, chosen: Mask) -> "Events":
        """`chosen` has an item for each of `times`."""
        masks = np.split(chosen, np.cumsum([len(table) for table in self.tables]))
        return Events(
            *(table if mask.all() else table[mask] for table, mask in zip(self.tables, masks, strict=False))
        )

    def cut(self, times: Sequence[float] | Floats) -> list["Events"]:
        """Of events in start order: the pieces before, between and after these times."""
        places = [
            [0, *np.searchsorted(table.start - table.lead_seconds, times).tolist(), len(table)]
            for table in self.tables
        ]
        return [
            Events(*(table[at[piece] : at[piece + 1]] for table, at in zip(self.tables, places, strict=True)))
            for piece in range(len(times) + 1)
        ]

    def split(self) -> tuple["Events", "Events"]:
        """In two of about one size, where there are two or more."""
        is_early = np.zeros(len(self), bool)
        is_early[np.argsort(self.times(), kind="stable")[: len(self) // 2]] = True
        return self.take(is_early), self.take(~is_early)
