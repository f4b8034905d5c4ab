"""One worker: an engine, and everything that keeps it going. All of it runs on one event loop."""

import asyncio
import gc
import re
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, closing, suppress

import msgspec

from oddflow.data import defaults
from oddflow.data.batch import Batch
from oddflow.data.errors import NotFoundError, StorageError
from oddflow.data.records import Record
from oddflow.data.verdicts import Rejection, Ruling, Verdict
from oddflow.engine import Engine, Outcome
from oddflow.model.bundle import Bundle
from oddflow.runtime.logging import log
from oddflow.runtime.monitoring.counters import Counters
from oddflow.runtime.monitoring.drift import DriftWatch
from oddflow.runtime.monitoring.history import History
from oddflow.runtime.settings import Settings
from oddflow.runtime.state.database import Database
from oddflow.runtime.state.location import is_url
from oddflow.runtime.state.store import Store
from oddflow.runtime.sync import StateSync
from oddflow.runtime.warming import warm_up
from oddflow.runtime.webhook import Webhook, check_url
from oddflow.triage.groups import HeldGroup
from oddflow.triage.items import Label
from oddflow.triage.views import IncidentView, incident_view

TICK_SECONDS = 0.5
_LONGEST_REST_SECONDS = 1.5
_LAST_POSTS_SECONDS = 3
_INCIDENT_ID = re.compile(r"i-[0-9a-f]{12}")


def prepare(settings: Settings) -> Bundle:
    """Once, before any worker starts: refuse bad settings, make the tables, and compile the kernels."""
    if settings.webhook:
        check_url(settings.webhook)
    bundle = Bundle.load(settings.model)
    with closing(Database(settings.database)) as database:
        database.prepare()
    warm_up(bundle, settings.policy)
    return bundle


