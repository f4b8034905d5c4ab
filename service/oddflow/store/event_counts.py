"""Counting the matching events over time."""

import datetime
import math

import msgspec
import numpy as np

from oddflow.data.arrays import Floats, Ints
from oddflow.data.incidents import moment
from oddflow.data.times import DAY
from oddflow.store.event_files import EventFile, FileColumns
from oddflow.store.event_search import EventFilters, EventSearch

MOST_STEPS = 120
# Each divides the next, so a file can be counted before the span of all is known.
_STEPS = (1, 5, 10, 30, 60, 300, 600, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600, DAY)


class EventCounts(msgspec.Struct):
    """From the first matching event to the last, in equal steps."""

    start: datetime.datetime | None
    step_seconds: int
    counts: list[int]
    unreadable: int = 0


def counts_over_time(search: EventSearch, filters: EventFilters) -> EventCounts:
    def read(_: EventFile, columns: FileColumns, rows: Ints) -> tuple[Ints, Ints]:
        start, step, counts = _counted(columns.columns(rows, ["start"])["start"])
        return start + step * np.arange(len(counts)), counts

    parts, unreadable = search.scan(filters, read)
    if not parts:
        return EventCounts(None, _STEPS[0], [], unreadable)
    least = max(int(times[1] - times[0]) if len(times) > 1 else 1 for times, _ in parts)
    times, weights = map(np.concatenate, zip(*parts, strict=True))
    start, step, counts = _counted(times, weights, least)
    return EventCounts(moment(start), step, counts.tolist(), unreadable)


def _counted(times: Floats, weights: Ints | None = None, least_step: int = 1) -> tuple[int, int, Ints]:
    """The start, the step and the counts."""
    wanted = max(least_step, (times.max() - times.min()) / (MOST_STEPS - 1))
    step = int(next((each for each in _STEPS if each >= wanted), DAY * math.ceil(wanted / DAY)))
    places = times.astype(np.int64) // step
    return int(places.min()) * step, step, np.bincount(places - places.min(), weights).astype(np.int64)
