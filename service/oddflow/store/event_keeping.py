"""Writing events, merging their small files, and removing the oldest. Only a pipeline's owner does this."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import sqlalchemy as sql

from oddflow.data.arrays import Column
from oddflow.data.times import DAY
from oddflow.events.arrow import to_arrow
from oddflow.events.events import KEPT_KINDS
from oddflow.events.table import EventTable
from oddflow.store.event_files import (
    DamagedError,
    EventFile,
    EventFolder,
    FileColumns,
    files_where,
    kept_types,
    traces_in,
)
from oddflow.store.rows import rows_with, traces_where, upsert
from oddflow.store.search import IS_SUSPECT
from oddflow.store.tables import bodies, event_files, incidents

FULL_ROWS = 1 << 19  # a file with so many is not merged again
MERGED_AT_ONCE = 8  # files, at least
MOST_BUFFERED = 2_000_000  # while the files cannot be written
LEAST_FREE_BYTES = 256 << 20
MOST_PINNED_OF_ONE, MOST_PINNED = 10_000, 2_000_000

Writing = Callable[[], AbstractContextManager[sql.Connection]]
_file = event_files.c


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
    def flushing(self) -> Iterator[Callable[[sql.Connection], None]]:
        """Writes what was added.

        It counts once the function has run in a transaction, and the block has ended.
        """
        with self._written() as files:
            for kind, parts in self._buffered.items():
                columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
                rows, days = to_arrow(columns, kept_types(KEPT_KINDS[kind])), columns["start"] // DAY
                for day in np.unique(days):
                    files.append(
                        self._folder.write(kind, rows.take(np.flatnonzero(days == day)), self._writer)
                    )
            yield partial(_list, files)
        self._buffered.clear()
        self.buffered = 0

    def files(self) -> list[EventFile]:
        """Its own, the oldest first."""
        with self._reading() as connection:
            return files_where(connection, _file.writer == self._writer)

    def remove_leftovers(self) -> None:
        """Of an owner that was killed."""
        listed = {each.name for each in self.files()}
        for name in set(self._folder.names()) - listed:
            if name.rpartition("/")[2].lstrip(".").startswith(f"{self._writer}."):
                self._folder.remove(name)

    def merge(self) -> None:
        """Files of about one size, so that each event is written again only a few times."""
        with self._reading() as connection:
            small = files_where(
                connection, _file.writer == self._writer, _file.rows < FULL_ROWS, ~_file.is_pinned
            )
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
            files = files_where(connection)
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
        with self._written() as new:
            new += [] if rows is None else [self._folder.write(kind, rows, self._writer, bool(pinned))]
            with self._writing() as connection:
                if connection.execute(event_files.delete().where(_file.name.in_(names))).rowcount != len(
                    names
                ):
                    raise FileNotFoundError("another pipeline has just removed it")
                _list(new, connection)
                for key, count in pinned.items():
                    connection.execute(
                        bodies.update().where(bodies.c.id == key).values(pinned=bodies.c.pinned + count)
                    )
        for name in names:
            self._folder.remove(name)
        return sum(each.size for each in new)

    @contextmanager
    def _written(self) -> Iterator[list[EventFile]]:
        """If the block fails before they can have been listed, they are removed."""
        files: list[EventFile] = []
        try:
            yield files
        except OSError:
            for file in files:
                with suppress(OSError):
                    self._folder.remove(file.name)
            raise


def _list(files: Sequence[EventFile], connection: sql.Connection) -> None:
    upsert(connection, event_files, list(map(msgspec.structs.asdict, files)))
