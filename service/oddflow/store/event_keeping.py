"""Writing events, merging their small files, and removing the oldest. Only a pipeline's owner does this.

While the event store is away, events wait in memory, and then as whole files in the database.
"""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import sqlalchemy as sql

from oddflow.data.arrays import Column
from oddflow.data.times import DAY, HOUR
from oddflow.events.arrow import to_arrow
from oddflow.events.events import KEPT_KINDS
from oddflow.events.table import EventTable
from oddflow.store.event_files import (
    DamagedError,
    EventFile,
    EventFolder,
    FileColumns,
    encoded,
    files_where,
    kept_types,
    traces_in,
)
from oddflow.store.rows import rows_with, traces_where, upsert
from oddflow.store.search import IS_SUSPECT
from oddflow.store.tables import bodies, event_files, incidents, waiting_files

FULL_ROWS = 1 << 19  # a file with so many is not merged again
MERGED_AT_ONCE = 8  # files, at least
MOST_BUFFERED = 2_000_000  # events in memory
MOST_WAITING_BYTES = 2_000_000_000  # in the database
DELIVERY_SECONDS = 1  # after which new events have their turn
LEAST_FREE_BYTES = 256 << 20
MOST_PINNED_OF_ONE, MOST_PINNED = 10_000, 2_000_000

Writing = Callable[[], AbstractContextManager[sql.Connection]]
_file = event_files.c
IS_WAITING = _file.name.in_(sql.select(waiting_files.c.name))


