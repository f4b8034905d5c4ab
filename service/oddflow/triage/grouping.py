"""Online fixed-width clustering of suspicious records, in a table of fixed size.

A record joins the nearest leader of its zone that reaches it, or becomes a leader. Leaders never move,
so a group cannot creep towards other traffic. The outcome does not depend on how records are batched.
"""

from collections.abc import Iterable

import numpy as np

from oddflow.data.arrays import Floats, Ints, kernel
from oddflow.model.nearest import covering, distances, first_smallest, place, scratch
from oddflow.triage.space import EncodedSpace, reach_at

CAPACITY = 4000
MOST_ROWS = 1024  # in one call; a slot touched this recently is not given away

# Records of different zones never share a leader. Demo traffic has its own set of zones, and so do
# records with addresses. Their rulings are kept apart by story, so they use only the first two.
NO_ZONE, ALERT, NEAR_MISS, RULED_NORMAL, RULED_ATTACK = range(-1, 4)
DEMO, ADDRESSED, _ZONES = 4, 8, 16

# When the table is full, the longest idle leader goes. Each is forgiven so many records of idleness.
_FORGIVEN_IN_ZONE = {
    ALERT: 10**7,
    RULED_ATTACK: 10**6,
    RULED_NORMAL: 10**5,
    NEAR_MISS: 10**4,
}
_IDLENESS_FORGIVEN = np.array(
    [0 if zone & DEMO else _FORGIVEN_IN_ZONE[zone % DEMO] for zone in range(_ZONES)]
)


class Leaders:
    def __init__(self, space: EncodedSpace) -> None:
        self._normal = space.detector.table
        self._table = np.zeros((space.width + 1, CAPACITY), np.float32)
        self._reaches = np.full((_ZONES, CAPACITY), -1, np.float32)  # zone x slot
        self._touched = np.zeros(CAPACITY, np.int64)
        self._size = np.zeros(1, np.int64)
        self.zones = np.full(CAPACITY, NO_ZONE, np.int8)
        self._found, self._gaps = np.empty((3, MOST_ROWS), np.int32), np.empty(MOST_ROWS, np.float32)
        self._state = self._normal, self._table, self._reaches, self.zones, self._touched, self._size

    def reach(self, slot: int) -> float:
        return self._reaches.item(self.zones.item(slot), slot)

    def assign(self, rows: Floats, zone_of: Ints, position: int) -> Iterable[tuple[int, int, int, float]]:
        """For each row that has a zone: the row, its slot, whether it leads it, and its squared distance."""
        count = _assign(rows, zone_of, position, *self._state, self._found, self._gaps)
        return zip(*self._found[:, :count].tolist(), self._gaps[:count].tolist(), strict=True)

    def add(self, row: Floats, zone: int, reach: float, position: int) -> int:
        """A slot for a leader that was not found here."""
        slot = _claim(position, self.zones, self._touched, self._size)
        place(row, self._table, slot)
        self.move(slot, zone, reach)
        return slot

    def move(self, slot: int, zone: int, reach: float) -> None:
        self.zones[slot], self._reaches[:, slot] = zone, -1
        if zone != NO_ZONE:
            self._reaches[zone, slot] = reach

    def release(self, slot: int) -> None:
        self.move(slot, NO_ZONE, 0)
        self._touched[slot] = -(2**62)


@kernel
def _assign(
    rows: Floats,
    zone_of: Ints,
    position: int,
    normal: Floats,
    table: Floats,
    reaches: Floats,
    zones: Ints,
    touched: Ints,
    size: Ints,
    found: Ints,
    gaps: Floats,
) -> int:
    columns, count = scratch(table), 0
    to_leaders, to_normal = np.empty(len(zones), np.float32), np.empty(normal.shape[1], np.float32)
    for index in range(len(rows)):
        row, zone = rows[index], zone_of[index]
        if zone == NO_ZONE:
            continue
        slot = covering(row, table, reaches[zone], columns, to_leaders[: size[0]])
        leads = slot < 0
        gaps[count] = 0 if leads else to_leaders[slot]
        if leads:
            slot = _claim(position + index, zones, touched, size)
            distances(row, normal, columns, to_normal)
            place(row, table, slot)
            for other in range(len(reaches)):
                reaches[other, slot] = -1
            zones[slot], reaches[zone, slot] = zone, reach_at(to_normal[first_smallest(to_normal)])
        touched[slot] = position + index
        found[0, count], found[1, count], found[2, count] = index, slot, leads
        count += 1
    return count


@kernel
def _claim(position: int, zones: Ints, touched: Ints, size: Ints) -> int:
    slot = size[0]
    if slot < len(zones):
        size[0] += 1
    else:
        least = 2**63 - 1
        for each in range(len(zones)):
            worth = touched[each] + (
                2**60 if position - touched[each] < MOST_ROWS else _IDLENESS_FORGIVEN[zones[each]]
            )
            if worth < least:
                slot, least = each, worth
    touched[slot] = position
    return int(slot)
