"""Summing up the matching events by peer, by host, or by the peers' names or addresses."""

import datetime
from collections.abc import Sequence
from functools import reduce
from itertools import accumulate
from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.data.addresses import to_texts
from oddflow.data.arrays import Column, Ints, Mask
from oddflow.data.incidents import HostProfile, moment
from oddflow.data.words import visible
from oddflow.events.arrow import column_of, values_of
from oddflow.events.home import OUTBOUND
from oddflow.hunting.profiles import machine_in
from oddflow.hunting.summaries.site import DIRECTION
from oddflow.store.event_ends import NOBODY, EventEnds, Holders
from oddflow.store.event_files import ENDS, EventFile, FileColumns
from oddflow.store.event_search import EventFilters, EventSearch

By: TypeAlias = Literal["peer", "host", "name", "address"]
TallyOrder: TypeAlias = Literal["events", "bytes", "newest", "oldest"]

# A row is known by an address, a machine or a name. Those of the three that it lacks are blank.
_KEYS = {"high": np.uint64(0), "low": np.uint64(0), "machine": NOBODY, "alias": ""}
_SUMS = {
    **dict.fromkeys(("events", "connections", "sent", "received"), "sum"),
    "first": "min",
    "last": "max",
    "name": "max",
}
_BYTES = ("src_bytes", "dst_bytes")
_SUMMED_FROM = 8192  # rows; fewer wait for those of other files, since each sum has a fixed cost


class _Part(NamedTuple):
    """Of one file: either its rows or their sums."""

    events: int
    first: float
    rows: dict[str, Any]
    sums: dict[By, Any]


class EventTally(msgspec.Struct, kw_only=True):
    """A peer, a host or a name. Bytes are those of connections, as the hosts sent and received them."""

    address: str | None  # null for a peer that is known only by name
    name: str | None  # the machine's, or one by which the peer was reached
    machine: str | None = None
    users: list[str] = []
    events: int
    connections: int
    bytes_sent: float
    bytes_received: float
    first_seen: datetime.datetime
    last_seen: datetime.datetime


class TallyPage(msgspec.Struct):
    items: list[EventTally]
    total: int
    unreadable: int = 0


