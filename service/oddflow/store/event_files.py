"""Kept events: Parquet files by kind and day, in a folder or on any file system that Arrow reaches."""

import ipaddress
import math
import secrets
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, lru_cache, partial, reduce
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
import pyarrow as pa
import sqlalchemy as sql
from pyarrow import fs, parquet

from oddflow.data import addresses
from oddflow.data.addresses import Block, block_of
from oddflow.data.arrays import Column, Ints, Mask
from oddflow.data.errors import OddflowError
from oddflow.data.files import write_atomically
from oddflow.data.incidents import moment
from oddflow.events.arrow import column_of, to_arrow, values_of
from oddflow.events.events import KEPT_KINDS
from oddflow.events.table import ColumnType, EventTable
from oddflow.events.traces import Trace
from oddflow.store.buckets import Breaker, is_from_bucket, open_bucket, upload
from oddflow.store.location import is_url, made
from oddflow.store.notes import Notes
from oddflow.store.tables import event_files

# Within a file, events are in order of source, so a host's are in few groups of rows.
GROUP_ROWS = 1 << 15
ENDS, _HALVES = ("src_ip", "dst_ip"), ("high", "low")
_IPV4 = ipaddress.ip_network("0.0.0.0/0")
_FEW_HOSTS = _FEW_TRACES = 8
_REMEMBERED_FILES = 1024
_FOLDER_NAMES = Notes("event folder", str)
# These seldom repeat, so a dictionary would only make them larger.
_ENCODINGS = {
    "start": "DELTA_BINARY_PACKED",
    "id": "DELTA_LENGTH_BYTE_ARRAY",
    "src_port": "BYTE_STREAM_SPLIT",
}


class DamagedError(OSError):
    """A file of events is no Parquet."""


class EventFile(msgspec.Struct, frozen=True):
    """A row of `event_files`."""

    name: str
    kind: str
    writer: str
    first: float
    last: float
    rows: int
    size: int
    written: float
    is_pinned: bool


class Footer(msgspec.Struct):
    """What has been read of a file's footer. A file never changes, so that is kept between searches."""

    metadata: Any = None
    ranges: dict[str, list[tuple[int, int, int]]] = {}  # by column: each group's rows, least and most


def kept_types(kind: type[EventTable]) -> dict[str, ColumnType]:
    return {**kind.types(), **kind.annotations}


def files_where(connection: sql.Connection, *conditions: Any) -> list[EventFile]:
    """The oldest first."""
    query = event_files.select().where(*conditions).order_by(event_files.c.first, event_files.c.name)
    return [EventFile(*row) for row in connection.execute(query)]


def folder_name(connection: sql.Connection) -> str:
    """Each state has a folder of its own, so that two may be given one place.

    It needs the write lock once.
    """
    if not (name := _FOLDER_NAMES.get(connection, "")):
        _FOLDER_NAMES.put(connection, "", name := secrets.token_hex(6))
    return name


def encoded(kind: str, rows: Any, writer: str, is_pinned: bool = False) -> tuple[EventFile, bytes]:
    """An Arrow table of one day's events, as a file."""
    times = values_of(rows["start"].combine_chunks(), np.int64)
    sources = values_of(rows["src_ip"].combine_chunks().field("low"), np.uint64)
    rows, sink = rows.take(np.lexsort((times, sources))), pa.BufferOutputStream()
    coded = [name for name in rows.flatten().column_names if name not in _ENCODINGS]
    parquet.write_table(
        rows,
        sink,
        GROUP_ROWS,
        compression="zstd",
        use_dictionary=coded,
        column_encoding=_ENCODINGS,
        write_statistics=[f"{end}.{half}" for end in ENDS for half in _HALVES],
    )
    first, last, content = int(times.min()) / 1e6, int(times.max()) / 1e6, sink.getvalue().to_pybytes()
    name = f"{kind}/{moment(first):%Y-%m-%d}/{writer}.{secrets.token_hex(8)}.parquet"
    return EventFile(
        name, kind, writer, first, last, len(rows), len(content), time.time(), is_pinned
    ), content


