"""What the weekly report reads of cases and incidents. The demo's are left out."""

from collections import Counter, defaultdict
from collections.abc import Collection
from typing import NamedTuple

import msgspec
import sqlalchemy as sql

from oddflow.data.cases import Case
from oddflow.data.incidents import Status
from oddflow.store.case_search import described
from oddflow.store.cases import IS_LISTED
from oddflow.store.rows import in_pieces
from oddflow.store.tables import bodies, case_history, cases, incidents

_case, _row, _entry = cases.c, incidents.c, case_history.c
_COUNT = sql.func.count()
_ORDER = "attack", "open", "normal"


class _Excuse(msgspec.Struct):
    quieted: str


_excuse_in = msgspec.json.Decoder(_Excuse).decode


class Ending(NamedTuple):
    status: Status
    raised: float  # when it came before a person, by the clock
    labels: set[str]  # that rule the incidents which did


class Week(NamedTuple):
    endings: dict[str, Ending]  # by case
    worst: list[Case]
    began: list[tuple[float, Status]]  # of each notifying case that began in the span
    open_before: int  # notifying cases that are still open, though they did nothing in it
    mild: int  # open incidents that notified nobody
    by_site_file: Counter[str]  # incidents, by reason
    by_label: Counter[str]


def week_between(connection: sql.Connection, since: float, until: float, most: int) -> Week:
    within = _row.replaced_by.is_(None), _row.last_seen >= since, _row.first_seen < until, ~_row.synthetic
    raised_in = sql.case((_row.notify | (_row.status == "attack"), _row.case_id)).label("raised_in")
    kinds = sql.select(raised_in, _row.status, _row.label, _COUNT, sql.func.min(_row.listed)).where(*within)
    listed, labels = dict[str, float](), defaultdict[str, set[str]](set)
    mild, by_label, is_excused = 0, Counter[str](), False
    for case, status, label, number, time in connection.execute(
        kinds.group_by("raised_in", _row.status, _row.label)
    ).all():
        if case:
            listed[case] = min(time, listed.get(case, time))
            labels[case] |= {label} - {None}
        mild += number * (status == "open" and not case)
        if status == "normal" and label:
            by_label[label] += number
        is_excused |= status == "normal" and not label
    excused = sql.select(bodies.c.body).join(incidents, _row.id == bodies.c.id)
    excused = excused.where(*within, _row.quieted, _row.label.is_(None))

    is_notified = sql.and_(_case.notify, IS_LISTED, ~_case.is_demo, _case.first_seen < until)
    standings = sql.select(_case.id, _case.status, _case.severity, _case.first_seen)
    notified = connection.execute(
        standings.where(is_notified, (_case.first_seen >= since) | (_case.status == "open"))
    ).all()
    rows = [row for row in notified if row[0] in listed]
    for ids in in_pieces(listed.keys() - {row[0] for row in rows}):
        rows += connection.execute(standings.where(_case.id.in_(ids))).all()
    ranked = sorted((_ORDER.index(status), -severity, case, status) for case, status, severity, _ in rows)
    told = _first_notified(connection, [case for *_, case, status in ranked if status != "open"])
    return Week(
        {case: Ending(status, told.get(case, listed[case]), labels[case]) for *_, case, status in ranked},
        described(connection, [case for *_, case, _ in ranked[:most]]),
        [(first, status) for _, status, _, first in notified if first >= since],
        sum(first < since and case not in listed for case, _, _, first in notified),
        mild,
        Counter(_excuse_in(body).quieted for body in (connection.scalars(excused) if is_excused else ())),
        by_label,
    )


def _first_notified(connection: sql.Connection, case_ids: Collection[str]) -> dict[str, float]:
    first = sql.func.min(sql.case((_entry.kind == "notification", _entry.time)))
    query = sql.select(_entry.case_id, first).group_by(_entry.case_id)
    found = (connection.execute(query.where(_entry.case_id.in_(ids))).all() for ids in in_pieces(case_ids))
    return {case: time for rows in found for case, time in rows if time}
