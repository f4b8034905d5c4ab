"""Notifications that are still to be sent. A row is written in the transaction that changes its case."""

import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import sqlalchemy as sql

from oddflow.store.cases import StoredCase, stored_cases
from oddflow.store.notes import Notes
from oddflow.store.rows import Row, in_pieces, upsert
from oddflow.store.tables import cases, outbox

HOLD_SECONDS = 5
LEASE_SECONDS = 20  # longer than a post may take; if the sender dies, another then takes over
# A row's state. A new one is dropped if its news was taken back. An outdated one is an alert that
# Alertmanager still has, though a later one stands for its case.
NEW, READY, OUTDATED = "new", "ready", "outdated"
# When a process that sends notifications was last alive. The one that writes incidents may be another.
SENDERS, SENDER_SECONDS = Notes("sender", float), 300

_note = outbox.c
_IS_ROW = _note.subject == sql.bindparam("key"), _note.queued == sql.bindparam("claimed")


def queue(connection: sql.Connection, is_firm: Mapping[str, bool], has_receiver: bool) -> None:
    """One that notifies only at this look waits a moment, in case more traffic takes that back."""
    now = time.time()
    if not (is_firm and (has_receiver or (SENDERS.get(connection, "") or 0) > now - SENDER_SECONDS)):
        return
    for piece in in_pieces(is_firm):
        connection.execute(outbox.delete().where(_is_about(piece), _note.state == NEW))
    rows = [
        {
            "subject": each,
            "queued": now,
            "state": NEW,
            "due": now + HOLD_SECONDS * (not firm),
            "identity": None,
        }
        for each, firm in is_firm.items()
    ]
    upsert(connection, outbox, rows)


def wake(connection: sql.Connection, case_ids: Collection[str], has_news: bool) -> None:
    """Alertmanager is told soon of a case that is ruled, or that goes on after it was thought over."""
    is_asleep = _note.due.is_(None) if has_news else _note.due.is_not(None)
    waking = outbox.update().where(_note.identity.is_not(None), is_asleep).values(due=time.time())
    for piece in in_pieces(case_ids):
        connection.execute(waking.where(_is_about(piece)))


def due(connection: sql.Connection, limit: int) -> Sequence[Row]:
    query = outbox.select().where(_note.due <= time.time()).order_by(_note.due, _note.queued)
    return connection.execute(query.limit(limit)).all()


def claim(connection: sql.Connection, limit: int) -> dict[Row, StoredCase]:
    """Under the write lock, so that no two workers send the same, and a case counts as told just as it is."""
    rows = due(connection, limit)
    found, firsts, dropped = stored_cases(connection, {row.subject for row in rows}), {}, []
    for row in rows:
        standing = found[row.subject].standing if row.subject in found else None
        if standing and row.identity:
            continue
        if standing and standing.status != "normal" and (standing.has_news or row.state == READY):
            firsts[standing.id] = row
        else:
            dropped.append((row, None))
    settle(connection, dropped)
    for case_id, row in firsts.items():
        _stand_for(connection, case_id, row)
        if (standing := found[row.subject].standing).has_news:
            standing.note_sending()
            noted = {name: getattr(standing, name) for name in ("sent", "stage", "is_sent")}
            connection.execute(cases.update().where(cases.c.id == case_id).values(noted))
    keys = {(row.subject, row.queued) for row in rows}
    rows = [row for row in due(connection, 2 * limit) if (row.subject, row.queued) in keys]
    settle(connection, [(row, {"due": time.time() + LEASE_SECONDS}) for row in rows])
    return {row: found[row.subject] for row in rows}


def settle(connection: sql.Connection, outcomes: Sequence[tuple[Row, dict[str, Any] | None]]) -> None:
    """Each row with a change of its columns, or None to remove it."""
    keys = [({"key": row.subject, "claimed": row.queued}, change) for row, change in outcomes]
    if gone := [key for key, change in keys if change is None]:
        connection.execute(outbox.delete().where(*_IS_ROW), gone)
    if changes := [key | change for key, change in keys if change]:
        connection.execute(outbox.update().where(*_IS_ROW), changes)


def _stand_for(connection: sql.Connection, case_id: str, row: Row) -> None:
    """A notification tells the whole case, so no other is needed."""
    is_other = _is_about([case_id]), (_note.subject != row.subject) | (_note.queued != row.queued)
    connection.execute(outbox.delete().where(*is_other, _note.identity.is_(None) | _note.due.is_(None)))
    connection.execute(outbox.update().where(*is_other).values(state=OUTDATED, due=time.time()))
    settle(connection, [(row, {"state": READY})])


def _is_about(case_ids: Sequence[str]) -> Any:
    """These cases, or any that they took in."""
    is_meant = cases.c.id.in_(case_ids) | cases.c.replaced_by.in_(case_ids)
    return _note.subject.in_(sql.select(cases.c.id).where(is_meant))
