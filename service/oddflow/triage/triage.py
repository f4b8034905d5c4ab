"""The analyst's side of the engine: labels, and the incidents, audit and queue that depend on them."""

import secrets
import time
from collections.abc import Iterable, Sequence

import msgspec
import numpy as np

from oddflow.data.arrays import Floats, Ints, Mask, kernel
from oddflow.data.records import Record
from oddflow.data.truth import UNLABELLED, truth_of
from oddflow.data.verdicts import Ruling
from oddflow.triage import audit, review
from oddflow.triage.addresses import network
from oddflow.triage.grouping import ALERT, DEMO, NEAR_MISS, NO_ZONE, RULED_ATTACK, RULED_NORMAL
from oddflow.triage.groups import RETENTION_SECONDS, GroupIndex, HeldGroup, JudgedRecords
from oddflow.triage.items import Draw, GroupUpdate, Label
from oddflow.triage.labels import Coverage, in_force
from oddflow.triage.space import EncodedSpace

# A label reaches as far as its incident's members did, and at least this share of the incident's reach.
LEAST_LABEL_SHARE = 0.5


class Triage:
    def __init__(
        self, space: EncodedSpace, detector: str, budget: float, frozen: bool, seed: int | None
    ) -> None:
        self.space, self.detector, self.budget, self.frozen = space, detector, budget, frozen
        self.incidents = GroupIndex(space)
        self.position = 0  # records so far
        self.history: dict[str, Label] = {}  # every label, undone and expired ones too
        self._sampler = audit.Sampler(seed)
        self._pending_draws: set[str] = set()
        self.apply([])

    def apply(self, labels: Iterable[Label]) -> None:
        """Take in new or undone labels. All that follows from labels is worked out afresh."""
        self.history.update((label.id, label) for label in labels)
        self.labels = in_force(self.history.values(), time.time())
        self.coverage = Coverage(self.labels, self.space)
        self._by_incident = {label.incident: label for label in reversed(self.labels) if label.incident}
        self.audited = audit.audited(self.labels, self.space.bundle.id, self.detector)
        calibration = self.space.bundle.detectors[self.detector].calibration
        evidence = [] if self.frozen else self.audited["normal"]
        self.effective_budget = audit.effective_budget(self.budget, evidence, len(calibration))
        self._rezone(self.incidents.all())

    def absorb(self, stored: Sequence[GroupUpdate]) -> None:
        if adopted := self.incidents.absorb(stored, self.position):
            self._rezone(adopted)

    def recall(self, stored: GroupUpdate) -> HeldGroup:
        """A stored incident that is no longer among the live ones."""
        return HeldGroup(stored.incident, stored.tally, label=self._by_incident.get(stored.incident.id))

    def take_over(self, other: "Triage") -> None:
        """Carry labels and incidents over from the triage of an earlier model."""
        unsaved = other.incidents.take_unsaved()
        self.position = other.position
        self.absorb([GroupUpdate(live.incident, live.tally) for live in other.incidents.all()])
        self.incidents.put_back(unsaved)
        self.apply(other.history.values())

    def expire(self, now: float) -> None:
        if now >= self.coverage.next_expiry:
            self.apply([])

    def retire(self, now: float) -> None:
        """Forget incidents past their retention."""
        for live in self.incidents.all():
            lifetime = audit.DRAW_LIFETIME_SECONDS if live.incident.draw else RETENTION_SECONDS
            if now - live.tally.last_seen > lifetime:
                self.incidents.drop(live.incident.id)
        self._rezone([])

    def file(self, seen: JudgedRecords, synthetic: Mask, detector: str) -> list[str | None]:
        """Group the suspicious records and draw some for audit. Returns the incident of each alert."""
        zones = np.empty(len(seen.rows), np.int8)
        verdicts = seen.p_values, seen.flagged, seen.anomaly, seen.covered_by
        _zones(*verdicts, synthetic, review.NEAR_MISS_P_VALUE, zones)
        incident_ids = self.incidents.gather(seen, zones, self.coverage)
        for row in self._sampler.due(seen.position, len(zones)):
            if (
                detector == self.detector
                and not synthetic[row]
                and len(self._pending_draws) < audit.MOST_PENDING
            ):
                verdict = seen.anomaly.item(row), seen.p_values.item(row), seen.covered_by.item(row) >= 0
                measured = truth_of(seen.batch.labels[row]) != UNLABELLED
                draw = Draw(self.space.bundle.id, detector, *verdict, measured)
                self._pending_draws.add(self.incidents.add_draw(seen, row, draw))
        self.position += len(zones)
        return incident_ids

    def queue(self, limit: int) -> list[HeldGroup]:
        return review.queue(self.incidents.all(), self.labels, self.budget, limit)

    def draft(
        self,
        target: HeldGroup | Record,
        ruling: Ruling,
        author: str | None = None,
        expires: float | None = None,
        scope: Sequence[str] = (),
    ) -> Label:
        """A label on an incident as it stands, or on a record. It has no effect until it is applied."""
        if isinstance(target, HeldGroup):
            incident = target.incident
            example, origin = incident.example, (incident.id, target.tally.alerts, incident.draw)
            # Distances are float32, so allow the furthest member a little rounding.
            reach = max(1.01 * target.tally.spread, LEAST_LABEL_SHARE * incident.reach)
        else:
            self.space.bundle.check_sources([target.source])
            example, origin = msgspec.structs.replace(target, label=None), (None, 0, None)  # type: ignore[assignment]
            reach = LEAST_LABEL_SHARE * self.space.reach(target)
        blocks = tuple(sorted(set(map(network, scope))))
        return Label(
            f"f-{secrets.token_hex(6)}", ruling, example, reach, time.time(), *origin, author, expires, blocks
        )

    def _rezone(self, lives: Sequence[HeldGroup]) -> None:
        self.incidents.rezone(lives, self.coverage, self._by_incident)
        self._pending_draws = {
            live.incident.id for live in self.incidents.all() if live.incident.draw and not live.label
        }


@kernel
def _zones(
    p_values: Floats,
    flagged: Mask,
    anomaly: Mask,
    covered_by: Ints,
    synthetic: Mask,
    near: float,
    zones: Ints,
) -> None:
    for index in range(len(zones)):
        if covered_by[index] >= 0:
            zone = RULED_ATTACK if anomaly[index] else RULED_NORMAL if flagged[index] else NO_ZONE
        else:
            zone = ALERT if flagged[index] else NEAR_MISS if p_values[index] <= near else NO_ZONE
        zones[index] = zone if zone == NO_ZONE else zone + DEMO * synthetic[index]
