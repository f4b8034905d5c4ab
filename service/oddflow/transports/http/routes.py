"""Every route but scoring. The gate has already checked access and size, and it words the errors."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from oddflow.data.errors import OddflowError, RecordError
from oddflow.data.verdicts import Rejection
from oddflow.runtime.service import Service
from oddflow.transports.http.cases import case_routes
from oddflow.transports.http.events import event_routes
from oddflow.transports.http.flows import flow_routes
from oddflow.transports.http.incidents import incident_routes
from oddflow.transports.http.labels import label_routes
from oddflow.transports.http.models import model_routes
from oddflow.transports.http.monitoring import monitoring_routes
from oddflow.transports.http.openapi import document
from oddflow.transports.http.pages import console_files
from oddflow.transports.http.peers import peer_routes
from oddflow.transports.http.reports import report_routes
from oddflow.transports.http.site import site_routes
from oddflow.transports.http.wire import json_response, refusal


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
    for router in (
        case_routes,
        incident_routes,
        peer_routes,
        report_routes,
        event_routes,
        label_routes,
        site_routes,
        flow_routes,
        model_routes,
        monitoring_routes,
    ):
        app.include_router(router(service))
    app.include_router(_probes())
    app.include_router(console_files())
    app.openapi = lambda: document(app, service.engine.bundle)  # type: ignore[method-assign]
    return app


def _probes() -> APIRouter:
    router = APIRouter(tags=["operations"])

    @router.api_route("/healthz", methods=["HEAD"], include_in_schema=False)
    @router.get("/healthz")
    @router.get("/readyz")
    async def probe() -> dict[str, str]:
        """Requests are served only once the model is loaded, and scoring outlives a failing database."""
        return {"status": "ok"}

    return router
