"""When each key was last seen. The oldest make room for new ones."""

from typing import Any

import numpy as np

from oddflow.data.arrays import Floats, Ints, kernel
from oddflow.data.keyed import Keys, Rows, Table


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
        _touch(self._rows, self.place(keys), times, before)
        return before


@kernel
def _touch(rows: Rows, at: Ints, times: Floats, before: Floats) -> None:
    for index, time in enumerate(times):
        row = rows[at[index]]
        before[index] = row.time if row.time else -np.inf
        row.time = max(row.time, time, 1e-9)
