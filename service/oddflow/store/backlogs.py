"""Which sources are catching up. Their logs come out of step, so the events are held for their order."""

import time

import sqlalchemy as sql

from oddflow.store.notes import Notes

PATIENCE_SECONDS = 30  # for a source that has said that more will follow

_AWAITED_UNTIL = Notes("backlog", float)


def note_backlog(connection: sql.Connection, source: str, is_catching_up: bool) -> None:
    _AWAITED_UNTIL.put(connection, source, time.time() + PATIENCE_SECONDS if is_catching_up else 0.0)


def has_backlog(connection: sql.Connection) -> bool:
    return time.time() < max(_AWAITED_UNTIL.all(connection).values(), default=0)
