"""The journal's one owner: it puts each entry through the pipeline, and stores what follows.

The work is done in a thread, so requests go on being answered.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, TypeVar

import msgspec

from oddflow.data.errors import OddflowError, RecordError, StorageError
from oddflow.data.incidents import HostProfile
from oddflow.data.logging import log
from oddflow.data.times import HOUR
from oddflow.engine import Engine
from oddflow.events.events import Events
from oddflow.events.flows import POSTED, Flows
from oddflow.events.home import Home
from oddflow.events.table import EventTable
from oddflow.hunting.hunter import Rules
from oddflow.hunting.summaries.intake import Annotations
from oddflow.identity.peers import Directory
from oddflow.pipeline.pipeline import Changes, Pipeline
from oddflow.runtime.background import RETRY_SECONDS, Pace, rest
from oddflow.runtime.flows.home_check import checked
from oddflow.runtime.flows.looking_back import LookBack, ruled_indicators
from oddflow.runtime.flows.scoring import EngineScoring
from oddflow.runtime.flows.site_watch import SiteWatch
from oddflow.runtime.learning.learner import Learner
from oddflow.runtime.learning.models import Models
from oddflow.runtime.learning.sample import Material
from oddflow.runtime.memory import return_free_memory
from oddflow.runtime.settings import Settings
from oddflow.runtime.sync import StateSync
from oddflow.store.backlogs import SHIPPER, backlogs
from oddflow.store.event_files import EventFolder
from oddflow.store.event_keeping import MOST_BUFFERED, EventKeeper
from oddflow.store.groups import has_alerts_since
from oddflow.store.journal import (
    ARRIVALS,
    AWAITED,
    DAMAGED,
    PROFILES,
    PROGRESS,
    Arrivals,
    Journal,
    Mark,
    Place,
    Progress,
    Settled,
    read_entry,
)
from oddflow.store.lease import Lease, LeaseLostError
from oddflow.store.search import Search
from oddflow.triage.findings import finding_of
from oddflow.triage.rulings import Rulings

POLL_SECONDS = 0.1  # for what other processes have stored
# Events are held for their order until none has come for so long, or for the longest if more keep coming.
PAUSE_SECONDS, LONGEST_HOLD_SECONDS = 1.0, 15.0
LONGEST_CATCH_UP_SECONDS = 300.0  # a sensor whose clock is behind would seem to be catching up for ever
FEW_HOSTS, QUICK_SECONDS = 100, 0.05  # within either, profiles are made afresh for each request
MOST_UNSTORED_ROWS = 200_000
# A restart repeats the work since the last snapshot: a few seconds of it, or twenty times a snapshot's cost.
LEAST_WORK_SECONDS, WORK_MULTIPLE = 5.0, 20
MOST_SET_ASIDE = 20

DAMAGED_EVENTS = "events in damaged entries of the journal, which were set aside"
FAILED_EVENTS = "events that could not be judged"
UNKEPT_EVENTS = "events that were judged, but could not be kept"
UNSCORED = "flows judged by behaviour only: the bundle is not for logs"

Result = TypeVar("Result")


class Owner:
    def __init__(
        self,
        settings: Settings,
        sync: StateSync,
        lease: Lease,
        models: Models,
        engine: Callable[[], Engine],
        folder: EventFolder,
        stopping: asyncio.Event,
    ) -> None:
        self._settings, self._sync, self._lease, self._models = settings, sync, lease, models
        self._folder, self._stopping, self._journal = folder, stopping, Journal(settings.pipeline)
        self._scoring, self._engine = EngineScoring(models, engine), engine
        self._site = SiteWatch(settings, sync.store, lease)
        self._heeded: Rulings | None = None  # those whose attacks the watchlist has
        self._look_back: LookBack | None = None
        self._learner = Learner(settings, sync, models) if settings.learn else None
        self.wake, self._turn, self._publication = asyncio.Event(), asyncio.Lock(), asyncio.Event()
        self._pipeline, self._progress = self._new_pipeline(), Progress()
        self._failed = Counter[str]()
        self._mark = self._stored = Mark()  # how far it has read, and how far that is stored
        self._place = Place()  # of the step at hand
        self._is_dirty = self._is_unsaved = False  # since each of these was stored
        self._is_untended = self._is_unprofiled = True
        self._profiles: list[HostProfile] | None = None  # as last stored
        self._keeper = EventKeeper(folder, settings.pipeline, lease.reading, lease.writing)
        self._unstored = Changes([], {}, {})
        self._revision, self._has_alerts = (
            0,
            False,
        )  # of the groups that it has taken; whether others have changed
        self._awaited, self._end, self._backlogs = Settled(), Mark(), set[str]()  # as of the last read
        self._heard = self._holding_since = time.monotonic()
        self._work_seconds = 0.0
        self._publishing, self._snapshotting = Pace(0.2, 25, 60), Pace(30, 30)
        self._profiling, self._tending = Pace(2, 50), Pace(1, 10)

    async def run(self) -> None:
        await self._call(self._resume)
        try:
            while not self._stopping.is_set():
                self.wake.clear()
                found = await self._call(self._read)
                for mark, body in found:
                    await self._call(self._take, mark, body)
                if not self._is_replaying:
                    await self._do_chores(is_idle=not found)
                if not (found or self._can_look_back or self._site.is_busy):
                    await rest(POLL_SECONDS, self.wake)
            if not self._is_replaying:
                await self._call(self._read)
                await self._publish()
                if self._is_unsaved:
                    await self._call(self._store_snapshot)
        finally:
            if self._learner:
                await self._learner.stop()

    async def settled(self, wanted: Settled) -> None:
        """Returns once the stored incidents reflect so much."""
        self._await(wanted)
        while not self._progress.settled.covers(wanted):
            self.wake.set()
            await self._publication.wait()

    async def profiles(self, address: str | None = None) -> list[HostProfile] | None:
        """None while it reads again what it knew before a restart. A large site's are as last stored."""
        is_quick = self._profiles is not None and (
            len(self._profiles) <= FEW_HOSTS or self._profiling.cost <= QUICK_SECONDS
        )
        if not (address or (self._is_unprofiled and is_quick)):
            return self._profiles
        async with self._turn:
            return None if self._is_replaying else await asyncio.to_thread(self._pipeline.profiles, address)

    @property
    def _is_replaying(self) -> bool:
        return self._mark < self._progress.mark

    @property
    def _holds_up_listings(self) -> bool:
        """No listing waits for, or cuts short, a source that has said that more will follow."""
        return bool(self._pipeline.held) and self._backlogs <= {SHIPPER}

    @property
    def _settling(self) -> int:
        """How many entries the incidents would reflect if they were stored now."""
        return self._progress.settled.entries if self._holds_up_listings else self._mark.entries

    @property
    def _can_look_back(self) -> bool:
        return bool(self._look_back) and not self._folder.breaker.problem

    def _await(self, wanted: Settled) -> None:
        self._awaited = Settled(*map(max, self._awaited, wanted))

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

    async def _do_chores(self, is_idle: bool) -> None:
        await self._heed_user()
        if self._should_pause():
            await self._call(self._pause, Place(self._mark.entries, time.time()))
            self._progress.pauses.append(self._place)
        is_awaited = self._awaited.entries <= self._settling and not self._progress.settled.covers(
            self._awaited
        )
        if is_awaited or ((self._is_dirty or self._has_alerts) and not self._publishing.wait):
            await self._publish()
        elif self._mark.rows - self._stored.rows >= MOST_UNSTORED_ROWS:
            await self._call(self._store_progress)
        if self._is_untended and not (self._is_dirty or self._tending.wait or self._look_back):
            await self._call(self._tend_events)
        if self._is_unprofiled and (self._profiles is None or not self._profiling.wait):
            await self._call(self._store_profiles)
        if self._learner and not ((self._is_dirty and is_idle) or self._progress.events_problem):
            await self._learn(self._learner)
        laborious = self._work_seconds > max(LEAST_WORK_SECONDS, WORK_MULTIPLE * self._snapshotting.cost)
        if self._is_unsaved and (laborious or not self._snapshotting.wait):
            await self._publish()
            await self._call(self._store_snapshot)

    def _should_pause(self) -> bool:
        """Only at the journal's end, since elsewhere the logs may be out of step."""
        now = time.monotonic()
        held_for, is_awaited = (
            now - self._holding_since,
            self._awaited.entries > self._progress.settled.entries,
        )
        if self._backlogs:
            is_due = held_for >= LONGEST_CATCH_UP_SECONDS
        else:
            is_due = now - self._heard >= PAUSE_SECONDS or held_for >= LONGEST_HOLD_SECONDS
        return self._mark >= self._end and (
            (is_due and self._pipeline.held > 0)
            or (is_awaited and self._holds_up_listings)
            or self._pipeline.gives_up_at <= time.time()
        )

    async def _heed_user(self) -> None:
        """Takes in the site file and the rulings. No event is judged between that and a look-back's start."""
        watchlist = self._pipeline.rules.watchlist
        if self._site.is_due and await self._call(self._site.step, self._pipeline):
            self._is_unprofiled = True
        if self._heeded is not self._engine().triage.rulings:
            await self._call(self._take_attacks)
        watchlist.looked_up &= (feed_ids := watchlist.feed_ids)
        searched = self._look_back.feed_ids if self._look_back else watchlist.looked_up
        if not (feed_ids <= searched or self._progress.events_problem):
            await self._call(self._begin_look_back)
        if self._look_back and self._can_look_back:
            if await self._call(self._look_back.step, self._failed):
                self._look_back = None
            self._is_dirty = self._is_unsaved = True

    async def _learn(self, learner: Learner) -> None:
        seconds, latest = self._pipeline.clocks.main[["history", "time"]].tolist()
        if await self._call(learner.is_due, seconds):
            await self._publish()  # what is left out of the training follows from the stored incidents
            if self._progress.events_problem:
                return
            material = await self._call(Material.stored, self._sync.store, self._folder, latest)
            learner.start(await self._call(learner.prepare, material, seconds))

    async def _publish(self) -> None:
        await self._call(self._store_changes)
        self._publication.set()
        self._publication = asyncio.Event()

    # The rest blocks, and runs in one thread at a time.

    def _new_pipeline(self) -> Pipeline:
        settings = self._settings
        rules = Rules(Home(settings.home), settings.partition or (0, 1), directory=Directory(settings.mmdb))
        return Pipeline(
            rules, self._scoring if settings.learn or self._scoring.is_ready else None, self._keep
        )

    def _keep(self, table: EventTable, annotations: Annotations) -> None:
        if self._place > self._progress.kept:
            self._keeper.add(table, annotations)

    def _resume(self) -> None:
        with self._lease.reading() as connection:
            self._progress = progress = PROGRESS.get(connection, self._journal.pipeline) or Progress()
            self._mark, saved = self._journal.snapshot(connection)
        self._stored, self._failed = progress.mark, Counter(progress.failed)
        self._place, self._revision, self._pipeline = (
            Place(self._mark.entries),
            progress.snapshot_revision,
            self._new_pipeline(),
        )
        try:
            if saved:
                self._pipeline.restore(saved)
        except OddflowError:
            log.exception("the saved host summaries cannot be read; starting them afresh")
            self._failed["host summaries that could not be read, and were started afresh"] += 1
            self._pipeline = self._new_pipeline()
            self._pipeline.flows = progress.count
        self._site.resume(self._pipeline)
        self._take_attacks()
        self._take_alerts()  # first, so that the findings that had joined them do so again
        self._repeat_pauses()

    def _read(self) -> list[tuple[Mark, bytes]]:
        with self._lease.reading() as connection:
            self._await(AWAITED.get(connection, self._journal.pipeline) or Settled())
            self._has_alerts = not self._settings.partition and has_alerts_since(connection, self._revision)
            # In this order, the backlogs are those of the last entry found, if that is the end.
            found = self._journal.after(connection, self._mark)
            self._backlogs = backlogs(connection, self._journal.pipeline)
            self._end = (ARRIVALS.get(connection, self._journal.pipeline) or Arrivals()).mark
            return found

    def _take(self, mark: Mark, body: bytes) -> None:
        is_new, rows = mark > self._progress.mark, mark.rows - self._mark.rows
        try:
            events, came = read_entry(body)
        except RecordError as error:
            events, came = Events(), 0
            if is_new:
                log.error(
                    "an entry of the journal is damaged, and was set aside", events=rows, cause=str(error)
                )
                with self._lease.writing() as connection:
                    DAMAGED.put(connection, f"{self._journal.pipeline} {mark.entries % MOST_SET_ASIDE}", body)
                self._failed[DAMAGED_EVENTS] += rows
        held, self._mark, self._heard = self._pipeline.held, mark, time.monotonic()
        if is_new and self._models.serving and not self._scoring.is_ready:
            self._failed[UNSCORED] += int((events[Flows].sensor != POSTED).sum())
        self._step(Place(mark.entries), is_new, partial(self._pipeline.step, events, came), len(events))
        if not held or self._pipeline.held < held:
            self._holding_since = self._heard
        self._repeat_pauses()
        self._progress.mark = max(self._progress.mark, mark)

    def _repeat_pauses(self) -> None:
        for place in self._progress.pauses:
            if place.entries == self._mark.entries:
                self._pause(place, is_new=False)

    def _pause(self, place: Place, is_new: bool = True) -> None:
        self._step(place, is_new, partial(self._pipeline.pause, place.pause), self._pipeline.held)

    def _step(self, place: Place, is_new: bool, step: Callable[[], None], events: int) -> None:
        started, self._place, self._scoring.is_new = time.monotonic(), place, is_new
        if self._scoring.is_ready:
            self._pipeline.scoring = self._scoring
        try:
            step()
        except LeaseLostError:
            raise
        except Exception:  # one entry must not stop all that come after it
            log.exception("some events could not be judged")
            self._failed[FAILED_EVENTS] += events * is_new
        self._is_dirty = self._is_unsaved = self._is_unprofiled = self._is_untended = True
        self._work_seconds += time.monotonic() - started

    def _take_attacks(self) -> None:
        rulings = self._engine().triage.rulings
        labels = [each for each in rulings.in_force if each.indicators]
        machines = Search(self._sync.store.database).machines_under([each.id for each in labels])
        self._pipeline.rules.watchlist.lists["rulings"], self._heeded = (
            ruled_indicators(labels, machines),
            rulings,
        )

    def _begin_look_back(self) -> None:
        self._store_progress()
        if not self._progress.events_problem:
            self._look_back = LookBack(self._pipeline, self._folder, self._keeper.files())

    def _take_alerts(self) -> None:
        store, rules = self._sync.store, self._pipeline.rules
        rulings = Search(store.database).rulings()
        rules.rulings.clear()
        rules.rulings.update(rulings)
        totals, self._revision = store.alerts_since(self._revision)
        if totals and not self._settings.partition:
            self._pipeline.add_alerts([finding_of(total, rules.home) for total in totals])
            self._is_dirty = self._is_unsaved = True

    def _store_changes(self) -> None:
        with self._publishing.timing():
            self._take_alerts()
            # What a failed transaction did not store is stored with the next.
            reports, provisional, replaced = self._pipeline.changes(self._progress.provisional)
            latest = {each.incident.id: each for each in (*self._unstored.reports, *reports)}
            back = {each.incident.id for each in reports}
            replaced = {key: to for key, to in self._unstored.replaced.items() if key not in back} | replaced
            self._unstored = Changes(
                [each for key, each in latest.items() if key not in replaced], provisional, replaced
            )
            self._progress.provisional = provisional
            self._store_progress(Settled(self._settling, self._revision))
        self._unstored, self._is_dirty, self._has_alerts = Changes([], {}, {}), False, False

    def _store_progress(self, settled: Settled | None = None, must_flush: bool = False) -> None:
        """With the events up to here. If it is `settled`, with the incidents too."""
        pipeline, clock = self._pipeline, self._pipeline.clocks.main
        with ExitStack() as flushing:
            list_files = None
            self._failed[UNKEPT_EVENTS], self._keeper.lost = (
                self._failed[UNKEPT_EVENTS] + self._keeper.lost,
                0,
            )
            if self._keeper.buffered:
                with self._noting_problems():
                    list_files = flushing.enter_context(self._keeper.flushing())
                is_pressing = must_flush or self._keeper.buffered >= MOST_UNSTORED_ROWS
                if list_files is None and is_pressing and self._keeper.has_room_to_wait():
                    list_files = flushing.enter_context(self._keeper.flushing(to_database=True))
            progress = msgspec.structs.replace(
                self._progress,
                kept=self._place if list_files else self._progress.kept,
                buffered=0 if list_files else self._keeper.buffered,
                settled=settled or self._progress.settled,
                count=pipeline.flows,
                held=pipeline.waiting,
                unpaired=pipeline.unpaired,
                strays=pipeline.clocks.strays,
                latest=float(clock["time"]) if clock["number"] else None,
                history_hours=float(clock["history"]) / HOUR,
                day=max(pipeline.hunter.day.number, 0),
                hosts=pipeline.hunter.day.hosts,
                kinds=dict(pipeline.kinds),
                home=checked(self._progress.home, pipeline.flows, pipeline.dropped),
                dropped={reason: int(count) for reason, count in pipeline.dropped.items()},
                failed=dict(+self._failed),
            )
            with self._lease.writing() as connection:
                if settled:
                    self._sync.store.move_labels(pipeline.rules)
                    self._sync.store.put_incidents(
                        connection, self._unstored.reports, self._unstored.replaced
                    )
                if list_files:
                    list_files(connection)
                PROGRESS.put(connection, self._journal.pipeline, progress)
        self._progress, self._stored = progress, self._mark

    def _tend_events(self) -> None:
        settings, problem = self._settings, self._progress.events_problem
        with self._tending.timing(), self._noting_problems():
            return_free_memory()
            self._keeper.expire(self._pipeline.clocks.running(), settings.keep_days, settings.keep_gb * 1e9)
            started, has_caught_up = time.monotonic(), self._keeper.catch_up()
            self._tending.discount(time.monotonic() - started)
            if has_caught_up:
                self._keeper.remove_leftovers()
                self._keeper.merge()
                self._progress.events_problem = None
        if problem and not self._progress.events_problem:
            log.info("events are kept again")
        self._is_untended = bool(self._progress.events_problem)  # so that it is tried again
        self._is_dirty = bool(self._keeper.buffered) or problem != self._progress.events_problem

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        except OSError as error:
            self._is_untended = True
            for pace in (self._publishing, self._tending):
                pace.discount(time.monotonic() - started)
            if not self._progress.events_problem:
                log.error("events cannot be kept just now; judging goes on", cause=str(error))
            self._progress.events_problem = f"Events cannot be kept just now: {error.strerror or error}"

    def _store_profiles(self) -> None:
        with self._profiling.timing():
            profiles = self._pipeline.profiles()
            with self._lease.writing() as connection:
                PROFILES.put(connection, self._journal.pipeline, profiles)
        self._profiles, self._is_unprofiled = profiles, False

    def _store_snapshot(self) -> None:
        """Not while events wait in memory, since the journal is then their only copy."""
        if self._keeper.buffered:
            self._store_progress(must_flush=True)
        with self._snapshotting.timing():
            self._work_seconds = 0
            if 0 < self._keeper.buffered < MOST_BUFFERED:
                return
            self._journal.put_snapshot(self._lease.writing, self._mark, self._pipeline.to_bytes())
        self._is_unsaved = False
        self._progress.pauses, self._progress.snapshot_revision = [], self._revision
        self._store_progress()
        return_free_memory()
