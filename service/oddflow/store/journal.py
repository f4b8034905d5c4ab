"""Events on their way to the pipeline, and snapshots of what it has made of the earlier ones.

Whatever is in the journal will be judged. A snapshot names the last entry that it covers, so after a crash
the owner restores it and reads on from there, and each event counts once.
"""

import struct
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from typing import NamedTuple, Self

import msgspec
import sqlalchemy as sql
from sqlalchemy import LargeBinary

from oddflow.data.errors import BusyError, RecordError
from oddflow.data.incidents import HostProfile
from oddflow.data.times import DAY
from oddflow.data.words import shortened
from oddflow.events.events import Events
from oddflow.store.notes import Notes
from oddflow.store.tables import entries, requests, snapshot_parts

PART_BYTES = 4 << 20  # of a snapshot in one transaction, so that other writers never wait long
READ_ROWS = 20_000
MOST_REASONS = 64
MOST_CAUSES, CAUSE_LENGTH = 10, 600
KEY_SECONDS = 7 * DAY  # for which a repeated request is known
_TIME = struct.Struct("<d")


class Mark(NamedTuple):
    """A place in the journal: after this many entries, which hold this many events."""

    entries: int = 0
    rows: int = 0


class Entry(NamedTuple):
    """Its body is a checksum, the time by the clock, and the events."""

    body: bytes
    rows: int

    @classmethod
    def of(cls, events: Events) -> Self | None:
        from oddflow.events import arrow

        if not (events or events.is_last):
            return None
        content = _TIME.pack(time.time()) + arrow.to_bytes(events, "lz4")  # quicker than storing it all
        return cls(zlib.crc32(content).to_bytes(4) + content, len(events))


def read_entry(body: bytes) -> tuple[Events, float]:
    """Raises RecordError if it is damaged."""
    from oddflow.events import arrow

    if len(body) < 4 + _TIME.size or zlib.crc32(memoryview(body)[4:]).to_bytes(4) != body[:4]:
        raise RecordError("its checksum is wrong")
    return arrow.from_bytes(body[4 + _TIME.size :]), _TIME.unpack_from(body, 4)[0]


class Arrivals(msgspec.Struct):
    """What has come in."""

    mark: Mark = Mark()
    received: float | None = None
    skipped: dict[str, int] = {}


class Place(NamedTuple):
    """How far the pipeline has gone: so many entries, and then a pause at this time, if any."""

    entries: int = 0
    pause: float = 0


class Settled(NamedTuple):
    """The stored incidents reflect the journal up to here, and the groups of alerts up to this revision."""

    entries: int = 0
    revision: int = 0

    def covers(self, other: "Settled") -> bool:
        return self.entries >= other.entries and self.revision >= other.revision


class HomeCheck(msgspec.Struct, frozen=True):
    """Whether the latest flows had a home end, and the counts from which the next check begins."""

    problem: str | None = None
    flows: int = 0
    dropped: dict[str, int] = {}


class Progress(msgspec.Struct):
    """What has been judged."""

    mark: Mark = Mark()
    pauses: list[Place] = []  # since the snapshot, so that a restart repeats the same steps
    kept: Place = Place()  # up to where the events are in their files
    buffered: int = 0  # events after that, which the event store has not taken
    settled: Settled = Settled()
    snapshot_revision: int = 0  # of the groups of alerts that the snapshot has
    provisional: dict[str, str] = {}  # see `Pipeline.changes`
    count: int = 0
    held: int = 0
    unpaired: int = 0
    strays: int = 0
    latest: float | None = None  # the site's clock
    history_hours: float = 0
    day: int = 0  # of the site's
    hosts: int = 0
    kinds: dict[str, int] = {}  # of the events so far
    home: HomeCheck = HomeCheck()
    dropped: dict[str, int] = {}  # by the pipeline
    failed: dict[str, int] = {}
    events_problem: str | None = None


class _Snapshot(msgspec.Struct):
    generation: int = 0
    mark: Mark = Mark()


ARRIVALS, PROGRESS = Notes("arrivals", Arrivals), Notes("progress", Progress)
PROFILES = Notes("profiles", list[HostProfile])
AWAITED = Notes("awaited", Settled)  # by a process that is not the owner
DAMAGED = Notes("damaged", bytes)  # entries that were set aside
POSITIONS = Notes("position", bytes)  # of each source, after the last entry that came from it
SENT_RECORDS = Notes("sent records", bool)  # whether a real record has ever come to be scored
CAUSES = Notes("causes", list[str])  # why the latest rows and files were left out, the oldest first
_SNAPSHOTS = Notes("snapshot", _Snapshot)


def note_causes(connection: sql.Connection, causes: Iterable[str]) -> None:
    """The caller holds the write lock. A file's name need not be UTF-8."""
    if new := [shortened(each.encode(errors="backslashreplace").decode(), CAUSE_LENGTH) for each in causes]:
        known = [each for each in CAUSES.get(connection, "") or () if each not in new]
        CAUSES.put(connection, "", [*known, *new][-MOST_CAUSES:])


class Journal:
    def __init__(self, pipeline: str) -> None:
        self.pipeline = pipeline
        self._entries, self._parts = entries.c.pipeline == pipeline, snapshot_parts.c.pipeline == pipeline
        # It is asked ten times a second, and building it costs more than running it.
        number, rows = entries.c.number, entries.c.rows
        later = self._entries, number > sql.bindparam("after")
        first = sql.select(sql.func.min(number)).where(*later).correlate(None).scalar_subquery()
        few = number < first + 256, (number == first) | (rows <= sql.bindparam("most"))
        self._after = (
            sql.select(number, rows, sql.cast(entries.c.body, LargeBinary))
            .where(*later, *few)
            .order_by(number)
        )

    def append(
        self, connection: sql.Connection, entry: Entry | None, skipped: Mapping[str, int], most_waiting: int
    ) -> Mark:
        """The place after the new entry. Raises BusyError if too many events wait to be judged."""
        arrivals = ARRIVALS.get(connection, self.pipeline) or Arrivals()
        if entry:
            judged = (PROGRESS.get(connection, self.pipeline) or Progress()).mark
            if arrivals.mark.rows - judged.rows >= most_waiting:
                raise BusyError(f"busy: {most_waiting:,} events are waiting to be judged; try again")
            arrivals.mark, arrivals.received = (
                Mark(arrivals.mark.entries + 1, arrivals.mark.rows + entry.rows),
                time.time(),
            )
            row = {"pipeline": self.pipeline, "number": arrivals.mark.entries, "rows": arrivals.mark.rows}
            connection.execute(entries.insert(), {**row, "body": entry.body})
        arrivals.skipped = dict((Counter(arrivals.skipped) + Counter(skipped)).most_common(MOST_REASONS))
        ARRIVALS.put(connection, self.pipeline, arrivals)
        return arrivals.mark

    def after(self, connection: sql.Connection, mark: Mark) -> list[tuple[Mark, bytes]]:
        """The next entry, and as many more as fit in a short read."""
        found = connection.execute(self._after, {"after": mark.entries, "most": mark.rows + READ_ROWS})
        return [(Mark(number, rows), body) for number, rows, body in found]

    def is_repeat(self, connection: sql.Connection, key: bytes) -> bool:
        """Whether a request with this key was taken before. If not, it now has been."""
        if connection.scalar(sql.select(requests.c.taken).where(requests.c.key == key)):
            return True
        connection.execute(requests.delete().where(requests.c.taken < time.time() - KEY_SECONDS))
        connection.execute(requests.insert(), {"key": key, "taken": time.time()})
        return False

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
