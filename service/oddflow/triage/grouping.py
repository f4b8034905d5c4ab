"""Which group each suspicious record joins, and what a worker has yet to store of its groups.

The outcome does not depend on how records are batched.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

import msgspec
import numpy as np

from oddflow.data.arrays import Floats, Ints, Mask, kernel
from oddflow.data.batch import Batch
from oddflow.data.context import Ends, ends_of, has_address, time_of
from oddflow.data.incidents import Status
from oddflow.data.records import Context
from oddflow.data.times import HOUR
from oddflow.model.nearest import covering, distances, first_smallest, place, scratch
from oddflow.triage.encoded import EncodedSpace, reach_at
from oddflow.triage.groups import MANY, Arrival, Draw, GroupUpdate, Pair, RecordGroup, Tally
from oddflow.triage.labels import Label
from oddflow.triage.rulings import Rulings, status_under

CAPACITY = 4000
MOST_ROWS = 1024  # in one call; a slot touched this recently is not given away

# Records of different zones never share a leader. Demo traffic has its own set of zones.
NO_ZONE, ALERT, NEAR_MISS, RULED_NORMAL, RULED_ATTACK = range(-1, 4)
DEMO, _ZONES = 4, 8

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
    """Fixed-width clustering. A record joins the nearest leader of its zone that reaches it, or becomes one.

    Leaders never move, so a group cannot creep towards other traffic.
    """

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


_MEASURED_AT_ONCE = 32


class JudgedRecords(NamedTuple):
    """A piece of the stream, once it is judged."""

    batch: Batch
    rows: Floats
    position: int  # how many records came before it
    now: float
    p_values: Floats
    flagged: Mask  # by the threshold alone
    anomaly: Mask  # after feedback
    covered_by: Ints  # an index into the coverage's labels, or -1
    synthetic: Mask

    def part(self, rows: slice) -> "JudgedRecords":
        """Its first rows."""
        columns = self.p_values[rows], self.flagged[rows], self.anomaly[rows], self.covered_by[rows]
        return JudgedRecords(
            self.batch[rows], self.rows[rows], self.position, self.now, *columns, self.synthetic[rows]
        )


class HeldGroup:
    """The scoring path only appends arrivals. They are added up when somebody asks for the tally."""

    def __init__(self, total: GroupUpdate, label: Label | None = None) -> None:
        self.group, self._tally, self.changed = total.group, total.tally, total.changed
        self.label = label  # the ruling that closed it
        self.began, self.latest = total.tally.first_seen, total.tally.last_seen
        self.slot = -1  # of its leader, if it has one
        self.vector: Floats | None = None  # its example, encoded, if it counts the alerts of a pair
        self.arrivals: list[Arrival] = []
        self.records = total.tally.records
        self.spread = 0.0  # of the arrivals
        self._members: list[bytes] = []  # encoded, until their distances from `vector` are taken
        self._gain: Tally | None = None  # since it was last stored

    @property
    def status(self) -> Status:
        return status_under(self.label)

    @property
    def tally(self) -> Tally:
        self.add_up()
        return self._tally

    @property
    def total(self) -> GroupUpdate:
        return GroupUpdate(self.group, self.tally, self.changed)

    @property
    def gain(self) -> Tally | None:
        self.add_up()
        return self._gain

    def measure(self, row: Floats) -> None:
        """For a group that has a `vector`."""
        self._members.append(row.tobytes())
        if len(self._members) >= _MEASURED_AT_ONCE:
            self._measure_members()

    def add_up(self) -> None:
        if self.arrivals:
            self._measure_members()
            gained = Tally.of(self.arrivals, self.spread)
            self.arrivals = []
            self._tally += gained
            self._gain = self._gain + gained if self._gain else gained

    def take_gain(self) -> Tally | None:
        gain, self._gain = self.gain, None
        return gain

    def put_back(self, gain: Tally) -> None:
        self._gain = gain + self.gain

    def take_on(self, stored: GroupUpdate) -> None:
        """The stored total includes other workers' counts."""
        self._tally = stored.tally + self.gain
        self.records, self.latest = self._tally.records, self._tally.last_seen
        self.changed = max(self.changed, stored.changed)

    def _measure_members(self) -> None:
        if self.vector is not None and self._members:
            members, self._members = np.frombuffer(b"".join(self._members), np.float32), []
            gaps = members.reshape(-1, len(self.vector)) - self.vector
            self.spread = max(self.spread, float(np.einsum("ij,ij->i", gaps, gaps).max()))


