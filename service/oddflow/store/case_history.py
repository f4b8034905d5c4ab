"""What happened to each case, but for rulings, which the labels hold. Entries are only ever added.

Who has a case, and whether it is being investigated, follow from its latest entries.
"""

import time
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import sqlalchemy as sql

from oddflow.data.cases import HistoryEntry, HistoryKind
from oddflow.data.incidents import moment
from oddflow.store.rows import in_pieces
from oddflow.store.tables import case_history, cases, incidents

_entry = case_history.c
_INVESTIGATION = "investigation-started", "investigation-ended"
IS_WORK = _entry.kind.in_(["note", "assignment", *_INVESTIGATION])


class Addition(NamedTuple):
    case_id: str
    kind: HistoryKind
    text: str | None = None
    author: str | None = None


class Work(NamedTuple):
    assignee: str | None = None
    investigating: bool = False


def add(connection: sql.Connection, additions: Iterable[Addition]) -> None:
    """The caller holds the write lock, so numbers are in order of time."""
    if rows := [each._asdict() | {"time": time.time()} for each in additions]:
        connection.execute(case_history.insert(), rows)


def merge(connection: sql.Connection, heirs: Mapping[str, str]) -> None:
    """Entries go over to the heir, since an everyday case's id may open again for other incidents."""
    if heirs:
        moving = case_history.update().where(_entry.case_id == sql.bindparam("old"))
        connection.execute(moving, [{"old": old, "case_id": heir} for old, heir in heirs.items()])
        add(connection, (Addition(heir, "merge", old) for old, heir in heirs.items()))


def entries_of(connection: sql.Connection, case_id: str) -> list[HistoryEntry]:
    rows = connection.execute(case_history.select().where(_entry.case_id == case_id).order_by(_entry.number))
    return [HistoryEntry(moment(row.time), row.kind, row.author, row.text) for row in rows]


def work_on(connection: sql.Connection, case_ids: Collection[str]) -> dict[str, Work]:
    found = dict.fromkeys(case_ids, Work())
    query = sql.select(_entry.case_id, _entry.kind, _entry.text).where(IS_WORK).order_by(_entry.number)
    for piece in in_pieces(case_ids):
        for case, kind, text in connection.execute(query.where(_entry.case_id.in_(piece))):
            if kind == "assignment":
                found[case] = found[case]._replace(assignee=text)
            elif kind in _INVESTIGATION:
                found[case] = found[case]._replace(investigating=kind == "investigation-started")
    return found


def is_assigned(assignee: str) -> Any:
    """In SQL, of a case. An empty name is nobody's."""
    latest = _latest("assignment")
    if assignee:
        return cases.c.id.in_(latest.where(_entry.text == assignee))
    return cases.c.id.not_in(latest.where(_entry.text.is_not(None)))


def is_investigated() -> Any:
    """In SQL, of a case."""
    started = _latest(*_INVESTIGATION).where(_entry.kind == "investigation-started")
    return (cases.c.status == "open") & cases.c.id.in_(started)


def worked_on() -> sql.Select[Any]:
    """The ids of the incidents that a case had when someone last worked on it, and always its earliest."""
    own, other = incidents.alias().c, incidents.alias().c
    earliest = sql.select(sql.func.min(other.listed)).where(
        other.case_id == _entry.case_id, other.replaced_by.is_(None)
    )
    columns = sql.func.max(_entry.time).label("last"), earliest.scalar_subquery().label("first")
    work = sql.select(_entry.case_id, *columns).where(IS_WORK).group_by(_entry.case_id).subquery().c
    return sql.select(own.id).where(
        own.case_id == work.case_id, (own.listed <= work.last) | (own.listed == work.first)
    )


def _latest(*kinds: str) -> sql.Select[Any]:
    other = case_history.alias().c
    numbers = sql.select(sql.func.max(other.number)).where(other.kind.in_(kinds)).group_by(other.case_id)
    return sql.select(_entry.case_id).where(_entry.number.in_(numbers))
