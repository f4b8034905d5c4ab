"""Sorting connections by start time in bounded memory. Sensors write them roughly as they end."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO, NamedTuple

import numpy as np

from oddflow.data.flows import Flows

RUN_ROWS = 200_000  # sorted in memory; longer input goes through a temporary file
PAGE_ROWS = 4096


class _Page(NamedTuple):
    start: float  # of its first connection
    rank: int  # of its first connection, among all those written; it settles ties
    offset: int


def in_start_order(
    parts: Iterable[Flows], run_rows: int = RUN_ROWS, page_rows: int = PAGE_ROWS
) -> Iterator[Flows]:
    """A stable sort, in pieces of at most `page_rows`."""
    runs = _sorted_runs(parts, run_rows)
    run = next(runs)
    if len(run) < run_rows:
        yield from run.pieces(page_rows)
        return
    # The file has no name, so nothing else can write what is unpickled here.
    with tempfile.TemporaryFile() as spill:
        pages, rank, runs = [], 0, chain([run], runs)
        for run in runs:
            for piece in run.pieces(page_rows):
                pages.append(_Page(piece.start.item(0), rank, spill.tell()))
                pickle.dump(piece, spill, pickle.HIGHEST_PROTOCOL)
                rank += len(piece)
        for ready in _merge(sorted(pages), spill):
            yield from ready.pieces(page_rows)


def _sorted_runs(parts: Iterable[Flows], run_rows: int) -> Iterator[Flows]:
    """Only the last is shorter than `run_rows`."""
    run, rows = [], 0
    for part in parts:
        run.append(part)
        rows += len(part)
        if rows >= run_rows:
            yield Flows.joined(run).by_start()
            run, rows = [], 0
    yield Flows.joined(run).by_start()


def _merge(pages: list[_Page], spill: IO[bytes]) -> Iterator[Flows]:
    """Reads pages in the order in which they begin. Whatever comes before the next one is ready."""
    parts, ranks, left_over = [], np.empty(0, int), 0
    for page, following in zip(pages, [*pages[1:], _Page(np.inf, 0, 0)], strict=True):
        spill.seek(page.offset)
        parts.append(pickle.load(spill))
        ranks = np.concatenate([ranks, page.rank + np.arange(len(parts[-1]))])
        if len(ranks) < 2 * left_over and following.start < np.inf:
            continue  # sorting the left-overs again must be worth it
        pool = Flows.joined(parts)
        order = np.lexsort((ranks, pool.start))
        tied = (pool.start == following.start) & (ranks < following.rank)
        ready, rest = np.split(order, [np.count_nonzero((pool.start < following.start) | tied)])
        yield pool[ready]
        parts, ranks, left_over = [pool[rest]], ranks[rest], len(rest)
