"""Sorting by start time in bounded memory. Sensors write connections roughly as they end."""

import heapq
import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from typing import IO, Generic, Literal, NamedTuple, TypeVar

import numpy as np

from oddflow.events.events import Events
from oddflow.events.table import EventTable

RUN_ROWS = 200_000  # sorted in memory; longer input goes through a temporary file
PAGE_ROWS = 8192
_LEAST_PAGES = 8  # merged in one step

Part = TypeVar("Part", bound=EventTable)


class _Page(NamedTuple):
    start: float  # of its first row
    offset: int  # in the temporary file, which also settles ties


class StartOrder(Generic[Part]):
    """A stable sort: add every part, then iterate once."""

    def __init__(self, run_rows: int = RUN_ROWS, page_rows: int = PAGE_ROWS) -> None:
        self._run_rows, self._page_rows = run_rows, page_rows
        self._parts: list[Part] = []
        self._pages: list[_Page] = []
        self._rows = 0
        self._spill: IO[bytes] | None = None

    def add(self, *parts: Part) -> None:
        for part in filter(len, parts):
            self._parts.append(part)
            self._rows += len(part)
            if self._rows >= self._run_rows:
                self._write_run()

    def __iter__(self) -> Iterator[Part]:
        if self._spill:
            with self._spill as spill:
                if self._parts:
                    self._write_run()
                yield from self._merge(spill)
        elif self._parts:
            yield self._sorted_run()

    def _sorted_run(self) -> Part:
        run = self._parts[0].joined(self._parts)
        self._parts, self._rows = [], 0
        return run.by_start()

    def _write_run(self) -> None:
        # The file has no name, so nothing else can write what is unpickled from it.
        self._spill = self._spill or tempfile.TemporaryFile()  # noqa: SIM115
        for page in self._sorted_run().pieces(self._page_rows):
            self._pages.append(_Page(page.start.item(0), self._spill.tell()))
            pickle.dump(page, self._spill, pickle.HIGHEST_PROTOCOL)

    def _merge(self, spill: IO[bytes]) -> Iterator[Part]:
        """Reads pages in the order in which they begin. Whatever comes before the next one is ready."""
        pages, at = [*sorted(self._pages), _Page(np.inf, 0)], 0
        held: list[tuple[_Page, Part]] = []  # at most one page of each run is left over
        while at < len(self._pages):
            until = min(at + max(_LEAST_PAGES, len(held) // 4), len(self._pages))
            for page in pages[at:until]:
                spill.seek(page.offset)
                held.append((page, pickle.load(spill)))
            at, following, ready, left_over = until, pages[until], [], []
            for page, rows in sorted(held, key=lambda each: each[0].offset):
                ties: Literal["left", "right"] = "right" if page.offset < following.offset else "left"
                cut = int(np.searchsorted(rows.start, following.start, ties))
                ready += [rows[:cut]] if cut else []
                left_over += [(page, rows[cut:])] if cut < len(rows) else []
            held = left_over
            yield ready[0].joined(ready).by_start()


class SortedEvents:
    """Add every part, then iterate once. The kinds come side by side, in pieces that are each in order."""

    def __init__(self) -> None:
        self._orders: dict[str, StartOrder[EventTable]] = defaultdict(StartOrder)
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def add(self, events: Events) -> None:
        self._count += len(events)
        for table in events.tables:
            self._orders[table.kind].add(table)

    def __iter__(self) -> Iterator[Events]:
        pieces = [
            (piece for part in order for piece in part.pieces(PAGE_ROWS)) for order in self._orders.values()
        ]
        return map(Events, heapq.merge(*pieces, key=lambda piece: piece.start.item(0)))
