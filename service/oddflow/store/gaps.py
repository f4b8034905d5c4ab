"""When no flow was seen, by the times of the kept ones."""

from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import sqlalchemy as sql

from oddflow.data.times import DAY
from oddflow.events.arrow import values_of
from oddflow.store.event_files import EventFile, EventFolder, files_where
from oddflow.store.tables import event_files

SHORTEST_GAP = 1800  # seconds
_LONGEST_GAP = 30 * DAY  # a flow from before that is taken for a stray

Span = tuple[float, float]
_file = event_files.c


class SeenFlows(NamedTuple):
    since: float | None  # from when flows are kept
    gaps: list[Span]
    kinds: Counter[str]  # of the events in files that reach into the span
    unreadable: int  # files


def seen_between(connection: sql.Connection, folder: EventFolder, since: float, until: float) -> SeenFlows:
    is_near = ~_file.is_pinned, _file.last >= since - _LONGEST_GAP, _file.first < until
    spans, kinds, unreadable = list[Span](), Counter[str](), 0
    for file in files_where(connection, *is_near):
        kinds[file.kind] += file.rows * (file.last >= since)
        if file.kind == "flow":
            within = [(file.first, file.last)]
            try:
                if file.last >= since and file.last - file.first >= SHORTEST_GAP:
                    within = _spans_in(folder, file)
            except OSError:
                unreadable += 1
            spans += within
    if not spans:
        return SeenFlows(None, [], kinds, unreadable)
    gaps, reached = [], (began := max(min(spans)[0], since))
    for first, last in [*sorted(spans), (until, until)]:
        if min(first, until) - reached >= SHORTEST_GAP:
            gaps.append((reached, min(first, until)))
        reached = max(reached, last)
    return SeenFlows(began, gaps, kinds, unreadable)


@lru_cache(maxsize=8192)  # a file never changes
def _spans_in(folder: EventFolder, file: EventFile) -> list[Span]:
    """Its runs of minutes that have a flow."""
    with folder.reading(file) as columns:
        minutes = values_of(columns.array("start"), np.int64) // 60_000_000
    busy = np.flatnonzero(np.bincount(minutes - minutes.min())) + minutes.min()
    runs = np.split(busy, np.flatnonzero(np.diff(busy) > 1) + 1)
    return [(60.0 * int(run[0]), 60.0 * int(run[-1] + 1)) for run in runs]
