"""`--follow`: a log or a folder into the journal, with its position in the same transaction."""

import asyncio
import os
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Mapping
from contextlib import closing
from pathlib import Path

import msgspec
import sqlalchemy as sql

from oddflow.data.errors import OddflowError
from oddflow.data.logging import log
from oddflow.events.events import Events
from oddflow.runtime.background import AFTER_FAULT_SECONDS, as_owner, rest
from oddflow.runtime.flows.posted import BAD_ROWS
from oddflow.sources.following import Follower
from oddflow.store.backlogs import note_backlog
from oddflow.store.journal import MOST_CAUSES, POSITIONS, note_causes
from oddflow.store.lease import Lease
from oddflow.store.notes import Notes
from oddflow.store.store import Store

POLL_SECONDS = 0.25
NO_LOG = "There is no sensor's log there yet."
NO_EVENT = "Nothing that was read there is a sensor's event."


class Followed(msgspec.Struct):
    """A folder `is_awaited` while it is empty and has never given anything, as before a sensor starts."""

    path: str
    behind_bytes: int = 0
    problem: str | None = None
    is_awaited: bool = False


FOLLOWED = Notes("followed", Followed)
HEARD = Notes("heard", float)  # when each followed path last gave events, by the clock

# Stores events and the count of what was skipped, and runs the function in the same transaction.
Put = Callable[[Events, Mapping[str, int], Lease, Callable[[sql.Connection], None]], Awaitable[None]]


class Following:
    def __init__(self, path: Path, store: Store, put: Put, stopping: asyncio.Event) -> None:
        self._path, self._put, self._stopping = path, put, stopping
        self._name = name_of(path)
        self._lease = Lease(store, f"following {self._name}")
        self._causes = deque[str](maxlen=MOST_CAUSES)  # that are not stored yet
        self._was_heard = self._has_skipped = False

    async def run(self) -> None:
        await as_owner(self._lease, self._follow, self._stopping)

    async def _follow(self) -> None:
        follower = await asyncio.to_thread(self._resume)
        shown, counted = None, _skipped_by(follower)
        log.info("following", path=self._name)
        with closing(follower):
            while not self._stopping.is_set():
                try:
                    events, state = await asyncio.to_thread(self._read, follower)
                except (OddflowError, OSError) as error:
                    await self._store(Events(), {}, Followed(self._name, problem=str(error)), None)
                    log.error("cannot follow", path=self._name, cause=str(error))
                    await rest(AFTER_FAULT_SECONDS, self._stopping)
                    return
                skipped = _skipped_by(follower)
                if events is not None or state != shown or skipped != counted or self._causes:
                    await self._store(events or Events(), skipped - counted, state, follower)
                    shown, counted = state, skipped
                if events is None:
                    await rest(POLL_SECONDS, self._stopping)

    async def _store(
        self, events: Events, skipped: Mapping[str, int], state: Followed, follower: Follower | None
    ) -> None:
        position = follower.to_bytes() if follower else b""

        def note(connection: sql.Connection) -> None:
            FOLLOWED.put(connection, self._name, state)
            note_causes(connection, self._causes)
            if events or events.is_last:
                HEARD.put(connection, self._name, time.time())
            note_backlog(connection, self._name, bool(follower and follower.is_catching_up))
            if follower:
                POSITIONS.put(connection, self._name, position)

        await self._put(events, skipped, self._lease, note)
        self._causes.clear()

    def _resume(self) -> Follower:
        with self._lease.reading() as connection:
            positions, before = POSITIONS.all(connection), FOLLOWED.get(connection, self._name)
            self._was_heard = HEARD.get(connection, self._name) is not None
        self._has_skipped = bool(before and before.problem == NO_EVENT)
        own = positions.pop(self._name, None)
        others = [
            each for name, each in positions.items() if Path(name).is_absolute()
        ]  # the rest are a broker's
        return Follower(self._path, own, self._tell, others=others)

    def _read(self, follower: Follower) -> tuple[Events | None, Followed]:
        events = follower.read()
        self._was_heard |= bool(events)
        self._has_skipped |= bool(_skipped_by(follower))
        state = Followed(self._name, follower.behind)
        if events is None and not follower.has_files:
            state.problem, state.is_awaited = NO_LOG, not self._was_heard and _is_empty_folder(self._path)
        elif self._has_skipped and not self._was_heard:
            state.problem = NO_EVENT
        return events, state

    def _tell(self, message: str) -> None:
        log.warning("while following", cause=message)
        self._causes.append(message)


def name_of(path: Path) -> str:
    """Links are not followed: Zeek's `current` is one, and may be pointed elsewhere."""
    return os.fsencode(os.path.abspath(path)).decode(errors="backslashreplace")  # noqa: PTH100


def _skipped_by(follower: Follower) -> Counter[str]:
    return follower.skipped + Counter({BAD_ROWS: follower.bad_rows})


def _is_empty_folder(path: Path) -> bool:
    """Of files. One that cannot be listed is not known to be."""
    return (
        os.access(path, os.R_OK | os.X_OK) and path.is_dir() and not any(map(Path.is_file, path.rglob("*")))
    )
