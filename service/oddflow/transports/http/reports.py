"""The routes of reports: the weekly one, and a case as one page."""

import asyncio
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Response
from pydantic import AwareDatetime, Field

from oddflow.data.context import YEAR_9000
from oddflow.data.errors import RecordError
from oddflow.data.weekly import MOST_DAYS, WeeklyReport
from oddflow.reports import page
from oddflow.runtime.service import Service
from oddflow.runtime.weekly import weekly_report
from oddflow.store.event_search import EventFilters
from oddflow.transports.http.openapi import answers
from oddflow.transports.http.parameters import Parameters, refuse_repeats
from oddflow.transports.http.wire import json_response


class ReportQuery(Parameters):
    until: AwareDatetime | None = Field(None, description="The end of the traffic's latest day, if not given")
    days: int = Field(7, ge=1, le=MOST_DAYS)
    format: Literal["json", "html"] = "json"


def report_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["triage"], dependencies=[Depends(refuse_repeats)])
    a_page: dict[Any, Any] = {"200": {"description": "Done", "content": {"text/html": {}}}}

    either = answers(WeeklyReport)
    either["200"]["content"] |= a_page["200"]["content"]

    @router.get("/report", responses=either)
    async def get_report(query: Annotated[ReportQuery, Query()]) -> Response:
        """Cases and how they ended, the budget, gaps, and what was quieted or skipped."""
        until = query.until.timestamp() if query.until else None
        if until is not None and not 0 < until < YEAR_9000:
            raise RecordError("must be after 1970, and before the year 9000", "until")
        report = await weekly_report(service, until, query.days)
        if query.format == "json":
            return json_response(report)
        return _download(await asyncio.to_thread(page.of_week, report), f"report-{report.since:%Y-%m-%d}")

    @router.get(
        "/cases/{case_id}/export", response_class=Response, responses=answers(WeeklyReport, 404) | a_page
    )
    async def export_case(case_id: str) -> Response:
        """One self-contained page: its story, machines, evidence and history, and a sample of its events."""
        case = await service.cases.case(case_id, page.MOST_INCIDENTS)
        worst_first = sorted(case.incidents, key=lambda each: (not each.notify, -each.severity))
        profiles, samples = await service.flows.profiles(), {}
        for each in worst_first[: page.MOST_SAMPLED]:
            scope = await service.evidence.scope(profiles, EventFilters(order="oldest"), incident=each.id)
            samples[each.id] = await service.evidence.events(scope, page.MOST_EVENTS)
        content = await asyncio.to_thread(page.of_case, case, case.incidents, case.history, samples)
        return _download(content, f"case-{case.id}")

    return router


def _download(content: bytes, name: str) -> Response:
    headers = {"content-disposition": f'attachment; filename="oddflow-{name}.html"'}
    return Response(content, headers=headers, media_type="text/html")
