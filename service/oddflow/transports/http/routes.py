"""Every route but scoring. The gate has already checked access and size, and it words the errors."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException

from oddflow.data.errors import OddflowError, RecordError
from oddflow.data.verdicts import Rejection
from oddflow.runtime.monitoring.metrics import exposition
from oddflow.runtime.service import Service
from oddflow.transports.http.flows import flow_routes
from oddflow.transports.http.incidents import incident_routes
from oddflow.transports.http.labels import label_routes
from oddflow.transports.http.models import model_routes
from oddflow.transports.http.openapi import answers, document
from oddflow.transports.http.overview import StatusView, status_view
from oddflow.transports.http.wire import json_response, refusal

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
            return json_response(Rejection(error.detail), error.status_code, error.headers)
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
    for router in (incident_routes, label_routes, flow_routes, model_routes, _status, _operations):
        app.include_router(router(service))
    app.openapi = lambda: document(app, service.engine.bundle)  # type: ignore[method-assign]
    return app


def _status(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["model"])

    @router.get("/status", responses=answers(StatusView))
    async def get_status() -> Response:
        """Recent rates, with confidence intervals."""
        await service.flows.catch_up()
        await service.flows.refresh()  # first, so that the totals cover all the flows that it counts
        return json_response(status_view(service, await service.casework.totals()))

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
        incidents = await service.casework.totals()
        service.note_gauges()
        return Response(
            exposition(service.engine, service.counters, incidents), media_type=CONTENT_TYPE_PLAIN_0_0_4
        )

    async def page(request: Request) -> Response:
        name, media_type = _PAGE_FILES[request.scope["path"]]
        return Response((_PAGE / name).read_bytes(), headers=_PAGE_HEADERS, media_type=media_type)

    for path in _PAGE_FILES:
        router.add_api_route(path, page, include_in_schema=False)
    return router
