"""Rows of a fixed type, found by 64-bit keys that are the same in every process."""

import hashlib
import io
import zlib
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from oddflow.data.addresses import Addresses
from oddflow.data.arrays import Column, Ints, kernel

Keys: TypeAlias = NDArray[np.uint64]
Rows: TypeAlias = NDArray[Any]  # of a structured type

ABSENT = -1
_MOVED_AT_ONCE = 1 << 14


class Table:
    """Memory is claimed only as rows are used. Whoever adds rows first makes sure that there is `room`."""

    def __init__(self, fields: list[Any], capacity: int) -> None:
        rows = np.zeros(capacity + 1, np.dtype([("key", "u8"), *fields], align=True))  # the last is ABSENT's
        self._rows, self._raw = rows[:-1], rows.view(f"V{rows.itemsize}")  # whole rows copy far faster
        self._slots = np.zeros(1 << (2 * capacity - 1).bit_length(), np.int32)  # a row's index, plus one
        self.size = 0

    @property
    def rows(self) -> Rows:
        return self._rows[: self.size]

    @property
    def room(self) -> int:
        return len(self._rows) - self.size

    def column(self, name: str) -> Any:
        """With the unused rows too, so that kernels always meet the same layout."""
        return self._rows[name]

    def take(self, at: Ints) -> Rows:
        return self._raw.take(at).view(self._rows.dtype)

    def place(self, keys: Keys) -> Ints:
        """Each key's row. A new key gets a row of zeros."""
        return self._locate(keys, True)

    def locate(self, keys: Keys) -> Ints:
        """Each key's row, or ABSENT."""
        return self._locate(keys, False)

    def find(self, keys: Keys) -> Rows:
        """A copy of each key's row; zeros for a key that has none."""
        return self.take(self.locate(keys))

    def remove(self, at: Ints) -> None:
        """The other rows move up."""
        kept = np.delete(np.arange(self.size), at)
        for start in range(0, len(kept), _MOVED_AT_ONCE):
            moved = kept[start : start + _MOVED_AT_ONCE]
            self._raw[start : start + len(moved)] = self._raw.take(moved)
        self._raw[len(kept) : self.size].view(np.uint8)[:] = 0
        self._reindex(len(kept))

    def to_bytes(self) -> bytes:
        return rows_to_bytes(self.rows)

    def restore(self, content: bytes) -> None:
        """Into an empty table."""
        saved = rows_from_bytes(content, self._rows.dtype).view(self._raw.dtype)
        self._raw[: len(saved)] = saved
        self._reindex(len(saved))

    def _reindex(self, size: int) -> None:
        self._slots[:], self.size = 0, 0
        self.place(self._rows["key"][:size].copy())

    def _locate(self, keys: Keys, adding: bool) -> Ints:
        at = np.empty(len(keys), np.int64)
        self.size = _probe(np.ascontiguousarray(keys), self._rows["key"], self._slots, self.size, adding, at)
        return at


class Gathered(dict[str, Column]):
    """Some rows of a table. Each field is fetched when it is first asked for, and then lies together."""

    def __init__(self, table: Table, at: Ints) -> None:
        self._table, self._at = table, at

    def __missing__(self, name: str) -> Column:
        return self.setdefault(name, self._table.column(name)[self._at])


def rows_to_bytes(rows: Rows) -> bytes:
    """With the names and types of their fields, in NumPy's own format."""
    np.save(file := io.BytesIO(), rows, allow_pickle=False)
    return zlib.compress(file.getbuffer(), 1)


def rows_from_bytes(content: bytes, dtype: np.dtype[Any]) -> Rows:
    """Fields are matched by name. One that was not saved is zero, and one that is gone is passed over."""
    saved = np.load(io.BytesIO(zlib.decompress(content)), allow_pickle=False)
    rows = np.zeros(len(saved), dtype)
    for name in set(dtype.names or ()).intersection(saved.dtype.names):
        rows[name] = saved[name]
    return rows


def key_of(first: Keys, *more: Any) -> Keys:
    """One key from a column of keys and further columns of whole numbers, or single numbers."""
    keys = np.array(first, np.uint64)
    for part in more:
        _mix(keys, np.array(part, np.uint64, ndmin=1))
    return keys


def address_keys(addresses: Addresses) -> Keys:
    return key_of(addresses[:, 0], 0, addresses[:, 1])


def text_key(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest())


@kernel
def _mix(keys: Keys, parts: Keys) -> None:
    """SplitMix64's finaliser, on a sum in which the order of the two matters."""
    step = len(parts) > 1
    for index in range(len(keys)):
        key = (keys[index] + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15) + parts[index * step]
        key = (key ^ key >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        key = (key ^ key >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        keys[index] = key ^ key >> np.uint64(31)


@kernel
def _probe(keys: Keys, row_keys: Keys, slots: Ints, size: int, adding: bool, at: Ints) -> int:
    mask = len(slots) - 1
    for index, key in enumerate(keys):
        slot = np.int64(key >> np.uint64(1)) & mask
        while slots[slot] and row_keys[slots[slot] - 1] != key:
            slot = (slot + 1) & mask
        if adding and not slots[slot]:
            if size == len(row_keys):
                raise MemoryError("the table has no room")
            row_keys[size], slots[slot] = key, size + 1
            size += 1
        at[index] = slots[slot] - 1
    return size
