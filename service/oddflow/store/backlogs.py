"""Which sources are catching up. Their logs come out of step, so the events are held for their order."""

import time

import sqlalchemy as sql

from oddflow.store.notes import Notes

PATIENCE_SECONDS = 30  # for a source that has said that more will follow
BROKER_PATIENCE_SECONDS = 300  # the same over a broker, from which a partition may be cut off for a while
SHIPPER, SHIPPER_PATIENCE_SECONDS = "shipper", 5  # one that says nothing, but sends old events

_AWAITED_UNTIL = Notes("backlog", float)


def note_backlog(connection: sql.Connection, source: str, is_catching_up: bool) -> None:
    patience = SHIPPER_PATIENCE_SECONDS if source == SHIPPER else PATIENCE_SECONDS
    patience = BROKER_PATIENCE_SECONDS if _is_partition(source) else patience
    _AWAITED_UNTIL.put(connection, source, time.time() + patience if is_catching_up else 0.0)


def backlogs(connection: sql.Connection, pipeline: str) -> set[str]:
    return {
        source
        for source, until in _AWAITED_UNTIL.all(connection).items()
        if time.time() < until and pipeline == (source if _is_partition(source) else "main")
    }


def _is_partition(source: str) -> bool:
    """A partition has one source, which goes by the partition's name. The others are the main pipeline's."""
    return source.startswith("partition ")
