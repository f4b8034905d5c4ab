"""The routes that read incidents and hosts."""

from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from oddflow.data.addresses import pack, spell
from oddflow.data.errors import RecordError
from oddflow.data.incidents import Status
from oddflow.hunting.behaviours import BY_NAME
from oddflow.hunting.profiles import machine_in
from oddflow.identity.machines import is_machine_id, machine_id, own_key
from oddflow.reports.export import as_csv, as_ecs
from oddflow.runtime.service import Service
from oddflow.store.search import Filters, Sort
from oddflow.transports.http.openapi import answers
from oddflow.transports.http.parameters import Limit, Offset, Parameters, Span, Text, one_of, refuse_repeats
from oddflow.transports.http.wire import json_response
from oddflow.triage.hosts import HostPage, HostView
from oddflow.triage.labels import block
from oddflow.triage.views import IncidentPage, IncidentView

_SEARCHED = "An address, a block, an id, or part of the name of a peer, a machine or a user"
_EXPORTS = {"csv": ("text/csv", "csv"), "ecs": ("application/x-ndjson", "ndjson")}


class Matching(Span):
    status: Status | None = None
    behaviour: Annotated[str, one_of(BY_NAME)] | None = None
    notify: bool | None = None
    min_severity: float | None = Field(None, ge=0, le=10)
    quieted: bool | None = Field(None, description="Whether the site file excuses it")
    address: Text | None = Field(None, description="An address or a CIDR block, as host or peer")
    host: Text | None = Field(None, description="The same, as host only")
    machine: Text | None = Field(None, description="The host's id")
    besides: Text | None = Field(None, description="A host's id, whose own are left out")
    q: Text | None = Field(None, description=_SEARCHED)

    def filters(self) -> Filters:
        address, text = self.address and block(self.address, "address"), (self.q or "").strip()
        since, until = self.seconds()
        return Filters(
            status=self.status,
            behaviour=self.behaviour,
            notify=self.notify,
            quieted=self.quieted,
            min_severity=self.min_severity,
            address=address,
            host=self.host and block(self.host, "host"),
            machine=self.machine,
            besides=self.besides,
            text=text,
            since=since,
            until=until,
        )


class Sorted(Matching):
    case: Text | None = None
    sort: Sort = Field("first_seen", description="Descending")

    def filters(self) -> Filters:
        return replace(super().filters(), case=self.case, sort=self.sort)


class IncidentQuery(Sorted):
    limit: Limit = 100
    offset: Offset = 0


class ExportQuery(Sorted):
    format: Literal["csv", "ecs"] = "csv"


class ReviewQuery(Parameters):
    limit: Limit = 20


class HostQuery(Parameters):
    address: Text | None = Field(None, description="An address or a CIDR block")
    q: Text | None = Field(None, description=_SEARCHED)
    limit: Limit = 100
    offset: Offset = 0


def incident_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["triage"], dependencies=[Depends(refuse_repeats)])
    queries = service.queries
    downloads: dict[Any, Any] = {
        "description": "Done",
        "content": {media: {} for media, _ in _EXPORTS.values()},
    }

    @router.get("/incidents", responses=answers(IncidentPage))
    async def list_incidents(query: Annotated[IncidentQuery, Query()]) -> Response:
        """Newest first, unless `sort` says otherwise."""
        return json_response(await queries.incidents(query.filters(), query.limit, query.offset))

    @router.get(
        "/incidents/export", response_class=Response, responses=answers(IncidentPage) | {"200": downloads}
    )
    async def export_incidents(query: Annotated[ExportQuery, Query()]) -> Response:
        """Every match, as CSV or as JSON Lines in Elastic Common Schema."""
        pieces = queries.export(query.filters())
        first = await anext(pieces)  # so that a failure still gets its status

        async def content() -> AsyncIterator[bytes]:
            yield as_csv(first) if query.format == "csv" else as_ecs(first)
            async for piece in pieces:
                yield as_csv(piece, header=False) if query.format == "csv" else as_ecs(piece)

        media_type, suffix = _EXPORTS[query.format]
        headers = {"content-disposition": f'attachment; filename="incidents.{suffix}"'}
        return StreamingResponse(content(), headers=headers, media_type=media_type)

    @router.get("/incidents/{incident_id}", responses=answers(IncidentView, 404))
    async def get_incident(incident_id: str) -> Response:
        """With its history of rulings."""
        return json_response(await service.labelling.with_history(incident_id))

    @router.get("/review", responses=answers(IncidentPage))
    async def review_queue(query: Annotated[ReviewQuery, Query()]) -> Response:
        """What is most worth a label, first: alerts, near misses and random audit samples."""
        return json_response(await queries.review(query.limit))

    @router.get("/hosts", responses=answers(HostPage))
    async def list_hosts(query: Annotated[HostQuery, Query()]) -> Response:
        """Home hosts, the worst first."""
        within = query.address and block(query.address, "address")
        await service.catch_up()
        return json_response(
            await queries.hosts(
                await service.flows.profiles(), within, query.q and query.q.strip(), query.limit, query.offset
            )
        )

    @router.get("/hosts/{address}", responses=answers(HostView, 404))
    async def get_host(address: str) -> Response:
        """The machine that had this address last, or has this id: its worst incidents and its habits."""
        try:
            address = address if is_machine_id(address) else spell(pack(address))
        except ValueError as error:
            raise RecordError(str(error), "address") from None
        await service.catch_up()
        profile = await service.flows.profile(address)
        machine = (
            machine_in(profile)
            if profile
            else address
            if is_machine_id(address)
            else machine_id(own_key(address))
        )
        return json_response(await queries.host(machine, profile))

    return router
