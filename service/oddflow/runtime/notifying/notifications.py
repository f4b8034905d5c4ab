"""What is told: a case, or a notice about oddflow itself."""

import datetime
from typing import Literal, NamedTuple, TypeAlias

import msgspec

from oddflow.data.cases import Case
from oddflow.triage.views import IncidentView


class CaseNews(NamedTuple):
    case: Case
    incident: IncidentView  # its most severe
    stage: int  # it grows with each notification of the case


class Notice(msgspec.Struct, frozen=True):
    """Its end has the `kind`, `source` and `since` of its beginning."""

    kind: Literal["silence", "test"]
    source: str
    since: datetime.datetime
    title: str
    text: str
    is_over: bool = False


News: TypeAlias = CaseNews | Notice


class Notification(NamedTuple):
    news: News
    queued: float
    console: str | None = None  # its URL
    # For Alertmanager, which is told again and again:
    labels: dict[str, str] | None = None  # as they were first sent
    is_over: bool = False

    @property
    def link(self) -> str:
        page = "health" if isinstance(self.news, Notice) else f"cases/{self.news.case.id}"
        return f"{self.console.rstrip('/')}/#/{page}" if self.console else ""
