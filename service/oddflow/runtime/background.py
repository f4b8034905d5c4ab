"""When background work is done, and by which process."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress

from oddflow.data.errors import StorageError
from oddflow.data.logging import log
from oddflow.store.lease import Lease, LeaseLostError

RETRY_SECONDS = 1.0
AFTER_FAULT_SECONDS = 10.0


class Pace:
    """A chore rests for a multiple of what it cost, so it takes a bounded share of the time."""

    def __init__(self, least_seconds: float, multiple: float, most_seconds: float = math.inf) -> None:
        self._least, self._multiple, self._most = least_seconds, multiple, most_seconds
        self.cost, self._started, self._done = 0.0, 0.0, time.monotonic()

    @property
    def wait(self) -> float:
        """Seconds until it is due."""
        seconds = min(max(self._least, self._multiple * self.cost), self._most)
        return max(0.0, self._done + seconds - time.monotonic())

    @contextmanager
    def timing(self) -> Iterator[None]:
        self._started = time.monotonic()
        yield
        self._done = time.monotonic()
        self.cost = self._done - self._started

    def discount(self, seconds: float) -> None:
        """Within `timing`: they were spent waiting in vain, which is no reason to rest."""
        self._started += seconds


async def rest(seconds: float, unless: asyncio.Event) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await unless.wait()


async def as_owner(
    lease: Lease,
    job: Callable[[], Awaitable[None]],
    stopping: asyncio.Event,
    tried: asyncio.Event | None = None,
) -> None:
    """Do the job whenever no other process does. After any failure it starts over, from what is stored.

    `tried` is set once it is known whether this process has the job.
    """
    while not stopping.is_set():
        pause = RETRY_SECONDS
        try:
            try:
                is_taken = await asyncio.to_thread(lease.take)
            finally:
                if tried:
                    tried.set()
            if is_taken:
                await job()
        except StorageError:
            pass  # the worker's own exchange reports it
        except LeaseLostError as error:
            log.warning("another process took over", job=str(error))
        except Exception:
            log.exception("background work failed")
            pause = AFTER_FAULT_SECONDS
        finally:
            await asyncio.to_thread(lease.release)
        await rest(pause, stopping)
