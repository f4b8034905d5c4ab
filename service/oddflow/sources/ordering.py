"""Sorting by start time in bounded memory. Sensors write connections roughly as they end."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, Generic, Literal, NamedTuple, TypeVar

import numpy as np

from oddflow.events.table import Columns

RUN_ROWS = 200_000  # sorted in memory; longer input goes through a temporary file
PAGE_ROWS = 8192
_LEAST_PAGES = 8  # merged in one step

Rows = TypeVar("Rows", bound=Columns)


class _Page(NamedTuple):
    start: float  # of its first row
    offset: int  # in the temporary file, which also settles ties


class StartOrder(Generic[Rows]):
    """A stable sort: add every part, then iterate once."""

    def __init__(self, run_rows: int = RUN_ROWS, page_rows: int = PAGE_ROWS) -> None:
        self._run_rows, self._page_rows = run_rows, page_rows
        self._parts: list[Rows] = []
        self._pages: list[_Page] = []
        self._rows = 0
        self._spill: IO[bytes] | None = None

    def add(self, *parts: Rows) -> None:
        for part in filter(len, parts):
            self._parts.append(part)
            self._rows += len(part)
            if self._rows >= self._run_rows:
                self._write_run()

    def __iter__(self) -> Iterator[Rows]:
        if self._spill:
            with self._spill as spill:
                if self._parts:
                    self._write_run()
                yield from self._merge(spill)
        elif self._parts:
            yield self._sorted_run()

    def _sorted_run(self) -> Rows:
        run = self._parts[0].joined(self._parts)
        self._parts, self._rows = [], 0
        return run.by_start()

    def _write_run(self) -> None:
        # The file has no name, so nothing else can write what is unpickled from it.
        self._spill = self._spill or tempfile.TemporaryFile()  # noqa: SIM115
        for page in self._sorted_run().pieces(self._page_rows):
            self._pages.append(_Page(page.start.item(0), self._spill.tell()))
            pickle.dump(page, self._spill, pickle.HIGHEST_PROTOCOL)

    def _merge(self, spill: IO[bytes]) -> Iterator[Rows]:
        """Reads pages in the order in which they begin. Whatever comes before the next one is ready."""
        pages, at = [*sorted(self._pages), _Page(np.inf, 0)], 0
        held: list[tuple[_Page, Rows]] = []  # at most one page of each run is left over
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


def in_start_order(
    parts: Iterable[Rows], run_rows: int = RUN_ROWS, page_rows: int = PAGE_ROWS
) -> Iterator[Rows]:
    order: StartOrder[Rows] = StartOrder(run_rows, page_rows)
    for part in parts:
        order.add(part)
    yield from order
