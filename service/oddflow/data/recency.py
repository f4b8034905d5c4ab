"""Tables of what was last seen. The oldest rows make room for new ones."""

from typing import Any

import numpy as np

from oddflow.data.arrays import Floats, Ints, kernel
from oddflow.data.keyed import ABSENT, Keys, Rows, Table


class Recency(Table):
    def __init__(self, capacity: int, more_fields: list[Any] | None = None) -> None:
        super().__init__([("time", "f8"), *(more_fields or [])], capacity)

    def make_room(self, count: int) -> None:
        if self.room < count:
            oldest = min(max(count, self.size // 4), self.size - 1)
            self.remove(np.argpartition(self.rows["time"], oldest)[: oldest + 1])

    def touch(self, keys: Keys, times: Floats) -> Floats:
        """When each key was seen before; minus infinity if never."""
        self.make_room(len(keys))
        before = np.empty(len(keys))
        _touch(self.column("time"), self.place(keys), times, before)
        return before


class Memory(Recency):
    """What was said of each key, to be recalled as it stood at a time.

    That is exact for what was noted since the last `commit`. Of what came before, only the latest is left.
    """

    def __init__(self, capacity: int, more_fields: list[Any] | None = None) -> None:
        super().__init__(capacity, more_fields)
        self._noted = self._raw[:0]
        self._chronicle: Chronicle | None = None

    def __bool__(self) -> bool:
        return bool(self.size or len(self._noted))

    def note(self, keys: Keys, times: Floats, **values: Any) -> None:
        rows = np.zeros(len(keys), self._rows.dtype)
        for name, column in {"key": keys, "time": times, **values}.items():
            rows[name] = column
        self._noted, self._chronicle = np.concatenate([self._noted, rows.view(self._raw.dtype)]), None

    def recall(self, keys: Keys, times: Floats) -> Rows:
        """Zeros for a key of which nothing was said."""
        at = self._indexed().latest(keys, times)
        earlier = np.flatnonzero(at == ABSENT)
        found = (self._noted if len(self._noted) else self._raw).take(at)
        found.put(earlier, self._raw.take(self.locate(keys[earlier])))
        return found.view(self._rows.dtype)

    def commit(self) -> None:
        noted, most = self._noted.take(self._indexed().order), len(self._rows) // 2
        for part in (noted[start : start + most] for start in range(0, len(noted), most)):
            self.make_room(len(part))
            self._raw.put(self.place(part.view(self._rows.dtype)["key"]), part)
        self._noted, self._chronicle = self._raw[:0], None

    def _indexed(self) -> "Chronicle":
        rows = self._noted.view(self._rows.dtype)
        self._chronicle = self._chronicle or Chronicle(rows["key"], rows["time"])
        return self._chronicle


class Chronicle:
    """Entries that each have a key and a time. Keys spread evenly, so their first bits say where to look."""

    def __init__(self, keys: Keys, times: Floats) -> None:
        self.order, bits = np.lexsort((times, keys)), len(keys).bit_length() + 1
        self._keys, self._times, self._shift = keys[self.order], times[self.order], np.uint64(64 - bits)
        self._starts = np.append(
            0, np.bincount((keys >> self._shift).astype(int), minlength=1 << bits).cumsum()
        )

    def latest(self, keys: Keys, times: Floats) -> Ints:
        """For each key: its last entry up to its time, or ABSENT."""
        at, entries = np.full(len(keys), ABSENT), (self._keys, self._times, self.order, self._starts)
        _latest(*entries, self._shift, keys.copy(), times.copy(), at)  # in one layout
        return at


@kernel
def _latest(
    keys: Keys,
    times: Floats,
    order: Ints,
    starts: Ints,
    shift: np.uint64,
    wanted: Keys,
    wanted_times: Floats,
    at: Ints,
) -> None:
    for index, key in enumerate(wanted):
        first = low = starts[np.int64(key >> shift)]
        high = starts[np.int64(key >> shift) + 1]
        while low < high:
            middle = (low + high) // 2
            if keys[middle] < key or (keys[middle] == key and times[middle] <= wanted_times[index]):
                low = middle + 1
            else:
                high = middle
        if low > first and keys[low - 1] == key:
            at[index] = order[low - 1]


@kernel
def _touch(seen: Floats, at: Ints, times: Floats, before: Floats) -> None:
    for index, time in enumerate(times):
        row = at[index]
        before[index] = seen[row] if seen[row] else -np.inf
        seen[row] = max(seen[row], time, 1e-9)
