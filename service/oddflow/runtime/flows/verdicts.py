"""Has the bundle score the journal's flows, once each, though a restart reads some of them again."""

import asyncio
from collections.abc import Awaitable, Callable

import sqlalchemy as sql

from oddflow.data.batch import Batch
from oddflow.engine import Engine
from oddflow.runtime.learning.models import Models
from oddflow.runtime.state.journal import Mark
from oddflow.runtime.state.notes import Notes
from oddflow.runtime.sync import StateSync

SLICE_ROWS = 2048  # requests get a turn between slices

Place = tuple[int, int]  # an entry of the journal, and how many of its rows

_SCORED = Notes("scored", tuple[int, int])


class FlowScoring:
    def __init__(
        self,
        pipeline: str,
        sync: StateSync,
        models: Models,
        engine: Callable[[], Engine],
        exchange: Callable[[], Awaitable[None]],
    ) -> None:
        self._pipeline, self._sync, self._models = pipeline, sync, models
        self._engine, self._exchange = engine, exchange
        sync.companion = self._companion
        self._place: Place = (0, 0)
        self._offered = self._stored = self._place

    @property
    def has_model(self) -> bool:
        return bool(self._models.serving and self._models.serving.accepts("zeek"))

    def resume(self, connection: sql.Connection) -> None:
        self._place = max(self._place, _SCORED.get(connection, self._pipeline) or (0, 0))

    async def score(self, mark: Mark, batch: Batch | None) -> bool:
        """False if a bundle is serving that cannot score flows."""
        if batch is not None and mark.entries >= self._place[0]:
            for start in range(
                self._place[1] if mark.entries == self._place[0] else 0, len(batch), SLICE_ROWS
            ):
                if not self.has_model:
                    break
                self._engine().judge(batch[start : start + SLICE_ROWS])
                self._place = mark.entries, start + SLICE_ROWS
                await asyncio.sleep(0)
        return self.has_model or self._models.learning

    async def store(self) -> None:
        """The groups of alerts that scoring has made."""
        if self._place != self._stored:
            self._stored = self._place
            await self._exchange()

    def _companion(self) -> Callable[[sql.Connection], None] | None:
        """Stores the place in the transaction that stores the groups' gains up to it."""
        if self._place == self._offered and not self._sync.failing:
            return None
        place = self._offered = self._place

        def put(connection: sql.Connection) -> None:
            _SCORED.put(
                connection, self._pipeline, max(place, _SCORED.get(connection, self._pipeline) or place)
            )

        return put
