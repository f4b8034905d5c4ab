"""Finding cases and reading them to be shown. Of a large one, only some incidents are read."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import sqlalchemy as sql

from oddflow.cases.describing import Extent
from oddflow.data.cases import Case, HistoryEntry
from oddflow.data.errors import NotFoundError
from oddflow.store import case_history
from oddflow.store.cases import IS_LISTED, WORST_FIRST, StoredCase, present_id, standing_in, stored_cases
from oddflow.store.rows import StoredIncident, in_pieces, rows_with, with_bodies
from oddflow.store.search import Filters, incident_conditions
from oddflow.store.tables import cases, incidents

LARGE_CASE = 200  # incidents
_OF_EACH_KIND = 30  # that a large case is described from

_case, _row = cases.c, incidents.c
_IS_MEMBER = _row.replaced_by.is_(None)
_COUNT = sql.func.count()


class ShownCase(NamedTuple):
    case: Case
    worst: list[StoredIncident]
    history: list[HistoryEntry]
    labels: dict[str, str | None]  # of every incident that it has had, the label that now rules it


def conditions_of(filters: Filters, assignee: str | None, investigating: bool | None) -> list[Any]:
    """Status, `notify` and severity are the case's own. It passes the other filters if an incident does."""
    own = {"status": filters.status, "notify": filters.notify}
    conditions = [_case[name] == value for name, value in own.items() if value is not None]
    if filters.min_severity:
        conditions.append(_case.severity >= filters.min_severity)
    if len(others := incident_conditions(replace(filters, status=None, notify=None, min_severity=None))) > 1:
        conditions.append(_case.id.in_(sql.select(_row.case_id).where(*others)))
    if assignee is not None:
        conditions.append(case_history.is_assigned(assignee))
    if investigating is not None:
        conditions.append(
            case_history.is_investigated() if investigating else ~case_history.is_investigated()
        )
    return conditions


def page(
    connection: sql.Connection, conditions: Sequence[Any], limit: int, offset: int
) -> tuple[list[Case], int]:
    query = sql.select(_case.id).where(IS_LISTED, *conditions)
    ids = connection.scalars(query.order_by(*WORST_FIRST).limit(limit).offset(offset)).all()
    total = offset + len(ids)
    if not 0 < len(ids) < limit:
        total = connection.execute(sql.select(_COUNT).select_from(query.subquery())).scalar_one()
    return described(connection, ids), total


def resolve(connection: sql.Connection, case_id: str) -> str:
    """The case that an id leads to. If there is none, the error says what became of it."""
    if "\0" in case_id:  # PostgreSQL refuses it
        raise NotFoundError("no such case")
    if present := connection.scalar(sql.select(_case.id).where(_case.id == present_id(case_id))):
        return str(present)
    for entry in case_history.entries_of(connection, case_id)[-1:]:
        raise NotFoundError(
            f"this case was removed on {entry.time:%Y-%m-%d}, past its retention; {entry.text}"
        )
    raise NotFoundError("no such case")


def whole(connection: sql.Connection, case_id: str, most: int) -> ShownCase:
    """With its `most` worst incidents."""
    present = resolve(connection, case_id)
    if not (found := described(connection, [present])):
        raise NotFoundError("no such case")
    own = incidents.select().where(_row.case_id == present)
    own = own.order_by(_row.notify.desc(), _row.severity.desc(), _row.id).limit(most)
    rows = connection.execute(own.where(_IS_MEMBER)).all() or connection.execute(own).all()
    family = sql.select(_case.id).where((_case.id == present) | (_case.replaced_by == present))
    labels = connection.execute(sql.select(_row.id, _row.label).where(_row.case_id.in_(family)))
    return ShownCase(
        found[0],
        with_bodies(connection, rows),
        case_history.entries_of(connection, present),
        {row.id: row.label for row in labels},
    )


def described(connection: sql.Connection, ids: Sequence[str]) -> list[Case]:
    """In the order of the ids."""
    sizes = sql.select(_row.case_id).where(_IS_MEMBER).group_by(_row.case_id).having(_COUNT > LARGE_CASE)
    large = {
        each for piece in in_pieces(ids) for each in connection.scalars(sizes.where(_row.case_id.in_(piece)))
    }
    found = stored_cases(connection, set(ids) - large) | _in_part(connection, large)
    return [found[each].described() for each in ids if each in found]


def _in_part(connection: sql.Connection, ids: Collection[str]) -> dict[str, StoredCase]:
    """With the worst incidents of each kind, and the extent of them all."""
    found, work, is_normal = {}, case_history.work_on(connection, ids), _row.status == "normal"
    extent = sql.select(
        _COUNT,
        sql.func.count(sql.case((~is_normal, 1))),
        sql.func.count(_row.machine.distinct()),
        sql.func.count(sql.case((~is_normal, _row.machine)).distinct()),
        sql.func.min(_row.first_seen),
        sql.func.max(_row.last_seen),
    )
    order: list[Any] = [is_normal, _row.notify.desc(), _row.severity.desc(), _row.first_seen, _row.id]
    for row in rows_with(connection, _case.id, ids):
        is_own = _row.case_id == row.id, _IS_MEMBER
        number, counted, machines, suspects, first, last = connection.execute(extent.where(*is_own)).one()
        rank = sql.func.row_number().over(partition_by=_row.behaviours, order_by=order).label("rank")
        ranked = sql.select(_row.id, rank).where(*is_own).subquery().c
        chosen = connection.scalars(sql.select(ranked.id).where(ranked.rank <= _OF_EACH_KIND)).all()
        if some := with_bodies(connection, rows_with(connection, _row.id, chosen)):
            whole = Extent(number, counted or number, suspects if counted else machines, first, last)
            found[row.id] = StoredCase(standing_in(row), some, work[row.id], whole)
    return found