def _shorten_pauses() -> None:
    gc.freeze()  # what start-up made stays, so collections can pass it by
    gc.set_threshold(defaults.GC_THRESHOLD)
    sys.setswitchinterval(0.0001)  # how long a thread that stores or watches drift may hold up scoring


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.counters = Counters(settings.shared_folder)
        self.sync = StateSync(Store(Database(settings.database)))
        self.history = History(self.sync.store.database, self.counters)
        self.same_model = asyncio.Lock()  # a batch holds it, so that a reload comes before or after
        self._exchanging, self._reloading, self._stopping = asyncio.Lock(), asyncio.Lock(), asyncio.Event()
        self._has_peers = bool(settings.shared_folder) or is_url(settings.state)
        self._next_exchange = 0.0
        self._webhook = Webhook(settings.webhook, self._count_unsent) if settings.webhook else None
        self._adopt(self._new_engine(Bundle.load(settings.bundle_in_force)))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """On leaving, the state is saved."""
        with suppress(StorageError):
            await self.sync.restore(self.engine)
        await self.history.restore(self.engine)
        await self.exchange()
        await self._publish_gauges()
        _shorten_pauses()
        chores = [self._keep_state, self._keep_history, self._publish_gauges, self._watch_drift]
        chores += [self._follow_reloads] if self.settings.shared_folder else []
        loops = [asyncio.create_task(self._repeat(chore)) for chore in chores]
        posting = asyncio.create_task(self._webhook.run()) if self._webhook else None
        try:
            yield
        finally:
            self._stopping.set()
            await asyncio.gather(*loops)
            await self.exchange()
            await self.history.save(self.engine, at_once=True)
            with suppress(StorageError):
                await self.sync.checkpoint(self.engine)
            if self._webhook and posting:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._webhook.drain(), _LAST_POSTS_SECONDS)
                posting.cancel()
            self.sync.store.database.close()

    def answer(self, batch: Batch, detector: str | None = None) -> list[Verdict | Rejection]:
        """The engine's answers, with the refused rows counted."""
        answers = self.engine.answer(batch, detector)
        if refused := sum(type(each) is Rejection for each in answers):
            self.counters.rejected("invalid", refused)
        return answers

    async def exchange(self) -> None:
        async with self._exchanging:
            began_alerting = await self.sync.exchange(self.engine.triage)
        self.counters.own["incidents_opened"] += len(began_alerting)
        if self._webhook and began_alerting:
            self._webhook.announce(
                self.views([HeldGroup(each.incident, each.tally) for each in began_alerting])
            )

    async def catch_up(self) -> None:
        """Before answering an analyst, hear what other workers have stored."""
        if self._has_peers and not self.sync.failing:
            await self.exchange()

    async def reload(self) -> None:
        """Raises, and leaves the old model serving, if the configured bundle is unusable."""
        async with self._reloading:
            await self._switch_to(await asyncio.to_thread(Bundle.load, self.settings.model))
            if self.settings.shared_folder:
                self.engine.bundle.save(self.settings.bundle_in_force)

    def views(self, lives: Sequence[HeldGroup]) -> list[IncidentView]:
        held = [live for live in lives if self.engine.triage.space.holds(live.incident.example)]
        explanations = self.engine.explain([live.incident.example for live in held])
        by_id = {live.incident.id: explanation for live, explanation in zip(held, explanations, strict=True)}
        return [incident_view(live, by_id.get(live.incident.id)) for live in lives]

    async def incident(self, incident_id: str) -> HeldGroup:
        # Another worker may have opened it a moment ago, and not stored it yet.
        for wait in (0, TICK_SECONDS, TICK_SECONDS) if self._has_peers else (0,):
            if not _INCIDENT_ID.fullmatch(incident_id):
                break
            await asyncio.sleep(wait)
            await self.catch_up()
            if live := self.engine.triage.incidents.get(incident_id):
                return live
            if stored := await self.sync.call(self.sync.store.incident, incident_id):
                return self.engine.triage.incidents.get(stored.incident.id) or self.engine.triage.recall(
                    stored
                )
        raise NotFoundError("no such incident; it may be past its retention")

    async def give_label(
        self,
        target: HeldGroup | Record,
        ruling: Ruling,
        author: str | None,
        expires: float | None,
        scope: Sequence[str],
    ) -> Label:
        return await self._store_and_apply(self.engine.triage.draft(target, ruling, author, expires, scope))

    async def undo_label(self, label_id: str) -> Label:
        await self.catch_up()
        label = self.engine.triage.history.get(label_id)
        if label is None or label.undone:
            raise NotFoundError("no such feedback, or it is undone already")
        return await self._store_and_apply(msgspec.structs.replace(label, undone=time.time()))

    def note_gauges(self) -> None:
        own, normaliser = self.counters.own, self.engine.scorers[self.engine.detector].normaliser
        own["normaliser"][..., : len(normaliser.mean)] = (
            normaliser.mean,
            normaliser.variance,
            normaliser.shift,
        )
        own["learned"], own["storage_failing"] = normaliser.learned, self.sync.failing
        own["heartbeat"] = time.time()

    async def _store_and_apply(self, label: Label) -> Label:
        await self.sync.call(self.sync.store.put_label, label)
        self.engine.triage.apply([label])
        log.info(
            "feedback undone" if label.undone else "feedback",
            id=label.id,
            label=label.label,
            author=label.author,
        )
        return label

    def _new_engine(self, bundle: Bundle) -> Engine:
        warm_up(bundle, self.settings.policy)
        # A lone worker draws the audit samples that `oddflow score` does, and so gives the same incident ids.
        return Engine(bundle, self.settings.policy, audit_seed=None if self._has_peers else 0)

    def _adopt(self, engine: Engine) -> None:
        self.engine, self._drift = engine, DriftWatch(engine.bundle, engine.detector)
        engine.observer = self._observe

    def _observe(self, outcome: Outcome) -> None:
        self.counters.observe(outcome)
        if outcome.detector == self.engine.detector:
            self._drift.observe(outcome)

    async def _switch_to(self, bundle: Bundle) -> None:
        if bundle.id == self.engine.bundle.id:
            return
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
            self._next_exchange = started + min(100 * (time.monotonic() - started), _LONGEST_REST_SECONDS)
        with suppress(StorageError):
            await self.sync.do_chores(self.engine)

    async def _keep_history(self) -> None:
        await self.history.save(self.engine)

    async def _publish_gauges(self) -> None:
        self.note_gauges()

    async def _watch_drift(self) -> None:
        drift = self._drift
        moved = await asyncio.to_thread(drift.read, drift.take_blocks())
        if drift is self._drift:
            self.counters.own["drifted_at"][0, moved.nonzero()[0]] = time.time()

    async def _follow_reloads(self) -> None:
        async with self._reloading:
            if Bundle.id_of(self.settings.bundle_in_force) != self.engine.bundle.id:
                await self._switch_to(await asyncio.to_thread(Bundle.load, self.settings.bundle_in_force))

    def _count_unsent(self, incidents: int) -> None:
        self.counters.own["webhook_failures"] += incidents
