"""Which bundle serves: the one that was given, one that was learnt, or one that an operator went back to.

A choice is stored under the given bundle's id. So it outlives a restart and reaches every worker, and it
ends when another bundle is given.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, suppress
from typing import TypeVar

import sqlalchemy as sql

from oddflow.data.errors import LearningError, NotFoundError, OddflowError, StorageError
from oddflow.data.logging import log
from oddflow.engine import Engine
from oddflow.model.bundle import Bundle
from oddflow.runtime.learning.schedule import change_schedule
from oddflow.runtime.settings import Settings
from oddflow.runtime.sync import StateSync
from oddflow.store import bundles
from oddflow.store.bundles import CHOICES, Kept
from oddflow.store.journal import PROGRESS, Progress

Write = Callable[[sql.Connection], None]
Value = TypeVar("Value")


class Models:
    def __init__(
        self,
        settings: Settings,
        sync: StateSync,
        given: Bundle | None,
        switch: Callable[[Bundle], Awaitable[None]],
    ) -> None:
        self._settings, self._sync, self._switch = settings, sync, switch
        self._changing = asyncio.Lock()
        self._given = self.serving = given
        try:
            if chosen := self._chosen():
                self._check(chosen)
                self.serving = chosen
        except OddflowError as error:
            log.error("cannot serve the bundle that was in force before", cause=str(error))

    @property
    def learning(self) -> bool:
        """True until there is a bundle."""
        return self.serving is None

    def check_ready(self) -> None:
        if self.serving is None:
            raise LearningError(
                "there is no model to score with yet: this service is still learning, from what --follow "
                "reads and what is posted to /v1/flows; /v1/model says for how long"
            )

    async def keep_given(self) -> None:
        if (given := self._given) and given is self.serving:
            with suppress(StorageError):
                await self._write(lambda connection: _keep_given(connection, given))

    async def follow(self) -> None:
        """Take up what another process has put in force."""
        async with self._changing:
            shared = self._settings.given_bundle if self._settings.shared_folder else None
            if shared and self._given and Bundle.id_of(shared) != self._given.id:
                self._given = await asyncio.to_thread(Bundle.load, shared)
                await self._serve(self._given)
            with suppress(StorageError):
                if not self._sync.failing and (bundle := await self._sync.call(self._chosen)):
                    await self._serve(bundle)

    async def reload(self, dry_run: bool = False) -> None:
        """Raises, and leaves the old model serving, if the configured bundle is unusable."""
        if not self._settings.model:
            raise OddflowError("this service trains its own bundles, and was given no --model to reload")
        async with self._changing:
            bundle = await asyncio.to_thread(Bundle.load, self._settings.model)
            if dry_run:
                await asyncio.to_thread(self._check, bundle)
                return
            await self._serve(bundle)
            self._given = bundle
            with suppress(StorageError):
                await self._choose(bundle, lambda connection: _keep_given(connection, bundle))
            if self._settings.shared_folder and self._settings.given_bundle:
                bundle.save(self._settings.given_bundle)

    async def roll_back(self, model: str | None, dry_run: bool = False) -> None:
        """To any kept bundle, or else to the one before."""
        async with self._changing:
            bundle = await self.fetch(model or await self.earlier())
            await asyncio.to_thread(self._check, bundle)
            if not dry_run:
                await self._choose(bundle)
                await self._serve(bundle)

    async def offer(self, bundle: Bundle | None, accepted: bool, reason: str, beside: Write) -> None:
        """Keep what a training gave, and serve it if it was accepted."""

        def keep(connection: sql.Connection) -> None:
            if bundle:
                rows = bundle.provenance.rows["sampled"]
                bundles.keep(
                    connection, bundle, Kept(bundle.id, "learnt", reason, rows, refused=not accepted)
                )
            beside(connection)

        async with self._changing:
            if bundle and accepted:
                await self._choose(bundle, keep)
                await self._serve(bundle)
            else:
                await self._write(keep)

    async def ask_for_training(self, dry_run: bool = False) -> None:
        if not self._settings.learn:
            raise OddflowError("this service does not train its own bundles; start it with --learn")
        if not (
            await self._read(lambda connection: PROGRESS.get(connection, "main")) or Progress()
        ).history_hours:
            raise OddflowError("there is no traffic to train on yet")
        if not dry_run:
            await self._write(lambda connection: change_schedule(connection, asked=True))

    async def kept(self) -> list[Kept]:
        return await self._read(bundles.kept)

    async def fetch(self, model: str) -> Bundle:
        if self.serving and self.serving.id == model:
            return self.serving
        return await self._read(lambda connection: bundles.fetch(connection, model))

    async def earlier(self) -> str:
        """The last bundle that served before the one in force."""
        kept, serving = await self.kept(), self.serving.id if self.serving else None
        place = next((at for at, each in enumerate(kept) if each.id == serving), -1)
        if before := [each.id for each in kept[place + 1 :] if not each.refused]:
            return before[0]
        raise NotFoundError("no earlier bundle is kept")

    @property
    def _lineage(self) -> str:
        return f"{self._given.id if self._given else ''}{' learning' if self._settings.learn else ''}"

    def _chosen(self) -> Bundle | None:
        """Blocks."""
        with self._sync.store.database.transaction() as connection:
            if not (choice := CHOICES.get(connection, self._lineage)):
                return self._given
            held = [each for each in (self.serving, self._given) if each and each.id == choice]
            return held[0] if held else bundles.fetch(connection, choice)

    def _check(self, bundle: Bundle) -> None:
        """Raises if it lacks a detector, or cannot keep so small a budget."""
        if bundle is not self._given:
            Engine(bundle, self._settings.policy)

    async def _serve(self, bundle: Bundle) -> None:
        if not self.serving or bundle.id != self.serving.id:
            await self._switch(bundle)
            self.serving = bundle

    async def _choose(self, bundle: Bundle, beside: Write = lambda _: None) -> None:
        def write(connection: sql.Connection) -> None:
            CHOICES.put(connection, self._lineage, "" if bundle is self._given else bundle.id)
            beside(connection)

        await self._write(write)

    async def _read(self, action: Callable[[sql.Connection], Value]) -> Value:
        return await self._sync.call(_within, self._sync.store.database.transaction, action)

    async def _write(self, action: Write) -> None:
        await self._sync.call(_within, self._sync.store.writing, action)


def _within(
    transaction: Callable[[], AbstractContextManager[sql.Connection]],
    action: Callable[[sql.Connection], Value],
) -> Value:
    with transaction() as connection:
        return action(connection)


def _keep_given(connection: sql.Connection, bundle: Bundle) -> None:
    bundles.keep(
        connection, bundle, Kept(bundle.id, "given", "Given with --model.", bundle.provenance.rows["sampled"])
    )
