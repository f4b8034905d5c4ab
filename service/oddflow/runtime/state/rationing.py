"""Keeping mild groups without addresses within the incident budget, as no hunter sets them a threshold."""

import math
from collections.abc import Sequence

import sqlalchemy as sql

from oddflow.runtime.state.tables import incidents
from oddflow.triage.outline import Outline

_DAY = 86400

_row = incidents.c


def over_budget(
    connection: sql.Connection, waiting: Sequence[Outline], threshold: float, per_day: float
) -> set[str]:
    """Of groups that have not notified yet, those under the threshold whose day has no room left for them."""
    mild = [each for each in waiting if each.notify and not each.hunted and each.severity < threshold]
    room: dict[tuple[float, bool], int] = {}
    refused = set()
    for outline in sorted(mild, key=lambda each: -each.severity):
        day = outline.first_seen // _DAY * _DAY, outline.synthetic
        if day not in room:
            room[day] = math.floor(per_day) - _notified(connection, *day, threshold)
        room[day] -= 1
        if room[day] < 0:
            refused.add(outline.id)
    return refused


def _notified(connection: sql.Connection, start: float, synthetic: bool, threshold: float) -> int:
    query = sql.select(sql.func.count()).where(
        _row.host.is_(None), _row.notify, _row.severity < threshold, _row.synthetic == synthetic
    )
    return connection.execute(
        query.where(_row.first_seen >= start, _row.first_seen < start + _DAY)
    ).scalar_one()
