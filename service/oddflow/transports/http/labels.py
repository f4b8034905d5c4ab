"""The routes that give, preview, list and undo labels."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from oddflow.data.records import Record, convert_record
from oddflow.runtime.labelling import UNSTATED, ConflictError
from oddflow.runtime.service import Service
from oddflow.transports.http.feedback import Conflict, Feedback
from oddflow.transports.http.openapi import FEEDBACK_BODY, answers
from oddflow.transports.http.parameters import Limit, Offset, Parameters, Text
from oddflow.transports.http.wire import json_response
from oddflow.triage.views import LabelPage, LabelView, Preview


class LabelQuery(Parameters):
    undone: bool = False
    incident: Text | None = None
    limit: Limit = 1000
    offset: Offset = 0


def label_routes(service: Service) -> APIRouter:
    router, labelling = APIRouter(prefix="/v1/feedback", tags=["feedback"]), service.labelling
    conflict = {"409": answers(Conflict)["200"] | {"description": "It would rule over a colleague"}}

    def target(given: Feedback) -> str | Record:
        if given.record is None:
            return given.incident or ""
        return convert_record(given.record, service.engine.bundle.schema)

    @router.post("", responses=answers(LabelView, 404) | conflict, openapi_extra=FEEDBACK_BODY)
    async def give_feedback(request: Request) -> Response:
        """Stored durably, and in force, by the time this answers."""
        given = Feedback.parse(await request.body())
        replaces = given.replaces if "replaces" in given.model_fields_set else UNSTATED
        try:
            return json_response(await labelling.give(target(given), given.terms(), replaces))
        except ConflictError as error:
            await service.catch_up()
            current = await labelling.views([error.current] if error.current else [])
            return json_response(Conflict(str(error), "replaces", current[0] if current else None), 409)

    @router.post("/preview", responses=answers(Preview, 404), openapi_extra=FEEDBACK_BODY)
    async def preview_feedback(request: Request) -> Response:
        """What this label would cover. Nothing is stored."""
        given = Feedback.parse(await request.body())
        return json_response(await labelling.preview(target(given), given.terms()))

    @router.get("", responses=answers(LabelPage))
    async def list_feedback(query: Annotated[LabelQuery, Query()]) -> Response:
        """Newest first. `undone=true` includes the labels that were taken back."""
        return json_response(await labelling.page(query.undone, query.incident, query.limit, query.offset))

    @router.delete("/{feedback_id}", responses=answers(LabelView, 404))
    async def undo_feedback(feedback_id: str) -> Response:
        return json_response(await labelling.undo(feedback_id))

    return router
