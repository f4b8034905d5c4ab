"""Finding kept events. Only the columns that a filter needs are read, and whole rows only for the page."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple, TypeAlias, TypeVar

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.data.addresses import block_of, is_block, keys, to_texts
from oddflow.data.arrays import Floats, Ints, Mask
from oddflow.data.incidents import Tenancy
from oddflow.events.arrow import column_of, values_of
from oddflow.events.events import KEPT_KINDS
from oddflow.events.table import LAST_TIME
from oddflow.events.traces import Trace
from oddflow.store.database import Database
from oddflow.store.event_files import (
    ENDS,
    EventFile,
    EventFolder,
    FileColumns,
    files_where,
    kept_types,
    traces_in,
)
from oddflow.store.tables import event_files

Order: TypeAlias = Literal["newest", "oldest", "largest", "longest"]
Event: TypeAlias = dict[str, Any]
Part = TypeVar("Part")

_HIDDEN = ("start", "traits", "src_mark", "dst_mark")
_MEASURES = {"largest": ("src_bytes", "dst_bytes", "size"), "longest": ("duration",)}
_TRIES = 3  # a file may be merged into another while it is searched
_file = event_files.c


@dataclass(frozen=True)
class EventFilters:
    kind: str | None = None
    traces: Sequence[Trace] | None = None
    address: str | None = None  # or a block
    name: str | None = None  # or any under it
    peer: str | None = None  # either of those two
    port: int | None = None  # at either end
    user: str | None = None  # in lower case
    answer: str | None = None  # an address that DNS gave
    id: str | None = None
    stays: Sequence[Tenancy] | None = None  # of a machine, at either end
    since: float = 0
    until: float = math.inf
    order: Order = "newest"

    @property
    def blocks(self) -> list[str]:
        return [each for each in (self.address, self.peer) if each and is_block(each)]

    @property
    def names(self) -> list[str]:
        return [each for each in (self.name, None if self.peer in self.blocks else self.peer) if each]

    def may_match(self, file: EventFile) -> bool:
        needed = {"name": self.names, "user": self.user, "answers": self.answer}
        types = kept_types(KEPT_KINDS[file.kind])
        return all(name in types for name, value in needed.items() if value) and (
            self.traces is None or bool(traces_in(file, {"": self.traces}))
        )

    def take_all(self, file: EventFile) -> bool:
        """Whether all its events match, so that they are counted without being read."""
        is_within = self.since <= file.first and file.last <= self.until
        return is_within and self == EventFilters(
            self.kind, since=self.since, until=self.until, order=self.order
        )


class EventPage(msgspec.Struct):
    """`unreadable` counts the events in files that could not be read; any of them might have matched."""

    items: list[Event]
    total: int
    unreadable: int = 0


class Scan(NamedTuple, Generic[Part]):
    parts: list[Part]  # one for each file that has a match
    unreadable: int


class Selection(NamedTuple):
    """Events that have been read, and are still in Arrow."""

    tables: dict[int, tuple[str, Any]]  # by the file's number: its kind, and the chosen rows
    places: Ints  # of each event, in order: the file's number, and the row among those
    total: int
    unreadable: int

    def events(self, piece: slice = slice(None)) -> list[Event]:
        places, found = self.places[piece], dict[int, Iterator[Event]]()
        for number in np.unique(places[:, 0]).tolist():
            kind, table = self.tables[number]
            found[number] = _events(kind, table.take(places[places[:, 0] == number, 1]))
        return [next(found[number]) for number in places[:, 0].tolist()]


class EventSearch:
    """Every call blocks."""

    def __init__(self, database: Database, folder: EventFolder) -> None:
        self._database, self._folder = database, folder

    def page(self, filters: EventFilters, limit: int, offset: int) -> EventPage:
        chosen = self.select(filters, limit, offset)
        return EventPage(chosen.events(), chosen.total, chosen.unreadable)

    def select(self, filters: EventFilters, limit: int, offset: int) -> Selection:
        for files in self._listings(filters):
            if not (chosen := self._select(files, filters, limit, offset)).unreadable:
                break
        return chosen

    def scan(self, filters: EventFilters, read: Callable[[EventFile, FileColumns, Ints], Part]) -> Scan[Part]:
        """Reads the matching rows of each file."""
        for files in self._listings(filters):
            parts, unreadable = [], 0
            for file in files:
                try:
                    with self._folder.reading(file) as columns:
                        if len(rows := _matching(file, columns, filters)):
                            parts.append(read(file, columns, rows))
                except OSError:
                    unreadable += file.rows
            if not unreadable:
                break
        return Scan(parts, unreadable)

    def incidents_with(self, wanted: str | EventFilters, traces: Mapping[str, Sequence[Trace]]) -> set[str]:
        """Those of the incidents that have a matching event, or one from or to an address in a block."""
        filters = EventFilters(address=wanted) if isinstance(wanted, str) else wanted
        found, left, searched = set[str](), dict(traces), set[EventFile]()
        for files in self._listings(filters):
            for file in set(files) - searched:
                searched.add(file)
                if near := traces_in(file, left):
                    with suppress(OSError), self._folder.reading(file) as columns:
                        found |= columns.behind(near, _fitting(file, columns, filters)).keys()
                    left = {key: some for key, some in left.items() if key not in found}
        return found

    def addresses_with(self, block: str, most: int) -> set[str] | None:
        """Both ends of the events from or to the block. None if they are more than `most`."""
        filters, found, searched = EventFilters(address=block), set[str](), set[EventFile]()
        for files in self._listings(filters):
            for file in set(files) - searched:
                searched.add(file)
                with suppress(OSError), self._folder.reading(file) as columns:
                    if len(rows := np.flatnonzero(columns.touching(block_of(block)))):
                        ends = np.concatenate(list(columns.columns(rows, ENDS).values()))
                        found.update(to_texts(ends[np.unique(keys(ends), return_index=True)[1][: most + 1]]))
                if len(found) > most:
                    return None
        return found

    def _listings(self, filters: EventFilters) -> Iterator[list[EventFile]]:
        """The files that may match, and then again for as long as they change."""
        conditions = [_file.last >= filters.since, _file.first <= min(filters.until, 2 * LAST_TIME)]
        conditions += [_file.kind == filters.kind] * bool(filters.kind)
        before = None
        for _ in range(_TRIES):
            with self._database.transaction() as connection:
                files = list(filter(filters.may_match, files_where(connection, *conditions)))
            if files == before:
                return
            yield (before := files)

    def _select(self, files: list[EventFile], filters: EventFilters, limit: int, offset: int) -> Selection:
        files = sorted(files, key=lambda file: _best_rank(file, filters.order))
        best = np.empty((0, 3))  # of each event that may be on the page: its rank, its file and its row
        total = unreadable = 0
        for number, file in enumerate(files):
            worst = best[-1, 0] if limit and len(best) >= offset + limit else math.inf
            may_show = limit and _best_rank(file, filters.order) < worst
            if not may_show and filters.take_all(file):
                total += file.rows
                continue
            try:
                with self._folder.reading(file) as columns:
                    rows = _matching(file, columns, filters)
                    if len(rows) and may_show:
                        ranks = _ranks(columns, rows, filters.order)
                        new = np.stack([ranks, np.full(len(rows), number), rows], axis=1)[ranks < worst]
                        best = np.vstack([best, new])
                        best = best[np.argsort(best[:, 0], kind="stable")[: offset + limit]]
                total += len(rows)
            except OSError:
                unreadable += file.rows
        places, tables = best[offset:, 1:].astype(np.int64), {}
        for number in np.unique(places[:, 0]).tolist():
            is_own = places[:, 0] == number
            rows, places[is_own, 1] = np.unique(places[is_own, 1], return_inverse=True)
            try:
                with self._folder.reading(files[number]) as columns:
                    tables[number] = files[number].kind, columns.rows(rows)
            except OSError:
                places, unreadable = places[~is_own], unreadable + len(rows)
        return Selection(tables, places, total, unreadable)


def shown_fields(kind: str) -> list[str]:
    return ["kind", "time", *(name for name in kept_types(KEPT_KINDS[kind]) if name not in _HIDDEN)]


def _best_rank(file: EventFile, order: Order) -> float:
    """None of its events has a lower one."""
    if order in _MEASURES:
        return 0 if kept_types(KEPT_KINDS[file.kind]).keys().isdisjoint(_MEASURES[order]) else -math.inf
    return file.first if order == "oldest" else -file.last


def _ranks(columns: FileColumns, rows: Ints, order: Order) -> Floats:
    """The lowest goes first. What has no size or duration counts as 0."""
    if order not in _MEASURES:
        return np.asarray(columns.columns(rows, ["start"])["start"] * (1 if order == "oldest" else -1))
    names = [name for name in _MEASURES[order] if name in columns.types]
    return -np.nansum([*columns.columns(rows, names).values()], axis=0) if names else np.zeros(len(rows))


def _matching(file: EventFile, columns: FileColumns, filters: EventFilters) -> Ints:
    found = _fitting(file, columns, filters)
    if filters.traces is None:
        return np.flatnonzero(found)
    behind = columns.behind(traces_in(file, {"": filters.traces}), None if found.all() else found)
    return behind.get("", np.empty(0, int))


def _fitting(file: EventFile, columns: FileColumns, filters: EventFilters) -> Mask:
    """By every filter but the traces. Each reads only the groups of rows that the earlier ones left."""
    found = np.ones(len(columns), bool)

    def narrow(names: Sequence[str], fits: Callable[[Any], Mask]) -> None:
        if len(rows := np.flatnonzero(found)):
            arrays = columns.rows(rows, names).columns
            found[rows] = np.any([fits(each.combine_chunks()) for each in arrays], axis=0)

    def is_within(array: Any) -> Mask:
        times = column_of(array, columns.types["start"])
        return np.asarray((times >= filters.since) & (times <= filters.until))

    for block in filters.blocks:
        found &= columns.touching(block_of(block))
    if filters.stays is not None:
        found &= _within_stays(file, columns, filters.stays)
    for name in filters.names:
        found &= found.any() and _is_named(columns, name)
    if filters.id:
        narrow(["id"], lambda ids: _mask(pc.equal(ids, filters.id)))
    if filters.port is not None:
        narrow(["src_port", "dst_port"], lambda ports: values_of(ports, np.uint16) == filters.port)
    if filters.user:
        narrow(["user"], lambda users: _mask(pc.equal(pc.utf8_lower(users), filters.user)))
    if filters.answer:
        narrow(["answers"], lambda answers: _holding(answers, filters.answer))
    if file.first < filters.since or file.last > filters.until:
        narrow(["start"], is_within)
    return found


def _holding(lists: Any, value: str | None) -> Mask:
    found, rows = np.zeros(len(lists), bool), values_of(pc.list_parent_indices(lists), np.int64)
    found[rows[_mask(pc.equal(lists.flatten(), value))]] = True
    return found


def _within_stays(file: EventFile, columns: FileColumns, stays: Sequence[Tenancy]) -> Mask:
    found = np.zeros(len(columns), bool)
    for stay in stays:
        since, until = (
            stay.since.timestamp() if stay.since else 0,
            stay.until.timestamp() if stay.until else math.inf,
        )
        if since <= file.last and file.first < until:
            rows = np.flatnonzero(columns.touching(block_of(stay.address)))
            if len(rows) and (file.first < since or until <= file.last):
                times = columns.columns(rows, ["start"])["start"]
                rows = rows[(times >= since) & (times < until)]
            found[rows] = True
    return found


def _is_named(columns: FileColumns, name: str) -> Mask:
    chunks, found, row, word = columns.coded("name"), np.zeros(len(columns), bool), 0, 0
    names = pa.concat_arrays([chunk.dictionary for chunk in chunks])
    fits = _mask(pc.or_(pc.equal(names, name), pc.ends_with(names, f".{name}")))
    for chunk in chunks if fits.any() else ():
        if (own := fits[word : (word := word + len(chunk.dictionary))]).any():
            found[row : row + len(chunk)] = own[values_of(chunk.indices, np.int32)]
        row += len(chunk)
    return found


def _mask(booleans: Any) -> Mask:
    return values_of(booleans.cast(pa.uint8()), np.bool_)


def _events(kind: str, table: Any) -> Iterator[Event]:
    types, fields = kept_types(KEPT_KINDS[kind]), shown_fields(kind)
    values = (types[name].values(column_of(table[name], types[name])) for name in ("start", *fields[2:]))
    return (dict(zip(fields, (kind, *row), strict=True)) for row in zip(*values, strict=True))
