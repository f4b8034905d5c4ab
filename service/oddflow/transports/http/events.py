"""The routes of kept events. All but the connection's take the same filters."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from oddflow.data.addresses import is_block
from oddflow.data.errors import RecordError
from oddflow.events.events import KEPT_KINDS
from oddflow.reports.event_export import as_csv, as_json_lines
from oddflow.runtime.evidence import ConnectionView, EventScope
from oddflow.runtime.service import Service
from oddflow.store.event_counts import EventCounts
from oddflow.store.event_ends import NAMING_FIELDS
from oddflow.store.event_search import EventFilters, EventPage, Order, shown_fields
from oddflow.store.event_tallies import By, TallyOrder, TallyPage
from oddflow.transports.http.openapi import answers
from oddflow.transports.http.parameters import Limit, Offset, Parameters, Span, Text, one_of, refuse_repeats
from oddflow.transports.http.wire import json_response
from oddflow.triage.labels import block

MOST_OFFSET, MOST_EXPORTED = 1_000_000, 100_000
_EXPORTED_AT_ONCE = 5000
_EXPORTS = {"csv": "text/csv", "jsonl": "application/x-ndjson"}


class MatchingEvents(Span):
    kind: Annotated[str, one_of(KEPT_KINDS)] | None = None
    incident: Text | None = Field(None, description="Only the events behind it")
    case: Text | None = Field(None, description="Only the events behind its incidents")
    machine: Text | None = Field(None, description="Its id, its name or a user: through all its addresses")
    address: Text | None = Field(None, description="An address or a CIDR block, at either end")
    name: Text | None = Field(None, description="A domain name, or any under it")
    peer: Text | None = Field(None, description="As `address` or as `name`, whichever it is")
    port: int | None = Field(None, ge=0, le=65535, description="At either end")
    user: Text | None = Field(None, description="The account in a Kerberos or NTLM event")
    id: Text | None = Field(None, description="The sensor's, such as Zeek's uid")

    def filters(self) -> EventFilters:
        since, until = self.seconds()
        return EventFilters(
            kind=self.kind,
            address=block(self.address, "address") if self.address else None,
            name=domain_name(self.name, "name") if self.name else None,
            peer=block_or_name(self.peer, "peer") if self.peer else None,
            port=self.port,
            user=self.user.strip().lower() if self.user else None,
            id=self.id.strip() if self.id else None,
            since=0 if since is None else since,
            until=math.inf if until is None else until,
        )


class OrderedEvents(MatchingEvents):
    order: Order = Field("newest", description="By time, by bytes or by duration")
    offset: int = Field(0, ge=0, le=MOST_OFFSET)

    def filters(self) -> EventFilters:
        return replace(super().filters(), order=self.order)


class EventQuery(OrderedEvents):
    limit: Limit = 100


class EventExportQuery(OrderedEvents):
    format: Literal["csv", "jsonl"] = "csv"
    limit: int | None = Field(None, ge=1, le=MOST_EXPORTED, description="Needed if more match than it may be")


class TallyQuery(MatchingEvents):
    order: TallyOrder = Field("events", description="The most events or bytes, or by when it was seen")
    limit: Limit = 100
    offset: Offset = 0


class ConnectionQuery(Parameters):
    id: Text = Field(pattern=r"\S", description="The sensor's, such as Zeek's uid")
    address: Text | None = Field(None, description="One of its ends, which makes the search quicker")


def domain_name(text: str, field: str) -> str:
    if not (name := text.strip().lower().strip(".")):
        raise RecordError(f"{text[:64]!r} is not a name", field)
    return name


def block_or_name(text: str, field: str) -> str:
    return block(text, field) if is_block(text.strip()) else domain_name(text, field)


def event_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1/events", tags=["triage"], dependencies=[Depends(refuse_repeats)])
    evidence = service.evidence
    downloads: dict[Any, Any] = {"description": "Done", "content": {media: {} for media in _EXPORTS.values()}}

    async def scope_of(query: MatchingEvents) -> EventScope:
        filters, machine = query.filters(), query.machine and query.machine.strip()
        await service.catch_up()
        profiles = await service.flows.profiles()
        return await evidence.scope(
            profiles, filters, incident=query.incident, case=query.case, machine=machine
        )

    async def tally(by: By, query: TallyQuery) -> Response:
        tallies = await evidence.tallies(await scope_of(query), by)
        return json_response(
            await service.sync.call(tallies.page, by, query.order, query.limit, query.offset)
        )

    @router.get("", responses=answers(EventPage, 404))
    async def list_events(query: Annotated[EventQuery, Query()]) -> Response:
        """Kept connections, protocol events and the sensor's alerts that match every filter."""
        return json_response(await evidence.events(await scope_of(query), query.limit, query.offset))

    @router.get("/counts", responses=answers(EventCounts, 404))
    async def count_events(query: Annotated[MatchingEvents, Query()]) -> Response:
        """The matching events over time."""
        return json_response(await evidence.counts(await scope_of(query)))

    @router.get("/peers", responses=answers(TallyPage, 404))
    async def list_event_peers(query: Annotated[TallyQuery, Query()]) -> Response:
        """Every peer of the matching events."""
        return await tally("peer", query)

    @router.get("/hosts", responses=answers(TallyPage, 404))
    async def list_event_hosts(query: Annotated[TallyQuery, Query()]) -> Response:
        """Every host of the matching events."""
        return await tally("host", query)

    @router.get("/export", response_class=Response, responses=answers(EventPage, 404) | {"200": downloads})
    async def export_events(query: Annotated[EventExportQuery, Query()]) -> Response:
        """As CSV or JSON Lines. The headers `Oddflow-Total` and `Oddflow-Unreadable` give the counts."""
        scope = await scope_of(query)
        chosen = await evidence.selection(scope, query.limit or MOST_EXPORTED, query.offset)
        if not query.limit and chosen.total - query.offset > MOST_EXPORTED:
            problem = f"{chosen.total:,} events match, and an export holds at most {MOST_EXPORTED:,}"
            raise RecordError(f"{problem}; narrow the filters, or give `limit` and `offset`", "limit")
        present = {kind for kind, _ in chosen.tables.values()} or {query.kind or "flow"}
        own = (field for kind in KEPT_KINDS if kind in present for field in shown_fields(kind))
        fields = [*dict.fromkeys(own), *NAMING_FIELDS]

        def content() -> Iterator[bytes]:
            for at in range(0, len(chosen.places) or 1, _EXPORTED_AT_ONCE):
                events = scope.holders.named(chosen.events(slice(at, at + _EXPORTED_AT_ONCE)))
                yield as_csv(events, fields, not at) if query.format == "csv" else as_json_lines(events)

        headers = {
            "content-disposition": f'attachment; filename="events.{query.format}"',
            "oddflow-total": str(chosen.total),
            "oddflow-unreadable": str(chosen.unreadable),
        }
        return StreamingResponse(content(), headers=headers, media_type=_EXPORTS[query.format])

    @router.get("/connection", responses=answers(ConnectionView, 404))
    async def get_connection(query: Annotated[ConnectionQuery, Query()]) -> Response:
        """One connection's events, the DNS query that led to it, and the incidents that it is behind."""
        scope = await scope_of(MatchingEvents.model_validate(query.model_dump()))
        return json_response(await evidence.connection(scope))

    return router
