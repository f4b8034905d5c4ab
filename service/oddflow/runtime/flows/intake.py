"""A worker's side of the events: it puts them in the journal, and asks what has come of them.

Any worker may be the one that judges the journal or follows a log. Nothing here knows of HTTP.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress

import sqlalchemy as sql

from oddflow.data.errors import BusyError, StorageError
from oddflow.data.incidents import HostProfile
from oddflow.data.times import HOUR
from oddflow.engine import Engine
from oddflow.events.events import Events
from oddflow.events.home import Home
from oddflow.hunting.profiles import is_called, machine_in
from oddflow.runtime.background import as_owner, rest
from oddflow.runtime.flows.following import Following
from oddflow.runtime.flows.owner import Owner
from oddflow.runtime.flows.posted import Gathering
from oddflow.runtime.flows.status import EventsView, FlowsView, StoredStatus, events_view
from oddflow.runtime.learning.models import Models
from oddflow.runtime.learning.schedule import LearningView, learning_view
from oddflow.runtime.settings import Settings
from oddflow.runtime.sync import StateSync
from oddflow.store.backlogs import SHIPPER, note_backlog
from oddflow.store.event_files import EventFolder
from oddflow.store.journal import (
    AWAITED,
    POSITIONS,
    PROFILES,
    PROGRESS,
    SENT_RECORDS,
    Entry,
    Journal,
    Mark,
    Progress,
    Settled,
    note_causes,
)
from oddflow.store.lease import Lease
from oddflow.store.store import Store

# How many rows may wait in the journal. A log can wait where it is, and a shipper can send again,
# but records have been answered already.
MOST_READ_AHEAD, MOST_POSTED, MOST_GATHERED = 400_000, 1_000_000, 5_000_000
PATIENCE_SECONDS = 20  # of a listing that waits for the journal
PROFILE_SECONDS = 1

Beside = Callable[[sql.Connection], None]


class FlowIntake:
    def __init__(
        self, settings: Settings, sync: StateSync, models: Models, engine: Callable[[], Engine]
    ) -> None:
        self._settings, self._sync, self._models, self._engine = settings, sync, models, engine
        self.folder = EventFolder(settings.event_folder)
        self._journal, self._stopping = Journal(settings.pipeline), asyncio.Event()
        self._lease = Lease(sync.store, f"pipeline {settings.pipeline}")
        self._owner: Owner | None = None  # while this worker is that
        self._answered = 0  # the last entry that holds events of a request
        self._settled = Settled()  # as far as this worker knows
        self._handing_over, self._refreshing = asyncio.Lock(), asyncio.Lock()
        self._profiles: tuple[float, dict[str, list[HostProfile]]] = (-PROFILE_SECONDS, {})
        self.gathering, self.stored = Gathering(), StoredStatus()
        self._home = list(settings.home)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self.refresh()
        followers = [
            Following(path, self._sync.store, self._put_read, self._stopping)
            for path in self._settings.follow
        ]
        tried = asyncio.Event()
        jobs = [as_owner(self._lease, self._own, self._stopping, tried), *(each.run() for each in followers)]
        tasks = list(map(asyncio.create_task, jobs))
        try:
            await tried.wait()  # so that the first listing knows whom to wait for
            yield
        finally:
            await self._hand_over()
            self._stopping.set()
            if self._owner:
                self._owner.wake.set()
            await asyncio.gather(*tasks)

    @property
    def is_owner(self) -> bool:
        return self._owner is not None

    @property
    def scores_records(self) -> bool:
        """False if it follows logs or gets flows, and has never been sent a real record."""
        has_flows = self._settings.follow or any(each.received for each in self.stored.arrivals.values())
        return self.gathering.has_real or self.stored.was_sent_records or not has_flows

    async def post(
        self,
        events: Events,
        skipped: Mapping[str, int],
        key: bytes,
        is_catching_up: bool | None,
        causes: Sequence[str] = (),
    ) -> bool:
        """On disk when it returns. False if a request with this key was taken before.

        Only `watch` says whether it is catching up. No listing waits for what it sends then.
        """

        def is_new(connection: sql.Connection) -> bool:
            if is_catching_up is not None:
                note_backlog(connection, "watch", is_catching_up)
            elif events and events.times().max() < time.time() - HOUR:
                note_backlog(connection, SHIPPER, True)
            note_causes(connection, causes)
            return not (events and self._journal.is_repeat(connection, key))

        mark = await self._append(events, skipped, MOST_POSTED, self._sync.store, is_new)
        if mark and (events or events.is_last) and not is_catching_up:
            self._answered = max(self._answered, mark.entries)
        return mark is not None

    async def submit(
        self, events: Events, skipped: Mapping[str, int], position: tuple[str, bytes], is_catching_up: bool
    ) -> None:
        """For a partition's owner. It waits for room, then stores the events with a named position."""

        def note(connection: sql.Connection) -> None:
            POSITIONS.put(connection, *self._named(position))
            note_backlog(connection, self._journal.pipeline, is_catching_up)

        await self._put_read(events, skipped, self._lease, note)

    async def position(self, name: str) -> bytes | None:
        def read() -> bytes | None:
            with self._sync.store.database.transaction() as connection:
                return POSITIONS.get(connection, self._named((name, b""))[0])

        return await self._sync.call(read)

    async def tick(self) -> None:
        await self._hand_over()
        await self.refresh()

    async def catch_up(self) -> None:
        """Waits until the stored incidents reflect all that this worker has answered, or heard of."""
        await self._hand_over()
        wanted = Settled(self._answered, 0 if self._settings.partition else self._sync.alerts_revision)
        with suppress(TimeoutError, StorageError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                while not (self._sync.failing or self._settled.covers(wanted)):
                    await self._wait_for(wanted)

    async def refresh(self) -> None:
        if self._sync.failing:
            return
        with suppress(StorageError):
            async with self._refreshing:  # an older reading must not land on a newer
                self.stored = await self._sync.call(
                    StoredStatus.read, self._sync.store.database, self._settings
                )
        if (home := [*self._settings.home, *self.stored.site.entries.home]) != self._home:
            self._home, self._sync.store.home = home, Home(home)

    def view(self) -> FlowsView:
        return self.stored.view(self.gathering.lost)

    def learning_view(self) -> LearningView | None:
        if not self._settings.learn:
            return None
        progress = self.stored.progress.get(self._journal.pipeline, Progress())
        return learning_view(
            self.stored.schedule, progress, self._settings.learn_hours, not self._models.learning
        )

    async def profiles(self) -> list[HostProfile]:
        """Those of other processes are up to a few seconds old."""
        own = await self._owner.profiles() if self._owner else None
        if own is not None and self.stored.progress.keys() <= {self._journal.pipeline}:
            return sorted(own, key=lambda each: each.last_seen)
        if time.monotonic() - self._profiles[0] > PROFILE_SECONDS:
            self._profiles = time.monotonic(), await self._sync.call(self._stored_profiles)
        by_pipeline = self._profiles[1] | ({} if own is None else {self._journal.pipeline: own})
        oldest_first = sorted(
            (each for some in by_pipeline.values() for each in some), key=lambda p: p.last_seen
        )
        return list({machine_in(profile): profile for profile in oldest_first}.values())

    async def profile(self, address: str) -> HostProfile | None:
        own = await self._owner.profiles(address) if self._owner else None
        known = (each for each in own or await self.profiles() if is_called(each, address))
        return max(known, key=lambda each: (each.address == address, each.last_seen), default=None)

    async def events_view(self) -> EventsView:
        """While the database is away, it knows only the settings."""
        view = EventsView(keep_days=self._settings.keep_days, keep_gb=self._settings.keep_gb)
        with suppress(StorageError):
            if not self._sync.failing:
                view = await self._sync.call(
                    events_view, self._sync.store.database, self._settings, self.stored
                )
        if not view.problem and (problem := self.folder.breaker.problem):
            view.problem = f"Events cannot be read just now: {problem}"
        return view

    async def _own(self) -> None:
        self._owner = Owner(
            self._settings, self._sync, self._lease, self._models, self._engine, self.folder, self._stopping
        )
        try:
            await self._owner.run()
        finally:
            self._owner = None

    async def _wait_for(self, wanted: Settled) -> None:
        """A little while. An owner in another process is asked through the state."""

        def ask() -> Settled:
            name = self._journal.pipeline
            with self._sync.store.database.transaction() as connection:
                settled, awaited = (
                    (PROGRESS.get(connection, name) or Progress()).settled,
                    AWAITED.get(connection, name),
                )
            if not (settled.covers(wanted) or (awaited and awaited.covers(wanted))):
                with self._sync.store.writing() as connection:
                    AWAITED.put(connection, name, wanted)
            return settled

        if self._owner:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._owner.settled(wanted), 0.5)
                self._settled = wanted
        else:
            self._settled = await self._sync.call(ask)
            await asyncio.sleep(0 if self._settled.covers(wanted) else 0.02)

    async def _hand_over(self) -> None:
        async with self._handing_over:
            if self.gathering.has_real and not (self.stored.was_sent_records or self._sync.failing):
                with suppress(StorageError):
                    await self._sync.call(self._note_records)
            if len(flows := self.gathering.take()):
                try:
                    mark = await self._append(Events(flows), {}, MOST_GATHERED, self._sync.store)
                    self._answered = max(self._answered, mark.entries if mark else 0)
                except (StorageError, BusyError):
                    self.gathering.put_back(flows)

    async def _put_read(
        self, events: Events, skipped: Mapping[str, int], lease: Lease, beside: Beside
    ) -> None:
        def note(connection: sql.Connection) -> bool:
            beside(connection)
            return True

        while not self._stopping.is_set():
            with suppress(BusyError):
                await self._append(events, skipped, MOST_READ_AHEAD, lease, note)
                return
            await rest(0.1, self._stopping)
        raise StorageError("the service is stopping")

    async def _append(
        self,
        events: Events,
        skipped: Mapping[str, int],
        most_waiting: int,
        writer: Lease | Store,
        before: Callable[[sql.Connection], bool] = lambda _: True,
    ) -> Mark | None:
        """`before` runs in the same transaction, and may call it off."""

        def write() -> Mark | None:
            entry = Entry.of(events)
            with writer.writing() as connection:
                return (
                    self._journal.append(connection, entry, skipped, most_waiting)
                    if before(connection)
                    else None
                )

        mark = await self._sync.call(write)
        if self._owner:
            self._owner.wake.set()
        return mark

    def _note_records(self) -> None:
        with self._sync.store.writing() as connection:
            SENT_RECORDS.put(connection, self._journal.pipeline, True)

    def _named(self, position: tuple[str, bytes]) -> tuple[str, bytes]:
        return f"{self._journal.pipeline} {position[0]}", position[1]

    def _stored_profiles(self) -> dict[str, list[HostProfile]]:
        with self._sync.store.database.transaction() as connection:
            return PROFILES.all(connection)
