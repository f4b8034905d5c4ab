"""The kept events, as an analyst asks for them."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import msgspec

from oddflow.data.errors import NotFoundError
from oddflow.data.incidents import HostProfile
from oddflow.data.times import DAY
from oddflow.events.protocols.base import EARLY_SECONDS
from oddflow.events.traces import Trace
from oddflow.hunting.profiles import is_called, machine_in
from oddflow.runtime.queries import Queries
from oddflow.store.event_counts import EventCounts, counts_over_time
from oddflow.store.event_ends import EventEnds, Holders
from oddflow.store.event_search import Event, EventFilters, EventPage, Selection
from oddflow.store.event_tallies import By, Tallies
from oddflow.store.search import Filters
from oddflow.triage.views import IncidentView

CONNECTION_EVENTS = 1000
_OVERLAP_SECONDS = 1
Result = TypeVar("Result")


@dataclass(frozen=True)
class EventScope:
    """Filters with their ids looked up, and the machines by which the events are named."""

    filters: EventFilters
    holders: Holders
    hosts: Collection[str] = ()  # that were asked about, as `EventEnds` takes them


class ConnectionView(EventPage, kw_only=True):
    """Its flow and all that went on inside it, the oldest first."""

    query: Event | None  # the client's latest DNS query that gave the destination, within a day before
    incidents: list[IncidentView]  # those that it is behind


class Evidence:
    def __init__(self, queries: Queries) -> None:
        self._queries, self._search = queries, queries.event_search

    async def scope(
        self,
        profiles: Sequence[HostProfile],
        filters: EventFilters,
        *,
        incident: str | None = None,
        case: str | None = None,
        machine: str | None = None,
    ) -> EventScope:
        queries, hosts = self._queries, set[str]()
        if machine:
            called = [each for each in profiles if is_called(each, machine)]
            filters = replace(filters, stays=[stay for each in called for stay in each.addresses])
            hosts.update(map(machine_in, called))
        found = (
            None if case is None else [each.incident for each in (await queries.find_case(case)).incidents]
        )
        if incident is not None:
            own = (await queries.find(incident)).incident
            found = [own] if found is None else [each for each in found if each.id == own.id]
        if found is not None:
            traces = await queries.sync.call(queries.search.traces, [each.id for each in found])
            filters = replace(filters, traces=traces)
            known = set(map(machine_in, profiles))
            hosts.update((each.machine if each.machine in known else each.host) or "" for each in found)
        return EventScope(filters, await queries.sync.call(Holders, profiles), hosts)

    async def events(self, scope: EventScope, limit: int, offset: int = 0) -> EventPage:
        page = await self._read(self._search.page, scope.filters, limit, offset)
        scope.holders.named(page.items)
        return page

    async def selection(self, scope: EventScope, limit: int, offset: int) -> Selection:
        return await self._read(self._search.select, scope.filters, limit, offset)

    async def counts(self, scope: EventScope) -> EventCounts:
        return await self._read(counts_over_time, self._search, scope.filters)

    async def tallies(self, scope: EventScope, *wanted: By) -> Tallies:
        return await self._read(Tallies, self._search, scope.filters, self.ends(scope), *wanted)

    def ends(self, scope: EventScope) -> EventEnds:
        return EventEnds(scope.holders, self._queries.sync.store.home, scope.filters, scope.hosts)

    async def connection(self, scope: EventScope) -> ConnectionView:
        """The scope's filters name it."""
        page = await self.events(
            replace(scope, filters=replace(scope.filters, order="oldest")), CONNECTION_EVENTS
        )
        if not (page.items or page.unreadable):
            raise NotFoundError("no event with this id is kept")
        first = next((each for each in page.items if each["kind"] == "flow"), next(iter(page.items), None))
        return ConnectionView(
            **msgspec.structs.asdict(page),
            query=first and await self._query_before(first, scope.holders),
            incidents=await self.incidents_behind(scope.filters, page.items),
        )

    async def incidents_behind(self, filters: EventFilters, events: Sequence[Event]) -> list[IncidentView]:
        """Those that the matches of the filters are behind, the worst first. `events` are some of these."""
        search, times = self._queries.search, [each["time"].timestamp() for each in events]
        since, until = (
            min(times, default=math.inf) - _OVERLAP_SECONDS,
            max(times, default=0) + _OVERLAP_SECONDS,
        )
        ends = {each[f"{end}_ip"] for each in events for end in ("src", "dst")} - {None}
        machines = {each[f"{end}_machine"] for each in events for end in ("src", "dst")} - {None}
        owners = [*(Filters(host=each) for each in ends), *(Filters(machine=each) for each in machines)]

        def find() -> list[Any]:
            near = {key for each in owners for key in search.ids(replace(each, since=since, until=until))}
            traces = {key: search.traces([key]) for key in near}
            found = self._search.incidents_with(replace(filters, since=since), traces) if near else ()
            return sorted(
                search.listed(list(found)), key=lambda each: (-each.incident.severity, each.incident.id)
            )

        return await self._queries.views(await self._read(find))

    async def _query_before(self, event: Event, holders: Holders) -> Event | None:
        if not (event["src_ip"] and event["dst_ip"]):
            return None
        time = event["time"].timestamp()
        asked = Trace("dns", time - DAY, time + EARLY_SECONDS, {"src_ip": event["src_ip"]})
        answered = EventFilters(traces=[asked], answer=event["dst_ip"])
        # Many names may share the address, so the connection's own name goes first.
        for name in dict.fromkeys([event.get("name"), None]):
            if found := (await self.events(EventScope(replace(answered, name=name), holders), 1)).items:
                return found[0]
        return None

    async def _read(self, action: Callable[..., Result], *arguments: Any) -> Result:
        async with self._queries.searching:
            return await self._queries.sync.call(action, *arguments)
