"""A trace says which events are behind a finding, so that they can be found again among those kept."""

from collections.abc import Mapping

import msgspec
import numpy as np

from oddflow.data import addresses
from oddflow.data.arrays import Column, Mask

_ROUNDING = 2e-6  # times are kept in microseconds


class Trace(msgspec.Struct, frozen=True, gc=False):
    kind: str
    since: float
    until: float  # the start of the last
    equal: dict[str, str | int]  # columns, and the value that each has; addresses as text
    traits: tuple[int, int] = (0, 0)  # the bits that matter, and their value

    def overlaps(self, since: float, until: float) -> bool:
        return self.since - _ROUNDING <= until and since <= self.until + _ROUNDING

    def matches(self, columns: Mapping[str, Column]) -> Mask:
        found = (columns["start"] >= self.since - _ROUNDING) & (columns["start"] <= self.until + _ROUNDING)
        found &= columns["traits"] & self.traits[0] == self.traits[1]
        for name, value in self.equal.items():
            column = columns[name]
            found &= addresses.among(column, [str(value)]) if column.ndim == 2 else column == value
        return np.asarray(found)
