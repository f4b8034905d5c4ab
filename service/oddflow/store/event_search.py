"""Finding kept events. Only the columns that a filter needs are read, and whole rows only for the page."""

import ipaddress
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.data.arrays import Ints, Mask
from oddflow.data.incidents import Tenancy
from oddflow.events.arrow import values_of
from oddflow.events.table import LAST_TIME
from oddflow.events.traces import Trace
from oddflow.store.database import Database
from oddflow.store.event_files import EventFile, EventFolder, FileColumns, files_where, traces_in
from oddflow.store.tables import event_files

_HIDDEN = ("start", "traits", "src_mark", "dst_mark")
_file = event_files.c


@dataclass(frozen=True)
class EventFilters:
    kind: str | None = None
    traces: Sequence[Trace] | None = None
    address: str | None = None  # or a block
    name: str | None = None  # or any under it
    id: str | None = None
    stays: Sequence[Tenancy] | None = None  # of a machine, at either end
    since: float = 0
    until: float = math.inf
    oldest_first: bool = False


class EventPage(msgspec.Struct):
    """`unreadable` counts the events in files that could not be read; any of them might have matched."""

    items: list[dict[str, Any]]
    total: int
    unreadable: int = 0


class EventSearch:
    """Every call blocks."""

    def __init__(self, database: Database, folder: EventFolder) -> None:
        self._database, self._folder = database, folder

    def page(self, filters: EventFilters, limit: int, offset: int) -> EventPage:
        for _ in range(3):  # a file may be merged into another while it is searched
            files = self._files(filters)
            page = self._page(files, filters, limit, offset)
            if not page.unreadable or files == self._files(filters):
                break
        return page

    def incidents_with(self, block: str, traces: Mapping[str, Sequence[Trace]]) -> set[str]:
        """Those of the incidents that have an event from or to an address in the block."""
        found, left, searched = set[str](), dict(traces), set[EventFile]()
        for _ in range(2):
            for file in set(self._files(EventFilters())) - searched:
                searched.add(file)
                if near := traces_in(file, left):
                    with suppress(OSError), self._folder.reading(file) as columns:
                        found |= columns.behind(
                            near, columns.touching(ipaddress.ip_network(block, False))
                        ).keys()
                    left = {key: some for key, some in left.items() if key not in found}
        return found

    def _files(self, filters: EventFilters) -> list[EventFile]:
        conditions = [_file.last >= filters.since, _file.first <= min(filters.until, 2 * LAST_TIME)]
        with self._database.transaction() as connection:
            files = files_where(connection, *conditions, *[_file.kind == filters.kind] * bool(filters.kind))
        return [each for each in files if filters.traces is None or traces_in(each, {"": filters.traces})]

    def _page(self, files: list[EventFile], filters: EventFilters, limit: int, offset: int) -> EventPage:
        page, sign = EventPage([], 0), 1 if filters.oldest_first else -1
        files = sorted(files, key=lambda file: min(sign * file.first, sign * file.last))
        best = np.empty(
            (0, 3)
        )  # of each event that may be on the page: its place in the order, its file and its row
        for number, file in enumerate(files):
            is_full = len(best) >= offset + limit
            may_show = limit and not (is_full and min(sign * file.first, sign * file.last) > best[-1, 0])
            is_cut = file.first < filters.since or file.last > filters.until
            if not (
                may_show
                or is_cut
                or filters.address
                or filters.name
                or filters.id
                or filters.traces
                or filters.stays is not None
            ):
                page.total += file.rows
                continue
            try:
                with self._folder.reading(file) as columns:
                    rows = _matching(file, columns, filters)
                    if len(rows) and (may_show or is_cut):
                        times = columns.columns(rows, ["start"])["start"]
                        is_within = (times >= filters.since) & (times <= filters.until)
                        rows, times = rows[is_within], times[is_within]
                        best = np.vstack(
                            [best, np.stack([sign * times, np.full(len(rows), number), rows], axis=1)]
                        )
                        best = best[np.argsort(best[:, 0], kind="stable")[: offset + limit]]
                page.total += len(rows)
            except OSError:
                page.unreadable += file.rows
        shown, items = best[offset:, 1:].astype(np.int64), dict[tuple[int, ...], dict[str, Any]]()
        for number in np.unique(shown[:, 0]).tolist():
            rows = np.sort(shown[shown[:, 0] == number, 1])
            try:
                with self._folder.reading(files[number]) as columns:
                    items |= {
                        (number, row): item
                        for row, item in zip(rows.tolist(), _items(files[number], columns, rows), strict=True)
                    }
            except OSError:
                page.unreadable += len(rows)
        page.items = [items[place] for place in map(tuple, shown.tolist()) if place in items]
        return page


def _matching(file: EventFile, columns: FileColumns, filters: EventFilters) -> Ints:
    found = (
        columns.touching(ipaddress.ip_network(filters.address))
        if filters.address
        else np.ones(len(columns), bool)
    )
    if filters.name:
        found &= "name" in columns.types and _is_named(columns, filters.name)
    if filters.id:
        found &= _mask(pc.equal(columns.array("id"), filters.id))
    if filters.stays is not None:
        found &= _within_stays(file, columns, filters.stays)
    if filters.traces is None:
        return np.flatnonzero(found)
    behind = columns.behind(traces_in(file, {"": filters.traces}), None if found.all() else found)
    return behind.get("", np.empty(0, int))


def _within_stays(file: EventFile, columns: FileColumns, stays: Sequence[Tenancy]) -> Mask:
    found = np.zeros(len(columns), bool)
    for stay in stays:
        since, until = (
            stay.since.timestamp() if stay.since else 0,
            stay.until.timestamp() if stay.until else math.inf,
        )
        if since <= file.last and file.first < until:
            rows = np.flatnonzero(columns.touching(ipaddress.ip_network(stay.address)))
            times = columns.columns(rows, ["start"])["start"]
            found[rows[(times >= since) & (times < until)]] = True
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


def _items(file: EventFile, columns: FileColumns, rows: Ints) -> list[dict[str, Any]]:
    values = {name: columns.types[name].values(column) for name, column in columns.columns(rows).items()}
    shown = {"kind": [file.kind] * len(rows), "time": values["start"]}
    shown |= {name: column for name, column in values.items() if name not in _HIDDEN}
    return [dict(zip(shown, row, strict=True)) for row in zip(*shown.values(), strict=True)]
