"""`GET /v1/events`: the evidence."""

import math
from dataclasses import replace
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Response
from pydantic import Field

from oddflow.events.events import KEPT_KINDS
from oddflow.hunting.profiles import is_called
from oddflow.runtime.service import Service
from oddflow.store.event_search import EventFilters, EventPage
from oddflow.transports.http.openapi import answers
from oddflow.transports.http.parameters import Limit, Span, Text, one_of, refuse_repeats
from oddflow.transports.http.wire import json_response
from oddflow.triage.labels import block

MOST_OFFSET = 1_000_000


class EventQuery(Span):
    kind: Annotated[str, one_of(KEPT_KINDS)] | None = None
    incident: Text | None = Field(None, description="Only the events behind it")
    case: Text | None = Field(None, description="Only the events behind its incidents")
    machine: Text | None = Field(None, description="Its id, its name or a user: through all its addresses")
    address: Text | None = Field(None, description="An address or a CIDR block, at either end")
    name: Text | None = Field(None, description="A domain name, or any under it")
    id: Text | None = Field(None, description="The sensor's, such as Zeek's uid")
    order: Literal["newest", "oldest"] = "newest"
    limit: Limit = 100
    offset: int = Field(0, ge=0, le=MOST_OFFSET)

    def filters(self) -> EventFilters:
        since, until = self.seconds()
        return EventFilters(
            kind=self.kind,
            address=self.address and block(self.address, "address"),
            name=self.name and self.name.strip().lower().strip("."),
            id=self.id and self.id.strip(),
            since=0 if since is None else since,
            until=math.inf if until is None else until,
            oldest_first=self.order == "oldest",
        )


def event_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["triage"], dependencies=[Depends(refuse_repeats)])

    @router.get("/events", responses=answers(EventPage, 404))
    async def list_events(query: Annotated[EventQuery, Query()]) -> Response:
        """Kept connections, protocol events and the sensor's alerts that match every filter."""
        filters = query.filters()
        if query.machine:
            await service.catch_up()
            machines = (
                each for each in await service.flows.profiles() if is_called(each, query.machine.strip())
            )
            filters = replace(filters, stays=[stay for each in machines for stay in each.addresses])
        return json_response(
            await service.evidence.events(filters, query.incident, query.case, query.limit, query.offset)
        )

    return router
