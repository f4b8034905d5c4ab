"""Which sources are catching up. Their logs come out of step, so the events are held for their order."""

import time

import sqlalchemy as sql

from oddflow.store.notes import Notes

PATIENCE_SECONDS = 30  # for a source that has said that more will follow
SHIPPER, SHIPPER_PATIENCE_SECONDS = "shipper", 5  # one that says nothing, but sends old events

_AWAITED_UNTIL = Notes("backlog", float)


def note_backlog(connection: sql.Connection, source: str, is_catching_up: bool) -> None:
    patience = SHIPPER_PATIENCE_SECONDS if source == SHIPPER else PATIENCE_SECONDS
    _AWAITED_UNTIL.put(connection, source, time.time() + patience if is_catching_up else 0.0)


def backlogs(connection: sql.Connection) -> set[str]:
    return {source for source, until in _AWAITED_UNTIL.all(connection).items() if time.time() < until}
