"""`--follow`: a log or a folder into the journal, with its position in the same transaction."""

import asyncio
import os
import time
from collections import Counter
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
from oddflow.store.journal import POSITIONS
from oddflow.store.lease import Lease
from oddflow.store.notes import Notes
from oddflow.store.store import Store

POLL_SECONDS = 0.25


class Followed(msgspec.Struct):
    path: str
    behind_bytes: int = 0
    problem: str | None = None


FOLLOWED = Notes("followed", Followed)
HEARD = Notes("heard", float)  # when each followed path last gave events, by the clock

# Stores events and the count of what was skipped, and runs the function in the same transaction.
Put = Callable[[Events, Mapping[str, int], Lease, Callable[[sql.Connection], None]], Awaitable[None]]


class Following:
    def __init__(self, path: Path, store: Store, put: Put, stopping: asyncio.Event) -> None:
        self._path, self._put, self._stopping = path, put, stopping
        self._name = name_of(path)
        self._lease = Lease(store, f"following {self._name}")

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
                if events is not None or state != shown or skipped != counted:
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
            if events or events.is_last:
                HEARD.put(connection, self._name, time.time())
            note_backlog(connection, self._name, bool(follower and follower.is_catching_up))
            if follower:
                POSITIONS.put(connection, self._name, position)

        await self._put(events, skipped, self._lease, note)

    def _resume(self) -> Follower:
        with self._lease.reading() as connection:
            positions = POSITIONS.all(connection)
        own = positions.pop(self._name, None)
        others = [
            each for name, each in positions.items() if Path(name).is_absolute()
        ]  # the rest are a broker's
        return Follower(self._path, own, _tell, others=others)

    def _read(self, follower: Follower) -> tuple[Events | None, Followed]:
        events = follower.read()
        problem = None if events is not None or follower.has_files else "There is no sensor's log there yet."
        return events, Followed(self._name, follower.behind, problem)


def name_of(path: Path) -> str:
    """Links are not followed: Zeek's `current` is one, and may be pointed elsewhere."""
    return os.fsencode(os.path.abspath(path)).decode(errors="backslashreplace")  # noqa: PTH100


def _skipped_by(follower: Follower) -> Counter[str]:
    return follower.skipped + Counter({BAD_ROWS: follower.bad_rows})


def _tell(message: str) -> None:
    log.warning("while following", cause=message)
