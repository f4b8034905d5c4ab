"""The journal's one owner: it hunts through each entry, has it scored, and stores what follows.

Hunting runs in threads and scoring in short slices on the event loop, so requests go on being answered.
"""

import asyncio
import ctypes
import time
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeVar

from oddflow.data.batch import Batch
from oddflow.data.errors import StorageError
from oddflow.data.incidents import HostProfile, Incident
from oddflow.runtime.background import RETRY_SECONDS, Pace, rest
from oddflow.runtime.flows.delivery import Delivery
from oddflow.runtime.flows.state import FlowState
from oddflow.runtime.flows.verdicts import FlowScoring
from oddflow.runtime.learning.learner import Learner
from oddflow.runtime.learning.sample import TrafficSample
from oddflow.runtime.logging import log
from oddflow.runtime.settings import Settings
from oddflow.runtime.state.journal import PROFILES, PROGRESS, USAGE, Journal, Mark, Progress
from oddflow.runtime.state.lease import Lease
from oddflow.runtime.sync import StateSync

POLL_SECONDS = 0.25  # for what other processes have put in the journal
QUICK_SECONDS = 0.05
MOST_UNPUBLISHED_ROWS = 100_000
# A restart repeats the work since the last snapshot: a few seconds of it, or twenty times a snapshot's cost.
LEAST_WORK_SECONDS, WORK_MULTIPLE = 5.0, 20

Result = TypeVar("Result")