class EventFolder:
    """Its calls block, and raise OSError: ConnectionError while a bucket does not answer."""

    def __init__(self, location: str) -> None:
        self.location = location
        opening: Callable[[str], tuple[Any, str]] = (
            open_bucket if location.startswith("s3://") else fs.FileSystem.from_uri
        )
        try:
            self._system, self._root = opening(location)
        except (pa.ArrowException, OSError, ValueError):  # its text may hold a secret
            raise OddflowError(
                "--events takes a folder, or a URL such as s3://bucket/path?endpoint_override=host:port; "
                "a key and a secret in it must be percent-encoded"
            ) from None
        self._is_local = isinstance(self._system, fs.LocalFileSystem)
        self._footer = lru_cache(_REMEMBERED_FILES)(lambda _: Footer())
        self.breaker = Breaker(partial(self._system.get_file_info, self._root))

    @classmethod
    def within(cls, place: str, name: str) -> Self:
        if not is_url(place):
            return cls(str(made(made(Path(place).expanduser().absolute()) / name)))
        path, mark, query = place.partition("?")
        return cls(f"{path.rstrip('/')}/{name}{mark}{query}")

    def write(self, kind: str, rows: Any, writer: str, is_pinned: bool = False) -> EventFile:
        file, content = encoded(kind, rows, writer, is_pinned)
        self.put(file.name, content)
        return file

    def put(self, name: str, content: bytes) -> None:
        """The file is whole or absent."""
        if self._is_local:
            for folder in reversed((path := Path(self._root, name)).parents[:3]):
                made(folder)
            write_atomically(path, content, 0o600)
        else:
            with self.breaker.guarding():
                upload(self._system, f"{self._root}/{name}", content)

    @contextmanager
    def reading(self, file: EventFile) -> Iterator["FileColumns"]:
        try:
            with self.breaker.guarding(), self._system.open_input_file(f"{self._root}/{file.name}") as source:
                yield FileColumns(source, KEPT_KINDS[file.kind], self._footer(file.name), not self._is_local)
        except (FileNotFoundError, ConnectionError):
            raise
        except (pa.ArrowException, OSError) as error:
            if isinstance(error, OSError) and (error.errno or is_from_bucket(error)):
                raise
            raise DamagedError(f"{file.name} is damaged: {error}") from None

    def remove(self, name: str) -> None:
        with self.breaker.guarding(), suppress(FileNotFoundError):
            self._system.delete_file(f"{self._root}/{name}")
        if self._is_local:
            with suppress(OSError):  # the day has other files
                Path(self._root, name).parent.rmdir()

    def names(self) -> list[str]:
        with self.breaker.guarding():
            found = self._system.get_file_info(
                fs.FileSelector(self._root, allow_not_found=True, recursive=True)
            )
        return [each.path.removeprefix(f"{self._root}/") for each in found if each.is_file]

    def free_bytes(self) -> float:
        return shutil.disk_usage(made(Path(self._root))).free if self._is_local else math.inf


