"""The routes of cases."""

from typing import Annotated, Self

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field, field_validator

from oddflow.data.errors import RecordError
from oddflow.runtime.cases import CaseView
from oddflow.runtime.service import Service
from oddflow.transports.http.bodies import validated
from oddflow.transports.http.incidents import Matching
from oddflow.transports.http.openapi import answers
from oddflow.transports.http.parameters import Limit, Offset, Text, refuse_repeats
from oddflow.transports.http.wire import json_response
from oddflow.triage.views import CasePage


class CaseQuery(Matching):
    assignee: Text | None = Field(None, description="Empty for the cases that nobody has")
    investigating: bool | None = None
    limit: Limit = 100
    offset: Offset = 0


class CaseWork(BaseModel):
    """Give `author`, and any of the others."""

    model_config = ConfigDict(extra="forbid", strict=True, str_strip_whitespace=True)

    author: str = Field(min_length=1, max_length=128)
    note: str = Field("", min_length=1, max_length=2000)
    assignee: str | None = Field(None, min_length=1, max_length=128, description="Null for nobody")
    investigating: bool = False

    @field_validator("author", "note", "assignee")
    @classmethod
    def _storable(cls, text: str | None) -> str | None:
        if text and "\0" in text:
            raise ValueError("must not hold a NUL character")
        return text

    @classmethod
    def parse(cls, body: bytes) -> Self:
        work = validated(cls, body)
        if work.model_fields_set == {"author"}:
            raise RecordError("give any of `note`, `assignee` and `investigating`", "note")
        return work


_EXAMPLE = {"author": "night shift", "note": "Asked its owner.", "investigating": True}
_WORK_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/json": {"schema": CaseWork.model_json_schema(), "example": _EXAMPLE}},
    }
}


def case_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["triage"], dependencies=[Depends(refuse_repeats)])

    @router.get("/cases", responses=answers(CasePage))
    async def list_cases(query: Annotated[CaseQuery, Query()]) -> Response:
        """The worst first.

        `status`, `notify`, `min_severity`, `assignee` and `investigating` are the case's; an incident must
        match the rest.
        """
        work = query.assignee, query.investigating
        return json_response(await service.cases.cases(query.filters(), query.limit, query.offset, *work))

    @router.get("/cases/{case_id}", responses=answers(CaseView, 404))
    async def get_case(case_id: str) -> Response:
        """With its incidents and its history. The id of a case that another took in gives that one."""
        return json_response(await service.cases.case(case_id))

    @router.post("/cases/{case_id}/history", responses=answers(CaseView, 404), openapi_extra=_WORK_BODY)
    async def work_on_case(case_id: str, request: Request) -> Response:
        """Add a note, assign the case, or say whether it is being investigated. None of it is a ruling."""
        work = CaseWork.parse(await request.body())
        changes = work.model_dump(include={"assignee", "investigating"}, exclude_unset=True)
        return json_response(await service.cases.work(case_id, work.author, work.note, changes))

    return router
