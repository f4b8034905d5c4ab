"""The routes that offer entries for the site file."""

import msgspec
from fastapi import APIRouter, Response

from oddflow.runtime.service import Service
from oddflow.site_file.suggesting import Suggestion
from oddflow.transports.http.openapi import answers
from oddflow.transports.http.wire import json_response
from oddflow.triage.declaring import as_entries


class SuggestionPage(msgspec.Struct):
    items: list[Suggestion]


def site_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1/site", tags=["feedback"])

    @router.get("/suggestions", responses=answers(SuggestionPage))
    async def suggest_entries() -> Response:
        """Entries that would excuse what hosts do day after day. None is ever applied by itself."""
        return json_response(SuggestionPage(await service.queries.suggestions()))

    @router.get("/labels", responses=answers(SuggestionPage))
    async def labels_as_entries() -> Response:
        """The labels in force, newest first. `entry` is empty where none can stand for the label."""
        await service.catch_up()
        return json_response(SuggestionPage(as_entries(service.engine.triage.labels)))

    return router
