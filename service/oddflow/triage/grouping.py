"""Which group each suspicious record joins, and what a worker has yet to store of its groups.

The outcome does not depend on how records are batched.
"""

import hashlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

import msgspec
import numpy as np

from oddflow.data.arrays import Floats, Ints, Mask, kernel
from oddflow.data.batch import Batch
from oddflow.data.context import Ends, ends_of, time_of
from oddflow.data.incidents import Status
from oddflow.data.times import HOUR
from oddflow.model.nearest import covering, distances, first_smallest, place, scratch
from oddflow.triage.encoded import EncodedSpace, reach_at
from oddflow.triage.groups import MANY, Arrival, Draw, GroupUpdate, RecordGroup, Story, Tally
from oddflow.triage.labels import Label
from oddflow.triage.rulings import Rulings, status_under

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
        self.latest = total.tally.last_seen
        self.slot = -1  # of its leader
        self.vector: Floats | None = None  # its example, encoded, unless that is the leader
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
        """For a group whose example is not the leader, and so has a `vector`."""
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


QUIET_SECONDS = 6 * HOUR  # a story that has been quiet for longer is over
FAN = 3  # stories of one source, or small ones of one destination, before the rest share one
CROWD = 16  # small stories of any addresses, likewise
SMALL = 10  # a story is small until it has so many records
STANDS_OUT = 5  # times the mean records of a crowd's members
FEW_MEMBERS = 8  # so few are no crowd
MOST_STORIES = 64  # beyond which only a LARGE one is taken out of a crowd, and as many again
LARGE = 1000
_MOST_MEMBERS = 1024
_TOTAL = object()

_Key: TypeAlias = tuple[Status, str | None, str | None]  # records of different rulings never share a story


class Stories:
    """The stories under one leader."""

    __slots__ = ("_crowds", "_near_misses", "current", "held")

    def __init__(self, near_misses: bool) -> None:
        self.held: dict[str, HeldGroup] = {}
        self.current: dict[_Key, HeldGroup] = {}  # those that take new records
        self._near_misses = near_misses
        self._crowds: dict[_Key, dict[object, int]] = {}  # each member's records, and their _TOTAL

    def find(self, status: Status, ends: Ends | None, time: float) -> HeldGroup | Story:
        """The group that a record joins, or the story that it opens."""
        assert ends
        source, destination, _ = ends
        for key in (
            (status, source, destination),
            (status, source, MANY),
            (status, MANY, destination),
            (status, MANY, MANY),
        ):
            held = self.current.get(key)
            if held is None or time - held.latest > QUIET_SECONDS:
                continue
            if key[1] == MANY:
                if self._stands_out(key, (source, destination) if self._near_misses else source):
                    return self._story_for(status, ends, time, is_alone=True)
            # One source's alerts are one incident. Its near misses are mostly habits, each worth a label.
            elif key[2] == MANY and self._near_misses and self._stands_out(key, destination):
                return source, destination
            if time > held.latest:
                held.latest = time
            return held
        return self._story_for(status, ends, time, is_alone=False)

    def add(self, held: HeldGroup) -> None:
        self.held[held.group.id] = self.current[_key(held)] = held

    def remove(self, held: HeldGroup) -> None:
        del self.held[held.group.id]
        if self.current.get(_key(held)) is held:
            del self.current[_key(held)]
            self._crowds.pop(_key(held), None)

    def sort_by_status(self) -> None:
        """After a ruling. Of two groups with one story, the one that began first takes the new records."""
        self.current = {_key(held): held for held in self.held.values()}
        for held in reversed(self.held.values()):
            if held.latest >= self.current[_key(held)].latest - QUIET_SECONDS:
                self.current[_key(held)] = held

    def _story_for(self, status: Status, ends: Ends, time: float, is_alone: bool) -> Story:
        self.current = {
            key: held for key, held in self.current.items() if time - held.latest <= QUIET_SECONDS
        }
        self._crowds = {key: crowd for key, crowd in self._crowds.items() if key in self.current}
        others = {key[1:]: held.records for key, held in self.current.items() if key[0] == status}
        if sum(source == ends.source for source, _ in others) >= FAN:
            return ends.source, MANY
        if not is_alone:
            sizes = [
                records for (_, destination), records in others.items() if destination == ends.destination
            ]
            if sum(records < SMALL for records in sizes) >= FAN or len(sizes) >= CROWD:
                return MANY, ends.destination
            if (
                sum(records < SMALL for records in others.values()) >= CROWD
                or len(others) >= 2 * MOST_STORIES
            ):
                return MANY, MANY
        return ends.source, ends.destination

    def _stands_out(self, key: _Key, member: object) -> bool:
        crowd = self._crowds.get(key)
        if crowd is None or len(crowd) > _MOST_MEMBERS:
            crowd = self._crowds[key] = {_TOTAL: 0}
        crowd[_TOTAL] += 1
        records = crowd[member] = crowd.get(member, 0) + 1
        if records < SMALL or len(self.current) >= (2 if records >= LARGE else 1) * MOST_STORIES:
            return False
        members = len(crowd) - 1
        return members <= FEW_MEMBERS or records >= STANDS_OUT * crowd[_TOTAL] / members


