"""Removing old incidents. Age counts by the clock from the last change, so an old log's incidents stay."""

import sqlalchemy as sql

from oddflow.store import case_history
from oddflow.store.case_history import Addition
from oddflow.store.rows import Row, delete_with, rows_with
from oddflow.store.tables import bodies, cases, further_addresses, groups, incidents, outbox, ties
from oddflow.triage.triage import RETENTION_SECONDS

MOST_INCIDENTS = 200_000
MOST_UNLISTED = 20_000  # near misses and audit samples
_MOST_AT_ONCE = 20_000

_row = incidents.c


def prune(connection: sql.Connection, now: float) -> int:
    """Returns how many incidents went. None goes that is open and has notified, or was ruled an attack.

    Nor does one whose case someone has worked on. One that another took in goes with that. A case, and each
    id that leads to it, goes with its last.
    """
    is_mild = (_row.status == "normal") | ((_row.status == "open") & ~_row.notify)
    may_go = sql.select(_row.id).where((_row.replaced_by.is_(None) & is_mild) | (_row.replaced_by == _row.id))
    may_go = may_go.where(_row.id.not_in(case_history.worked_on()))
    gone = set(connection.scalars(may_go.where(_row.changed < now - RETENTION_SECONDS).limit(_MOST_AT_ONCE)))
    excess = connection.execute(sql.select(sql.func.count(_row.id))).scalar_one() - MOST_INCIDENTS
    if excess > len(gone):
        least_first = may_go.order_by(_row.status == "open", _row.severity, _row.changed)
        gone.update(connection.scalars(least_first.limit(min(excess - len(gone), _MOST_AT_ONCE))))
    gone |= {row.id for row in rows_with(connection, _row.replaced_by, gone)}
    for column in (_row.id, groups.c.id, bodies.c.id, further_addresses.c.incident, ties.c.incident):
        delete_with(connection, column, gone)
    if gone:
        _remove_empty_cases(connection)
        is_about_nothing = outbox.c.notice.is_(None), outbox.c.subject.not_in(sql.select(cases.c.id))
        connection.execute(outbox.delete().where(*is_about_nothing))

    is_unlisted = groups.c.listed == sql.false()
    newest_first = sql.select(groups.c.changed).where(is_unlisted).order_by(groups.c.changed.desc())
    cut = max(connection.scalar(newest_first.offset(MOST_UNLISTED).limit(1)) or 0, now - RETENTION_SECONDS)
    connection.execute(groups.delete().where(is_unlisted, groups.c.changed < cut))
    return len(gone)


def _remove_empty_cases(connection: sql.Connection) -> None:
    """The history of each id keeps what became of it."""
    heir, present = cases.alias().c, sql.func.coalesce(cases.c.replaced_by, cases.c.id)
    query = sql.select(cases.c.id.label("asked"), *heir).where(heir.id == present)
    empty = connection.execute(
        query.where(~sql.select(_row.id).where(_row.case_id == heir.id).exists())
    ).all()
    case_history.add(connection, (Addition(row.asked, "removal", _fate(row)) for row in empty))
    delete_with(connection, cases.c.id, [row.asked for row in empty])


def _fate(row: Row) -> str:
    subject = "it" if row.asked == row.id else f"it had joined {row.id}, which"
    if row.replaced_by:
        return f"{subject} came to nothing"
    ending = "was ruled normal or quieted" if row.status == "normal" else "was left open"
    return f"{subject} had severity {row.severity:.1f}, and {ending}"
