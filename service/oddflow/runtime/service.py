"""One worker: an engine, and everything that keeps it going. All of it runs on one event loop."""

import asyncio
import gc
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing, suppress
from operator import countOf
from typing import cast

import numpy as np

from oddflow.data import defaults
from oddflow.data.batch import Batch
from oddflow.data.errors import StorageError
from oddflow.data.logging import log
from oddflow.data.verdicts import Rejection, Verdict
from oddflow.engine import Engine, Outcome
from oddflow.model.bundle import Bundle
from oddflow.runtime.cases import Cases
from oddflow.runtime.evidence import Evidence
from oddflow.runtime.flows.intake import FlowIntake
from oddflow.runtime.labelling import Labelling
from oddflow.runtime.learning.models import Models
from oddflow.runtime.memory import share_one_heap
from oddflow.runtime.monitoring.counters import Counters
from oddflow.runtime.monitoring.drift import DriftWatch
from oddflow.runtime.monitoring.history import History
from oddflow.runtime.monitoring.notified import Notified, end_of_today, notified
from oddflow.runtime.notifying.configuring import receivers_from
from oddflow.runtime.notifying.sender import Sender
from oddflow.runtime.notifying.silence import SilenceWatch
from oddflow.runtime.notifying.status import Deliveries
from oddflow.runtime.preparing import stand_in, warmed
from oddflow.runtime.queries import Queries
from oddflow.runtime.settings import Settings
from oddflow.runtime.sync import StateSync
from oddflow.store.database import Database
from oddflow.store.location import is_url
from oddflow.store.store import Store
from oddflow.triage.encoded import EncodedSpace

TICK_SECONDS = 0.5
_RESTS = (100, 1.5), (15, 5.0)  # between stores: a multiple of their cost, and at most so many seconds


def _shorten_pauses() -> None:
    gc.freeze()  # what start-up made stays, so collections can pass it by
    gc.set_threshold(defaults.GC_THRESHOLD)
    sys.setswitchinterval(0.0001)  # how long a thread that stores or watches drift may hold up scoring


