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
        self._noted, self._is_sorted = self._raw[:0], True

    def __bool__(self) -> bool:
        return bool(self.size or len(self._noted))

    def note(self, keys: Keys, times: Floats, **values: Any) -> None:
        rows = np.zeros(len(keys), self._rows.dtype)
        for name, column in {"key": keys, "time": times, **values}.items():
            rows[name] = column
        self._noted, self._is_sorted = np.concatenate([self._noted, rows.view(self._raw.dtype)]), False

    def recall(self, keys: Keys, times: Floats) -> Rows:
        """Zeros for a key of which nothing was said."""
        found, noted = self.find(keys), self._sorted()
        at = latest_before(noted["key"], noted["time"], keys, times)
        found.view(self._raw.dtype)[at != ABSENT] = self._noted[at[at != ABSENT]]
        return found

    def commit(self) -> None:
        keys, most = self._sorted()["key"], len(self._rows) // 2
        for start in range(0, len(keys), most):
            self.make_room(len(part := keys[start : start + most]))
            self._raw[self.place(part)] = self._noted[start : start + most]
        self._noted = self._raw[:0]

    def _sorted(self) -> Rows:
        if not self._is_sorted:
            rows = self._noted.view(self._rows.dtype)
            self._noted, self._is_sorted = self._noted[np.lexsort((rows["time"], rows["key"]))], True
        return self._noted.view(self._rows.dtype)


def latest_before(keys: Keys, times: Floats, wanted: Keys, wanted_times: Floats) -> Ints:
    """Of rows sorted by key and time: the last with each wanted key up to its time, or ABSENT."""
    at = np.full(len(wanted), ABSENT)
    if len(keys):
        _latest_before(keys.copy(), times.copy(), wanted.copy(), wanted_times.copy(), at)  # in one layout
    return at


@kernel
def _latest_before(keys: Keys, times: Floats, wanted: Keys, wanted_times: Floats, at: Ints) -> None:
    for index, key in enumerate(wanted):
        low, high = 0, len(keys)
        while low < high:
            middle = (low + high) // 2
            if keys[middle] < key or (keys[middle] == key and times[middle] <= wanted_times[index]):
                low = middle + 1
            else:
                high = middle
        if low and keys[low - 1] == key:
            at[index] = low - 1


@kernel
def _touch(seen: Floats, at: Ints, times: Floats, before: Floats) -> None:
    for index, time in enumerate(times):
        row = at[index]
        before[index] = seen[row] if seen[row] else -np.inf
        seen[row] = max(seen[row], time, 1e-9)
