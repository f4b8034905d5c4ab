"""Notifications that are still to be sent. A row is written in the transaction that changes its case."""

import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import sqlalchemy as sql

from oddflow.store.rows import Row, in_pieces, upsert
from oddflow.store.tables import cases, outbox

HOLD_SECONDS = 5
LEASE_SECONDS = 20  # longer than a post may take; if the sender dies, another then takes over

# A row that got news while it was being sent is another notification.
_IS_CLAIMED = outbox.c.case_id == sql.bindparam("key"), outbox.c.queued == sql.bindparam("claimed")


def queue(connection: sql.Connection, is_firm: Mapping[str, bool]) -> None:
    """One that notifies only at this look waits a moment, in case more traffic takes that back."""
    now = time.time()
    rows = [
        {"case_id": each, "queued": now, "due": now + HOLD_SECONDS * (not firm), "identity": None}
        for each, firm in is_firm.items()
    ]
    upsert(connection, outbox, rows)


def withdraw(connection: sql.Connection, case_ids: Collection[str]) -> None:
    """Of cases that nobody has sent or is sending."""
    for piece in in_pieces(case_ids):
        connection.execute(outbox.delete().where(outbox.c.case_id.in_(piece)))


def wake(connection: sql.Connection, case_ids: Collection[str], has_news: bool) -> None:
    """Alertmanager is told soon of a case that is ruled, or that goes on after it was thought over."""
    is_asleep = outbox.c.due.is_(None) if has_news else outbox.c.due.is_not(None)
    waking = outbox.update().where(outbox.c.identity.is_not(None), is_asleep).values(due=time.time())
    for piece in in_pieces(case_ids):
        connection.execute(waking.where(outbox.c.case_id.in_(piece)))


def due(connection: sql.Connection, limit: int) -> Sequence[Row]:
    query = outbox.select().where(outbox.c.due <= time.time()).order_by(outbox.c.due, outbox.c.queued)
    return connection.execute(query.limit(limit)).all()


def claim(connection: sql.Connection, limit: int) -> Sequence[Row]:
    """Under the write lock, so that no two workers send the same."""
    rows = due(connection, limit)
    settle(connection, [(row, {"due": time.time() + LEASE_SECONDS}) for row in rows])
    connection.execute(
        cases.update().where(cases.c.id.in_([row.case_id for row in rows])).values(is_sent=True)
    )
    return rows


def settle(connection: sql.Connection, outcomes: Sequence[tuple[Row, dict[str, Any] | None]]) -> None:
    """Each claimed row with a change of its columns, or None to remove it."""
    keys = [({"key": row.case_id, "claimed": row.queued}, change) for row, change in outcomes]
    if gone := [key for key, change in keys if change is None]:
        connection.execute(outbox.delete().where(*_IS_CLAIMED), gone)
    if changes := [key | change for key, change in keys if change]:
        connection.execute(outbox.update().where(*_IS_CLAIMED), changes)