QUIET_SECONDS = 6 * HOUR  # after which a pair's next alert opens a new group
BURST_SECONDS = 120  # likewise for a spray or a flood
FAN, CROWD = (
    3,
    64,
)  # new pairs on one port in a burst: of one address, and of any, before the rest share a group
STANDS_OUT, LEAST_TO_STAND_OUT = 5, 10  # times the mean alerts of a crowd's sources; alerts
FEW_SOURCES = 8  # so few are no crowd
_MOST_COUNTED = 4096

# Whether it is demo traffic, its ruling, its pair, and the port if the pair has a side of MANY.
_Key: TypeAlias = tuple[bool, Status, str | None, str | None, int | None]


class ByAddress:
    """Alerts with addresses are not compared. Each is counted for its source and destination.

    A spray or a spoofed flood shares one count, so that it makes a handful of incidents and not thousands.
    """

    def __init__(self) -> None:
        self._current: dict[_Key, HeldGroup] = {}  # those that take new alerts
        self._openings: dict[
            _Key, tuple[float, int]
        ] = {}  # when a burst of new pairs began, and how many it has
        self._crowds: dict[str, Counter[str | None]] = {}  # each source's alerts, and their total under MANY

    def find(self, is_demo: bool, status: Status, ends: Ends, time: float) -> HeldGroup | Pair:
        """The group that an alert joins, or the pair that it opens one for."""
        source, destination, port = ends
        held = self._current.get((is_demo, status, source, destination, None))
        if held and abs(time - held.latest) <= QUIET_SECONDS:
            return held
        wider: list[_Key] = [
            (is_demo, status, source, MANY, port),
            (is_demo, status, MANY, destination, port),
            (is_demo, status, MANY, MANY, port),
        ]
        for key in wider:
            held = self._current.get(key)
            if held and abs(time - held.latest) <= (BURST_SECONDS if status == "open" else QUIET_SECONDS):
                return (source, destination) if key[2] == MANY and self._stands_out(held, source) else held
        if len(self._openings) > _MOST_COUNTED:
            self._openings.clear()
        for key, most in zip(wider, (FAN, FAN, CROWD), strict=True):
            since, pairs = self._openings.get(key, (time, 0))
            since, pairs = self._openings[key] = (
                (since, pairs + 1) if abs(time - since) <= BURST_SECONDS else (time, 1)
            )
            if pairs > most and None not in key[2:4]:
                return key[2:4]
        return source, destination

    def add(self, held: HeldGroup) -> None:
        """Of two groups with one pair and ruling, the earlier takes new alerts while it lasts."""
        other = self._current.get(key := _key(held))
        if (
            not other
            or held.latest - other.latest > QUIET_SECONDS
            or not held.records
            or held.began < other.began
        ):
            self._current[key] = held

    def remove(self, held: HeldGroup) -> None:
        self._crowds.pop(held.group.id, None)
        if self._current.get(key := _key(held)) is held:
            del self._current[key]

    def _stands_out(self, held: HeldGroup, source: str | None) -> bool:
        crowd = self._crowds.get(held.group.id)
        if crowd is None or len(crowd) > _MOST_COUNTED:
            crowd = self._crowds[held.group.id] = Counter()
        crowd[MANY] += 1
        alerts = crowd[source] = crowd[source] + 1
        sources = len(crowd) - 1
        return alerts >= LEAST_TO_STAND_OUT and (
            sources <= FEW_SOURCES or alerts * sources >= STANDS_OUT * crowd[MANY]
        )


def _key(held: HeldGroup) -> _Key:
    group = held.group
    assert group.pair
    ends = ends_of(group.example.context) if MANY in group.pair else None
    return group.example.synthetic, held.status, *group.pair, ends.port if ends else None


MOST_HELD = 10_000
MOST_UNSAVED = 50_000  # while storage is away; beyond this, the least suspicious groups are dropped
# A group's arrivals are added up when it has so many, and every group's after so many records.
_ADDED_UP_AT_ONCE, _MOST_ARRIVALS = 128, 200_000


