"""Flows on their way to the hunter, and snapshots of what it has made of the earlier ones.

Whatever is in the journal will be judged. A snapshot names the last entry that it covers, so after a crash
the owner restores it and reads on from there, and each flow counts once.
"""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import NamedTuple

import msgspec
import sqlalchemy as sql
from sqlalchemy import BigInteger, Column, Integer, LargeBinary, String, Table

from oddflow.data.incidents import HostProfile
from oddflow.runtime.state.notes import Notes
from oddflow.runtime.state.tables import TABLES

PART_BYTES = 4 << 20  # of a snapshot in one transaction, so that other writers never wait long
READ_ROWS = 20_000
MOST_REASONS = 64

entries = Table(
    "oddflow_journal",
    TABLES,
    Column("pipeline", String(32), primary_key=True),
    Column("number", BigInteger, primary_key=True),
    Column("rows", BigInteger, nullable=False),  # in it and all before it
    Column("body", LargeBinary, nullable=False),
)
snapshot_parts = Table(
    "oddflow_snapshots",
    TABLES,
    Column("pipeline", String(32), primary_key=True),
    Column("generation", BigInteger, primary_key=True),
    Column("part", Integer, primary_key=True),
    Column("body", LargeBinary, nullable=False),
)


class Mark(NamedTuple):
    """A place in the journal: after this many entries, which hold this many flows and names."""

    entries: int = 0
    rows: int = 0


class Arrivals(msgspec.Struct):
    """What has come in."""

    mark: Mark = Mark()
    received: float | None = None
    skipped: dict[str, int] = {}


class Progress(msgspec.Struct):
    """What has been judged. It is stored together with the incidents that follow from it."""

    mark: Mark = Mark()
    looks: list[int] = []  # the entries since the snapshot after which the hunter was asked for changes
    count: int = 0
    latest: float | None = None
    history_hours: float = 0
    threshold: float | None = None
    dropped: dict[str, int] = {}  # by the hunter
    failed: dict[str, int] = {}
    sampled: int = 0
    sampled_seconds: float = 0


class _Snapshot(msgspec.Struct):
    generation: int = 0
    mark: Mark = Mark()


ARRIVALS, PROGRESS = Notes("arrivals", Arrivals), Notes("progress", Progress)
PROFILES, USAGE = Notes("profiles", list[HostProfile]), Notes("usage", bytes)
POSITIONS = Notes("position", bytes)  # of each source, after the last entry that came from it
_SNAPSHOTS = Notes("snapshot", _Snapshot)


class Journal:
    def __init__(self, pipeline: str) -> None:
        self.pipeline = pipeline
        self._entries, self._parts = entries.c.pipeline == pipeline, snapshot_parts.c.pipeline == pipeline

    def append(
        self,
        connection: sql.Connection,
        body: bytes,
        rows: int,
        skipped: Mapping[str, int],
        most_waiting: int,
    ) -> Mark | None:
        """The place after the new entry, or None if too many rows wait to be judged."""
        arrivals = ARRIVALS.get(connection, self.pipeline) or Arrivals()
        if rows:
            judged = (PROGRESS.get(connection, self.pipeline) or Progress()).mark
            if arrivals.mark.rows - judged.rows >= most_waiting:
                return None
            arrivals.mark, arrivals.received = (
                Mark(arrivals.mark.entries + 1, arrivals.mark.rows + rows),
                time.time(),
            )
            entry = {"pipeline": self.pipeline, "number": arrivals.mark.entries, "rows": arrivals.mark.rows}
            connection.execute(entries.insert(), {**entry, "body": body})
        arrivals.skipped = dict((Counter(arrivals.skipped) + Counter(skipped)).most_common(MOST_REASONS))
        ARRIVALS.put(connection, self.pipeline, arrivals)
        return arrivals.mark

    def after(self, connection: sql.Connection, mark: Mark) -> list[tuple[Mark, bytes]]:
        """The next entry, and as many more as fit in a short read."""
        few = (entries.c.number == mark.entries + 1) | (entries.c.rows <= mark.rows + READ_ROWS)
        near = entries.c.number.between(mark.entries + 1, mark.entries + 256)
        query = sql.select(entries.c.number, entries.c.rows, entries.c.body).where(self._entries, near, few)
        found = connection.execute(query.order_by(entries.c.number))
        return [(Mark(number, rows), body) for number, rows, body in found]

    def snapshot(self, connection: sql.Connection) -> tuple[Mark, bytes]:
        """Empty if there is none, or if a newer one replaced it while it was being read."""
        latest = _SNAPSHOTS.get(connection, self.pipeline) or _Snapshot()
        query = sql.select(snapshot_parts.c.body).where(
            self._parts, snapshot_parts.c.generation == latest.generation
        )
        return latest.mark, b"".join(connection.scalars(query.order_by(snapshot_parts.c.part)))

    def put_snapshot(
        self, writing: Callable[[], AbstractContextManager[sql.Connection]], mark: Mark, content: bytes
    ) -> None:
        """The one before stays whole until the last transaction, which also drops the entries covered."""
        starts = range(0, len(content), PART_BYTES)
        with writing() as connection:
            generation = (_SNAPSHOTS.get(connection, self.pipeline) or _Snapshot()).generation + 1
            unfinished = snapshot_parts.c.generation >= generation
            connection.execute(snapshot_parts.delete().where(self._parts, unfinished))
        for part, start in enumerate(starts):
            with writing() as connection:
                row = {"pipeline": self.pipeline, "generation": generation, "part": part}
                connection.execute(
                    snapshot_parts.insert(), {**row, "body": content[start : start + PART_BYTES]}
                )
        with writing() as connection:
            _SNAPSHOTS.put(connection, self.pipeline, _Snapshot(generation, mark))
            replaced = snapshot_parts.c.generation < generation
            connection.execute(snapshot_parts.delete().where(self._parts, replaced))
            connection.execute(entries.delete().where(self._entries, entries.c.number <= mark.entries))
