"""The few flows that activities keep as examples: their addresses, port and id, each stored once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oddflow.data.addresses import to_texts
from oddflow.data.arrays import Column, Ints, kernel
from oddflow.hunting.summaries.activities import Activities, Traffic

_ENDS = np.dtype([("src_ip", "u8", 2), ("dst_ip", "u8", 2), ("port", "u2")])
_ENDS_BYTES = _ENDS.itemsize
_PENDING = 1 << 31  # marks a sample that still stands for a flow of the present piece


class SampleEvent(NamedTuple):
    src_ip: str
    dst_ip: str
    port: int
    id: str


class SamplePool:
    """Each entry is the two ends, then the id and a zero. Place 0 stands for no sample."""

    def __init__(self, holders: Sequence[Activities], least_bytes: int) -> None:
        self._holders, self._least_bytes = holders, least_bytes
        self._bytes, self._used = np.zeros(least_bytes, np.uint8), 1

    @staticmethod
    def pending(count: int) -> Ints:
        """What activities hold for the flows of a piece, until `keep` has stored them."""
        return np.arange(_PENDING, _PENDING + count, dtype=np.uint32)

    def keep(self, traffic: Traffic, ids: Column, touched: Sequence[tuple[Activities, Ints]]) -> None:
        chosen = np.flatnonzero(traffic.is_sampled)
        ends = np.empty(len(chosen), _ENDS)
        ends["src_ip"], ends["dst_ip"] = traffic.src_ip[chosen], traffic.dst_ip[chosen]
        ends["port"] = traffic.port[chosen]
        entries = np.zeros((len(chosen), _ENDS_BYTES + ids.itemsize + 1), np.uint8)
        entries[:, :_ENDS_BYTES] = ends.view(np.uint8).reshape(-1, _ENDS_BYTES)
        entries[:, _ENDS_BYTES:-1] = ids[chosen].view(np.uint8).reshape(-1, ids.itemsize)
        if self._used + entries.size > len(self._bytes):
            self._collect(entries.size)
        places = np.zeros(len(ids), np.uint32)
        places[chosen] = self._append(entries.ravel(), np.arange(len(chosen)) * entries.shape[1])
        for table, at in touched:
            _settle(table.column("samples"), at, places)

    def read(self, places: Ints) -> list[SampleEvent]:
        starts = np.array([place for place in dict.fromkeys(places.tolist()) if place], np.int64)
        ends = self._bytes[starts[:, None] + np.arange(_ENDS_BYTES)].view(_ENDS).ravel()
        ids = (
            self._bytes[start : start + 1025].tobytes().partition(b"\0")[0].decode(errors="replace")
            for start in (starts + _ENDS_BYTES).tolist()
        )
        return list(
            map(SampleEvent, to_texts(ends["src_ip"]), to_texts(ends["dst_ip"]), ends["port"].tolist(), ids)
        )

    def to_bytes(self) -> bytes:
        return self._bytes[: self._used].tobytes()

    def restore(self, content: bytes) -> None:
        self._bytes, self._used = np.frombuffer(content, np.uint8).copy(), len(content)

    def _append(self, source: Ints, starts: Ints) -> Ints:
        places = np.empty(len(starts), np.uint32)
        self._used = _copy(source, starts, self._bytes, self._used, places)
        return places

    def _collect(self, needed: int) -> None:
        """Close the gaps that forgotten samples left, and make room for half as many again."""
        moved = np.zeros(self._used // _ENDS_BYTES + 1, np.uint32)
        held = [(table.column("samples"), table.size) for table in self._holders]
        for samples, rows in held:
            _mark(samples, rows, moved)
        self._used = _close_gaps(self._bytes, moved)
        for samples, rows in held:
            _follow_moves(samples, rows, moved)
        self._bytes.resize(max(self._used * 3 // 2 + needed, self._least_bytes), refcheck=False)


@kernel
def _copy_entry(source: Ints, start: int, pool: Ints, used: int) -> int:
    size = 0
    while size < _ENDS_BYTES or source[start + size]:
        pool[used + size] = source[start + size]
        size += 1
    pool[used + size] = 0
    return used + size + 1


@kernel
def _copy(source: Ints, starts: Ints, pool: Ints, used: int, places: Ints) -> int:
    for index, start in enumerate(starts):
        places[index] = used
        used = _copy_entry(source, start, pool, used)
    return used


@kernel
def _mark(samples: Ints, rows: int, moved: Ints) -> None:
    """Note each held entry's place. Entries are longer than their ends, so no two share an item."""
    for row in range(rows):
        for place in samples[row]:
            if 0 < place < _PENDING:
                moved[place // _ENDS_BYTES] = place


@kernel
def _close_gaps(pool: Ints, moved: Ints) -> int:
    used = 1
    for item, place in enumerate(moved):
        if place:
            moved[item] = used
            used = _copy_entry(pool, int(place), pool, used)
    return used


@kernel
def _follow_moves(samples: Ints, rows: int, moved: Ints) -> None:
    for row in range(rows):
        for column, place in enumerate(samples[row]):
            if 0 < place < _PENDING:
                samples[row, column] = moved[place // _ENDS_BYTES]


@kernel
def _settle(samples: Ints, at: Ints, places: Ints) -> None:
    for row in at:
        for column in range(samples.shape[1]):
            if samples[row, column] >= _PENDING:
                samples[row, column] = places[samples[row, column] - _PENDING]
