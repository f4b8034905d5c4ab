"""Online fixed-width clustering of suspicious records, in a table of fixed size.

A record joins the nearest leader of its zone that reaches it, or becomes a leader. Leaders never move,
so a group cannot creep towards other traffic. The outcome does not depend on how records are batched.
"""

import numpy as np

from oddflow.data.arrays import Floats, Ints, Mask, kernel
from oddflow.model.nearest import covering, distances, first_smallest, place, scratch
from oddflow.triage.space import EncodedSpace, reach_at

CAPACITY = 4000
MOST_ROWS = 1024  # in one call; a slot touched this recently is not given away

# Records of different zones never share a group. Demo traffic has its own set of zones.
NO_ZONE, ALERT, NEAR_MISS, RULED_NORMAL, RULED_ATTACK = range(-1, 4)
DEMO = 4
# When the table is full, the longest idle leader goes. This many records of idleness are forgiven.
_IDLENESS_FORGIVEN = np.array([10**7, 10**4, 10**5, 10**6, 0, 0, 0, 0, 10**9])

RECORDS, ALERTS, SUPPRESSED, SPREAD, LAST_SEEN = range(5)


class Leaders:
    def __init__(self, space: EncodedSpace) -> None:
        self._normal = space.detector.table
        self._table = np.zeros((space.width + 1, CAPACITY), np.float32)
        self._reaches = np.full((2 * DEMO, CAPACITY), -1, np.float32)  # zone x slot
        self._touched = np.zeros(CAPACITY, np.int64)
        self._size = np.zeros(1, np.int64)
        self.zones = np.full(CAPACITY, NO_ZONE, np.int8)
        self.counts = np.zeros((CAPACITY, 5))  # since they were last collected

    def rows(self, slots: Ints) -> Floats:
        return np.ascontiguousarray(self._table[:-1, slots].T / -2)

    def reach(self, slot: int) -> float:
        return self._reaches.item(self.zones.item(slot), slot)

    def assign(self, rows: Floats, zone_of: Ints, position: int) -> tuple[Ints, Floats, Ints]:
        """Each row's slot or -1, its squared distance from the leader, and the rows that became leaders."""
        slots, gaps = np.empty(len(rows), np.int32), np.zeros(len(rows), np.float32)
        founders = np.empty(len(rows), np.int64)
        state = self._table, self._reaches, self.zones, self._touched, self._size
        count = _assign(rows, zone_of, position, self._normal, *state, slots, gaps, founders)
        return slots, gaps, founders[:count]

    def count(self, slots: Ints, gaps: Floats, flagged: Mask, anomaly: Mask, now: float) -> None:
        _count(slots, gaps, flagged, anomaly, now, self.counts)

    def add(self, row: Floats, position: int) -> int:
        """A slot for a leader that was not found here. It attracts nothing until it is given a zone."""
        slot = _claim(position, self.zones, self._touched, self._size)
        place(row, self._table, slot)
        self.move(slot, NO_ZONE, 0)
        return slot

    def move(self, slot: int, zone: int, reach: float) -> None:
        self.zones[slot], self._reaches[:, slot] = zone, -1
        if zone != NO_ZONE:
            self._reaches[zone, slot] = reach

    def release(self, slot: int) -> None:
        self.move(slot, NO_ZONE, 0)
        self._touched[slot], self.counts[slot] = -(2**62), 0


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
    slots: Ints,
    gaps: Floats,
    founders: Ints,
) -> int:
    columns, founded = scratch(table), 0
    to_leaders, to_normal = np.empty(len(zones), np.float32), np.empty(normal.shape[1], np.float32)
    for index in range(len(rows)):
        row, zone = rows[index], zone_of[index]
        slots[index] = -1
        if zone == NO_ZONE:
            continue
        slot = covering(row, table, reaches[zone], columns, to_leaders[: size[0]])
        if slot >= 0:
            gaps[index] = to_leaders[slot]
        else:
            slot = _claim(position + index, zones, touched, size)
            distances(row, normal, columns, to_normal)
            place(row, table, slot)
            for other in range(len(reaches)):
                reaches[other, slot] = -1
            zones[slot], reaches[zone, slot] = zone, reach_at(to_normal[first_smallest(to_normal)])
            founders[founded] = index
            founded += 1
        slots[index], touched[slot] = slot, position + index
    return founded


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


@kernel
def _count(slots: Ints, gaps: Floats, flagged: Mask, anomaly: Mask, now: float, counts: Floats) -> None:
    for index, slot in enumerate(slots):
        if slot >= 0:
            counts[slot, RECORDS] += 1
            counts[slot, ALERTS] += anomaly[index]
            counts[slot, SUPPRESSED] += flagged[index] and not anomaly[index]
            counts[slot, SPREAD] = max(counts[slot, SPREAD], gaps[index])
            counts[slot, LAST_SEEN] = now