class GroupIndex:
    def __init__(self, space: EncodedSpace) -> None:
        self.space = space
        self.keeps_tallies = True  # a caller that wants only verdicts saves their cost
        self.is_stored = False  # whether somebody calls `take_unsaved`
        self.dropped = 0  # groups with alerts that were never stored
        self._leaders = Leaders(space)
        self._held: dict[str, HeldGroup] = {}
        self._led: list[HeldGroup | None] = [None] * CAPACITY  # by slot
        self._by_address = ByAddress()
        self._unsaved: dict[str, HeldGroup] = {}
        self._added_up_at = 0

    def get(self, group_id: str) -> HeldGroup | None:
        return self._held.get(group_id)

    def all(self) -> list[HeldGroup]:
        return list(self._held.values())

    def gather(self, judged: JudgedRecords, zones: Ints, labels: Sequence[Label]) -> list[str | None]:
        """Group the rows that have a zone. Returns the incident of each alert, raised or suppressed."""
        incidents: list[str | None] = [None] * len(zones)
        ids, contexts, now, led = judged.batch.ids, judged.batch.contexts, judged.now, self._led
        p_values, flagged, anomaly = (
            judged.p_values.tolist(),
            judged.flagged.tolist(),
            judged.anomaly.tolist(),
        )
        addressed = _take_addressed(zones, contexts)
        ends = {row: ends_of(contexts[row]) for row in addressed if flagged[row] or anomaly[row]}
        placed = self._leaders.assign(judged.rows, zones, judged.position)
        if ends:
            placed = sorted([*placed, *((row, -1, 0, 0.0) for row in ends)])
        for row, slot, leads, gap in placed:
            time = time_of(context, now) if (context := contexts[row]) else now
            held, its_ends = led[slot], ends[row] if slot < 0 else None
            if its_ends or leads or not held:
                label = labels[at] if labels and (at := judged.covered_by.item(row)) >= 0 else None
                # One with no example was given on what the host does, and that is the incident.
                if label and not label.example:
                    incidents[row] = label.incident
                    continue
                held = self._group_for(judged, row, time, label, slot, its_ends)
            held.records += 1
            if flagged[row] or anomaly[row]:
                incidents[row] = held.group.id
            if self.keeps_tallies:
                if not held.arrivals:
                    self._unsaved[held.group.id], held.changed = held, now
                held.arrivals.append((time, p_values[row], ids[row], its_ends, flagged[row], anomaly[row]))
                if held.vector is not None:
                    held.measure(judged.rows[row])
                elif gap > held.spread:
                    held.spread = gap
                if not held.records % _ADDED_UP_AT_ONCE:
                    held.add_up()
        if judged.position - self._added_up_at > _MOST_ARRIVALS:
            self._added_up_at = judged.position
            for held in self._unsaved.values():
                held.add_up()
        return incidents

    def add_draw(self, judged: JudgedRecords, row: int, draw: Draw) -> str:
        """A group of one record, which nothing else ever joins."""
        context = judged.batch.contexts[row]
        time = time_of(context, judged.now)
        held = self._new(judged, row, time, draw, None)
        held.records = 1
        held.arrivals.append((time, 1.0, judged.batch.ids[row], ends_of(context), False, False))
        self._held[held.group.id] = self._unsaved[held.group.id] = held
        return held.group.id

    def rule(self, groups: Sequence[HeldGroup], rulings: Rulings) -> None:
        """Give each group its label, and so the records of that ruling."""
        for held, label in zip(groups, rulings.on_groups([held.total for held in groups]), strict=True):
            is_changed, is_counted = held.status != status_under(label), held.vector is not None
            if is_changed and is_counted:
                self._by_address.remove(held)
            held.label = label
            if is_changed and is_counted:
                self._by_address.add(held)
            elif is_changed and held.slot >= 0:
                self._leaders.move(held.slot, _zone(held), held.group.reach)

    def unsaved(self) -> list[HeldGroup]:
        return list(self._unsaved.values())

    def take_unsaved(self) -> list[GroupUpdate]:
        unsaved, self._unsaved = self._unsaved.values(), {}
        return [GroupUpdate(held.group, gain, held.changed) for held in unsaved if (gain := held.take_gain())]

    def put_back(self, gains: Iterable[GroupUpdate]) -> None:
        for gain in gains:
            held = self._held.get(gain.group.id) or self._unsaved.get(gain.group.id) or HeldGroup(gain)
            held.put_back(gain.tally)
            self._unsaved[gain.group.id] = held

    def absorb(self, totals: Sequence[GroupUpdate], rulings: Rulings, position: int) -> None:
        """Take on stored totals, which include other workers' counts and groups."""
        unknown = []
        for total in totals:
            held = self._held.get(total.group.id) or self._unsaved.get(total.group.id)
            if total.merged_into:
                self.drop(total.group.id)
            elif held:
                held.take_on(total)
            elif self.space.holds(total.group.example):
                unknown.append(total)
        unknown.sort(key=lambda total: total.tally.first_seen)
        rows = self.space.encode([total.group.example for total in unknown])
        for total, label, row in zip(unknown, rulings.on_groups(unknown), rows, strict=True):
            self._adopt(HeldGroup(total, label), row, position - MOST_ROWS)

    def drop(self, group_id: str) -> None:
        """From memory. What it gained is still stored."""
        if held := self._held.get(group_id):
            self._forget(held)
            if held.slot >= 0:
                self._led[held.slot] = None
                self._leaders.release(held.slot)

    def _group_for(
        self, judged: JudgedRecords, row: int, time: float, label: Label | None, slot: int, ends: Ends | None
    ) -> HeldGroup:
        """For an alert with addresses, or a record that leads its slot."""
        found = ends and self._by_address.find(judged.synthetic.item(row), status_under(label), ends, time)
        if isinstance(found, HeldGroup):
            found.latest = max(found.latest, time)
            return found
        reach = self.space.reach_of(judged.rows[row : row + 1]) if found else self._leaders.reach(slot)
        held = self._new(judged, row, time, None, found, reach)
        held.label, held.vector = label, judged.rows[row].copy() if found else None
        self._hold(held, slot)
        return held

    def _new(
        self,
        judged: JudgedRecords,
        row: int,
        time: float,
        draw: Draw | None,
        pair: Pair | None,
        reach: float = 0,
    ) -> HeldGroup:
        example = msgspec.structs.replace(judged.batch.record(row), label=None)
        # The same stream gets the same ids, from a file or over HTTP.
        digest = hashlib.blake2b(repr((judged.position + row, example.id, draw)).encode(), digest_size=6)
        digest.update(judged.rows[row].tobytes())
        if pair:
            digest.update(repr((pair, time_of(example.context, 0))).encode())
        while (group_id := f"i-{digest.hexdigest()}") in self._held:
            digest.update(b"again")
        near_miss, labelled = not judged.flagged.item(row), judged.covered_by.item(row) >= 0
        group = RecordGroup(
            group_id, example, judged.p_values.item(row), reach, near_miss, labelled, draw, pair
        )
        return HeldGroup(GroupUpdate(group, Tally(time, time), judged.now))

    def _adopt(self, held: HeldGroup, row: Floats, position: int) -> None:
        group, slot = held.group, -1
        if group.pair and held.tally.flagged:
            held.vector = row.copy()
        elif not (group.pair or group.draw):
            slot = self._leaders.add(row, _zone(held), group.reach, position)
        self._hold(held, slot)

    def _hold(self, held: HeldGroup, slot: int) -> None:
        if slot >= 0:
            if before := self._led[slot]:
                self._forget(before)
            self._led[slot] = held
        if len(self._held) >= MOST_HELD:
            addressed = (each for each in self._held.values() if each.group.pair)
            for each in sorted(addressed, key=lambda each: each.records)[: MOST_HELD // 10]:
                self._forget(each)
        if len(self._unsaved) >= MOST_UNSAVED:
            self._shed_unsaved()
        held.slot, self._held[held.group.id] = slot, held
        if held.vector is not None:
            self._by_address.add(held)

    def _forget(self, held: HeldGroup) -> None:
        del self._held[held.group.id]
        if held.vector is not None:
            self._by_address.remove(held)
        if not self.is_stored:
            self._unsaved.pop(held.group.id, None)

    def _shed_unsaved(self) -> None:
        """Near misses go first. Then, of the rest, those with the fewest and weakest alerts."""
        gone = [held for held in self._unsaved.values() if held.group.id not in self._held]
        gone.sort(key=lambda held: (held.tally.flagged, -held.tally.least_p_value, -held.changed))
        for held in gone[: MOST_UNSAVED // 10]:
            del self._unsaved[held.group.id]
            self.dropped += bool(held.tally.flagged)


def _take_addressed(zones: Ints, contexts: Sequence[Context | None]) -> list[int]:
    """The suspicious rows that have addresses. They lose their zone."""
    if not any(contexts):
        return []
    found = [row for row in (zones != NO_ZONE).nonzero()[0].tolist() if has_address(contexts[row])]
    zones.put(found, NO_ZONE)
    return found


def _zone(held: HeldGroup) -> int:
    zone = NEAR_MISS if held.group.near_miss else ALERT
    if held.label:
        zone = RULED_ATTACK if held.label.label == "attack" else RULED_NORMAL
    return zone + DEMO * held.group.example.synthetic
