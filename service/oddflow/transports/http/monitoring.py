"""How the service is doing: now, over time, and for Prometheus."""

import time
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from oddflow.data.errors import StorageError
from oddflow.runtime.monitoring.history import KEPT_DAYS
from oddflow.runtime.monitoring.metrics import Site, exposition
from oddflow.runtime.monitoring.notified import WEEK, Notified, notified
from oddflow.runtime.service import Service
from oddflow.transports.http.openapi import answers
from oddflow.transports.http.overview import HistoryView, StatusView, status_view
from oddflow.transports.http.wire import json_response


def monitoring_routes(service: Service) -> APIRouter:
    router = APIRouter(tags=["operations"])

    async def notified_over(days: int) -> Notified:
        return notified(await service.casework.notified_by_day(days), service.flows.view(), days)

    @router.get("/v1/status", responses=answers(StatusView))
    async def get_status() -> Response:
        """Recent rates, with confidence intervals."""
        await service.flows.catch_up()
        await service.flows.refresh()  # first, so that the totals cover all the flows that it counts
        return json_response(status_view(service, await service.casework.totals()))

    @router.get("/v1/status/history", responses=answers(HistoryView))
    async def get_history(hours: Annotated[int, Query(ge=1, le=24 * KEPT_DAYS)] = 24) -> Response:
        """What was scored and measured in the last `hours`, and what notified in at least the last week."""
        await service.catch_up()
        steps = await service.sync.call(service.history.steps, hours, time.time())
        return json_response(HistoryView(*steps, *await notified_over(max(hours // 24, WEEK))))

    @router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    async def metrics() -> Response:
        totals, per_day = await service.casework.totals(), None
        await service.flows.refresh()
        if not service.sync.failing:
            with suppress(StorageError):
                per_day = (await notified_over(WEEK)).per_day
        service.note_gauges()
        budget, learning = service.settings.incidents_per_day, service.models.learning
        site = Site(totals, budget, per_day, service.flows.view(), learning)
        return Response(
            exposition(service.engine, service.counters, site), media_type=CONTENT_TYPE_PLAIN_0_0_4
        )

    return router
