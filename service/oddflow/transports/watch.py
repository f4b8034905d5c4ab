"""From a growing log to a service or a broker. Nothing is lost, and nothing counts twice."""

import asyncio
import hashlib
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, closing
from pathlib import Path

import msgspec

from oddflow.data.errors import OddflowError
from oddflow.data.files import write_atomically
from oddflow.data.records import to_json
from oddflow.events.events import Events
from oddflow.runtime.stopping import until_signalled
from oddflow.sources.folders import COMPRESSED, role_of
from oddflow.sources.following import Follower
from oddflow.sources.following.position import decoded
from oddflow.store.location import local_folder, made

POLL_SECONDS = 0.2


class Sink(ABC):
    """Where a log goes, in parcels. Whoever gets one twice counts it once."""

    takes_protocols = True
    is_catching_up = False  # more follows the parcels at hand at once

    def resume(self, follower: Follower, saved: list[bytes]) -> None:  # noqa: B027
        """Before anything new is read."""

    def saved(self) -> list[bytes]:
        """What it must remember beside the position."""
        return []

    @abstractmethod
    def parcels(self, events: Events) -> list[bytes]:
        """Runs in another thread, while earlier parcels are delivered."""

    @abstractmethod
    async def deliver(self, parcel: bytes) -> list[bytes]:
        """Returns the smaller parcels to send in its place, if it was too large."""


class _Saved(msgspec.Struct, omit_defaults=True):
    position: msgspec.Raw = msgspec.Raw()  # version 0.1's file is the bare position
    # From before the position. They are saved before they are sent, so that after a crash the same ones are.
    parcels: list[bytes] = []
    sink: list[bytes] = []
    unsent: list[bytes] = []  # version 0.2's parcels


def position_file(log: Path, destination: str) -> Path:
    name = hashlib.sha256(repr((str(log.absolute()), destination.rstrip("/"))).encode()).hexdigest()[:16]
    return made(local_folder(None)) / f"watch-{name}.json"


def related_positions(log: Path, destination: str) -> list[Path]:
    """Those of the folders above it, and of whatever is under it, which may have sent the same files."""
    paths = [*log.absolute().parents, *(log.rglob("*") if log.is_dir() else ())]
    return [place for path in paths if (place := position_file(path, destination)).exists()]


async def watch(
    log: Path,
    place: Path,
    connecting: AbstractAsyncContextManager[Sink],
    tell: Callable[[str], None],
    once: bool,
    related: Sequence[Path] = (),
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
        if not (log.is_dir() or sink.takes_protocols) and role_of(log) == "protocols":
            raise OddflowError(f"{log} holds names, not connections; `watch` takes conn.log or eve.json")
        follower, saved = _resume(log, place, related, sink, tell)
        with closing(follower):
            if not follower.has_files:
                if once and not place.exists():
                    raise OddflowError(f"{log}: No such file or directory")
                tell(f"waiting for {log} to appear")
            await _send(saved, sink, place)
            await _follow(follower, sink, place, stopping, once)
    for reason, count in (follower.skipped - follower.losses).items():
        tell(f"skipped {count:,} {reason}")
    if bad_rows := follower.bad_rows:
        raise OddflowError(f"bad rows were left out: {bad_rows:,}")
    if once and follower.losses:
        raise OddflowError("; ".join(f"{what}: {count:,}" for what, count in follower.losses.items()))


async def _follow(follower: Follower, sink: Sink, place: Path, stopping: asyncio.Event, once: bool) -> None:
    def read() -> tuple[Events | None, _Saved, bool]:
        events = follower.read()
        if events is None and once and not follower.is_waiting:
            events = Events(is_last=True)
        parcels = sink.parcels(Events() if events is None else events)
        return (
            events,
            _Saved(msgspec.Raw(follower.to_bytes()), parcels, sink.saved()),
            follower.is_catching_up,
        )

    position, ahead = b"", asyncio.create_task(asyncio.to_thread(read))
    try:
        while True:
            events, saved, sink.is_catching_up = await asyncio.shield(ahead)
            if not (is_over := stopping.is_set() or (events is not None and events.is_last)):
                if events is None:
                    await asyncio.sleep(POLL_SECONDS)
                ahead = asyncio.create_task(asyncio.to_thread(read))
            if saved.parcels or bytes(saved.position) != position:
                position = bytes(saved.position)
                await _send(saved, sink, place)
            if is_over:
                return
    finally:
        await asyncio.gather(ahead, return_exceptions=True)


async def _send(saved: _Saved, sink: Sink, place: Path) -> None:
    def save() -> None:
        write_atomically(place, to_json(saved), 0o600)

    save()
    had_parcels = bool(saved.parcels)
    while saved.parcels:
        saved.parcels[:1] = smaller = await sink.deliver(saved.parcels[0])
        if smaller:
            save()
    if had_parcels:
        save()


def _resume(
    log: Path, place: Path, related: Sequence[Path], sink: Sink, tell: Callable[[str], None]
) -> tuple[Follower, _Saved]:
    saved, others = _load(place), {bytes(each.position): each for each in map(_load, related)}
    saved_at = place.stat().st_mtime if place.exists() else 0
    follower = Follower(log, bytes(saved.position), tell, sink.takes_protocols, saved_at, list(others))
    sink.resume(follower, saved.sink)
    parcels = []
    for each in (saved, *(others[position] for position in follower.caught_up_with)):
        parcels += each.parcels
        if each.unsent:
            from oddflow.store.upgrades.schema_2 import events_in

            parcels += sink.parcels(Events.joined(map(events_in, each.unsent)))
    return follower, _Saved(msgspec.Raw(follower.to_bytes()), parcels, sink.saved())


def _load(place: Path) -> _Saved:
    if not place.exists():
        return _Saved()
    try:
        saved = msgspec.json.decode(content := place.read_bytes(), type=_Saved)
        saved.position = saved.position or msgspec.Raw(content)
        decoded(bytes(saved.position))
    except (msgspec.DecodeError, UnicodeError, OddflowError):
        raise OddflowError(f"{place} is not a saved position; remove it to start over") from None
    return saved