class EventKeeper:
    """Every call but `add` blocks. Each may raise OSError, and then has changed nothing that counts."""

    def __init__(self, folder: EventFolder, pipeline: str, reading: Writing, writing: Writing) -> None:
        self._folder, self._writer, self._reading, self._writing = (
            folder,
            pipeline.replace(" ", "-"),
            reading,
            writing,
        )
        self._buffered: dict[str, list[dict[str, Column]]] = defaultdict(list)
        self.buffered = self.lost = 0
        self._doubtful: list[str] = []  # files whose transaction failed, though it may have been committed
        self._sweep_at = 0.0

    def add(self, table: EventTable, annotations: Mapping[str, Column]) -> None:
        if self.buffered >= MOST_BUFFERED:
            self.lost += len(table)
        elif len(table):
            blank = {
                name: each.column([each.missing]).repeat(len(table))
                for name, each in table.annotations.items()
            }
            self._buffered[table.kind].append({**table.columns(), **blank, **annotations})
            self.buffered += len(table)

    @contextmanager
    def flushing(self, to_database: bool = False) -> Iterator[Callable[[sql.Connection], None]]:
        """Writes what was added.

        It counts once the function has run in a transaction, and the block has ended.
        """
        files: list[EventFile] = []
        contents: list[dict[str, Any]] = []

        def list_files(connection: sql.Connection) -> None:
            for table in (event_files, waiting_files) if self._doubtful else ():
                connection.execute(table.delete().where(table.c.name.in_(self._doubtful)))
            _list(files, connection)
            upsert(connection, waiting_files, contents)
            self._doubtful += [each.name for each in files]

        if not to_database:
            self._folder.breaker.check()
        with self._noting_leftovers():
            for kind, parts in self._buffered.items():
                columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
                rows, days = to_arrow(columns, kept_types(KEPT_KINDS[kind])), columns["start"] // DAY
                for day in np.unique(days):
                    file, content = encoded(kind, rows.take(np.flatnonzero(days == day)), self._writer)
                    if to_database:
                        contents.append({"name": file.name, "content": content})
                    else:
                        self._folder.put(file.name, content)
                    files.append(file)
            yield list_files
        self._buffered.clear()
        self.buffered, self._doubtful = 0, []

    def has_room_to_wait(self) -> bool:
        with self._reading() as connection:
            size = connection.scalar(sql.select(sql.func.sum(_file.size)).where(IS_WAITING))
        return (size or 0) < MOST_WAITING_BYTES

    def files(self, *conditions: Any) -> list[EventFile]:
        """Its own, the oldest first."""
        with self._reading() as connection:
            return files_where(connection, _file.writer == self._writer, *conditions)

    def catch_up(self) -> bool:
        """Moves files from the database to the store, for a moment. Returns whether no event waits."""
        self._folder.breaker.check()
        deadline = time.monotonic() + DELIVERY_SECONDS
        for file in self.files(IS_WAITING):
            if time.monotonic() > deadline:
                return False
            is_it = waiting_files.c.name == file.name
            with self._reading() as connection:
                content = connection.execute(sql.select(waiting_files.c.content).where(is_it)).scalar_one()
            self._folder.put(file.name, content)
            with self._writing() as connection:
                connection.execute(waiting_files.delete().where(is_it))
        return not self.buffered

    def remove_leftovers(self) -> None:
        """Of a killed owner or a failed step. An upload that was given up may land late."""
        if time.monotonic() >= self._sweep_at:
            names = set(self._folder.names())  # first, since the job may pass to another process meanwhile
            for name in names - {each.name for each in self.files()}:
                if name.rpartition("/")[2].lstrip(".").startswith(f"{self._writer}."):
                    self._folder.remove(name)
            self._sweep_at = time.monotonic() + HOUR

    def merge(self) -> None:
        """Files of about one size, so that each event is written again only a few times."""
        small = self.files(_file.rows < FULL_ROWS, ~_file.is_pinned)
        alike = defaultdict(list)
        for file in small:
            alike[
                file.kind, file.first // DAY, int(math.log(max(file.rows / 512, 1), MERGED_AT_ONCE))
            ].append(file)
        for (kind, *_), files in alike.items():
            is_enough = np.cumsum([each.rows for each in files]) >= FULL_ROWS
            if is_enough.any() or len(files) >= MERGED_AT_ONCE:
                files = files[: is_enough.argmax() + 1] if is_enough.any() else files
                tables = {
                    file: rows for file in files if (rows := self._read(file, FileColumns.rows)) is not None
                }
                if len(tables) > 1:
                    self._replace(list(tables), kind, pa.concat_tables(tables.values()), {})

    def expire(self, clocks: Sequence[float], keep_days: float, keep_bytes: float) -> None:
        """`clocks` are the times of the sources that are running, the site's first."""
        with self._reading() as connection:
            files = files_where(connection, ~IS_WAITING)
        kept, now = keep_days * DAY, time.time()

        def is_old(file: EventFile) -> bool:
            is_running = any(clock - kept <= file.last and file.first <= clock + DAY for clock in clocks)
            # Another pipeline's traffic may have other times, so its files wait for the clock too.
            return (
                file.last < min(clocks[0], now) - kept
                and not is_running
                and (file.writer == self._writer or file.written < now - kept)
            )

        excess = max(
            sum(each.size for each in files) - keep_bytes, LEAST_FREE_BYTES - self._folder.free_bytes()
        )
        for file in (each for each in files if not each.is_pinned):
            if excess > 0 or is_old(file):
                excess -= self._remove_but_pinned(file)
        pinned = sum(each.rows for each in files if each.is_pinned)
        for file in (each for each in files if each.is_pinned):
            if pinned > MOST_PINNED or excess > 0:
                self._replace([file], file.kind, None, {})
                pinned, excess = pinned - file.rows, excess - file.size

    def _remove_but_pinned(self, file: EventFile) -> int:
        """The events of incidents that notified, or were ruled attacks, go into a file of their own."""
        overlaps = incidents.c.first_seen <= file.last + 1, incidents.c.last_seen >= file.first - 1
        with self._reading() as connection:
            traces = traces_in(file, traces_where(connection, IS_SUSPECT, *overlaps))
            room = {
                row.id: MOST_PINNED_OF_ONE - row.pinned for row in rows_with(connection, bodies.c.id, traces)
            }
        counts: dict[str, int] = {}

        def pinned(columns: FileColumns) -> Any:
            behind = {
                key: rows[: room[key]] for key, rows in columns.behind(traces).items() if room.get(key, 0) > 0
            }
            counts.update({key: len(rows) for key, rows in behind.items()})
            return columns.rows(np.unique(np.concatenate(list(behind.values())))) if behind else None

        return file.size - self._replace(
            [file], file.kind, self._read(file, pinned) if traces else None, counts
        )

    def _read(self, file: EventFile, read: Callable[[FileColumns], Any]) -> Any:
        """None for a file that is gone or damaged, which must not keep the others from being tended."""
        try:
            with self._folder.reading(file) as columns:
                return read(columns)
        except (FileNotFoundError, DamagedError):
            return None

    def _replace(self, old: Sequence[EventFile], kind: str, rows: Any, pinned: Mapping[str, int]) -> int:
        """Returns the size of the new file, if there are rows for one."""
        names = [each.name for each in old]
        with self._noting_leftovers():
            new = [] if rows is None else [self._folder.write(kind, rows, self._writer, bool(pinned))]
            with self._writing() as connection:
                # Another pipeline's retention may just have removed one.
                if len(files_where(connection, _file.name.in_(names))) < len(names):
                    self._sweep_at = 0.0
                    return 0
                connection.execute(event_files.delete().where(_file.name.in_(names)))
                _list(new, connection)
                for key, count in pinned.items():
                    connection.execute(
                        bodies.update().where(bodies.c.id == key).values(pinned=bodies.c.pinned + count)
                    )
            for name in names:
                self._folder.remove(name)
        return sum(each.size for each in new)

    @contextmanager
    def _noting_leftovers(self) -> Iterator[None]:
        """If the block fails, its files may or may not be listed, so they are left to `remove_leftovers`."""
        try:
            yield
        except Exception:
            self._sweep_at = 0.0
            raise


def _list(files: Sequence[EventFile], connection: sql.Connection) -> None:
    upsert(connection, event_files, list(map(msgspec.structs.asdict, files)))
