"""Stored cases: taking out the part of the casebook that a change can touch, putting it back, and reading."""

import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sql

from oddflow.cases import budget
from oddflow.cases.book import Casebook, Entry, Standing, everyday_id
from oddflow.cases.joining import LONGEST_PAUSE
from oddflow.data.cases import Lead
from oddflow.store import outbox
from oddflow.store.rows import Row, StoredIncident, in_pieces, rows_with, upsert, with_bodies
from oddflow.store.tables import bodies, cases, incidents

MOST_MERGES = 32

_case, _row = cases.c, incidents.c
_lead = msgspec.json.Decoder(Lead).decode
IS_LISTED = _case.replaced_by.is_(None)


class StoredCase(NamedTuple):
    standing: Standing
    incidents: list[StoredIncident]
    changed: float


def book_for(
    connection: sql.Connection, per_day: float, ids: Collection[str], leads: Sequence[Lead] = ()
) -> Casebook:
    """With the cases of these incidents, and all that these leads could join."""
    wanted = {row.case_id for row in rows_with(connection, _row.id, ids)}
    wanted |= {everyday_id(lead) for lead in leads if not lead.is_telling or lead.likeness}
    if starts := [lead.first for lead in leads if lead.is_telling and lead.machine]:
        is_near = _row.is_telling == sql.true(), _row.last_seen >= min(starts) - LONGEST_PAUSE
        wanted |= set(connection.scalars(sql.select(_row.case_id).where(*is_near).distinct()))
    wanted.discard(None)
    members = sql.select(bodies.c.lead, _row.status, _row.case_id, _row.notify).join(
        bodies, bodies.c.id == _row.id
    )
    entries = [
        Entry(_lead(lead), *rest)
        for piece in in_pieces(wanted)
        for lead, *rest in connection.execute(
            members.where(_row.case_id.in_(piece), _row.replaced_by.is_(None))
        )
    ]
    standings = map(_standing, rows_with(connection, _case.id, wanted))
    days = [lead.day for lead in leads]
    return Casebook(
        per_day, entries, standings, earlier_cases(connection, per_day, min(days)) if days else {}
    )


def earlier_cases(connection: sql.Connection, per_day: float, day: int) -> dict[str, budget.Earlier]:
    """Those that have a say in the threshold, from that day on."""
    query = sql.select(_case.id, _case.day, _case.severity, _case.status).where(
        _case.severity >= budget.least_threshold(per_day),
        _case.day >= day - budget.CALIBRATION_DAYS,
        _case.notify | (_case.status != "normal"),
        ~_case.is_demo,
        IS_LISTED,
    )
    return {name: budget.Earlier(*rest) for name, *rest in connection.execute(query)}


def put_book(connection: sql.Connection, book: Casebook, notifies: bool, has_news: bool) -> None:
    """Its changed cases, with their incidents' places in them and their notifications."""
    members, rows, places = book.members(), [], []
    for standing in (changed := [book.standings[case] for case in book.changed]):
        leads = [entry.lead for entry in members[standing.id]]
        span = {
            "first_seen": min((each.first for each in leads), default=0),
            "last_seen": max((each.last for each in leads), default=0),
        }
        rows.append(msgspec.structs.asdict(standing) | span | {"changed": time.time()})
        places += [
            {"key": each.lead.id, "case_id": each.case, "notify": each.notify}
            for each in members[standing.id]
            if book.placed.get(each.lead.id) != (each.case, each.notify)
        ]
    upsert(connection, cases, rows, keep=[] if has_news else ["changed"])
    if places:
        connection.execute(incidents.update().where(_row.id == sql.bindparam("key")), places)
    outbox.withdraw(connection, [each.id for each in changed if not (each.notify or each.is_sent)])
    outbox.queue(connection, book.news if notifies else {})
    outbox.wake(
        connection, [each.id for each in changed if not has_news or each.status != "normal"], has_news
    )


def stored_cases(connection: sql.Connection, ids: Collection[str]) -> dict[str, StoredCase]:
    """By the id that was asked for, which may be that of a case that another has taken in."""
    leading, rows = {name: name for name in ids}, dict[str, Row]()
    for _ in range(MOST_MERGES):
        if not (found := rows_with(connection, _case.id, set(leading.values()) - rows.keys())):
            break
        rows |= {row.id: row for row in found}
        leading = {name: (rows[at].replaced_by if at in rows else None) or at for name, at in leading.items()}
    members = defaultdict(list)
    for each in with_bodies(connection, rows_with(connection, _row.case_id, set(leading.values()))):
        if each.row:
            members[each.row.case_id, bool(each.row.replaced_by)].append(each)
    # One that came to nothing is shown with the incidents that it had.
    return {
        name: StoredCase(_standing(rows[at]), some, rows[at].changed)
        for name, at in leading.items()
        if at in rows and (some := members[at, False] or members[at, True])
    }


def page_of_cases(
    connection: sql.Connection, conditions: Sequence[Any], limit: int, offset: int
) -> tuple[list[StoredCase], int]:
    order = _case.is_demo, _case.notify.desc(), _case.severity.desc(), _case.id
    query = sql.select(_case.id).where(IS_LISTED, *conditions)
    ids = connection.scalars(query.order_by(*order).limit(limit).offset(offset)).all()
    total = connection.execute(sql.select(sql.func.count()).select_from(query.subquery())).scalar_one()
    found = stored_cases(connection, ids)
    return [found[each] for each in ids if each in found], total


def _standing(row: Row) -> Standing:
    return Standing(**{field: getattr(row, field) for field in Standing.__struct_fields__})
