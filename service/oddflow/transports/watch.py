"""From a growing log to a service or a broker. The position is saved only after delivery."""

import asyncio
import hashlib
import sys
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, closing
from pathlib import Path
from typing import Any

import msgspec

from oddflow.data.errors import OddflowError
from oddflow.data.files import write_atomically
from oddflow.data.records import to_json
from oddflow.runtime.state.location import local_folder, made
from oddflow.runtime.stopping import until_signalled
from oddflow.sources.folders import role_of
from oddflow.sources.following import Follower
from oddflow.sources.following.names import COMPRESSED
from oddflow.sources.sensors.parser import Reading

POLL_SECONDS = 0.2


class Sink(ABC):
    """Where a log goes, in parcels that are each delivered whole."""

    takes_names = False
    drops_repeats = False  # of a parcel. Each is then saved before it is sent, so a crash repeats no row
    refused = 0  # rows

    def warm_up(self, follower: Follower) -> None:  # noqa: B027
        """Before anything new is read."""

    @abstractmethod
    def parcels(self, reading: Reading) -> list[Any]:
        """Runs in another thread, while earlier parcels are delivered."""

    @abstractmethod
    async def deliver(self, parcel: Any) -> None: ...

    @abstractmethod
    def to_bytes(self, parcel: Any) -> bytes: ...

    @abstractmethod
    def from_bytes(self, content: bytes) -> Any: ...


class _Saved(msgspec.Struct, omit_defaults=True):
    position: msgspec.Raw = msgspec.Raw()  # version 0.1's file is the bare position
    unsent: list[bytes] = []  # parcels from before the position, if `watch` had to stop among them


def position_file(log: Path, destination: str) -> Path:
    name = hashlib.sha256(repr((str(log.absolute()), destination.rstrip("/"))).encode()).hexdigest()[:16]
    return made(local_folder(None)) / f"watch-{name}.json"


async def watch(
    log: Path,
    place: Path,
    connecting: AbstractAsyncContextManager[Sink],
    tell: Callable[[str], None],
    once: bool,
) -> None:
    if log.suffix in COMPRESSED or str(log) == "-":
        raise OddflowError(
            f"{log}: `watch` follows a plain file or a folder; `oddflow replay` sends the rest"
        )
    if log.is_file():
        log.open("rb").close()
    place = place.absolute()
    sys.setswitchinterval(0.0002)  # how long the thread that reads ahead may hold up each step of a request
    async with until_signalled() as stopping, connecting as sink:
        if not (log.is_dir() or sink.takes_names) and role_of(log) == "names":
            raise OddflowError(f"{log} holds names, not connections; `watch` takes conn.log or eve.json")
        follower, unsent = _resume(log, place, sink, tell)
        with closing(follower):
            if not follower.has_files:
                if once and not place.exists():
                    raise OddflowError(f"{log}: No such file or directory")
                tell(f"waiting for {log} to appear")
            await _send(unsent, follower.to_bytes(), sink, place)
            sink.warm_up(follower)
            await _follow(follower, sink, place, stopping, once)
    for reason, count in (follower.skipped - follower.losses).items():
        tell(f"skipped {count:,} {reason}")
    if bad_rows := follower.bad_rows + sink.refused:
        raise OddflowError(f"bad rows were left out: {bad_rows:,}")
    if once and follower.losses:
        raise OddflowError("; ".join(f"{what}: {count:,}" for what, count in follower.losses.items()))


async def _follow(follower: Follower, sink: Sink, place: Path, stopping: asyncio.Event, once: bool) -> None:
    def read() -> tuple[list[Any] | None, bytes]:
        reading = follower.read()
        if not reading and once and not follower.is_waiting and len(last := follower.flush()):
            reading = Reading(last, [])
        return sink.parcels(reading) if reading else None, follower.to_bytes()

    saved, ahead = b"", asyncio.create_task(asyncio.to_thread(read))
    try:
        while True:
            parcels, position = await asyncio.shield(ahead)
            is_over = stopping.is_set() or (parcels is None and once and not follower.is_waiting)
            if not is_over:
                if parcels is None:
                    await asyncio.sleep(POLL_SECONDS)
                ahead = asyncio.create_task(asyncio.to_thread(read))
            if parcels or position != saved:
                await _send(parcels or [], saved := position, sink, place)
            if is_over:
                return
    finally:
        await asyncio.gather(ahead, return_exceptions=True)


async def _send(parcels: list[Any], position: bytes, sink: Sink, place: Path) -> None:
    def save() -> None:
        write_atomically(place, to_json(_Saved(msgspec.Raw(position), list(map(sink.to_bytes, waiting)))))

    waiting = deque(parcels)
    if waiting and sink.drops_repeats:
        save()
    try:
        while waiting:
            await sink.deliver(waiting[0])
            waiting.popleft()
    finally:
        if len(waiting) < len(parcels) or not parcels:
            save()


def _resume(log: Path, place: Path, sink: Sink, tell: Callable[[str], None]) -> tuple[Follower, list[Any]]:
    if not place.exists():
        return Follower(log, None, tell, sink.takes_names), []
    content = place.read_bytes()
    try:
        saved = msgspec.json.decode(content, type=_Saved)
        position, saved_at = bytes(saved.position) or content, place.stat().st_mtime
        return Follower(log, position, tell, sink.takes_names, saved_at), list(
            map(sink.from_bytes, saved.unsent)
        )
    except (msgspec.DecodeError, UnicodeError, OddflowError):
        raise OddflowError(f"{place} is not a saved position; remove it to start over") from None
