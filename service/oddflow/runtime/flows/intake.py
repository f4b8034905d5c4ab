"""A worker's side of the flows: it puts them in the journal, and asks what has come of them.

Any worker may be the one that judges the journal or follows a log. Nothing here knows of HTTP.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING

import sqlalchemy as sql

from oddflow.data.errors import BusyError, StorageError
from oddflow.data.incidents import HostProfile
from oddflow.engine import Engine
from oddflow.runtime.background import as_owner, rest
from oddflow.runtime.flows.delivery import Delivery
from oddflow.runtime.flows.following import Following
from oddflow.runtime.flows.gathering import Gathering
from oddflow.runtime.flows.status import FlowsView, StoredStatus
from oddflow.runtime.flows.verdicts import FlowScoring
from oddflow.runtime.learning.learner import Learner
from oddflow.runtime.learning.models import Models
from oddflow.runtime.learning.sample import TrafficSample
from oddflow.runtime.learning.schedule import LearningView, learning_view
from oddflow.runtime.settings import Settings
from oddflow.runtime.state.journal import POSITIONS, PROFILES, Journal, Mark, Progress
from oddflow.runtime.state.lease import Lease
from oddflow.runtime.sync import StateSync

if TYPE_CHECKING:
    from oddflow.runtime.flows.pipeline import Pipeline

# How many rows may wait in the journal. A log can wait where it is, and a shipper can send again,
# but records have been answered already.
MOST_READ_AHEAD, MOST_POSTED, MOST_GATHERED = 200_000, 1_000_000, 5_000_000
PATIENCE_SECONDS = 20  # of a listing that waits for the journal
PROFILE_SECONDS = 1
BACKLOG_ROWS = 50_000

Beside = Callable[[sql.Connection], None]


class FlowIntake:
    def __init__(
        self,
        settings: Settings,
        sync: StateSync,
        models: Models,
        engine: Callable[[], Engine],
        exchange: Callable[[], Awaitable[None]],
    ) -> None:
        self._settings, self._sync, self._models = settings, sync, models
        self._scoring = FlowScoring(settings.pipeline, sync, models, engine, exchange)
        self._learner = Learner(settings, sync, models) if settings.learn else None
        self._journal, self._stopping = Journal(settings.pipeline), asyncio.Event()
        self._lease = Lease(sync.store, f"pipeline {settings.pipeline}")
        self._pipeline: Pipeline | None = None  # while this worker is the owner
        self._answered = Mark()  # the last entry that holds flows of a request
        self._handing_over, self._refreshing = asyncio.Lock(), asyncio.Lock()
        self._profiles: tuple[float, dict[str, list[HostProfile]]] = (-PROFILE_SECONDS, {})
        self.gathering, self._stored = Gathering(), StoredStatus()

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
            if self._pipeline:
                self._pipeline.wake.set()
            await asyncio.gather(*tasks)

    @property
    def is_owner(self) -> bool:
        return self._pipeline is not None

    @property
    def is_behind(self) -> bool:
        """Whether this worker is busy with a backlog."""
        return self.is_owner and self._stored.waiting > BACKLOG_ROWS

    async def post(self, delivery: Delivery) -> None:
        """On disk when it returns."""
        if not (mark := await self._append(delivery, MOST_POSTED)):
            raise BusyError(f"busy: {MOST_POSTED:,} flows are waiting to be judged; try again")
        self._answered = max(self._answered, mark if len(delivery) else Mark())

    async def submit(self, delivery: Delivery, position: tuple[str, bytes]) -> None:
        """For the owner only. It waits for room, then stores the flows and a named position together."""
        await self._put_read(
            delivery, self._lease, lambda connection: POSITIONS.put(connection, *self._named(position))
        )

    async def position(self, name: str) -> bytes | None:
        def read() -> bytes | None:
            with self._sync.store.database.transaction() as connection:
                return POSITIONS.get(connection, self._named((name, b""))[0])

        return await self._sync.call(read)

    async def tick(self) -> None:
        await self._hand_over()
        await self.refresh()

    async def catch_up(self) -> None:
        """If this worker is the owner, the stored incidents then reflect all that it has answered."""
        await self._hand_over()
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                while not self._sync.failing and not await self._is_published(self._answered):
                    pass

    async def refresh(self) -> None:
        if self._sync.failing:
            return
        with suppress(StorageError):
            async with self._refreshing:  # an older reading must not land on a newer
                self._stored = await self._sync.call(
                    StoredStatus.read, self._sync.store.database, self._settings
                )

    def view(self) -> FlowsView:
        return self._stored.view(self.gathering.lost)

    def learning_view(self) -> LearningView | None:
        if not self._settings.learn:
            return None
        progress = self._stored.progress.get(self._journal.pipeline, Progress())
        return learning_view(
            self._stored.schedule, progress, self._settings.learn_hours, not self._models.learning
        )

    async def profiles(self) -> list[HostProfile]:
        """Those of other processes are up to a few seconds old."""
        if time.monotonic() - self._profiles[0] > PROFILE_SECONDS:
            self._profiles = time.monotonic(), await self._sync.call(self._stored_profiles)
        by_pipeline = dict(self._profiles[1])
        if self._pipeline and (own := await self._pipeline.profiles()) is not None:
            by_pipeline[self._journal.pipeline] = own
        oldest_first = sorted(
            (each for some in by_pipeline.values() for each in some), key=lambda p: p.last_seen
        )
        return list({profile.address: profile for profile in oldest_first}.values())

    async def profile(self, address: str) -> HostProfile | None:
        own = (
            await self._pipeline.ask(lambda state: state.hunter.profile(address)) if self._pipeline else None
        )
        return own or next((each for each in await self.profiles() if each.address == address), None)

    async def sample(self) -> TrafficSample:
        """A copy. In a worker that is not the owner, it is that of the last snapshot."""
        from oddflow.runtime.flows.state import sample_in

        def stored() -> TrafficSample:
            with self._sync.store.database.transaction() as connection:
                return sample_in(self._journal.snapshot(connection)[1])

        own = await self._pipeline.ask(lambda state: state.sample.copy()) if self._pipeline else None
        return await self._sync.call(stored) if own is None else own

    async def _own(self) -> None:
        from oddflow.runtime.flows.pipeline import Pipeline

        self._pipeline = Pipeline(
            self._settings, self._sync, self._lease, self._scoring, self._learner, self._stopping
        )
        try:
            await self._pipeline.run()
        finally:
            self._pipeline = None

    async def _is_published(self, mark: Mark) -> bool:
        """Waits a little. True also if there is no waiting for it, as another process is the owner."""
        if not self._pipeline or not mark.entries:
            return True
        with suppress(TimeoutError):
            await asyncio.wait_for(self._pipeline.published(mark), 0.5)
            return True
        return False

    async def _hand_over(self) -> None:
        async with self._handing_over:
            with suppress(StorageError):
                delivery = self.gathering.waiting()
                if delivery is not None and (mark := await self._append(delivery, MOST_GATHERED)):
                    self.gathering.handed_over()
                    self._answered = max(self._answered, mark)

    async def _put_read(self, delivery: Delivery, lease: Lease, beside: Beside) -> None:
        while not await self._append(delivery, MOST_READ_AHEAD, lease, beside):
            if self._stopping.is_set():
                raise StorageError("the service is stopping")
            await rest(0.1, self._stopping)

    async def _append(
        self, delivery: Delivery, most: int, lease: Lease | None = None, beside: Beside | None = None
    ) -> Mark | None:
        def write() -> Mark | None:
            body = delivery.to_bytes()
            with (lease or self._sync.store).writing() as connection:
                mark = self._journal.append(connection, body, len(delivery), delivery.skipped, most)
                if mark and beside:
                    beside(connection)
                return mark

        mark = await self._sync.call(write)
        if self._pipeline:
            self._pipeline.wake.set()
        return mark

    def _named(self, position: tuple[str, bytes]) -> tuple[str, bytes]:
        return f"{self._journal.pipeline} {position[0]}", position[1]

    def _stored_profiles(self) -> dict[str, list[HostProfile]]:
        with self._sync.store.database.transaction() as connection:
            return PROFILES.all(connection)
