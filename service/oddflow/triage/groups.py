"""The groups that a worker holds: which one each suspicious record joins, and what is still to be stored."""

import hashlib
from collections.abc import Iterable, Sequence

import msgspec
import numpy as np

from oddflow.data.arrays import Floats, Ints
from oddflow.data.context import Ends, ends_of, time_of
from oddflow.triage import grouping
from oddflow.triage.grouping import CAPACITY, Leaders
from oddflow.triage.held import HeldGroup, JudgedRecords
from oddflow.triage.items import Draw, GroupUpdate, Label, RecordGroup, Story
from oddflow.triage.rulings import Rulings
from oddflow.triage.space import EncodedSpace
from oddflow.triage.stories import Stories
from oddflow.triage.tally import Tally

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
            self._adopt(HeldGroup(total, label), row, position - grouping.MOST_ROWS)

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
    zone = grouping.NEAR_MISS if group.near_miss else grouping.ALERT
    if group.story:
        zone += grouping.ADDRESSED
    elif held.label:
        zone = grouping.RULED_ATTACK if held.label.label == "attack" else grouping.RULED_NORMAL
    return zone + grouping.DEMO * group.example.synthetic