class Tallies:
    """It reads the events once, as it is made. That blocks."""

    def __init__(self, search: EventSearch, filters: EventFilters, ends: EventEnds, *wanted: By) -> None:
        self._ends, self._wanted = ends, wanted
        parts, self.unreadable = search.scan(filters, self._read)
        self.events = sum(each.events for each in parts)
        self._starts = sorted(((each.first, each.events) for each in parts), reverse=True)
        sums = [each.sums for each in parts if each.sums]
        if waiting := [each.rows for each in parts if each.rows]:
            sums.append(self._sum({name: _joined([each[name] for each in waiting]) for name in waiting[0]}))
        self._sums = {by: _merged([each[by] for each in sums]) for by in wanted if sums}

    def start_of_latest(self, events: int) -> float:
        """A time since which there were at least so many."""
        totals = accumulate(count for _, count in self._starts)
        return next(
            (first for (first, _), total in zip(self._starts, totals, strict=True) if total >= events), 0
        )

    def page(self, by: By, order: TallyOrder, limit: int, offset: int = 0) -> TallyPage:
        if not len(sums := self._sums.get(by, ())):
            return TallyPage([], 0, self.unreadable)
        ranks = {
            "events": pc.negate(sums["events"]),
            "bytes": pc.negate(pc.add(sums["sent"], sums["received"])),
            "newest": pc.negate(sums["last"]),
            "oldest": sums["first"],
        }
        ranked = sums.append_column("rank", ranks[order])
        rows = (
            ranked.sort_by([(key, "ascending") for key in ("rank", *_KEYS)]).slice(offset, limit).to_pylist()
        )
        return TallyPage(_tallies(rows, self._ends.holders), len(sums), self.unreadable)

    def whole(self) -> EventTally | None:
        """Of all the events together. It needs the hosts."""
        if not len(sums := self._sums.get("host", ())):
            return None
        row = {name: getattr(pc, how)(sums[name]).as_py() for name, how in _SUMS.items()}
        return _tally(row, None, None)

    def _read(self, file: EventFile, columns: FileColumns, rows: Ints) -> _Part:
        is_flow, has_names, count = (
            file.kind == "flow",
            "name" in columns.types and file.kind != "dns",
            len(rows),
        )
        wanted = ["start", "traits", *ENDS, *_BYTES * is_flow]
        table = columns.rows(rows, wanted + ["name"] * (has_names and self._wanted != ("host",)))
        read = dict.fromkeys(_BYTES, np.zeros(count))
        read |= {name: column_of(table[name], columns.types[name]) for name in wanted}
        read["connections"] = np.full(count, int(is_flow))
        read["name"] = (
            table["name"].combine_chunks() if "name" in table.column_names else pa.repeat("", count)
        )
        is_few = count < _SUMMED_FROM
        return _Part(count, read["start"].min(), read if is_few else {}, {} if is_few else self._sum(read))

    def _sum(self, read: dict[str, Any]) -> dict[By, Any]:
        sources, destinations, times = read["src_ip"], read["dst_ip"], read["start"]
        hosts, peers, sent, received = sources, destinations, read["src_bytes"], read["dst_bytes"]
        names = read["name"]
        if len(inbound := np.flatnonzero(is_inbound := self._ends.is_inbound(sources, destinations, times))):
            for one, other in ((hosts, peers), (sent := sent.copy(), received := received.copy())):
                one[inbound], other[inbound] = other[inbound], one[inbound]
            names = pc.if_else(pa.array(is_inbound), "", names)  # an event's name is its destination's
        is_named = values_of(pc.binary_length(names), np.int32) > 0
        # What leaves the site by way of a home address goes through a proxy.
        is_relayed = is_named & (read["traits"] & DIRECTION == OUTBOUND) & self._ends.is_home(peers)
        is_direct = is_named & ~is_relayed
        sums = {
            "events": np.ones(len(times), np.int64),
            "connections": read["connections"],
            "sent": np.where(sent > 0, sent, 0),
            "received": np.where(received > 0, received, 0),
            "first": times,
            "last": times,
        }

        def halves(ends: Column, is_kept: Mask) -> dict[str, Any]:
            return {"high": ends[:, 0] * is_kept, "low": ends[:, 1] * is_kept}

        def keys(by: By) -> dict[str, Any]:
            if by == "host":
                machines = self._ends.holders.at(hosts, times)
                return halves(hosts, machines == NOBODY) | {"machine": machines}
            if by == "peer":
                aliases = pc.if_else(pa.array(is_relayed), names, "")
                return halves(peers, ~is_relayed) | {"alias": aliases, "name": names}
            if by == "name":
                return {"alias": pc.if_else(pa.array(is_direct), names, "")}
            return halves(peers, is_direct) | {"name": names}

        return {by: _summed(pa.table(keys(by) | sums)) for by in self._wanted}


def _joined(columns: Sequence[Any]) -> Any:
    return np.concatenate(columns) if isinstance(columns[0], np.ndarray) else pa.concat_arrays(columns)


def _summed(rows: Any) -> Any:
    keys, sums = (
        [key for key in _KEYS if key in rows.column_names],
        [each for each in _SUMS.items() if each[0] in rows.column_names],
    )
    found = rows.group_by(keys, use_threads=False).aggregate(sums).select([*keys, *map("_".join, sums)])
    return found.rename_columns([*keys, *(name for name, _ in sums)])


def _merged(parts: Sequence[Any]) -> Any:
    """With every column, and without the row of the events that have no such end or name."""
    sums = _summed(pa.concat_tables(parts))
    for name, blank in (_KEYS | {"name": ""}).items():
        if name not in sums.column_names:
            sums = sums.append_column(name, pa.repeat(blank, len(sums)))
    return sums.filter(reduce(pc.or_, (pc.not_equal(sums[key], blank) for key, blank in _KEYS.items())))


def _tallies(rows: Sequence[dict[str, Any]], holders: Holders) -> list[EventTally]:
    ends = to_texts(np.array([(row["high"], row["low"]) for row in rows], np.uint64))
    found = []
    for row, end, holder in zip(rows, ends, holders.of(ends, [row["last"] for row in rows]), strict=True):
        if row["machine"] != NOBODY:
            holder = holders.profiles[row["machine"]]
            end = holder.address
        found.append(_tally(row, None, None) if row["alias"] else _tally(row, end, holder))
    return found


def _tally(row: dict[str, Any], address: str | None, holder: HostProfile | None) -> EventTally:
    return EventTally(
        address=address,
        name=(holder and holder.name) or visible(row.get("alias") or row["name"]) or None,
        machine=machine_in(holder) if holder else None,
        users=holder.users if holder else [],
        events=row["events"],
        connections=row["connections"],
        bytes_sent=row["sent"],
        bytes_received=row["received"],
        first_seen=moment(row["first"]),
        last_seen=moment(row["last"]),
    )
