"""Every route but scoring. The gate has already checked access and size, and it words the errors."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException

from oddflow.data.errors import OddflowError, RecordError
from oddflow.data.incidents import Status
from oddflow.data.records import convert_record, to_json
from oddflow.data.verdicts import Rejection
from oddflow.runtime.monitoring.metrics import exposition
from oddflow.runtime.service import Service
from oddflow.transports.http.feedback import Feedback
from oddflow.transports.http.openapi import FEEDBACK_BODY, answers, document
from oddflow.transports.http.overview import ModelView, StatusView, model_view, status_view
from oddflow.transports.http.wire import refusal
from oddflow.triage.views import IncidentPage, IncidentView, LabelPage, LabelView, label_views

Limit = Annotated[int, Query(ge=0, le=5000)]
Offset = Annotated[int, Query(ge=0)]

_PAGE = Path(__file__).parent / "page"
_PAGE_FILES = {
    "/": ("index.html", "text/html"),
    "/page.js": ("page.js", "text/javascript"),
    "/page.css": ("page.css", "text/css"),
}
_PAGE_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}


def application(service: Service) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with service.running():
            yield

    async def refuse(_: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            return _json(Rejection(error.detail), error.status_code, error.headers)
        if isinstance(error, RequestValidationError):
            error = RecordError(error.errors()[0]["msg"], str(error.errors()[0]["loc"][-1]))
        assert isinstance(error, OddflowError)
        reply = refusal(error, service.counters)
        return Response(
            reply.body, reply.status, {k.decode(): v.decode() for k, v in reply.headers}, "application/json"
        )

    handlers: Any = dict.fromkeys((HTTPException, RequestValidationError, OddflowError), refuse)
    app = FastAPIOffline(
        title="oddflow",
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers=handlers,
    )
    for router in (_triage, _feedback, _model, _operations):
        app.include_router(router(service))
    app.openapi = lambda: document(app, service.engine.bundle)  # type: ignore[method-assign]
    return app


def _triage(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["triage"])

    @router.get("/incidents", responses=answers(IncidentPage))
    async def list_incidents(
        limit: Limit = 100, offset: Offset = 0, status: Status | None = None
    ) -> Response:
        """Groups of similar alerts, newest first."""
        await service.catch_up()
        held = service.engine.triage.incidents.all()
        lives = [live for live in held if live.has_alerted and status in (None, live.status)]
        lives.sort(key=lambda live: (live.tally.first_seen, live.incident.id), reverse=True)
        return _json(IncidentPage(service.views(lives[offset : offset + limit]), len(lives)))

    @router.get("/incidents/{incident_id}", responses=answers(IncidentView, 404))
    async def get_incident(incident_id: str) -> Response:
        return _json(service.views([await service.incident(incident_id)])[0])

    @router.get("/review", responses=answers(IncidentPage))
    async def review_queue(limit: Limit = 20) -> Response:
        """What is most worth a label, first: alerts, near misses and random audit samples."""
        await service.catch_up()
        triage = service.engine.triage
        waiting = sum(not live.label for live in triage.incidents.all())
        return _json(IncidentPage(service.views(triage.queue(limit)), waiting))

    return router


def _feedback(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1/feedback", tags=["feedback"])

    def views(*labels: Any) -> list[LabelView]:
        triage = service.engine.triage
        return label_views(labels, triage.labels, triage.incidents.all())

    @router.post("", responses=answers(LabelView, 404), openapi_extra=FEEDBACK_BODY)
    async def give_feedback(request: Request) -> Response:
        """Stored durably, and in force, by the time this answers."""
        given = Feedback.parse(await request.body())
        target = (
            await service.incident(given.incident or "")
            if given.record is None
            else convert_record(given.record, service.engine.bundle.schema)
        )
        expires = given.expires.timestamp() if given.expires else None
        return _json(
            views(await service.give_label(target, given.label, given.author, expires, given.scope))[0]
        )

    @router.get("", responses=answers(LabelPage))
    async def list_feedback(limit: Limit = 1000, offset: Offset = 0, undone: bool = False) -> Response:
        """Newest first. `undone=true` includes the labels that were taken back."""
        await service.catch_up()
        labels = [label for label in service.engine.triage.history.values() if undone or not label.undone]
        labels.sort(key=lambda label: label.created, reverse=True)
        return _json(LabelPage(views(*labels[offset : offset + limit]), len(labels)))

    @router.delete("/{feedback_id}", responses=answers(LabelView, 404))
    async def undo_feedback(feedback_id: str) -> Response:
        return _json(views(await service.undo_label(feedback_id))[0])

    return router


def _model(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["model"])

    @router.get("/model", responses=answers(ModelView))
    async def get_model() -> Response:
        return _json(model_view(service))

    @router.post("/model/reload", responses=answers(ModelView))
    async def reload_model() -> Response:
        """Swap in the bundle at the configured path. If that is unusable, the old one goes on serving."""
        await service.reload()
        return _json(model_view(service))

    @router.get("/status", responses=answers(StatusView))
    async def get_status() -> Response:
        """Recent rates, with confidence intervals."""
        return _json(status_view(service))

    return router


def _operations(service: Service) -> APIRouter:
    router = APIRouter(tags=["operations"])

    @router.api_route("/healthz", methods=["HEAD"], include_in_schema=False)
    @router.get("/healthz")
    @router.get("/readyz")
    async def probe() -> dict[str, str]:
        """Requests are served only once the model is loaded, and scoring outlives a failing database."""
        return {"status": "ok"}

    @router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    async def metrics() -> Response:
        service.note_gauges()
        return Response(exposition(service.engine, service.counters), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def page(request: Request) -> Response:
        name, media_type = _PAGE_FILES[request.scope["path"]]
        return Response((_PAGE / name).read_bytes(), headers=_PAGE_HEADERS, media_type=media_type)

    for path in _PAGE_FILES:
        router.add_api_route(path, page, include_in_schema=False)
    return router


def _json(content: msgspec.Struct, status: int = 200, headers: Any = None) -> Response:
    return Response(to_json(content), status, headers, "application/json")
