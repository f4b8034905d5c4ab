"""How the service is doing: now, over time, and for Prometheus."""

import time
from typing import Annotated

from fastapi import APIRouter, Query, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from oddflow.runtime.monitoring.history import KEPT_DAYS
from oddflow.runtime.monitoring.metrics import snapshot
from oddflow.runtime.monitoring.notified import WEEK
from oddflow.runtime.service import Service
from oddflow.transports.http.openapi import answers
from oddflow.transports.http.overview import HistoryView, StatusView, status_view
from oddflow.transports.http.wire import json_response


def monitoring_routes(service: Service) -> APIRouter:
    router = APIRouter(tags=["operations"])

    @router.get("/v1/status", responses=answers(StatusView))
    async def get_status() -> Response:
        """Recent rates with confidence intervals, the input, and each receiver of notifications."""
        await service.catch_up()
        await service.flows.refresh()  # first, so that the totals cover all the flows that it counts
        totals, events = await service.queries.totals(), await service.flows.events_view()
        return json_response(status_view(service, totals, events, await service.deliveries()))

    @router.get("/v1/status/history", responses=answers(HistoryView))
    async def get_history(hours: Annotated[int, Query(ge=1, le=24 * KEPT_DAYS)] = 24) -> Response:
        """What was scored and measured in the last `hours`, and what notified in at least the last week."""
        await service.catch_up()
        await service.flows.refresh()
        steps = await service.sync.call(service.history.steps, hours, time.time())
        days = max(hours // 24, WEEK)
        by_day = await service.notified(days)
        return json_response(HistoryView(*steps, *by_day))

    @router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    async def metrics() -> Response:
        return Response(generate_latest(await snapshot(service)), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return router
