"""Events as they arrive, to events in start order: stitched, and each once.

Sensors write a connection when it ends, and each log comes by itself. So events are held for as long as more
keep coming, and how they were cut into files, reads or requests changes nothing.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import numpy as np

from oddflow.events.copies import Copies
from oddflow.events.events import Events
from oddflow.events.flows import Flows
from oddflow.events.one_way import OneWayRecords
from oddflow.events.stitching import Stitcher

MOST_HELD = 1 << 18  # beyond which the earlier half goes on
COPIES = "second copies of connections"
OTHER_COPIES = "second copies of other events"


class SavedOrder(msgspec.Struct):
    held: bytes = b""
    waiting: list[bytes] = []
    copies: list[bytes] = []


class Order:
    """`now` is by the clock. Whatever is left out is counted in `skipped`."""

    def __init__(self, skipped: Counter[str]) -> None:
        self._skipped, self._copies, self.stitcher = skipped, Copies(), Stitcher(skipped)
        self._parts: list[Events] = []
        self.held = 0

    def add(self, events: Events, now: float = 0) -> Events:
        """Returns those that can be held no longer."""
        self._parts.append(events)
        self.held += len(events)
        if events.is_last:
            return self.pause()
        if self.held < MOST_HELD:
            return Events()
        times = np.concatenate([part.times() for part in self._parts])
        # One-way records are stitched further ahead, so that their flows are there in time.
        release_until, stitch_until = np.nextafter(np.quantile(times, [0.5, 0.75], method="lower"), np.inf)
        return self._release(release_until, stitch_until, now)

    def pause(self, now: float = math.inf) -> Events:
        """All that is held, but for one-way records whose source may yet send their other half."""
        return self._release(math.inf, math.inf, now)

    def saved(self) -> SavedOrder:
        from oddflow.events import arrow

        return SavedOrder(
            arrow.to_bytes(Events.joined(self._parts)), self.stitcher.saved(), self._copies.saved()
        )

    def restore(self, saved: SavedOrder) -> None:
        from oddflow.events import arrow

        self._parts = [arrow.from_bytes(saved.held)] if saved.held else []
        self.held = sum(map(len, self._parts))
        self.stitcher.restore(saved.waiting)
        self._copies.restore(saved.copies)

    def _release(self, until: float, stitch_until: float, now: float) -> Events:
        held = Events.joined(self._parts).by_start()
        due, later = Events(held[OneWayRecords]).cut([stitch_until])
        flows = self.stitcher.add(due[OneWayRecords], now)
        ready, kept = held.but(OneWayRecords, flows).by_start().cut([until])
        self._parts, self.held = [kept, later], len(kept) + len(later)
        return Events(*map(self._without_copies, ready.tables))

    def _without_copies(self, table: Any) -> Any:
        if isinstance(table, Flows) and table.sensor.min() != table.sensor.max():
            table = table[np.lexsort((table.sensor, table.start))]  # so that the same copy always stays
        if copies := int((is_copy := self._copies.among(table)).sum()):
            self._skipped[COPIES if isinstance(table, Flows) else OTHER_COPIES] += copies
        return table[~is_copy] if copies else table


def in_order(parts: Iterable[Events], skipped: Counter[str]) -> Iterator[Events]:
    """Of input that ends."""
    order = Order(skipped)
    for events in parts:
        yield order.add(events)
    yield order.pause()
