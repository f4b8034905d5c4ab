"""Stored cases: taking out the part of the casebook that a change can touch, putting it back, and reading."""

import zlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sql

from oddflow.cases import budget
from oddflow.cases.book import Casebook, Entry, News, Standing, everyday_id, story_id
from oddflow.cases.describing import Extent, case_of
from oddflow.cases.joining import LONGEST_PAUSE
from oddflow.data.cases import Case, Lead
from oddflow.data.incidents import Incident
from oddflow.store import case_history
from oddflow.store.case_history import Work
from oddflow.store.rows import Row, StoredIncident, in_pieces, lead_in, rows_with, upsert, with_bodies
from oddflow.store.tables import bodies, cases, incidents, ties

_case, _row = cases.c, incidents.c
IS_LISTED = _case.replaced_by.is_(None)
WORST_FIRST = _case.is_demo, _case.notify.desc(), _case.severity.desc(), _case.id


class StoredCase(NamedTuple):
    standing: Standing
    incidents: list[StoredIncident]
    work: Work
    whole: Extent | None = None  # if those are only some of its incidents

    @property
    def changed(self) -> float:
        """By the clock."""
        return float(max(each.row.changed for each in self.incidents if each.row))

    def described(self) -> Case:
        case = case_of(self.standing, as_ruled(self.incidents), self.whole)
        case.assignee = self.work.assignee
        case.investigating = self.work.investigating and case.status == "open"
        return case


def as_ruled(found: Sequence[StoredIncident]) -> list[Incident]:
    return [
        msgspec.structs.replace(each, status=row.status, notify=row.notify, machine=row.machine)
        for each, _, row in found
        if row
    ]


def book_for(
    connection: sql.Connection, per_day: float, ids: Collection[str], news: Sequence[News] = ()
) -> Casebook:
    """With the cases of these incidents, and all that the news could join."""
    wanted = {row.case_id for row in rows_with(connection, _row.id, ids)} - {None}
    wanted |= {everyday_id(lead) for lead, status in news if status == "normal" or not lead.is_telling}
    if telling := [lead for lead, _ in news if lead.is_telling]:
        tied = sql.select(_row.case_id).distinct().join(ties, ties.c.incident == _row.id)
        tied = tied.where(_row.last_seen >= min(lead.first for lead in telling) - LONGEST_PAUSE)
        for piece in in_pieces({tie for lead in telling for tie in _ties_of(lead)}):
            wanted.update(connection.scalars(tied.where(ties.c.tie.in_(piece))))
        wanted.update(map(story_id, telling))
    members = sql.select(bodies.c.lead, _row.status, _row.case_id, _row.notify).join(
        bodies, bodies.c.id == _row.id
    )
    entries = [
        Entry(lead_in(lead), *rest)
        for piece in in_pieces(wanted)
        for lead, *rest in connection.execute(
            members.where(_row.case_id.in_(piece), _row.replaced_by.is_(None))
        )
    ]
    standings = map(standing_in, rows_with(connection, _case.id, wanted))
    earlier = earlier_cases(connection, per_day, min(lead.day for lead, _ in news)) if news else {}
    return Casebook(per_day, entries, standings, earlier)


def stored_leads(connection: sql.Connection, ids: Collection[str]) -> list[Lead]:
    return [lead_in(row.lead) for row in rows_with(connection, bodies.c.id, ids)]


def put_ties(connection: sql.Connection, leads: Sequence[Lead]) -> None:
    upsert(connection, ties, [{"incident": lead.id, "tie": tie} for lead in leads for tie in _ties_of(lead)])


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


def put_book(connection: sql.Connection, book: Casebook) -> None:
    """Its changed cases, with their incidents' places in them."""
    members, rows, places, merges = book.members(), [], [], []
    for standing in (book.standings[case] for case in book.changed):
        first_seen = min((each.lead.first for each in members[standing.id]), default=0)
        rows.append(msgspec.structs.asdict(standing) | {"first_seen": first_seen})
        places += [
            {"key": each.lead.id, "case_id": each.case, "notify": each.notify}
            for each in members[standing.id]
            if book.placed.get(each.lead.id) != (each.case, each.notify)
        ]
        if standing.replaced_by not in (None, standing.id):
            merges.append({"old": standing.id, "replaced_by": _last_heir(book, standing)})
    heirs = {each["old"]: each["replaced_by"] for each in merges}
    were_listed = rows_with(connection, _case.id, heirs, IS_LISTED)
    case_history.merge(connection, {row.id: heirs[row.id] for row in were_listed})
    upsert(connection, cases, rows)
    if places:
        connection.execute(incidents.update().where(_row.id == sql.bindparam("key")), places)
    if merges:
        connection.execute(cases.update().where(_case.replaced_by == sql.bindparam("old")), merges)


def present_id(case_id: str) -> Any:
    """In SQL: the case that an id leads to."""
    heir = sql.select(_case.replaced_by).where(_case.id == case_id).correlate(None).scalar_subquery()
    return sql.func.coalesce(heir, case_id)


def stored_cases(connection: sql.Connection, ids: Collection[str]) -> dict[str, StoredCase]:
    """By the id that was asked for, which may be that of a case that another has taken in."""
    rows = {row.id: row for row in rows_with(connection, _case.id, ids)}
    leading = {name: row.replaced_by or name for name, row in rows.items()}
    rows |= {row.id: row for row in rows_with(connection, _case.id, set(leading.values()) - rows.keys())}
    members = defaultdict(list)
    for each in with_bodies(connection, rows_with(connection, _row.case_id, set(leading.values()))):
        if each.row:
            members[each.row.case_id, bool(each.row.replaced_by)].append(each)
    work = case_history.work_on(connection, set(leading.values()))
    # One that came to nothing is shown with the incidents that it had.
    return {
        name: StoredCase(standing_in(rows[at]), some, work[at])
        for name, at in leading.items()
        if at in rows and (some := members[at, False] or members[at, True])
    }


def _ties_of(lead: Lead) -> set[int]:
    """All by which `joining` may link it to another."""
    shared = (lead.machine, lead.likeness, *lead.rare_peers, *lead.moves) if lead.is_telling else ()
    return {zlib.crc32(each.encode()) for each in shared if each}


def _last_heir(book: Casebook, standing: Standing) -> str:
    while standing.replaced_by not in (None, standing.id):
        standing = book.standings[standing.replaced_by or ""]
    return standing.id


def standing_in(row: Row) -> Standing:
    return Standing(**{field: getattr(row, field) for field in Standing.__struct_fields__})
