"""What an analyst reads: cases, incidents, hosts and events, from the store and as the API shows them."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec

from oddflow.data.addresses import pack, spell
from oddflow.data.errors import NotFoundError, StorageError
from oddflow.data.incidents import HostProfile
from oddflow.engine import Engine
from oddflow.hunting.profiles import is_called, machine_in
from oddflow.runtime.sync import StateSync
from oddflow.site_file.suggesting import SUGGESTIVE, Suggestion, suggestions
from oddflow.store.cases import StoredCase, as_ruled
from oddflow.store.event_files import EventFolder
from oddflow.store.event_search import EventSearch
from oddflow.store.rows import StoredIncident
from oddflow.store.search import Filters, IncidentTotals, Search
from oddflow.triage.findings import incident_of_group
from oddflow.triage.groups import GroupUpdate
from oddflow.triage.hosts import HostPage, HostRow, HostView
from oddflow.triage.labels import span
from oddflow.triage.rulings import status_under
from oddflow.triage.views import IncidentPage, IncidentView, incident_view

HOST_INCIDENTS = 100
_VIEWS_AT_ONCE = 50  # between which scoring goes on
_EXPORTED_AT_ONCE = 1000
_PEERS_WAIT_SECONDS = 0.5
_TOTALS_PATIENCE_SECONDS = 2
_SEARCHES_AT_ONCE = 2  # of events
_SUGGESTED_FROM = 1000
_MOST_NEAR = 2000  # addresses by which the incidents to search are narrowed
_LARGE_STATE = 10_000  # incidents
_INCIDENT_ID, _CASE_ID = (re.compile(rf"{letter}-[0-9a-f]{{12}}") for letter in "ic")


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
        self.search, self.event_search = Search(sync.store.database), EventSearch(sync.store.database, folder)
        self.searching = asyncio.Semaphore(_SEARCHES_AT_ONCE)
        self._totals, self._counted_at = IncidentTotals(), 0.0
        self._counting: asyncio.Task[None] | None = None

    async def incidents(self, filters: Filters, limit: int, offset: int) -> IncidentPage:
        await self.catch_up()
        found, total = await self.sync.call(self.search.page, await self.with_wide(filters), limit, offset)
        return IncidentPage(await self.views(found), total)

    async def export(self, filters: Filters) -> AsyncIterator[list[IncidentView]]:
        """Every match, in pieces. There is always a first one."""
        await self.catch_up()
        ids = await self.sync.call(self.search.ids, await self.with_wide(filters))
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
        self, profiles: Sequence[HostProfile], block: str | None, text: str | None, limit: int, offset: int
    ) -> HostPage:
        """`text` is what a machine can be found by, or one of its incidents.

        An address or a block finds the machines that have had it. If none has, it finds those that met it.
        """
        known = {machine_in(each): each for each in profiles}
        matching, holders = _held_by(profiles, block) if block else profiles, set[str]()
        if text and _is_valid_block(text):
            matching = _held_by(matching, text, ever=True)
            holders = {*map(machine_in, matching), *await self.sync.call(self.search.machines_in, text)}
        elif text:
            matching = [each for each in matching if is_called(each, text, in_part=True)]
        ranked = await self.sync.call(self.search.hosts, block, None if holders else text)
        ranked = [each for each in ranked if each in holders] if holders else ranked
        machines = list(dict.fromkeys([*ranked, *map(machine_in, matching)]))
        rows = await self._host_rows(shown := machines[offset : offset + limit], known)
        return HostPage([rows[machine] for machine in shown if machine in rows], len(machines))

    async def host(self, machine: str, profile: HostProfile | None) -> HostView:
        row = (await self._host_rows([machine], {machine: profile} if profile else {})).get(machine)
        if row is None:
            raise NotFoundError("no traffic of this host has been seen")
        found: list[StoredIncident] = []
        for notify in (True, False):  # so that one that notifies never makes way for one that does not
            filters = Filters(machine=machine, notify=notify, sort="severity")
            found += (await self.sync.call(self.search.page, filters, HOST_INCIDENTS, 0))[0]
        found.sort(key=lambda each: -each.incident.severity)
        fields: dict[str, Any] = msgspec.structs.asdict(row) | {"incidents": await self.views(found)}
        return HostView(**fields, total_incidents=row.incidents, profile=profile)

    async def suggestions(self) -> list[Suggestion]:
        """From the latest incidents of each kind that an entry could excuse."""
        await self.catch_up()
        found = await self.sync.call(self.search.latest, SUGGESTIVE, _SUGGESTED_FROM)
        return await asyncio.to_thread(lambda: suggestions(as_ruled(found)))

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

    async def with_wide(self, filters: Filters) -> Filters:
        """An incident lists only its main peers. Its events know the rest."""
        wide = {}
        for text in filter(_is_valid_block, {filters.address or "", filters.text or ""}):
            # For a host's page: other machines' incidents with one peer do not hide a home address.
            low, high = span(text)
            of_many = bool(filters.besides) and low == high and self.sync.store.home.holds_one(spell(low), {})
            async with self.searching:
                near = await self.sync.call(self.event_search.addresses_with, text, _MOST_NEAR)
                if traces := await self.sync.call(self.search.wide_traces, text, filters, of_many, near):
                    wide[text] = await self.sync.call(self.event_search.incidents_with, text, traces)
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
        for each in found:
            incident, total, row = each
            view = incident_view(incident, total, explained.get(incident.id))
            if row is None:
                label = next(of_unlisted)
                view.status, view.feedback = status_under(label), label.id if label else None
            else:
                view.status, view.feedback, view.notify = row.status, row.label, row.notify
                view.case, view.machine = row.case_id, row.machine
            if view.status == "open":
                view.reopened = rulings.why_reopened(
                    view.id, None if each.subject.is_only_records else incident
                )
            views.append(view)
        return views

    async def find_case(self, case_id: str) -> StoredCase:
        found = (
            await self.sync.call(self.search.cases_by_id, [case_id]) if _CASE_ID.fullmatch(case_id) else {}
        )
        if not found:
            raise NotFoundError("no such case; it may be past its retention")
        return found[case_id]

    async def _host_rows(
        self, machines: Sequence[str], profiles: dict[str, HostProfile]
    ) -> dict[str, HostRow]:
        stored = await self.sync.call(self.search.host_rows, machines)
        worst = await self.sync.call(self.search.listed, [each for _, each in stored.values() if each])
        summaries = {view.id: view.summary for view in await self.views(worst)}
        rows = {}
        for machine, (row, incident_id) in stored.items():
            rows[machine], row.summary = row, summaries.get(incident_id or "")
        for machine in profiles.keys() & machines:
            known = profiles[machine]
            row = rows.setdefault(machine, HostRow(address="", machine=machine, last_seen=known.last_seen))
            row.address, row.last_seen = known.address, max(row.last_seen, known.last_seen)
            row.name, row.users, row.roles, row.addresses = (
                known.name,
                known.users,
                known.roles,
                known.addresses,
            )
        return rows


def _is_valid_block(text: str) -> bool:
    """Or an address."""
    with suppress(ValueError):
        return bool(span(text))
    return False


def _held_by(profiles: Sequence[HostProfile], block: str, ever: bool = False) -> list[HostProfile]:
    """Those whose latest address is in the block, or that have `ever` had one there."""
    low, high = span(block)
    return [
        each
        for each in profiles
        if low <= pack(each.address) <= high
        or (ever and any(low <= pack(stay.address) <= high for stay in each.addresses))
    ]
