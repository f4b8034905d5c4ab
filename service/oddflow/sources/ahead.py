"""Reading the next files while one is taken in. Arrow and the decompressors let other threads run."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import Generic, TypeVar

Item = TypeVar("Item")

MOST_THREADS = 4  # more would only wait for the interpreter
ITEMS_AHEAD = 16  # of each stream


def read_ahead(streams: Iterable[Iterator[Item]]) -> Iterator[Item]:
    """As `chain.from_iterable`, with a stream under way for each core. No item may be None."""
    threads = min(len(os.sched_getaffinity(0)), MOST_THREADS)
    if threads == 1:
        yield from chain.from_iterable(streams)
        return
    starting, started = map(_Ahead, streams), deque[_Ahead[Item]]()
    try:
        started.extend(islice(starting, threads))
        while started:
            yield from iter(started[0].take, None)
            started.popleft().stop()
            started.extend(islice(starting, 1))
    finally:
        for each in started:
            each.stop()


class _Ahead(Generic[Item]):
    def __init__(self, stream: Iterator[Item]) -> None:
        self._stream, self._thread = stream, ThreadPoolExecutor(1)
        self._coming = deque(self._ask() for _ in range(ITEMS_AHEAD))

    def take(self) -> Item | None:
        self._coming.append(self._ask())
        return self._coming.popleft().result()

    def stop(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _ask(self) -> Future[Item | None]:
        return self._thread.submit(lambda: next(self._stream, None))
