"""What an analyst reads: incidents, hosts and events, from the store and as the API shows them."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec

from oddflow.data.addresses import pack
from oddflow.data.errors import NotFoundError, StorageError
from oddflow.data.incidents import HostProfile
from oddflow.engine import Engine
from oddflow.runtime.sync import StateSync
from oddflow.store.event_files import EventFolder
from oddflow.store.event_search import EventFilters, EventPage, EventSearch
from oddflow.store.rows import StoredIncident
from oddflow.store.search import Filters, IncidentTotals, Search
from oddflow.triage.findings import incident_of_group
from oddflow.triage.groups import GroupUpdate
from oddflow.triage.labels import span
from oddflow.triage.rulings import is_only_records, status_under
from oddflow.triage.views import HostPage, HostRow, HostView, IncidentPage, IncidentView, incident_view

HOST_INCIDENTS = 100
_VIEWS_AT_ONCE = 50  # between which scoring goes on
_EXPORTED_AT_ONCE = 1000
_PEERS_WAIT_SECONDS = 0.5
_TOTALS_PATIENCE_SECONDS = 2
_SEARCHES_AT_ONCE = 2  # of events
_LARGE_STATE = 10_000  # incidents
_INCIDENT_ID = re.compile(r"i-[0-9a-f]{12}")


class Queries:
    def __init__(
        self,
        sync: StateSync,
        folder: EventFolder,
        engine: Callable[[], Engine],
        catch_up: Callable[[], Awaitable[None]],
        has_peers: bool,
    ) -> None:
        self.sync, self.engine, self.catch_up, self._has_peers = sync, engine, catch_up, has_peers
        self.search, self._events = Search(sync.store.database), EventSearch(sync.store.database, folder)
        self._searching = asyncio.Semaphore(_SEARCHES_AT_ONCE)
        self._totals, self._counted_at = IncidentTotals(), 0.0
        self._counting: asyncio.Task[None] | None = None

    async def events(
        self, filters: EventFilters, incident_id: str | None, limit: int, offset: int
    ) -> EventPage:
        await self.catch_up()
        if incident_id is not None:
            found = await self.find(incident_id)
            filters = replace(filters, traces=await self.sync.call(self.search.traces, found.incident.id))
        async with self._searching:
            return await self.sync.call(self._events.page, filters, limit, offset)

    async def incidents(self, filters: Filters, limit: int, offset: int) -> IncidentPage:
        await self.catch_up()
        found, total = await self.sync.call(self.search.page, await self._with_wide(filters), limit, offset)
        return IncidentPage(await self.views(found), total)

    async def export(self, filters: Filters) -> AsyncIterator[list[IncidentView]]:
        """Every match, in pieces. There is always a first one."""
        await self.catch_up()
        ids = await self.sync.call(self.search.ids, await self._with_wide(filters))
        for at in range(0, len(ids) or 1, _EXPORTED_AT_ONCE):
            yield await self.views(await self.sync.call(self.search.listed, ids[at : at + _EXPORTED_AT_ONCE]))

    async def find(self, incident_id: str) -> StoredIncident:
        # Another worker may have opened it a moment ago, and not stored it yet.
        waits = (0, _PEERS_WAIT_SECONDS, _PEERS_WAIT_SECONDS) if self._has_peers else (0,)
        for wait in waits if _INCIDENT_ID.fullmatch(incident_id) else ():
            await asyncio.sleep(wait)
            await self.catch_up()
            held = self.engine().triage.groups.get(incident_id)
            stored = (
                None if held and self.sync.failing else await self.sync.call(self.search.one, incident_id)
            )
            if found := stored or (held and held.total):
                return found if isinstance(found, StoredIncident) else self._unlisted(found)
        raise NotFoundError("no such incident; it may be past its retention")

    async def review(self, limit: int) -> IncidentPage:
        await self.catch_up()
        triage, listed = self.engine().triage, dict[str, StoredIncident]()
        waiting, queue = sum(not held.label for held in triage.groups.all()), triage.queue(limit)
        with suppress(StorageError):
            found = await self.sync.call(self.search.listed, [held.group.id for held in queue])
            listed = {each.incident.id: each for each in found}
        return IncidentPage(
            await self.views([listed.get(held.group.id) or self._unlisted(held.total) for held in queue]),
            waiting,
        )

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

    async def notified_by_day(self, days: int, until: float) -> list[tuple[float, int, int]]:
        return await self.sync.call(self.search.notified_by_day, days, until)

    async def views(self, found: Sequence[StoredIncident]) -> list[IncidentView]:
        views: list[IncidentView] = []
        for at in range(0, len(found), _VIEWS_AT_ONCE):
            views += self._views(found[at : at + _VIEWS_AT_ONCE])
            await asyncio.sleep(0)
        return views

    async def _count(self) -> None:
        """A large state is counted at most once a second."""
        await self.catch_up()
        is_fresh = (
            sum(self._totals.by_status.values()) > _LARGE_STATE and time.monotonic() - self._counted_at < 1
        )
        if not (self.sync.failing or is_fresh):
            self._counted_at = time.monotonic()
            with suppress(StorageError):
                self._totals = await self.sync.call(self.search.totals)

    def _unlisted(self, total: GroupUpdate) -> StoredIncident:
        return StoredIncident(incident_of_group(total, self.sync.store.home), total)

    async def _with_wide(self, filters: Filters) -> Filters:
        """An incident lists only its main peers. Its events know the rest."""
        wide = {}
        for text in filter(None, {filters.address, filters.text}):
            with suppress(ValueError):
                span(text)
                if traces := await self.sync.call(self.search.wide_traces):
                    async with self._searching:
                        wide[text] = await self.sync.call(self._events.incidents_with, text, traces)
        return replace(filters, wide=wide)

    def _views(self, found: Sequence[StoredIncident]) -> list[IncidentView]:
        engine, rulings = self.engine(), self.engine().triage.rulings
        groups = [
            each.total.group for each in found if each.total and rulings.space.holds(each.total.group.example)
        ]
        explanations = engine.explain([group.example for group in groups]) if groups else []
        explained = {group.id: each for group, each in zip(groups, explanations, strict=True)}
        of_unlisted = iter(rulings.on_groups([total for _, total, row in found if total and row is None]))
        views = []
        for incident, total, row in found:
            view = incident_view(incident, total, explained.get(incident.id))
            if row is None:
                label = next(of_unlisted)
                view.status, view.feedback = status_under(label), label.id if label else None
            else:
                view.status, view.feedback, view.notify = row.status, row.label, row.notify
            if view.status == "open":
                view.reopened = rulings.why_reopened(
                    view.id, None if is_only_records(incident, total) else incident
                )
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
