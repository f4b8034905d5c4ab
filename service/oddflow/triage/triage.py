"""The analyst's side of the engine: labels, and the groups, audit and queue that depend on them."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import numpy as np

from oddflow.data.arrays import Floats, Ints, Mask, kernel
from oddflow.data.batch import Batch
from oddflow.data.examples import all_under
from oddflow.data.records import Record
from oddflow.data.verdicts import Ruling
from oddflow.events.home import Home
from oddflow.triage import review
from oddflow.triage.audit import DRAW_LIFETIME_SECONDS, Audit
from oddflow.triage.coverage import Coverage
from oddflow.triage.drafting import Terms, label_on_group, label_on_record
from oddflow.triage.encoded import EncodedSpace
from oddflow.triage.grouping import (
    ALERT,
    DEMO,
    NEAR_MISS,
    NO_ZONE,
    RULED_ATTACK,
    RULED_NORMAL,
    GroupIndex,
    HeldGroup,
    JudgedRecords,
)
from oddflow.triage.groups import GroupUpdate
from oddflow.triage.labels import Label, LabelEffects
from oddflow.triage.rulings import Rulings

RETENTION_SECONDS = 30 * 86400


class Triage:
    def __init__(
        self, space: EncodedSpace, detector: str, budget: float, frozen: bool, seed: int | None
    ) -> None:
        self.space, self.detector, self.budget, self.frozen = space, detector, budget, frozen
        self.groups = GroupIndex(space)
        self.effects = LabelEffects()
        self.unsaved_lapses: list[Label] = []
        self.position = 0  # records so far
        self._examples: tuple[list[HeldGroup], Batch] = [], Batch.of([])
        self.rulings = Rulings([], space)
        self.audit = Audit(space, detector, budget, frozen, seed)
        self.apply([])

    @property
    def history(self) -> dict[str, Label]:
        return self.rulings.history

    @property
    def labels(self) -> list[Label]:
        """Those in force, newest first."""
        return self.rulings.in_force

    def apply(self, labels: Iterable[Label]) -> None:
        """Take in new, moved, undone or lapsed labels. All that follows from labels is worked out afresh."""
        before, self.rulings = self.rulings, self.rulings.plus(labels)
        self.coverage = self.rulings.coverage
        self.audit.update(self.labels, self.coverage)
        self.effective_budget = self.audit.effective_budget
        self.groups.rule(self._affected(before), self.rulings)
        self.audit.note_waiting(self.groups.all())

    def absorb(self, totals: Sequence[GroupUpdate]) -> None:
        if totals:
            self.groups.absorb(totals, self.rulings, self.position)
            self.audit.note_waiting(self.groups.all())

    def take_over(self, other: "Triage") -> None:
        """Carry labels and groups over from the triage of an earlier model."""
        unsaved = other.groups.take_unsaved()
        self.position, self.effects, self.unsaved_lapses = other.position, other.effects, other.unsaved_lapses
        self.groups.is_stored, self.groups.dropped = other.groups.is_stored, other.groups.dropped
        self.apply(other.history.values())
        self.absorb([held.total for held in other.groups.all()])
        self.groups.put_back(unsaved)

    def expire(self, now: float) -> None:
        if now >= self.rulings.next_expiry:
            self.apply([])

    def retire(self, now: float) -> None:
        """Forget groups past their retention."""
        for held in self.groups.all():
            if now - held.changed > (DRAW_LIFETIME_SECONDS if held.group.draw else RETENTION_SECONDS):
                self.groups.drop(held.group.id)
        self.audit.note_waiting(self.groups.all())

    def count_effects(self, judged: JudgedRecords) -> int | None:
        """Count what labels overturned. Stops at a row that outgrows its label, and returns that row."""
        labels, contexts = self.coverage.labels, judged.batch.contexts
        rows = (judged.flagged != judged.anomaly).nonzero()[0].tolist()
        overturned = ((row, labels[judged.covered_by.item(row)], contexts[row]) for row in rows)
        return self.effects.count(overturned, judged.now)

    def lapse(self, label: Label, now: float) -> None:
        self.unsaved_lapses.append(msgspec.structs.replace(label, lapsed=now))
        self.apply(self.unsaved_lapses[-1:])

    def file(self, judged: JudgedRecords, detector: str, grouped: bool = True) -> list[str | None]:
        """Group the suspicious records and draw some for audit. Returns the incident of each alert."""
        zones = np.empty(len(judged.rows), np.int8)
        verdicts = judged.p_values, judged.flagged, judged.anomaly, judged.covered_by, judged.synthetic
        if grouped and _zones(*verdicts, review.NEAR_MISS_P_VALUE, zones):
            incident_ids = self.groups.gather(judged, zones, self.coverage.labels)
        else:
            incident_ids = [None] * len(zones)
        if self.audit.room > 0 and detector == self.detector:
            for row, draw in self.audit.draw(judged):
                self.groups.add_draw(judged, row, draw)
        self.position += len(zones)
        return incident_ids

    def queue(self, limit: int) -> list[HeldGroup]:
        return review.queue(self.groups.all(), self.labels, self.budget, limit)

    def draft(self, target: HeldGroup | Record, ruling: Ruling, **terms: Any) -> Label:
        """A label on a group as it stands, or on a record. It has no effect until it is applied."""
        if isinstance(target, HeldGroup):
            return label_on_group(target.total, Terms(ruling, **terms), self.space, Home())
        return label_on_record(target, Terms(ruling, **terms), self.space, Home())

    def reached_by(self, labels: Sequence[Label]) -> list[HeldGroup]:
        """The groups whose example any of these covers."""
        coverage, groups = Coverage(labels, self.space), self.groups.all()
        if not (coverage.labels and groups):
            return []
        if groups != self._examples[0]:
            examples = all_under(self.space.bundle.schema, (held.group.example for held in groups))
            self._examples = groups, Batch.of(examples)
        batch = self._examples[1]
        found = coverage.find(batch, np.array(batch.synthetic, bool), np.ones(len(groups), bool))
        return [groups[at] for at in np.flatnonzero(found >= 0).tolist()]

    def _affected(self, before: Rulings) -> list[HeldGroup]:
        """The groups whose ruling may differ: those that a label which came or went could have a say in."""
        labels = self.rulings.beyond(before) + before.beyond(self.rulings)
        own = (self.groups.get(incident) for label in labels for incident in label.incidents)
        return list(dict.fromkeys([*filter(None, own), *self.reached_by(labels)]))


@kernel
def _zones(
    p_values: Floats,
    flagged: Mask,
    anomaly: Mask,
    covered_by: Ints,
    synthetic: Mask,
    near: float,
    zones: Ints,
) -> int:
    """Returns how many rows have one."""
    suspicious = 0
    for index in range(len(zones)):
        if covered_by[index] >= 0:
            zone = RULED_ATTACK if anomaly[index] else RULED_NORMAL if flagged[index] else NO_ZONE
        else:
            zone = ALERT if flagged[index] else NEAR_MISS if p_values[index] <= near else NO_ZONE
        zones[index] = zone if zone == NO_ZONE else zone + DEMO * synthetic[index]
        suspicious += zone != NO_ZONE
    return suspicious
