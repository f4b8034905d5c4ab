"""Notifications that are still to be sent. A row is written in the transaction that lists its incident."""

import time
from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sql

from oddflow.runtime.state.rows import Row, delete_with, in_pieces, rows_with, upsert
from oddflow.runtime.state.tables import incidents, outbox

LEASE_SECONDS = 20  # longer than a post may take; if the sender dies, another then takes over


def queue(connection: sql.Connection, incident_ids: Collection[str]) -> None:
    now = time.time()
    rows = [{"incident": each, "queued": now, "due": now, "identity": None} for each in incident_ids]
    upsert(connection, outbox, rows, keep=["identity"])


def withdraw(connection: sql.Connection, incident_ids: Collection[str]) -> set[str]:
    """Take back those that nobody has sent or is sending, and return them."""
    is_waiting = outbox.c.identity.is_(None) & (outbox.c.due <= time.time())
    unsent = {row.incident for row in rows_with(connection, outbox.c.incident, incident_ids, is_waiting)}
    remove(connection, unsent)
    return unsent


def wake(connection: sql.Connection, stories: Collection[str], has_news: bool) -> None:
    """Alertmanager is told soon of an incident that is ruled, or that goes on after it was thought over."""
    is_asleep = outbox.c.due.is_(None) if has_news else outbox.c.due.is_not(None)
    waking = outbox.update().where(outbox.c.identity.is_not(None), is_asleep).values(due=time.time())
    for piece in in_pieces(stories):
        members = sql.select(incidents.c.id).where(incidents.c.story.in_(piece))
        connection.execute(waking.where(outbox.c.incident.in_(members)))


def due(connection: sql.Connection, limit: int) -> Sequence[Row]:
    query = outbox.select().where(outbox.c.due <= time.time()).order_by(outbox.c.due, outbox.c.queued)
    return connection.execute(query.limit(limit)).all()


def claim(connection: sql.Connection, limit: int) -> Sequence[Row]:
    """Under the write lock, so that no two workers send the same."""
    rows = due(connection, limit)
    reschedule(connection, [{"key": row.incident, "due": time.time() + LEASE_SECONDS} for row in rows])
    return rows


def reschedule(connection: sql.Connection, changes: Sequence[dict[str, Any]]) -> None:
    if changes:
        connection.execute(outbox.update().where(outbox.c.incident == sql.bindparam("key")), changes)


def remove(connection: sql.Connection, incident_ids: Collection[str]) -> None:
    delete_with(connection, outbox.c.incident, incident_ids)
