"""How many cases notified on each day of the traffic, to set against their budget."""

import datetime
import time
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from oddflow.data.incidents import moment
from oddflow.data.times import DAY, HOUR
from oddflow.runtime.flows.status import StoredStatus

WEEK = 7


class Day(msgspec.Struct):
    """`unconfirmed` are those of the `notified` that have not been ruled attacks."""

    start: datetime.datetime
    notified: int = 0
    unconfirmed: int = 0


class Notified(NamedTuple):
    days: list[Day]  # oldest first, quiet ones too
    per_day: float | None  # unconfirmed, over the time that there was traffic, or one day if that is more


def end_of_today(status: StoredStatus) -> float:
    """In the traffic's own time. What is dated later is a stray, and does not count."""
    return ((status.clock or time.time()) // DAY + 1) * DAY


def notified(counted: Sequence[tuple[float, int, int]], status: StoredStatus, days: int) -> Notified:
    """`counted` has the start and the two counts of each day that had any. The span ends with the traffic."""
    by_day = {int(start // DAY): counts for start, *counts in counted}
    if not (by_day or status.clock):
        return Notified([], None)
    end = status.clock or time.time()
    began, last = (
        end - max((each.history_hours for each in status.progress.values()), default=0) * HOUR,
        int(end // DAY),
    )
    first = max(last - days + 1, min([int(began // DAY), *(day for day in by_day if day > last - days)]))
    shown = [Day(moment(day * DAY), *by_day.get(day, ())) for day in range(first, last + 1)]
    seconds = end - (began if began // DAY == first else first * DAY)
    return Notified(shown, sum(day.unconfirmed for day in shown) / max(seconds / DAY, 1))
