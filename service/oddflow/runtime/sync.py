"""Keeps a worker's triage and the store in step. Scoring never waits for it."""

import asyncio
import time
from collections.abc import Callable
from typing import Any, TypeVar

from oddflow.data.errors import StorageError
from oddflow.engine import Engine
from oddflow.runtime.logging import log
from oddflow.runtime.state.store import Store
from oddflow.triage.items import GroupUpdate, Label
from oddflow.triage.triage import Triage

CHECKPOINT_SECONDS = 10
PRUNE_SECONDS = 60

Result = TypeVar("Result")


class StateSync:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.failing = False
        self._revision = 0
        self._told: set[str] = set()  # incidents announced while they could not be stored
        self._checkpointed = self._pruned = time.monotonic()
        self._saved: tuple[str, int] | None = None

    async def call(self, action: Callable[..., Result], *arguments: Any) -> Result:
        try:
            return await asyncio.to_thread(action, *arguments)
        except StorageError as error:
            if not self.failing:
                log.error("storage is failing; scoring goes on", cause=str(error))
            self.failing = True
            raise

    async def exchange(self, triage: Triage) -> list[GroupUpdate]:
        """Store what the triage gained and take in the news. Returns the incidents that began to alert."""
        gains, probing = triage.incidents.take_unsaved(), self.failing
        try:
            news = await self.call(self.store.exchange, gains, self._revision, triage.space, probing)
        except StorageError:
            triage.incidents.put_back(gains)
            return self._never_stored(triage)
        if probing:
            log.info("storage works again")
            self.failing = False
        self._revision = news.revision
        triage.absorb(news.incidents)
        if fresh := [label for label in news.labels if _is_news(label, triage.history.get(label.id))]:
            triage.apply(fresh)
        told, self._told = self._told, set()
        return [change for change in news.began_alerting if change.incident.id not in told]

    async def restore(self, engine: Engine) -> None:
        if not engine.policy.frozen:
            for name, checkpoint in (await self.call(self.store.checkpoint, engine.bundle.id)).items():
                engine.scorers[name].normaliser.restore(checkpoint)

    async def checkpoint(self, engine: Engine) -> None:
        progress = engine.bundle.id, sum(scorer.normaliser.learned for scorer in engine.scorers.values())
        if progress[1] and progress != self._saved:
            states = {name: scorer.normaliser.checkpoint() for name, scorer in engine.scorers.items()}
            await self.call(self.store.put_checkpoint, engine.bundle.id, states)
            self._saved = progress

    async def do_chores(self, engine: Engine) -> None:
        now = time.monotonic()
        if now - self._checkpointed > CHECKPOINT_SECONDS:
            self._checkpointed = now
            await self.checkpoint(engine)
        if now - self._pruned > PRUNE_SECONDS:
            self._pruned = now
            engine.triage.retire(time.time())
            await self.call(self.store.prune, time.time())

    def _never_stored(self, triage: Triage) -> list[GroupUpdate]:
        """A failing disk must not also silence the webhook."""
        alerts = {live.incident.id: live.tally.alerts for live in triage.incidents.all()}
        unsaved = triage.incidents.take_unsaved()
        triage.incidents.put_back(unsaved)
        new = [gain for gain in unsaved if 0 < gain.tally.alerts == alerts.get(gain.incident.id)]
        told, self._told = self._told, {gain.incident.id for gain in new}
        return [gain for gain in new if gain.incident.id not in told]


def _is_news(label: Label, known: Label | None) -> bool:
    return known is None or (label.undone is not None and known.undone is None)
