"""Keeps a worker's triage and the store in step. Scoring never waits for it."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from itertools import chain
from typing import Any, TypeVar

from oddflow.data.errors import StorageError
from oddflow.data.logging import log
from oddflow.engine import Engine
from oddflow.store.groups import is_listed
from oddflow.store.store import Store, Unsaved
from oddflow.triage.labels import Label
from oddflow.triage.triage import Triage

CHECKPOINT_SECONDS = 10
PRUNE_SECONDS = 60

Result = TypeVar("Result")


class StateSync:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.failing = False
        self.revision = self.alerts_revision = (
            0  # the last seen; the last at which a group of alerts had changed
        )
        self._checkpointed = self._pruned = time.monotonic()
        self._removed = self._opened = 0  # incidents
        self._saved: tuple[str, int] | None = None

    async def call(self, action: Callable[..., Result], *arguments: Any) -> Result:
        try:
            return await asyncio.to_thread(action, *arguments)
        except StorageError as error:
            if not self.failing:
                log.error("storage is failing; scoring goes on", cause=str(error))
            self.failing = True
            raise

    async def exchange(self, triage: Triage) -> None:
        """Store what the triage gained, and take in the news. If that raises, nothing is lost."""
        self.store.space, triage.groups.is_stored = triage.space, True
        overturned, triage.effects.unsaved = triage.effects.unsaved, Counter()
        lapses, triage.unsaved_lapses = triage.unsaved_lapses, []
        changes = Unsaved(triage.groups.take_unsaved(), overturned, lapses)
        probing = self.failing
        try:
            news = await self.call(self.store.exchange, changes, self.revision, probing)
        except Exception:
            triage.groups.put_back(changes.gains)
            triage.effects.unsaved += overturned
            triage.unsaved_lapses += lapses
            raise
        if probing:
            log.info("storage works again")
            self.failing = False
        self.revision = news.revision
        if any(map(is_listed, chain(changes.gains, news.totals))):
            self.alerts_revision = news.revision
        if fresh := [label for label in news.labels if _is_news(label, triage.history.get(label.id))]:
            triage.apply(fresh)
        triage.absorb(news.totals)

    def take_counts(self, triage: Triage) -> tuple[int, int]:
        """The incidents opened, and those dropped or removed, since the last call."""
        stored = self.store.opened
        counts = stored - self._opened, self._removed + triage.groups.dropped
        self._opened, self._removed, triage.groups.dropped = stored, 0, 0
        return counts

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
            if pruned := await self.call(self.store.prune, time.time()):
                self._removed += pruned
                log.info("removed incidents past their retention", incidents=pruned)


def _is_news(label: Label, known: Label | None) -> bool:
    """A label only ever gains an `undone`, a `lapsed` or a move, so an older copy of it is no news."""
    if known is None or label.moves > known.moves:
        return True
    return bool((label.undone and not known.undone) or (label.lapsed and not known.lapsed))
