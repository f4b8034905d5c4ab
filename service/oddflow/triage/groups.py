"""The live incidents: who leads each group, what it has gathered, and what is still to be stored."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np

from oddflow.data.arrays import Floats, Ints, Mask
from oddflow.data.batch import Batch
from oddflow.data.incidents import Status
from oddflow.model.nearest import find_covering, table_of
from oddflow.triage import grouping
from oddflow.triage.addresses import is_address, texts_in
from oddflow.triage.grouping import CAPACITY, DEMO, Leaders
from oddflow.triage.items import Draw, GroupUpdate, Label, RecordGroup, Tally
from oddflow.triage.labels import Coverage
from oddflow.triage.space import EncodedSpace

RETENTION_SECONDS = 30 * 86400
MOST_UNSAVED = 2 * CAPACITY  # while storage is away, the oldest changes beyond this are dropped
_MOST_PENDING_TEXTS = 20_000


@dataclass(slots=True)
class HeldGroup:
    incident: RecordGroup
    tally: Tally
    slot: int = -1
    label: Label | None = None  # the ruling that closed it

    @property
    def status(self) -> Status:
        return self.label.label if self.label else "open"

    @property
    def has_alerted(self) -> bool:
        """Or would have, but for a label."""
        return bool(self.tally.alerts or self.tally.suppressed)


class JudgedRecords(NamedTuple):
    """A piece of the stream, once it is judged."""

    batch: Batch
    rows: Floats
    position: int  # how many records came before it
    now: float
    p_values: Floats
    flagged: Mask  # by the threshold alone
    anomaly: Mask  # after feedback
    covered_by: Ints


class GroupIndex:
    def __init__(self, space: EncodedSpace) -> None:
        self.space = space
        self._leaders = Leaders(space)
        self._live: dict[str, HeldGroup] = {}
        self._ids = np.full(CAPACITY + 1, None, object)  # by slot; the last stands for no slot
        self._texts: Counter[tuple[str, str, str]] = Counter()
        self._unsaved: dict[str, GroupUpdate] = {}

    def get(self, incident_id: str) -> HeldGroup | None:
        self._collect()
        return self._live.get(incident_id)

    def all(self) -> list[HeldGroup]:
        self._collect()
        return list(self._live.values())

    def gather(self, seen: JudgedRecords, zone_of: Ints, coverage: Coverage) -> list[str | None]:
        """Group the rows that have a zone. Returns the incident of each alert, raised or suppressed."""
        slots, gaps, founders = self._leaders.assign(seen.rows, zone_of, seen.position)
        for row in founders.tolist():
            slot, label = slots.item(row), seen.covered_by.item(row)
            incident = self._describe(seen, row, self._leaders.reach(slot), None)
            self._seat(
                HeldGroup(
                    incident, Tally(seen.now, seen.now), slot, coverage.labels[label] if label >= 0 else None
                )
            )
        self._leaders.count(slots, gaps, seen.flagged, seen.anomaly, seen.now)
        if any(seen.batch.contexts):
            self._texts.update(
                (incident_id, field, text)
                for incident_id, context in zip(self._ids[slots].tolist(), seen.batch.contexts, strict=True)
                if incident_id and context
                for field, text in texts_in(context)
            )
            if len(self._texts) > _MOST_PENDING_TEXTS:
                self._collect()
        return self._ids[np.where(seen.flagged | seen.anomaly, slots, -1)].tolist()  # type: ignore[no-any-return]

    def add_draw(self, seen: JudgedRecords, row: int, draw: Draw) -> str:
        """An incident of one record, which nothing else ever joins."""
        incident = self._describe(seen, row, self.space.reach(seen.batch.record(row)), draw)
        live = HeldGroup(
            incident, Tally(seen.now, seen.now), self._leaders.add(seen.rows[row], seen.position + row)
        )
        self._seat(live)
        self._gain(live, Tally(seen.now, seen.now, 1))
        return incident.id

    def rezone(
        self, lives: Sequence[HeldGroup], coverage: Coverage, by_incident: Mapping[str, Label]
    ) -> None:
        """An incident is closed by its own label, or by one that covers its example."""
        examples = [live.incident.example for live in lives]
        rows = self._leaders.rows(np.array([live.slot for live in lives], int))
        synthetic = np.array([example.synthetic for example in examples], bool)
        found = coverage.find(rows, [example.context for example in examples], synthetic)
        for live, at in zip(lives, found.tolist(), strict=True):
            incident = live.incident
            live.label = by_incident.get(incident.id)
            if incident.draw:  # only its own label counts
                continue
            live.label = live.label or (coverage.labels[at] if at >= 0 else None)
            zone = grouping.NEAR_MISS if incident.near_miss else grouping.ALERT
            if live.label:
                zone = grouping.RULED_ATTACK if live.label.label == "attack" else grouping.RULED_NORMAL
            zone += DEMO * incident.example.synthetic
            if zone != self._leaders.zones.item(live.slot):
                self._leaders.move(live.slot, zone, incident.reach)

    def take_unsaved(self) -> list[GroupUpdate]:
        self._collect()
        unsaved, self._unsaved = self._unsaved, {}
        return list(unsaved.values())

    def put_back(self, changes: Iterable[GroupUpdate]) -> None:
        for change in changes:
            self._note(change.incident, change.tally)

    def absorb(self, stored: Sequence[GroupUpdate], position: int) -> list[HeldGroup]:
        """Take on stored totals, which include other workers' counts. Returns the incidents new here."""
        self._collect()
        unknown = []
        for change in stored:
            live, unsaved = self._live.get(change.incident.id), self._unsaved.get(change.incident.id)
            if change.merged_into:
                self.drop(change.incident.id)
            elif live:
                live.tally = change.tally + (unsaved.tally if unsaved else None)
            elif self.space.holds(change.incident.example):
                unknown.append(
                    HeldGroup(change.incident, change.tally + (unsaved.tally if unsaved else None))
                )
        for live, row in zip(
            unknown, self.space.encode([live.incident.example for live in unknown]), strict=True
        ):
            live.slot = self._leaders.add(row, position - grouping.MOST_ROWS)
            self._seat(live)
        return [live for live in unknown if live.incident.id in self._live]

    def drop(self, incident_id: str) -> None:
        if live := self.get(incident_id):
            del self._live[incident_id]
            self._ids[live.slot] = None
            self._leaders.release(live.slot)

    def _describe(self, seen: JudgedRecords, row: int, reach: float, draw: Draw | None) -> RecordGroup:
        example = msgspec.structs.replace(seen.batch.record(row), label=None)
        # The same stream gets the same ids, from a file or over HTTP.
        digest = hashlib.blake2b(repr((seen.position + row, example.id, draw)).encode(), digest_size=6)
        digest.update(seen.rows[row].tobytes())
        while (incident_id := f"i-{digest.hexdigest()}") in self._live:
            digest.update(b"again")
        near_miss, labelled = not seen.flagged.item(row), seen.covered_by.item(row) >= 0
        return RecordGroup(incident_id, example, seen.p_values.item(row), reach, near_miss, labelled, draw)

    def _seat(self, live: HeldGroup) -> None:
        if evicted := self._ids[live.slot]:
            self._collect_slot(live.slot)
            del self._live[evicted]
        self._ids[live.slot] = live.incident.id
        self._live[live.incident.id] = live

    def _collect(self) -> None:
        """Move what the scoring path counted into the tallies."""
        addresses: dict[str, dict[str, int]] = {}
        for (incident_id, field, text), count in self._texts.items():
            if is_address(text):
                addresses.setdefault(incident_id, {})[f"{text} {field}"] = count
        self._texts.clear()
        for slot in self._leaders.counts[:, grouping.RECORDS].nonzero()[0].tolist():
            self._collect_slot(slot, addresses.get(self._ids[slot]))

    def _collect_slot(self, slot: int, addresses: dict[str, int] | None = None) -> None:
        records, alerts, suppressed, spread, last_seen = self._leaders.counts[slot].tolist()
        if records:
            self._leaders.counts[slot] = 0
            live = self._live[self._ids[slot]]
            counts = int(records), int(alerts), int(suppressed)
            self._gain(live, Tally(live.tally.first_seen, last_seen, *counts, spread, addresses or {}))

    def _gain(self, live: HeldGroup, gained: Tally) -> None:
        live.tally += gained
        self._note(live.incident, gained)

    def _note(self, incident: RecordGroup, gained: Tally) -> None:
        earlier = self._unsaved.get(incident.id)
        self._unsaved[incident.id] = GroupUpdate(incident, earlier.tally + gained if earlier else gained)
        if len(self._unsaved) > MOST_UNSAVED:
            self._unsaved = dict(list(self._unsaved.items())[-CAPACITY:])


def twins(space: EncodedSpace, new: Sequence[RecordGroup], others: Sequence[RecordGroup]) -> dict[str, str]:
    """For each new incident that another worker opened at the same moment, the id of that one."""
    others = [other for other in others if not other.draw and space.holds(other.example)]
    new = [incident for incident in new if not incident.draw and space.holds(incident.example)]
    if not (new and others):
        return {}

    def kinds(incidents: Sequence[RecordGroup]) -> Ints:
        return np.array(
            [each.near_miss + 2 * each.born_labelled + 4 * each.example.synthetic for each in incidents]
        )

    reaches = np.where(np.arange(8)[:, None] == kinds(others), [other.reach for other in others], -1)
    table, found = table_of(space.encode([other.example for other in others])), np.empty(len(new), np.int32)
    rows = space.encode([incident.example for incident in new])
    find_covering(rows, table, reaches.astype(np.float32), kinds(new), found)
    return {incident.id: others[at].id for incident, at in zip(new, found.tolist(), strict=True) if at >= 0}
