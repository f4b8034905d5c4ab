"""`--follow`: a log or a folder into the journal, with its position in the same transaction."""

import asyncio
import os
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import closing
from pathlib import Path

import msgspec
import sqlalchemy as sql

from oddflow.data.errors import OddflowError
from oddflow.events.flows import Flows
from oddflow.runtime.background import AFTER_FAULT_SECONDS, as_owner, rest
from oddflow.runtime.flows.delivery import BAD_ROWS, Delivery
from oddflow.runtime.logging import log
from oddflow.runtime.state.journal import POSITIONS
from oddflow.runtime.state.lease import Lease
from oddflow.runtime.state.notes import Notes
from oddflow.runtime.state.store import Store
from oddflow.sources.following import Follower
from oddflow.sources.sensors.parser import Reading

POLL_SECONDS = 0.25


class Followed(msgspec.Struct):
    path: str
    behind_bytes: int = 0
    problem: str | None = None


FOLLOWED = Notes("followed", Followed)

# Stores a delivery, and runs the function in the same transaction.
Put = Callable[[Delivery, Lease, Callable[[sql.Connection], None]], Awaitable[None]]


class Following:
    def __init__(self, path: Path, store: Store, put: Put, stopping: asyncio.Event) -> None:
        self._path, self._put, self._stopping = path, put, stopping
        self._name = name_of(path)
        self._lease = Lease(store, f"following {self._name}")

    async def run(self) -> None:
        await as_owner(self._lease, self._follow, self._stopping)

    async def _follow(self) -> None:
        follower = await asyncio.to_thread(lambda: Follower(self._path, self._position(), _tell))
        shown, counted = None, _skipped_by(follower)
        log.info("following", path=self._name)
        with closing(follower):
            while not self._stopping.is_set():
                try:
                    reading, state = await asyncio.to_thread(self._read, follower)
                except (OddflowError, OSError) as error:
                    await self._store(Delivery(Flows.of([])), Followed(self._name, problem=str(error)), None)
                    log.error("cannot follow", path=self._name, cause=str(error))
                    await rest(AFTER_FAULT_SECONDS, self._stopping)
                    return
                skipped = _skipped_by(follower)
                if reading or state != shown or skipped != counted:
                    flows, names = reading or (Flows.of([]), [])
                    await self._store(
                        Delivery(flows, names, skipped=skipped - counted), state, follower.to_bytes()
                    )
                    shown, counted = state, skipped
                if not reading:
                    await rest(POLL_SECONDS, self._stopping)

    async def _store(self, delivery: Delivery, state: Followed, position: bytes | None) -> None:
        def note(connection: sql.Connection) -> None:
            FOLLOWED.put(connection, self._name, state)
            if position is not None:
                POSITIONS.put(connection, self._name, position)

        await self._put(delivery, self._lease, note)

    def _position(self) -> bytes | None:
        with self._lease.reading() as connection:
            return POSITIONS.get(connection, self._name)

    def _read(self, follower: Follower) -> tuple[Reading | None, Followed]:
        reading = follower.read()
        problem = None if reading or follower.has_files else "There is no sensor's log there yet."
        return reading, Followed(self._name, follower.behind, problem)


def name_of(path: Path) -> str:
    """Links are not followed: Zeek's `current` is one, and may be pointed elsewhere."""
    return os.fsencode(os.path.abspath(path)).decode(errors="backslashreplace")  # noqa: PTH100


def _skipped_by(follower: Follower) -> Counter[str]:
    return follower.skipped + Counter({BAD_ROWS: follower.bad_rows})


def _tell(message: str) -> None:
    log.warning("while following", cause=message)