class Service:
    def __init__(self, settings: Settings) -> None:
        share_one_heap()
        self.settings = settings
        self.counters = Counters(settings.shared_folder)
        self.same_model = asyncio.Lock()  # a batch holds it, so that a reload comes before or after
        self._exchanging, self._stopping = asyncio.Lock(), asyncio.Event()
        self._has_peers = bool(settings.shared_folder) or is_url(settings.state)
        self._next_exchange = 0.0
        given = Bundle.load(settings.given_bundle) if settings.given_bundle else None
        database, space = Database(settings.database), EncodedSpace(given or stand_in())
        receivers = receivers_from(settings.receivers)
        store = Store(database, space, settings.home, bool(receivers), settings.incidents_per_day)
        self.sync = StateSync(store)
        self.models = Models(settings, self.sync, given, self._switch_to)
        self._adopt(self._new_engine(self.models.serving))
        self.flows = FlowIntake(settings, self.sync, self.models, lambda: self.engine)
        self.history = History(database, self.counters)
        self.queries = Queries(
            self.sync, self.flows.folder, lambda: self.engine, self.catch_up, self._has_peers
        )
        self.labelling = Labelling(self.queries)
        self.evidence, self.cases = Evidence(self.queries), Cases(self.queries)
        self._sender = Sender(receivers, settings.public_url, self.queries, self.counters)
        self._silence, self._deliveries = SilenceWatch(settings, self.sync), Deliveries()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """On leaving, the state is saved."""
        with suppress(StorageError):
            await self.sync.restore(self.engine)
        await self.history.restore(self.engine)
        await self.exchange()
        await self.models.keep_given()
        await self._publish_gauges()
        _shorten_pauses()
        chores = [self._keep_state, self._keep_history, self._publish_gauges]
        chores += [self._watch_drift] if self.settings.watches_drift else []
        chores += [self.flows.tick, self._follow_models, self._silence.check]
        loops = [asyncio.create_task(self._repeat(chore)) for chore in chores]
        with closing(self.sync.store.database):
            async with self._sender.running():
                try:
                    async with self.flows.running():
                        try:
                            yield
                        finally:
                            await self.exchange()  # while the owner can still list what it stores
                finally:
                    self._stopping.set()
                    await asyncio.gather(*loops)
                    await self.exchange()
                    await self.history.save(self.engine, self.flows.view().count, at_once=True)
                    with suppress(StorageError):
                        await self.sync.checkpoint(self.engine)

    def answer(self, batch: Batch, detector: str | None = None) -> list[Verdict | Rejection]:
        """The engine's answers, with the refused rows counted."""
        self.models.check_ready()
        answers = verdicts = self.engine.answer(batch, detector)
        if refused := countOf(map(type, answers), Rejection):
            self.counters.rejected("invalid", refused)
            batch = batch.take(np.flatnonzero(list(map(self.engine.bundle.accepts, batch.sources))))
            verdicts = [each for each in answers if type(each) is Verdict]
        self.flows.gathering.add(batch, cast(list[Verdict], verdicts))
        return answers

    async def exchange(self) -> None:
        async with self._exchanging:
            with suppress(StorageError):
                await self.sync.exchange(self.engine.triage)
        self._count_incidents()

    def _count_incidents(self) -> None:
        opened, dropped = self.sync.take_counts(self.engine.triage)
        self.counters.own["incidents_opened"] += opened
        self.counters.own["incidents_dropped"] += dropped

    async def catch_up(self) -> None:
        """Before answering an analyst, store this worker's counts and hear what others have stored."""
        if not self.sync.failing:
            await self.exchange()
            await self.flows.catch_up()
            self._count_incidents()

    async def notified(self, days: int) -> Notified:
        status = self.flows.stored
        return notified(await self.queries.notified_by_day(days, end_of_today(status)), status, days)

    async def deliveries(self) -> Deliveries:
        """While storage fails, as they were last read."""
        if not self.sync.failing:
            with suppress(StorageError):
                self._deliveries = await self.sync.call(Deliveries.read, self.sync.store.database)
        return self._deliveries

    def note_gauges(self) -> None:
        own, normaliser = self.counters.own, self.engine.scorers[self.engine.detector].normaliser
        own["normaliser"][..., : len(normaliser.mean)] = (
            normaliser.mean,
            normaliser.variance,
            normaliser.shift,
        )
        own["learned"], own["storage_failing"] = normaliser.learned, self.sync.failing
        own["heartbeat"] = time.time()

    def _new_engine(self, serving: Bundle | None) -> Engine:
        bundle, policy = warmed(serving, self.settings.policy)
        # A lone worker draws the audit samples that `oddflow score` does, and so gives the same incident ids.
        return Engine(bundle, policy, audit_seed=None if self._has_peers else 0)

    def _adopt(self, engine: Engine) -> None:
        self.engine, self._drift = engine, DriftWatch(engine.bundle, engine.detector)
        engine.observer = self._observe

    def _observe(self, outcome: Outcome) -> None:
        self.counters.observe(outcome)
        if outcome.detector == self.engine.detector:
            self._drift.observe(outcome)

    async def _switch_to(self, bundle: Bundle) -> None:
        engine = await asyncio.to_thread(self._new_engine, bundle)
        with suppress(StorageError):
            await self.sync.checkpoint(self.engine)
            await self.sync.restore(engine)
        async with self._exchanging, self.same_model:
            engine.triage.take_over(self.engine.triage)
            self._adopt(engine)
            self.counters.forget_rates()
        log.info("model loaded", model=bundle.id)

    async def _repeat(self, chore: Callable[[], Awaitable[None]]) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), TICK_SECONDS)
                return
            try:
                await chore()
            except Exception:
                log.exception("background work failed", chore=chore.__name__)

    async def _keep_state(self) -> None:
        self.engine.triage.expire(time.time())
        started = time.monotonic()
        if self._has_peers or started >= self._next_exchange:
            await self.exchange()
            # Nobody waits for a lone worker's counts, so it spends little of a busy second on storing them.
            cost = time.monotonic() - started
            self._next_exchange = started + max(min(share * cost, most) for share, most in _RESTS)
        with suppress(StorageError):
            await self.sync.do_chores(self.engine)

    async def _keep_history(self) -> None:
        await self.history.save(self.engine, self.flows.view().count)

    async def _publish_gauges(self) -> None:
        self.note_gauges()

    async def _watch_drift(self) -> None:
        if self.models.learning:
            return
        drift = self._drift
        moved = await asyncio.to_thread(drift.read, drift.take_blocks())
        if drift is self._drift:
            self.counters.own["drifted_at"][0, moved.nonzero()[0]] = time.time()

    async def _follow_models(self) -> None:
        if self._has_peers or not self.flows.is_owner:
            await self.models.follow()