def _key(held: HeldGroup) -> _Key:
    assert held.group.story
    return held.status, *held.group.story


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
        self._led: list[HeldGroup | Stories | None] = [None] * CAPACITY  # what each slot's leader leads
        self._unsaved: dict[str, HeldGroup] = {}
        self._added_up_at = 0

    def get(self, group_id: str) -> HeldGroup | None:
        return self._held.get(group_id)

    def all(self) -> list[HeldGroup]:
        return list(self._held.values())

    def gather(
        self, judged: JudgedRecords, zones: Ints, ends: Sequence[Ends | None], labels: Sequence[Label]
    ) -> list[str | None]:
        """Group the rows that have a zone. Returns the group of each alert, raised or suppressed."""
        group_ids: list[str | None] = [None] * len(zones)
        assigned = self._leaders.assign(judged.rows, zones, judged.position)
        ids, contexts, now, led = judged.batch.ids, judged.batch.contexts, judged.now, self._led
        p_values, flagged, anomaly = (
            judged.p_values.tolist(),
            judged.flagged.tolist(),
            judged.anomaly.tolist(),
        )
        keeps_tallies = self.keeps_tallies
        for row, slot, leads, gap in assigned:
            time = time_of(context, now) if (context := contexts[row]) else now
            if leads:
                self._lead(slot, Stories(not flagged[row]) if ends[row] else None)
            held = led[slot]
            if not isinstance(held, HeldGroup):
                label = _label_of(judged, row, labels) if labels else None
                found = held.find(label.label if label else "open", ends[row], time) if held else None
                if isinstance(found, HeldGroup):
                    held = found
                else:
                    held = self._new(judged, row, time, None, found, self._leaders.reach(slot))
                    held.label, held.vector = label, None if leads else judged.rows[row].copy()
                    self._seat(held, slot)
            held.records += 1
            if flagged[row] or anomaly[row]:
                group_ids[row] = held.group.id
            if keeps_tallies:
                if not held.arrivals:
                    self._unsaved[held.group.id], held.changed = held, now
                held.arrivals.append((time, p_values[row], ids[row], ends[row], flagged[row], anomaly[row]))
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
        return group_ids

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
        unsorted: set[Stories] = set()
        for held, label in zip(groups, rulings.on_groups([held.total for held in groups]), strict=True):
            status, held.label = held.status, label
            if held.status != status and held.slot >= 0:
                if isinstance(stories := self._led[held.slot], Stories):
                    unsorted.add(stories)
                else:
                    self._leaders.move(held.slot, _zone(held), held.group.reach)
        for stories in unsorted:
            stories.sort_by_status()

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
            if held.slot >= 0 and isinstance(stories := self._led[held.slot], Stories):
                stories.remove(held)
            elif held.slot >= 0:
                self._led[held.slot] = None
                self._leaders.release(held.slot)

    def _new(
        self,
        judged: JudgedRecords,
        row: int,
        time: float,
        draw: Draw | None,
        story: Story | None,
        reach: float = 0,
    ) -> HeldGroup:
        example = msgspec.structs.replace(judged.batch.record(row), label=None)
        # The same stream gets the same ids, from a file or over HTTP.
        digest = hashlib.blake2b(repr((judged.position + row, example.id, draw)).encode(), digest_size=6)
        digest.update(judged.rows[row].tobytes())
        if story:
            digest.update(repr((story, time_of(example.context, 0))).encode())
        while (group_id := f"i-{digest.hexdigest()}") in self._held:
            digest.update(b"again")
        near_miss, labelled = not judged.flagged.item(row), judged.covered_by.item(row) >= 0
        group = RecordGroup(
            group_id, example, judged.p_values.item(row), reach, near_miss, labelled, draw, story
        )
        return HeldGroup(GroupUpdate(group, Tally(time, time), judged.now))

    def _adopt(self, held: HeldGroup, row: Floats, position: int) -> None:
        if held.group.draw:
            self._held[held.group.id] = held
            return
        if held.group.story:
            [(_, slot, leads, _)] = self._leaders.assign(
                row[None], np.array([_zone(held)], np.int8), position
            )
            held.vector = None if leads else row.copy()
        else:
            slot, leads = self._leaders.add(row, _zone(held), held.group.reach, position), True
        if leads:
            self._lead(slot, Stories(held.group.near_miss) if held.group.story else None)
        self._seat(held, slot)

    def _lead(self, slot: int, stories: Stories | None) -> None:
        """The slot has a new leader."""
        before, self._led[slot] = self._led[slot], stories
        for held in before.held.values() if isinstance(before, Stories) else filter(None, [before]):
            self._forget(held)

    def _seat(self, held: HeldGroup, slot: int) -> None:
        if len(self._held) >= MOST_HELD:
            stories = sorted((each for each in self._held.values() if each.group.story), key=_worth_holding)
            for each in stories[: MOST_HELD // 10]:
                self.drop(each.group.id)
        if len(self._unsaved) >= MOST_UNSAVED:
            self._shed_unsaved()
        held.slot, self._held[held.group.id] = slot, held
        if isinstance(led := self._led[slot], Stories):
            led.add(held)
        else:
            self._led[slot] = held

    def _forget(self, held: HeldGroup) -> None:
        del self._held[held.group.id]
        if not self.is_stored:
            self._unsaved.pop(held.group.id, None)

    def _shed_unsaved(self) -> None:
        """Near misses go first. Then, of the rest, those with the fewest and weakest alerts."""
        gone = [held for held in self._unsaved.values() if held.group.id not in self._held]
        gone.sort(key=lambda held: (held.tally.flagged, -held.tally.least_p_value, -held.changed))
        for held in gone[: MOST_UNSAVED // 10]:
            del self._unsaved[held.group.id]
            self.dropped += bool(held.tally.flagged)


def _label_of(judged: JudgedRecords, row: int, labels: Sequence[Label]) -> Label | None:
    at = judged.covered_by.item(row)
    return labels[at] if at >= 0 else None


def _worth_holding(held: HeldGroup) -> tuple[bool, int]:
    return not held.group.near_miss, held.records


def _zone(held: HeldGroup) -> int:
    group = held.group
    zone = NEAR_MISS if group.near_miss else ALERT
    if group.story:
        zone += ADDRESSED
    elif held.label:
        zone = RULED_ATTACK if held.label.label == "attack" else RULED_NORMAL
    return zone + DEMO * group.example.synthetic
