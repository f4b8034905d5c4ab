"""Stopping on SIGTERM or Ctrl-C, between two pieces of work if possible."""

import asyncio
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

GRACE_SECONDS = 5


@asynccontextmanager
async def until_signalled() -> AsyncIterator[asyncio.Event]:
    """A signal sets the event. If the block has not ended a few seconds later, it is cancelled."""
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()

    def stop() -> None:
        if not stopping.is_set():
            stopping.set()
            deadline.reschedule(loop.time() + GRACE_SECONDS)

    try:
        async with asyncio.timeout(None) as deadline:
            for number in (signal.SIGINT, signal.SIGTERM):
                loop.add_signal_handler(number, stop)
            yield stopping
    except TimeoutError:
        if not deadline.expired():
            raise
    finally:
        stopping.set()
