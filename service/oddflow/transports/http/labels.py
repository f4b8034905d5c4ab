"""The routes that give, preview, list and undo labels."""

from collections.abc import Awaitable
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from oddflow.data.addresses import is_address, pack, spell
from oddflow.data.errors import RecordError
from oddflow.data.records import convert_record
from oddflow.data.verdicts import Ruling
from oddflow.runtime.labelling import UNSTATED, ConflictError, LabelFilters, Peer, Seen, Target, WholeCase
from oddflow.runtime.service import Service
from oddflow.site_file.writing import can_name
from oddflow.transports.http.feedback import Conflict, Feedback
from oddflow.transports.http.openapi import FEEDBACK_BODY, answers
from oddflow.transports.http.parameters import Limit, Offset, Parameters, Text
from oddflow.transports.http.wire import json_response
from oddflow.triage.drafting import Terms
from oddflow.triage.views import LabelPage, LabelView, Preview


class LabelQuery(Parameters):
    undone: bool = False
    incident: Text | None = None
    case: Text | None = None
    peer: Text | None = None
    label: Ruling | None = None
    in_force: bool | None = None
    q: Text | None = Field(None, description="An id, an address, or part of an author, a note or a name")
    limit: Limit = 1000
    offset: Offset = 0

    def filters(self) -> LabelFilters:
        peer, text = self.peer and _peer(self.peer).text, self.q and self.q.strip().lower()
        return LabelFilters(self.undone, self.incident, self.case, peer, self.label, self.in_force, text)


def _peer(given: str) -> Peer:
    text = given.strip().lower().removesuffix(".")
    if "/" in text or not can_name(text):
        raise RecordError("expected an address or a name", "peer")
    return Peer(spell(pack(text)) if is_address(text) else text)


def label_routes(service: Service) -> APIRouter:
    router, labelling = APIRouter(prefix="/v1/feedback", tags=["feedback"]), service.labelling
    conflict = {"409": answers(Conflict)["200"] | {"description": "It would rule over a colleague"}}

    async def parsed(request: Request) -> tuple[Target, Terms, Seen]:
        given = Feedback.parse(await request.body())
        target: Target = (given.incident or "") if given.case is None else WholeCase(given.case)
        if given.peer is not None:
            target = _peer(given.peer)
        if given.record is not None:
            target = convert_record(given.record, service.engine.bundle.schema)
        return target, given.terms(), given.replaces if "replaces" in given.model_fields_set else UNSTATED

    async def answer(action: Awaitable[LabelView | Preview]) -> Response:
        try:
            return json_response(await action)
        except ConflictError as error:
            await service.catch_up()
            current = await labelling.views([error.current] if error.current else [])
            return json_response(Conflict(str(error), "replaces", current[0] if current else None), 409)

    @router.post("", responses=answers(LabelView, 404) | conflict, openapi_extra=FEEDBACK_BODY)
    async def give_feedback(request: Request) -> Response:
        """Stored durably, and in force, by the time this answers."""
        return await answer(labelling.give(*await parsed(request)))

    @router.post("/preview", responses=answers(Preview, 404) | conflict, openapi_extra=FEEDBACK_BODY)
    async def preview_feedback(request: Request) -> Response:
        """What this label would do. Nothing is stored."""
        return await answer(labelling.preview(*await parsed(request)))

    @router.get("", responses=answers(LabelPage))
    async def list_feedback(query: Annotated[LabelQuery, Query()]) -> Response:
        """Newest first. `undone=true` includes the labels that were taken back."""
        return json_response(await labelling.page(query.filters(), query.limit, query.offset))

    @router.delete("/{feedback_id}", responses=answers(LabelView, 404))
    async def undo_feedback(feedback_id: str) -> Response:
        return json_response(await labelling.undo(feedback_id))

    return router
