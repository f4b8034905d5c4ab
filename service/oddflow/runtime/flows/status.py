"""How far the flows have come, over all pipelines, as any worker reads it from the state."""

import datetime
from collections import Counter
from dataclasses import dataclass, field
from typing import Self

import msgspec

from oddflow.data.incidents import moment
from oddflow.runtime.flows.following import FOLLOWED, Followed, name_of
from oddflow.runtime.learning.schedule import Schedule, schedule_in
from oddflow.runtime.settings import Settings
from oddflow.runtime.state.database import Database
from oddflow.runtime.state.journal import ARRIVALS, PROGRESS, Arrivals, Progress


class FlowsView(msgspec.Struct):
    """`count` flows have been judged, the latest of which began at `latest`. `received` is by the clock."""

    count: int
    latest: datetime.datetime | None
    received: datetime.datetime | None
    waiting: int
    history_hours: float
    threshold: float | None
    skipped: dict[str, int]
    followed: list[Followed]


@dataclass(frozen=True)
class StoredStatus:
    arrivals: dict[str, Arrivals] = field(default_factory=dict)
    progress: dict[str, Progress] = field(default_factory=dict)
    followed: list[Followed] = field(default_factory=list)
    schedule: Schedule = field(default_factory=Schedule)

    @classmethod
    def read(cls, database: Database, settings: Settings) -> Self:
        with database.transaction() as connection:
            progress, arrivals = PROGRESS.all(connection), ARRIVALS.all(connection)
            names = map(name_of, settings.follow)
            followed = [FOLLOWED.get(connection, name) or Followed(name) for name in names]
            return cls(
                arrivals, progress, followed, schedule_in(connection) if settings.learn else Schedule()
            )

    @property
    def waiting(self) -> int:
        arrived, judged = (
            sum(each.mark.rows for each in side.values()) for side in (self.arrivals, self.progress)
        )
        return arrived - judged

    def view(self, lost: Counter[str]) -> FlowsView:
        arrivals, judged = self.arrivals.values(), self.progress.values()
        reasons = [*(each.skipped for each in arrivals), *(each.dropped | each.failed for each in judged)]
        return FlowsView(
            sum(each.count for each in judged),
            _latest([each.latest for each in judged]),
            _latest([each.received for each in arrivals]),
            self.waiting,
            round(max((each.history_hours for each in judged), default=0), 2),
            max((each.threshold for each in judged if each.threshold is not None), default=None),
            dict(sum(map(Counter, reasons), +lost)),
            self.followed,
        )


def _latest(times: list[float | None]) -> datetime.datetime | None:
    return max((moment(time) for time in times if time is not None), default=None)
