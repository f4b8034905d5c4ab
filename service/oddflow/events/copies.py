"""Dropping the second copy of an event: from another sensor, another file, or a request that came twice."""

import zlib
from collections.abc import Sequence

import numpy as np

from oddflow.data.arrays import Floats, Ints, Mask, kernel
from oddflow.data.keyed import ABSENT, Keys, Rows, Table, key_of
from oddflow.events.flows import POSTED, Flows
from oddflow.events.protocols.base import ProtocolEvents
from oddflow.events.table import mapped

SAME_MOMENT = 0.0011  # seconds; a copy in JSON may keep only milliseconds
REMEMBERED = 200_000  # events at least, and twice as many at most
_SLOTS_A_SECOND = 32
_FIELDS = [("start", "f8"), ("id", "u4"), ("sensor", "u1"), ("is_set", "?")]


class Copies:
    """A copy has the ends and the start of an earlier event, and its id or another sensor.

    Where either has no id, a source port must tell them from other connections.
    """

    def __init__(self) -> None:
        self._newer, self._older = Table(_FIELDS, REMEMBERED), Table(_FIELDS, REMEMBERED)

    def among(self, table: Flows | ProtocolEvents) -> Mask:
        """The others are remembered. Posted records are no copies: each has had its verdict."""
        found = [self._among(piece) for piece in table.pieces(REMEMBERED // 8)]
        return np.concatenate([np.empty(0, bool), *found])

    def saved(self) -> list[bytes]:
        return [self._newer.to_bytes(), self._older.to_bytes()]

    def restore(self, saved: Sequence[bytes]) -> None:
        for table, content in zip((self._newer, self._older), saved, strict=False):
            table.restore(content)

    def _among(self, table: Flows | ProtocolEvents) -> Mask:
        sensors = table.sensor if isinstance(table, Flows) else np.zeros(len(table), np.uint8)
        if (sensors == POSTED).all():
            return np.zeros(len(table), bool)
        if self._newer.room < len(table):
            self._newer, self._older = Table(_FIELDS, REMEMBERED), self._newer
        subjects = _subjects(table)
        slot, before, after = (
            (table.start + each) * _SLOTS_A_SECOND // 1 for each in (0, -SAME_MOMENT, SAME_MOMENT)
        )
        keys, edge = key_of(subjects, slot), np.flatnonzero(before != after)
        neighbours = key_of(subjects[edge], (before + after - slot)[edge])
        at = np.full((4, len(table)), ABSENT)  # in the newer table and the older: its own slot and the next
        at[0], at[1, edge] = self._newer.place(keys), self._newer.locate(neighbours)
        if self._older.size:
            at[2], at[3, edge] = self._older.locate(keys), self._older.locate(neighbours)
        ids, is_copy = (
            np.ascontiguousarray(table.id).view(np.uint8).reshape(len(table), -1),
            np.zeros(len(table), bool),
        )
        _find(
            self._newer.rows,
            self._older.rows,
            at,
            np.ascontiguousarray(table.start),
            ids,
            sensors.copy(),
            table.src_port > 0,
            is_copy,
        )
        return is_copy


def _subjects(table: Flows | ProtocolEvents) -> Keys:
    """One number for the ends, either way round, and for what the event says of them."""
    ends = key_of(*table.src_ip.T, table.src_port) + key_of(*table.dst_ip.T, table.dst_port)
    if isinstance(table, Flows):
        return key_of(ends, table.protocol)
    texts = (getattr(table, name) for name in table.told_by)
    return key_of(ends, *(mapped(lambda text: zlib.crc32(text.encode()), each, np.uint64) for each in texts))


@kernel
def _find(
    newer: Rows,
    older: Rows,
    at: Ints,
    starts: Floats,
    ids: Ints,
    sensors: Ints,
    has_port: Mask,
    is_copy: Mask,
) -> None:
    for index, start in enumerate(starts):
        if sensors[index] == POSTED:
            continue
        name = 0
        for byte in ids[index]:
            name = (name * 16777619 + byte) & 0xFFFFFFFF if byte else name
        for place in range(4):
            if at[place, index] != ABSENT:
                row = (newer if place < 2 else older)[at[place, index]]
                is_alike = row.id == name if row.id and name else has_port[index]
                is_alike |= row.sensor != sensors[index]
                is_copy[index] |= row.is_set and is_alike and abs(row.start - start) <= SAME_MOMENT
        if not is_copy[index]:
            row = newer[at[0, index]]
            row.start, row.id, row.sensor, row.is_set = start, name, sensors[index], True