class FileColumns:
    """One file, of which only the columns and the groups of rows that are needed are read."""

    def __init__(self, source: Any, kind: type[EventTable], footer: Footer, is_remote: bool) -> None:
        """A remote file is read in a few large pieces, since each is a request."""
        self.types = kept_types(kind)
        self._file = parquet.ParquetFile(source, metadata=footer.metadata, pre_buffer=is_remote)
        self._source, self._ranges, footer.metadata = source, footer.ranges, self._file.metadata
        self._halves: dict[tuple[Any, ...], Column] = {}  # for a machine, which has had many addresses

    def __len__(self) -> int:
        return int(self._file.metadata.num_rows)

    def array(self, name: str, groups: Sequence[int] | None = None) -> Any:
        """In Arrow. `src_ip.low` is half of an address."""
        groups = range(self._file.num_row_groups) if groups is None else groups
        return (
            self._file.read_row_groups(groups, [name], use_threads=False).flatten().column(0).combine_chunks()
        )

    def coded(self, name: str) -> Any:
        """A column of text, as chunks that each have a dictionary."""
        file = parquet.ParquetFile(
            self._source, metadata=self._file.metadata, read_dictionary=[name], pre_buffer=False
        )
        return file.read([name], use_threads=False).column(0).chunks

    def rows(self, chosen: Ints | None = None, names: Sequence[str] | None = None) -> Any:
        """An Arrow table of some rows, given in rising order, with today's columns."""
        names, written = list(names or self.types), self._file.schema_arrow.names
        present = [name for name in names if name in written]
        if chosen is None or len(chosen) == len(self):
            table = self._file.read(present, use_threads=False)
        else:
            is_first = np.diff(groups := chosen // GROUP_ROWS, prepend=-1) > 0
            table = self._file.read_row_groups(groups[is_first].tolist(), present, use_threads=False)
            table = table.take((np.cumsum(is_first) - 1) * GROUP_ROWS + chosen % GROUP_ROWS)
        for name in set(names) - set(present):  # an earlier release did not write it
            missing = self.types[name].column([self.types[name].missing]).repeat(len(table), axis=0)
            table = table.append_column(name, to_arrow({name: missing}, {name: self.types[name]})[name])
        return table.select(names)

    def columns(self, chosen: Ints | None = None, names: Sequence[str] | None = None) -> dict[str, Column]:
        table = self.rows(chosen, names)
        return {name: column_of(table[name], self.types[name]) for name in table.column_names}

    def touching(self, block: Block, ends: Sequence[str] = ENDS) -> Mask:
        """Whether any of these ends of each row is in the block."""
        bounds, found = _bounds(block), np.zeros(len(self), bool)
        for end in ends:
            is_inside = ~found
            for half, (least, most) in reversed(list(zip(_HALVES, bounds, strict=True))):
                self._narrow(is_inside, f"{end}.{half}", least, most)
            if block.version == 6 and not int(block[0]):
                is_inside &= ~self.touching(_IPV4, [end])
            found |= is_inside
        return found

    def behind(self, traces: Mapping[str, Sequence[Trace]], among: Mask | None = None) -> dict[str, Ints]:
        """The rows behind each incident that has any here."""
        anchors = {_anchor(each) for some in traces.values() for each in some}
        if among is None and None not in anchors and len(anchors) <= _FEW_HOSTS:
            near = (self.touching(block_of(host), [end]) for end, host in filter(None, anchors))
            among = reduce(np.logical_or, near, np.zeros(len(self), bool))
        if not len(rows := np.arange(len(self)) if among is None else np.flatnonzero(among)):
            return {}
        names = {"start", "traits"}.union(*(each.equal for some in traces.values() for each in some))
        columns, found = self.columns(rows, sorted(names)), {}
        is_few = sum(map(len, traces.values())) <= _FEW_TRACES

        @cache
        def index(end: str) -> tuple[Ints, Ints, dict[str, Column]]:
            """In order of that end and then of time, so that a trace's rows lie together."""
            order = np.lexsort((columns["start"], keys := addresses.keys(columns[end])))
            return keys[order], order, {name: column.take(order, axis=0) for name, column in columns.items()}

        def matching(trace: Trace) -> Ints:
            if is_few or not (anchor := _anchor(trace)):
                return np.flatnonzero(trace.matches(columns))
            (keys, order, ordered), wanted = index(anchor[0]), _key(anchor[1])
            own = slice(keys.searchsorted(wanted), keys.searchsorted(wanted, "right"))
            near = slice(*own.start + ordered["start"][own].searchsorted([trace.since - 1, trace.until + 1]))
            if near.start == near.stop:
                return order[near]
            return order[near][trace.matches({name: column[near] for name, column in ordered.items()})]

        for key, some in traces.items():
            if len(at := np.sort(np.concatenate([np.empty(0, int), *map(matching, some)]))):
                found[key] = rows[at[np.diff(at, prepend=-1) > 0]]
        return found

    def _narrow(self, is_wanted: Mask, name: str, least: int, most: int) -> None:
        """To the rows whose value is within these. Statistics answer for most groups of rows.

        It makes few calls, since each must wait its turn at the interpreter while records are scored.
        """
        if name not in self._ranges:
            metadata, column = self._file.metadata, self._file.reader.column_name_idx(name)
            groups = (metadata.row_group(at) for at in range(metadata.num_row_groups))
            known = ((each.num_rows, each.column(column).statistics) for each in groups)
            self._ranges[name] = [(size, each.min, each.max) for size, each in known]
        ranges = self._ranges[name]
        sizes = [size for size, *_ in ranges]
        may_fit = np.array([least <= high and low <= most for _, low, high in ranges])
        is_unsure = may_fit & [low < least or most < high for _, low, high in ranges]
        if not may_fit.all():
            is_wanted &= may_fit.repeat(sizes)
        if is_unsure.any() and is_wanted.any():
            unsure = tuple(np.flatnonzero(is_unsure).tolist())
            if (name, unsure) not in self._halves:
                self._halves[name, unsure] = values_of(self.array(name, unsure), np.uint64)
            values = self._halves[name, unsure]
            fits = values == least if least == most else (values >= least) & (values <= most)
            is_wanted[slice(None) if is_unsure.all() else is_unsure.repeat(sizes)] &= fits


def traces_in(file: EventFile, traces: Mapping[str, Sequence[Trace]]) -> dict[str, list[Trace]]:
    """Those that may have events in it."""
    fitting = {
        key: [each for each in some if each.kind == file.kind and each.overlaps(file.first, file.last)]
        for key, some in traces.items()
    }
    return {key: some for key, some in fitting.items() if some}


def _anchor(trace: Trace) -> tuple[str, str] | None:
    """An end, and the address that all its events have there."""
    return next(((end, str(trace.equal[end])) for end in ENDS if end in trace.equal), None)


@lru_cache(maxsize=1 << 12)
def _key(address: str) -> np.uint64:
    return np.uint64(addresses.keys(addresses.from_texts([address]))[0])


@lru_cache(maxsize=1 << 8)
def _bounds(block: Block) -> list[list[int]]:
    """The least and the most of each half."""
    return list(addresses.from_texts([str(block[0]), str(block[-1])]).T.tolist())
