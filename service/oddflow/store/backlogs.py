"""Which sources are catching up. Their logs come out of step, so the events are held for their order."""

import time

import sqlalchemy as sql

from oddflow.store.notes import Notes

PATIENCE_SECONDS = 30  # for a source that has said that more will follow
SHIPPER_PATIENCE_SECONDS = 5  # for one that says nothing, but sends old events

_AWAITED_UNTIL = Notes("backlog", float)


def note_backlog(
    connection: sql.Connection, source: str, is_catching_up: bool, patience: float = PATIENCE_SECONDS
) -> None:
    _AWAITED_UNTIL.put(connection, source, time.time() + patience if is_catching_up else 0.0)


def has_backlog(connection: sql.Connection) -> bool:
    return time.time() < max(_AWAITED_UNTIL.all(connection).values(), default=0)
