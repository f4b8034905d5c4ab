"""Sorting connections by start time in bounded memory. Sensors write them roughly as they end."""

import heapq
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from operator import attrgetter
from typing import IO

import msgspec

from oddflow.logs.connection import Connection

RUN_ROWS = 200_000  # sorted in memory; longer input goes through a temporary file
_PAGE_ROWS = 256

by_start = attrgetter("start")
_decode = msgspec.msgpack.Decoder(list[Connection]).decode


def in_start_order(connections: Iterable[Connection], run_rows: int = RUN_ROWS) -> Iterator[Connection]:
    """A stable sort: connections that start together keep the order of the log."""
    source = iter(connections)
    run = sorted(islice(source, run_rows), key=by_start)
    if len(run) < run_rows:
        yield from run
        return
    with tempfile.TemporaryFile() as spill:
        runs = []
        while run:
            runs.append(_write(run, spill))
            run.clear()
            run = sorted(islice(source, run_rows), key=by_start)
        yield from heapq.merge(*(chain.from_iterable(_read(pages, spill)) for pages in runs), key=by_start)


def _write(run: list[Connection], spill: IO[bytes]) -> list[tuple[int, int]]:
    pages = (
        msgspec.msgpack.encode(run[start : start + _PAGE_ROWS]) for start in range(0, len(run), _PAGE_ROWS)
    )
    return [(spill.tell(), spill.write(page)) for page in pages]


def _read(pages: list[tuple[int, int]], spill: IO[bytes]) -> Iterator[list[Connection]]:
    for offset, size in pages:
        spill.seek(offset)
        yield _decode(spill.read(size))
