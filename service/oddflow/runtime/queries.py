"""What an analyst reads: incidents and hosts, from the store and as the API shows them."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from oddflow.data.addresses import pack
from oddflow.data.errors import NotFoundError, StorageError
from oddflow.data.incidents import HostProfile, Incident
from oddflow.engine import Engine
from oddflow.runtime.state.rows import id_of
from oddflow.runtime.state.search import Filters, Found, IncidentTotals, Search
from oddflow.runtime.sync import StateSync
from oddflow.triage.groups import GroupUpdate
from oddflow.triage.labels import span
from oddflow.triage.outline import outline_of_group
from oddflow.triage.rulings import status_under
from oddflow.triage.views import (
    HostPage,
    HostRow,
    HostView,
    IncidentPage,
    IncidentView,
    group_view,
    host_incident_view,
)

HOST_INCIDENTS = 100
_VIEWS_AT_ONCE = 50  # between which scoring goes on
_EXPORTED_AT_ONCE = 1000
_PEERS_WAIT_SECONDS = 0.5
_TOTALS_PATIENCE_SECONDS = 2
_LARGE_STATE = 10_000  # incidents
_INCIDENT_ID = re.compile(r"i-[0-9a-f]{12}")


class Queries:
    def __init__(
        self,
        sync: StateSync,
        engine: Callable[[], Engine],
        catch_up: Callable[[], Awaitable[None]],
        has_peers: bool,
    ) -> None:
        self.sync, self.engine, self.catch_up, self._has_peers = sync, engine, catch_up, has_peers
        self.search = Search(sync.store.database)
        self._totals, self._totals_of = IncidentTotals(), (-1, 0.0)  # the revision, and when
        self._counting: asyncio.Task[None] | None = None

    async def incidents(self, filters: Filters, limit: int, offset: int) -> IncidentPage:
        await self.catch_up()
        found, total = await self.sync.call(self.search.page, filters, limit, offset)
        return IncidentPage(await self.views(found), total)

    async def export(self, filters: Filters) -> AsyncIterator[list[IncidentView]]:
        """Every match, in pieces. There is always a first one."""
        await self.catch_up()
        ids = await self.sync.call(self.search.ids, filters)
        for at in range(0, len(ids) or 1, _EXPORTED_AT_ONCE):
            yield await self.views(await self.sync.call(self.search.listed, ids[at : at + _EXPORTED_AT_ONCE]))

    async def find(self, incident_id: str) -> Found:
        # Another worker may have opened it a moment ago, and not stored it yet.
        waits = (0, _PEERS_WAIT_SECONDS, _PEERS_WAIT_SECONDS) if self._has_peers else (0,)
        for wait in waits if _INCIDENT_ID.fullmatch(incident_id) else ():
            await asyncio.sleep(wait)
            await self.catch_up()
            held = self.engine().triage.groups.get(incident_id)
            if held and self.sync.failing:
                return Found(held.total)
            if found := await self.sync.call(self.search.one, incident_id) or (held and Found(held.total)):
                return found
        raise NotFoundError("no such incident; it may be past its retention")

    async def review(self, limit: int) -> IncidentPage:
        await self.catch_up()
        triage = self.engine().triage
        waiting = sum(not held.label for held in triage.groups.all())
        queue = [Found(held.total) for held in triage.queue(limit)]
        with suppress(StorageError):
            listed = await self.sync.call(self.search.listed, [id_of(each.body) for each in queue])
            by_id = {id_of(each.body): each for each in listed}
            queue = [by_id.get(id_of(each.body), each) for each in queue]
        return IncidentPage(await self.views(queue), waiting)

    async def hosts(
        self, profiles: Sequence[HostProfile], block: str | None, limit: int, offset: int
    ) -> HostPage:
        low, high = span(block or "::/0")
        known = {each.address: each for each in profiles if low <= pack(each.address) <= high}
        addresses = list(dict.fromkeys([*await self.sync.call(self.search.hosts, block), *known]))
        shown = addresses[offset : offset + limit]
        rows = await self._host_rows(shown, known)
        return HostPage([rows[address] for address in shown if address in rows], len(addresses))

    async def host(self, address: str, profile: HostProfile | None) -> HostView:
        row = (await self._host_rows([address], {address: profile} if profile else {})).get(address)
        if row is None:
            raise NotFoundError("no traffic of this host has been seen")
        filters = Filters(host=address, sort="severity")
        found, _ = await self.sync.call(self.search.page, filters, HOST_INCIDENTS, 0)
        fields: dict[str, Any] = msgspec.structs.asdict(row) | {"incidents": await self.views(found)}
        return HostView(**fields, total_incidents=row.incidents, profile=profile)

    async def totals(self) -> IncidentTotals:
        """Metrics must answer whatever the database does, so these may be the last that were read."""
        if self._counting is None or self._counting.done():
            self._counting = asyncio.create_task(self._count())
        await asyncio.wait([self._counting], timeout=_TOTALS_PATIENCE_SECONDS)
        return self._totals

    async def notified_by_day(self, days: int) -> list[tuple[float, int, int]]:
        return await self.sync.call(self.search.notified_by_day, days)

    async def views(self, found: Sequence[Found]) -> list[IncidentView]:
        views: list[IncidentView] = []
        for at in range(0, len(found), _VIEWS_AT_ONCE):
            views += self._views(found[at : at + _VIEWS_AT_ONCE])
            await asyncio.sleep(0)
        return views

    async def _count(self) -> None:
        """A large state is counted at most once a second."""
        await self.catch_up()
        revision, read_at = self._totals_of
        is_fresh = sum(self._totals.by_status.values()) > _LARGE_STATE and time.monotonic() - read_at < 1
        if not (self.sync.failing or is_fresh or revision == self.sync.revision):
            self._totals_of = self.sync.revision, time.monotonic()
            with suppress(StorageError):
                self._totals = await self.sync.call(self.search.totals)

    def _views(self, found: Sequence[Found]) -> list[IncidentView]:
        engine, store = self.engine(), self.sync.store
        rulings = engine.triage.rulings
        groups = [each.body.group for each in found if isinstance(each.body, GroupUpdate)]
        groups = [group for group in groups if rulings.space.holds(group.example)]
        explanations = engine.explain([group.example for group in groups]) if groups else []
        explained = {group.id: each for group, each in zip(groups, explanations, strict=True)}
        of_unlisted = iter(rulings.on([body for body, row, _ in found if row is None]))
        views = []
        for body, row, others in found:
            if isinstance(body, Incident):
                view = host_incident_view(body)
            else:
                outline = outline_of_group(body, store.home, store.threshold)
                view = group_view(body, outline, explained.get(body.group.id))
            if row is None:
                label = next(of_unlisted)
                view.status, view.feedback = status_under(label), label.id if label else None
            else:
                view.status, view.feedback, view.notify = row.status, row.label, row.notify
                view.part_of, view.parts = row.part_of, () if row.part_of else others
            if view.status == "open":
                view.reopened = rulings.why_reopened(view.id, body if isinstance(body, Incident) else None)
            views.append(view)
        return views

    async def _host_rows(
        self, addresses: Sequence[str], profiles: dict[str, HostProfile]
    ) -> dict[str, HostRow]:
        stored = await self.sync.call(self.search.host_rows, addresses)
        worst = await self.sync.call(self.search.listed, [each for _, each in stored.values() if each])
        summaries = {view.id: view.summary for view in await self.views(worst)}
        rows = {}
        for address, (row, incident_id) in stored.items():
            rows[address], row.summary = row, summaries.get(incident_id or "")
        for address in profiles.keys() & addresses:
            last_seen = profiles[address].last_seen
            row = rows.setdefault(address, HostRow(address=address, last_seen=last_seen))
            row.last_seen = max(row.last_seen, last_seen)
        return rows
