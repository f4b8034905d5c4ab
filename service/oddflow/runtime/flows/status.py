"""How far the flows have come, over all pipelines, as any worker reads it from the state."""

import datetime
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Self

import msgspec
import sqlalchemy as sql

from oddflow.cases import budget
from oddflow.data import defaults
from oddflow.data.incidents import moment
from oddflow.data.times import DAY
from oddflow.pipeline.gaps import NO_FLOWS, absent_logs
from oddflow.runtime.flows.following import FOLLOWED, Followed, name_of
from oddflow.runtime.learning.schedule import Schedule, schedule_in
from oddflow.runtime.settings import Settings
from oddflow.site_file.entries import Entries
from oddflow.store.cases import earlier_cases
from oddflow.store.database import Database
from oddflow.store.event_keeping import IS_WAITING
from oddflow.store.journal import ARRIVALS, CAUSES, PROGRESS, SENT_RECORDS, Arrivals, Progress
from oddflow.store.site import SITE_STATES, SiteState
from oddflow.store.tables import event_files


class EventsView(msgspec.Struct):
    """The kept events reach back to `oldest`. Beyond that, `pinned` are kept for their incidents.

    `waiting` have been judged, and the event store has not taken them yet.
    """

    count: int = 0
    bytes: int = 0
    oldest: datetime.datetime | None = None
    pinned: int = 0
    waiting: int = 0
    keep_days: float = defaults.KEEP_DAYS
    keep_gb: float = defaults.KEEP_GB
    problem: str | None = None


class FlowsView(msgspec.Struct):
    """`count` flows have been judged. `latest` is the traffic's own time, and `received` is by the clock.

    `unpaired` one-way records wait for their other half. `strays` were far from `latest`, and judged apart.
    """

    count: int
    latest: datetime.datetime | None
    received: datetime.datetime | None
    waiting: int
    unpaired: int
    strays: int
    history_hours: float
    threshold: float
    skipped: dict[str, int]
    followed: list[Followed]
    problem: str | None  # why what came says nothing of the site
    absent_logs: dict[str, str]  # the kinds of event that would help, each with what it would show
    causes: list[str]  # of the latest rows and files that were skipped, with file and line; the newest first


class SiteView(msgspec.Struct):
    """The site file that is in force. If the file now has a mistake, `problem` names it."""

    hosts: int
    allow: int
    indicators: int
    quieted: int  # incidents
    warnings: list[str]
    problem: str | None


@dataclass(frozen=True)
class StoredStatus:
    arrivals: dict[str, Arrivals] = field(default_factory=dict)
    progress: dict[str, Progress] = field(default_factory=dict)
    followed: list[Followed] = field(default_factory=list)
    schedule: Schedule = field(default_factory=Schedule)
    threshold: float = budget.USUAL_THRESHOLD
    site: SiteState = field(default_factory=SiteState)
    was_sent_records: bool = False
    causes: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, database: Database, settings: Settings) -> Self:
        with database.transaction() as connection:
            progress, arrivals = PROGRESS.all(connection), ARRIVALS.all(connection)
            names = map(name_of, settings.follow)
            followed = [FOLLOWED.get(connection, name) or Followed(name) for name in names]
            schedule = schedule_in(connection) if settings.learn else Schedule()
            busiest, per_day = (
                max(progress.values(), key=lambda each: each.count, default=Progress()),
                settings.incidents_per_day,
            )
            earlier = earlier_cases(connection, per_day, busiest.day)
            sites = SITE_STATES.all(connection).values()
            was_sent_records, causes = bool(SENT_RECORDS.all(connection)), CAUSES.get(connection, "") or []
        return cls(
            arrivals,
            progress,
            followed,
            schedule,
            budget.threshold(per_day, busiest.day, busiest.hosts, earlier.values()),
            max(sites, key=lambda each: (bool(each.problem), each.entries != Entries()), default=SiteState()),
            was_sent_records,
            causes,
        )

    @property
    def clock(self) -> float | None:
        """The traffic's time. Flows decide it where there are any, and else posted records."""
        known = (each for each in self.progress.values() if each.latest is not None)
        return max(known, key=lambda each: each.count, default=Progress()).latest

    @property
    def waiting(self) -> int:
        arrived, judged = (
            sum(each.mark.rows for each in side.values()) for side in (self.arrivals, self.progress)
        )
        return arrived - judged + sum(each.held for each in self.progress.values())

    def site_view(self, quieted: int) -> SiteView:
        site, entries = self.site, self.site.entries
        warnings = [*site.warnings, *entries.notes(time.time())]
        return SiteView(
            len(entries.hosts), len(entries.allow), site.indicators, quieted, warnings, site.problem
        )

    def view(self, lost: Counter[str]) -> FlowsView:
        arrivals, judged = self.arrivals.values(), self.progress.values()
        reasons = [*(each.skipped for each in arrivals), *(each.dropped | each.failed for each in judged)]
        flows, skipped = sum(each.count for each in judged), dict(sum(map(Counter, reasons), +lost))
        kinds = sum((Counter(each.kinds) for each in judged), Counter[str]())
        is_flowless = bool(kinds or skipped) and not (
            flows or self.waiting or any(each.unpaired for each in judged)
        )
        return FlowsView(
            flows,
            _latest([self.clock] if any(each.count for each in judged) else []),
            _latest([each.received for each in arrivals]),
            self.waiting,
            max((each.unpaired for each in judged), default=0),
            max((each.strays for each in judged), default=0),
            round(max((each.history_hours for each in judged), default=0), 2),
            self.threshold,
            skipped,
            self.followed,
            NO_FLOWS
            if is_flowless
            else next((each.home.problem for each in judged if each.home.problem), None),
            absent_logs(kinds) if flows else {},
            self.causes[::-1],
        )


def events_view(database: Database, settings: Settings, stored: StoredStatus) -> EventsView:
    """It blocks. A few events with an old date do not make it reach further back."""
    file, horizon = event_files.c, (stored.clock or 0) - (settings.keep_days + 1) * DAY
    oldest = sql.func.min(sql.case((file.first >= horizon, file.first)))
    query = sql.select(file.is_pinned, sql.func.sum(file.rows), sql.func.sum(file.size), oldest).group_by(
        file.is_pinned
    )
    problems = (each.events_problem for each in stored.progress.values() if each.events_problem)
    view = EventsView(keep_days=settings.keep_days, keep_gb=settings.keep_gb, problem=next(problems, None))
    with database.transaction() as connection:
        view.waiting = int(connection.scalar(sql.select(sql.func.sum(file.rows)).where(IS_WAITING)) or 0)
        view.waiting += sum(each.buffered for each in stored.progress.values())
        for is_pinned, rows, size, first in connection.execute(query.where(~IS_WAITING)):
            view.count, view.bytes = view.count + int(rows), view.bytes + int(size)
            if is_pinned:
                view.pinned = int(rows)
            else:
                view.oldest = _latest([first])
    return view


def _latest(times: list[float | None]) -> datetime.datetime | None:
    return max((moment(time) for time in times if time is not None), default=None)
