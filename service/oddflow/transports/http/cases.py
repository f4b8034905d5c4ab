"""The routes of cases."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from oddflow.runtime.service import Service
from oddflow.transports.http.incidents import Matching
from oddflow.transports.http.openapi import answers
from oddflow.transports.http.parameters import Limit, Offset, refuse_repeats
from oddflow.transports.http.wire import json_response
from oddflow.triage.views import CasePage, CaseView


class CaseQuery(Matching):
    limit: Limit = 100
    offset: Offset = 0


def case_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["triage"], dependencies=[Depends(refuse_repeats)])

    @router.get("/cases", responses=answers(CasePage))
    async def list_cases(query: Annotated[CaseQuery, Query()]) -> Response:
        """The worst first.

        `status`, `notify` and `min_severity` are the case's; an incident must match the rest.
        """
        return json_response(await service.cases.cases(query.filters(), query.limit, query.offset))

    @router.get("/cases/{case_id}", responses=answers(CaseView, 404))
    async def get_case(case_id: str) -> Response:
        """With its incidents in order of time. The id of a case that another took in gives that one."""
        return json_response(await service.cases.case(case_id))

    return router
