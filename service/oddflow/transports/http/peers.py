"""The routes of one peer, and of the search."""

from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Response
from pydantic import Field

from oddflow.data.addresses import is_address, is_block, pack, spell
from oddflow.data.errors import RecordError
from oddflow.runtime.peers import Peers, PeerView
from oddflow.runtime.searching import Searching, SearchResults
from oddflow.runtime.service import Service
from oddflow.transports.http.events import domain_name
from oddflow.transports.http.openapi import answers
from oddflow.transports.http.parameters import Limit, Parameters, Text, refuse_repeats
from oddflow.transports.http.wire import json_response

LONGEST_SEARCH = 2048  # a pasted URL


class PeerQuery(Parameters):
    limit: Limit = Field(10, description="Of each list")


class SearchQuery(PeerQuery):
    q: str = Field(
        max_length=LONGEST_SEARCH,
        pattern=r"^[^\x00]*$",
        description="An address with a port or not, a block, a machine, a user, a domain, a uid or an id",
    )


def peer_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["triage"], dependencies=[Depends(refuse_repeats)])
    peers = Peers(service.settings, service.queries, service.evidence)
    searching = Searching(service.queries, service.evidence, service.labelling)

    @router.get("/peers/{peer:path}", responses=answers(PeerView))
    async def get_peer(peer: Annotated[Text, Path()], query: Annotated[PeerQuery, Query()]) -> Response:
        """An address, or a name with all under it: what it is, who talks to it, and its incidents."""
        peer = spell(pack(peer)) if is_address(peer) else domain_name(peer, "peer")
        if is_block(peer) and not is_address(peer):
            raise RecordError("takes an address or a name; a block can be searched for", "peer")
        await service.catch_up()
        return json_response(await peers.peer(await service.flows.profiles(), peer, query.limit))

    @router.get("/search", responses=answers(SearchResults))
    async def search(query: Annotated[SearchQuery, Query()]) -> Response:
        """Cases, incidents, hosts, peers and events, also of traffic that made no incident."""
        await service.catch_up()
        return json_response(await searching.search(await service.flows.profiles(), query.q, query.limit))

    return router
