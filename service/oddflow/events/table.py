"""Rows that begin at a time, kept as one array for each field."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from oddflow.data.arrays import Ints, Mask


@dataclass(slots=True)
class Columns:
    start: NDArray[np.float64]  # seconds since 1970

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(part.columns().values() for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: Ints | Mask | slice) -> Self:
        columns = self.columns().values()
        if isinstance(rows, slice):
            return type(self)(*(column[rows] for column in columns))
        chosen: Any = np.flatnonzero(rows) if np.asarray(rows).dtype == bool else rows
        return type(self)(*(column.take(chosen, axis=0) for column in columns))  # quicker than indexing

    def columns(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def by_start(self) -> Self:
        """Rows that start together keep their order."""
        return self[np.argsort(self.start, kind="stable")]

    def pieces(self, size: int) -> Iterator[Self]:
        return (self[at : at + size] for at in range(0, len(self), size))
