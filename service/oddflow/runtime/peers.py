"""All that is known of one peer."""

from collections.abc import Sequence
from functools import cached_property

import msgspec

from oddflow.data.addresses import from_texts, is_address
from oddflow.data.incidents import HostProfile, PeerFacts
from oddflow.identity.peers import Directory
from oddflow.runtime.evidence import Evidence
from oddflow.runtime.lookups import Lookup, lookups
from oddflow.runtime.queries import Queries
from oddflow.runtime.settings import Settings
from oddflow.store.event_search import EventFilters
from oddflow.store.event_tallies import EventTally, TallyPage
from oddflow.store.related import incidents_named
from oddflow.store.search import Filters
from oddflow.triage.views import IncidentPage


class PeerView(msgspec.Struct, kw_only=True):
    """An address, or a name with all under it. Each list has its first few, and its total."""

    peer: str
    is_address: bool
    is_home: bool
    facts: PeerFacts
    traffic: EventTally | None  # of all its kept events
    names: TallyPage
    addresses: TallyPage  # at which it was reached by name, and not through a proxy
    hosts: TallyPage
    incidents: IncidentPage
    lookups: list[Lookup]


class Peers:
    def __init__(self, settings: Settings, queries: Queries, evidence: Evidence) -> None:
        self._settings, self._queries, self._evidence = settings, queries, evidence

    async def peer(self, profiles: Sequence[HostProfile], peer: str, limit: int) -> PeerView:
        scope = await self._evidence.scope(profiles, EventFilters(peer=peer))
        tallies = await self._evidence.tallies(scope, "host", "address", "name")
        names, is_one = tallies.page("name", "events", limit), is_address(peer)
        main_name = next((each.name or "" for each in names.items), "") if is_one else peer
        return PeerView(
            peer=peer,
            is_address=is_one,
            is_home=is_one and bool(self._evidence.ends(scope).is_home(from_texts([peer]))[0]),
            facts=await self._queries.sync.call(
                lambda: self._directory.facts([peer], {peer: main_name})[peer]
            ),
            traffic=tallies.whole(),
            names=names,
            addresses=tallies.page("address", "events", limit),
            hosts=tallies.page("host", "bytes", limit),
            incidents=await self._incidents(peer, limit),
            lookups=lookups(self._settings.lookup_urls, peer),
        )

    @cached_property
    def _directory(self) -> Directory:
        return Directory(self._settings.mmdb)

    async def _incidents(self, peer: str, limit: int) -> IncidentPage:
        queries = self._queries
        if is_address(peer):
            return await queries.incidents(Filters(address=peer, sort="severity"), limit, 0)
        ids = await queries.sync.call(incidents_named, queries.sync.store.database, peer)
        worst = await queries.sync.call(queries.search.listed, ids[:limit])
        return IncidentPage(await queries.views(worst), len(ids))
