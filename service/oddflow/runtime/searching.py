"""One search through cases, incidents, labels, machines and the kept events."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal, TypeAlias

import msgspec

from oddflow.data.addresses import block_of, from_texts
from oddflow.data.errors import NotFoundError
from oddflow.data.incidents import HostProfile
from oddflow.hunting.profiles import is_called
from oddflow.identity.machines import is_machine_id
from oddflow.runtime.evidence import EventScope, Evidence
from oddflow.runtime.labelling import Labelling
from oddflow.runtime.queries import Queries
from oddflow.runtime.search_text import SearchText, read_text
from oddflow.store.event_search import EventFilters, EventPage
from oddflow.store.event_tallies import TallyPage
from oddflow.store.related import cases_of
from oddflow.store.search import Filters
from oddflow.triage.hosts import Host, HostPage, HostRow
from oddflow.triage.views import CasePage, IncidentPage, LabelView

# A filter of events.
Reading: TypeAlias = Literal["address", "peer", "machine", "user", "id", "incident", "case"]

_OWN_ID = re.compile(r"[cif]-[0-9a-f]{12}")


class SearchResults(msgspec.Struct, kw_only=True):
    """Each list has its first few, and its total."""

    text: str  # as it was read: no longer defanged, and without its port
    filter: dict[str, str | int]  # what gives these events in /v1/events; empty if nothing does
    cases: CasePage
    incidents: IncidentPage
    labels: list[LabelView]
    machines: HostPage  # those that the text names
    hosts: TallyPage  # of the events
    peers: TallyPage
    events: EventPage


class Searching:
    def __init__(self, queries: Queries, evidence: Evidence, labelling: Labelling) -> None:
        self._queries, self._evidence, self._labelling = queries, evidence, labelling

    async def search(self, profiles: Sequence[HostProfile], given: str, limit: int) -> SearchResults:
        asked, labels = read_text(given), []
        if label := self._queries.engine().triage.rulings.history.get(asked.text.lower()):
            labels = await self._labelling.views([label])
        found = SearchResults(
            text=asked.text,
            filter={},
            cases=CasePage([], 0),
            incidents=IncidentPage([], 0),
            labels=labels,
            machines=await self._machines(profiles, asked, limit),
            hosts=TallyPage([], 0),
            peers=TallyPage([], 0),
            events=EventPage([], 0),
        )
        if label:  # it stands for what it was given on
            asked = SearchText(label.case or label.incident or label.id)
        everything = await self._evidence.scope(profiles, EventFilters(port=asked.port))
        for reading, value in self._readings(everything, asked):
            with suppress(NotFoundError):
                scope = await self._narrowed(everything, reading, value)
                tallies = await self._evidence.tallies(scope, "host", "peer")
                found.events.unreadable = max(found.events.unreadable, tallies.unreadable)
                if tallies.events or not found.filter:
                    found.filter = {reading: value} | ({} if asked.port is None else {"port": asked.port})
                if tallies.events:
                    latest = replace(scope.filters, since=tallies.start_of_latest(limit))
                    found.events = await self._evidence.events(replace(scope, filters=latest), limit)
                    found.events.total, found.events.unreadable = tallies.events, tallies.unreadable
                    found.hosts, found.peers = (tallies.page(by, "events", limit) for by in ("host", "peer"))
                    break
        queries, filters = self._queries, None
        if "id" in found.filter and found.events.total:
            ids = [
                each.id for each in await self._evidence.incidents_behind(scope.filters, found.events.items)
            ]
        elif "incident" in found.filter:
            ids = [(await queries.find(asked.text.lower())).incident.id]
        else:
            filters = await queries.with_wide(_incident_filters(asked.text))
            ids = await queries.sync.call(queries.search.ids, filters)
        found.cases = CasePage(
            *await queries.sync.call(cases_of, queries.sync.store.database, ids, filters, limit)
        )
        worst = await queries.sync.call(queries.search.listed, ids[:limit])
        found.incidents = IncidentPage(await queries.views(worst), len(ids))
        return found

    def _readings(self, everything: EventScope, asked: SearchText) -> list[tuple[Reading, str]]:
        """What the text may be, the likeliest first. `ann.lee` may be a user or a domain."""
        text, lower = asked.text, asked.text.lower()
        if asked.is_block:
            is_home = self._evidence.ends(everything).is_home(from_texts([str(block_of(text)[0])]))[0]
            return [("address" if is_home else "peer", text)]
        if _OWN_ID.fullmatch(lower):
            return [("case" if lower.startswith("c") else "incident", lower)]
        is_machine = is_machine_id(lower) or any(
            is_called(each, text) for each in everything.holders.profiles
        )
        possible: list[tuple[Reading, str, bool]] = [
            ("machine", text, is_machine),
            ("peer", lower, "." in text),
            ("id", text, not is_machine and "." not in text),
            ("user", lower.partition("@")[0], not text.startswith("@")),
            ("peer", lower, "." not in text),
        ]
        return [(reading, value) for reading, value, is_possible in possible if is_possible]

    async def _narrowed(self, everything: EventScope, reading: Reading, value: str) -> EventScope:
        if reading in ("incident", "case", "machine"):
            return await self._evidence.scope(
                everything.holders.profiles, everything.filters, **{reading: value}
            )
        return replace(everything, filters=replace(everything.filters, **{reading: value}))  # type: ignore[arg-type]

    async def _machines(self, profiles: Sequence[HostProfile], asked: SearchText, limit: int) -> HostPage:
        if asked.is_block:
            return await self._queries.hosts(profiles, asked.text, None, limit, 0)
        if is_machine_id(machine := asked.text.lower()):
            with suppress(NotFoundError):
                view = await self._queries.host(
                    machine, next((each for each in profiles if each.machine == machine), None)
                )
                fields = {name: getattr(view, name) for name in Host.__struct_fields__}
                return HostPage([HostRow(**fields, incidents=view.total_incidents)][:limit], 1)
        elif any(is_called(each, asked.text, in_part=True) for each in profiles):
            return await self._queries.hosts(profiles, None, asked.text, limit, 0)
        return HostPage([], 0)


def _incident_filters(text: str) -> Filters:
    """An id is looked up in an index, where a text is sought in every row."""
    if is_machine_id(lower := text.lower()):
        return Filters(machine=lower, sort="severity")
    is_case = _OWN_ID.fullmatch(lower) and lower.startswith("c")
    return Filters(case=lower, sort="severity") if is_case else Filters(text=text, sort="severity")
