"""Notifications that are still to be sent. A row is written in the transaction that lists its incident."""

import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import sqlalchemy as sql

from oddflow.store.rows import Row, delete_with, in_pieces, upsert
from oddflow.store.tables import incidents, outbox

HOLD_SECONDS = 5
LEASE_SECONDS = 20  # longer than a post may take; if the sender dies, another then takes over


def queue(connection: sql.Connection, is_firm: Mapping[str, bool]) -> None:
    """One that notifies only at this look waits a moment, in case more traffic takes that back."""
    now = time.time()
    rows = [
        {"incident": each, "queued": now, "due": now + HOLD_SECONDS * (not firm), "identity": None}
        for each, firm in is_firm.items()
    ]
    upsert(connection, outbox, rows, keep=["identity"])


def withdraw(connection: sql.Connection, incident: str, is_firm: bool) -> bool:
    """Take it back, unless somebody has sent it or is sending it."""
    is_waiting = (
        outbox.c.identity.is_(None),
        outbox.c.due <= (time.time() if is_firm else time.time() + HOLD_SECONDS),
    )
    return bool(
        connection.execute(outbox.delete().where(outbox.c.incident == incident, *is_waiting)).rowcount
    )


def wake(connection: sql.Connection, incident_ids: Collection[str], has_news: bool) -> None:
    """Alertmanager is told soon of an incident that is ruled, or that goes on after it was thought over."""
    is_asleep = outbox.c.due.is_(None) if has_news else outbox.c.due.is_not(None)
    waking = outbox.update().where(outbox.c.identity.is_not(None), is_asleep).values(due=time.time())
    for piece in in_pieces(incident_ids):
        connection.execute(waking.where(outbox.c.incident.in_(piece)))


def due(connection: sql.Connection, limit: int) -> Sequence[Row]:
    query = outbox.select().where(outbox.c.due <= time.time()).order_by(outbox.c.due, outbox.c.queued)
    return connection.execute(query.limit(limit)).all()


def claim(connection: sql.Connection, limit: int) -> Sequence[Row]:
    """Under the write lock, so that no two workers send the same."""
    rows = due(connection, limit)
    reschedule(connection, [{"key": row.incident, "due": time.time() + LEASE_SECONDS} for row in rows])
    connection.execute(
        incidents.update().where(incidents.c.id.in_([row.incident for row in rows])).values(is_firm=True)
    )
    return rows


def reschedule(connection: sql.Connection, changes: Sequence[dict[str, Any]]) -> None:
    if changes:
        connection.execute(outbox.update().where(outbox.c.incident == sql.bindparam("key")), changes)


def remove(connection: sql.Connection, incident_ids: Collection[str]) -> None:
    delete_with(connection, outbox.c.incident, incident_ids)