class Pipeline:
    def __init__(
        self,
        settings: Settings,
        sync: StateSync,
        lease: Lease,
        scoring: FlowScoring,
        learner: Learner | None,
        stopping: asyncio.Event,
    ) -> None:
        self._settings, self._sync, self._lease, self._scoring = settings, sync, lease, scoring
        self._learner, self._stopping, self._journal = learner, stopping, Journal(settings.pipeline)
        self.wake, self._turn, self._publication = asyncio.Event(), asyncio.Lock(), asyncio.Event()
        self._state: FlowState | None = None  # made when it is first needed, as that loads the kernels
        self._progress, self._failed = Progress(), Counter[str]()
        self._mark = self._awaited = Mark()  # how far it has hunted, and how far a caller waits for
        self._published = self._snapshot = self._profiled = self._shared = Mark()  # how far each is stored
        self._unsaved: dict[str, Incident] = {}
        self._others: list[bytes] = []  # the other partitions' usage
        self._work_seconds = 0.0
        self._publishing, self._snapshotting = Pace(0.2, 25), Pace(30, 30)
        self._profiling, self._sharing = Pace(2, 50), Pace(1, 20)

    async def run(self) -> None:
        await self._call(self._resume)
        try:
            while not self._stopping.is_set():
                self.wake.clear()
                found = await self._call(self._read)
                for mark, body in found:
                    await self._judge(mark, body)
                if not self._is_replaying:
                    await self._do_chores()
                if not found:
                    due = self._publishing.wait if self._mark > self._published else POLL_SECONDS
                    await rest(min(due, POLL_SECONDS), self.wake)
            if not self._is_replaying and self._mark > self._snapshot:
                await self._take_snapshot()
        finally:
            if self._learner:
                await self._learner.stop()

    async def published(self, mark: Mark) -> None:
        """Returns once the incidents that follow from the journal up to here are stored."""
        self._awaited = max(self._awaited, mark)
        while self._published < mark:
            self.wake.set()
            await self._publication.wait()

    async def ask(self, question: Callable[[FlowState], Result]) -> Result | None:
        """None if it holds nothing yet, or not all that it held before a restart."""
        async with self._turn:
            if self._state and not self._is_replaying:
                return await asyncio.to_thread(question, self._state)
        return None

    async def profiles(self) -> list[HostProfile] | None:
        """None also on a large site, where the stored ones must do."""
        if self._profiling.cost > QUICK_SECONDS:
            return None
        return await self.ask(lambda state: state.hunter.profiles())

    @property
    def _is_replaying(self) -> bool:
        """Whether it is reading again what it had judged before a restart."""
        return self._mark < self._progress.mark

    async def _call(self, action: Callable[..., Result], *arguments: Any) -> Result:
        """It outwaits a failing database, which is cheaper than starting over."""
        while True:
            try:
                async with self._turn:
                    return await self._sync.call(action, *arguments)
            except StorageError:
                if self._stopping.is_set():
                    raise
                await rest(RETRY_SECONDS, self._stopping)

    async def _judge(self, mark: Mark, body: bytes) -> None:
        started = time.monotonic()
        delivery, batch = await self._call(self._take, mark, body)
        if not delivery.scored and not await self._scoring.score(mark, batch) and mark > self._published:
            self._failed["flows judged by behaviour only: the bundle is not for logs"] += len(delivery.flows)
        self._work_seconds += time.monotonic() - started

    async def _do_chores(self) -> None:
        shared = self._state and self._settings.partition and not self._sharing.wait
        if shared and await self._call(self._share):
            await self._publish()
        elif self._mark > self._published:
            piled_up = self._mark.rows - self._published.rows >= MOST_UNPUBLISHED_ROWS
            if piled_up or self._published < self._awaited <= self._mark or not self._publishing.wait:
                await self._publish()
        if self._learner and self._state:
            await self._learn(self._learner, self._state.sample)
        if self._mark > self._profiled and not self._profiling.wait:
            await self._call(self._store_profiles)
        laborious = self._work_seconds > max(LEAST_WORK_SECONDS, WORK_MULTIPLE * self._snapshotting.cost)
        if self._mark > self._snapshot and (laborious or not self._snapshotting.wait):
            await self._take_snapshot()

    async def _learn(self, learner: Learner, sample: TrafficSample) -> None:
        if await self._call(learner.is_due, sample):
            await self._store_all()  # what is left out of the training follows from the stored incidents
            learner.start(await self._call(learner.prepare, sample))

    async def _publish(self) -> None:
        await self._call(self._store_changes)
        self._published = self._mark
        self._publication.set()
        self._publication = asyncio.Event()

    async def _store_all(self) -> None:
        await self._publish()
        await self._scoring.store()

    async def _take_snapshot(self) -> None:
        await self._store_all()
        await self._call(self._store_snapshot)

    # The rest blocks, and runs in one thread at a time.

    def _resume(self) -> None:
        with self._lease.reading() as connection:
            self._progress = PROGRESS.get(connection, self._journal.pipeline) or Progress()
            self._mark, saved = self._journal.snapshot(connection)
            self._scoring.resume(connection)
        self._published, self._snapshot = self._progress.mark, self._mark
        self._failed = Counter(self._progress.failed)
        try:
            self._state = self._new_state(saved) if saved else None
        except StorageError:
            raise
        except Exception:
            log.exception("the saved host summaries cannot be read; starting them afresh")
            self._failed["host summaries that could not be read, and were started afresh"] += 1

    def _new_state(self, saved: bytes = b"") -> FlowState:
        state = FlowState(self._settings, saved)
        state.hunter.attacks = self._sync.store.ruled_attacks()
        return state

    def _read(self) -> list[tuple[Mark, bytes]]:
        with self._lease.reading() as connection:
            return self._journal.after(connection, self._mark)

    def _take(self, mark: Mark, body: bytes) -> tuple[Delivery, Batch | None]:
        self._state = self._state or self._new_state()
        delivery, batch, progress = Delivery.from_bytes(body), None, self._progress
        to_score = self._scoring.has_model and not delivery.scored
        try:
            batch = self._state.take(delivery, to_score, to_sample=bool(self._learner))
        except Exception:  # one entry must not stop all that come after it
            log.exception("some flows could not be judged")
            self._failed["flows that could not be judged"] += len(delivery.flows) * (mark > progress.mark)
        self._mark = mark
        if mark.entries in progress.looks:  # as before the restart, so that incidents get the same ids
            self._state.hunter.changes()
        if mark > progress.mark:
            progress.mark, flows = mark, delivery.flows
            progress.count += len(flows)
            if len(flows):
                progress.latest = max(progress.latest or 0, float(flows.start.max()))
        return delivery, batch

    def _store_changes(self) -> None:
        assert self._state
        hunter, sample, progress = self._state.hunter, self._state.sample, self._progress
        with self._publishing.timing():
            hunter.attacks = self._sync.store.ruled_attacks()
            self._unsaved |= {incident.id: incident for incident in hunter.changes()}
            progress.looks = [
                at for at in {*progress.looks, self._mark.entries} if at > self._snapshot.entries
            ]
            progress.history_hours, progress.threshold = float(hunter.history_hours), float(hunter.threshold)
            progress.dropped = {reason: int(count) for reason, count in hunter.dropped.items()}
            progress.failed = dict(+self._failed)
            progress.sampled, progress.sampled_seconds = len(sample), sample.seconds
            with self._lease.writing() as connection:
                self._sync.store.put_host_incidents(
                    connection, list(self._unsaved.values()), hunter.threshold
                )
                PROGRESS.put(connection, self._journal.pipeline, progress)
            self._unsaved = {}

    def _store_profiles(self) -> None:
        assert self._state
        with self._profiling.timing():
            profiles: list[HostProfile] = self._state.hunter.profiles()
            with self._lease.writing() as connection:
                PROFILES.put(connection, self._journal.pipeline, profiles)
        self._profiled = self._mark

    def _store_snapshot(self) -> None:
        assert self._state
        with self._snapshotting.timing():
            self._journal.put_snapshot(self._lease.writing, self._mark, self._state.to_bytes())
        self._snapshot, self._work_seconds = self._mark, 0
        _return_free_memory()

    def _share(self) -> bool:
        """Exchanges what is rare and new with the other partitions. True if they had news."""
        assert self._state
        with self._sharing.timing():
            if self._shared != self._mark:
                usage = self._state.hunter.usage()
                with self._lease.writing() as connection:
                    USAGE.put(connection, self._journal.pipeline, usage)
                self._shared = self._mark
            with self._lease.reading() as connection:
                stored = USAGE.all(connection)
            others = [stored[name] for name in self._settings.other_pipelines if name in stored]
            if is_news := others != self._others:
                self._state.hunter.share(others)
                self._others = others
        return is_news


def _return_free_memory() -> None:
    """glibc would keep a snapshot's buffers for each thread that has ever made one."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
