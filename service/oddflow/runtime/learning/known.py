"""The sample, sorted by what is known of it: flows that may be learnt as normal, and known attacks."""

import time

import msgspec
import numpy as np

from oddflow.data.batch import Batch
from oddflow.data.errors import OddflowError
from oddflow.data.examples import under
from oddflow.data.incidents import Incident
from oddflow.data.schema import Schema
from oddflow.data.times import HOUR
from oddflow.data.truth import ATTACK
from oddflow.engine import Policy
from oddflow.model.bundle import Bundle
from oddflow.model.comparison import Comparison, compare
from oddflow.runtime.learning.sample import Rows, TrafficSample
from oddflow.runtime.state.store import Store, stored_labels
from oddflow.triage.labels import Label, in_force

RECENT_SECONDS = 24 * HOUR


class KnownIncidents(msgspec.Struct):
    """What analysts and the hunter have said."""

    suspects: list[Incident]  # open and severe, or ruled attacks
    labels: list[Label]

    @classmethod
    def stored(cls, store: Store) -> "KnownIncidents":
        suspects, ruled = store.unfit_for_training(), store.ruled_attacks()
        for incident in suspects:
            incident.status = "attack" if incident.id in ruled else "open"
        return cls(suspects, stored_labels(store.database))

    @property
    def ruled_attacks(self) -> list[Incident]:
        return [incident for incident in self.suspects if incident.status == "attack"]

    def innocent(self, sample: TrafficSample) -> Rows:
        """In start order, and in proportion to the traffic."""
        rows = sample.rows()
        fit = sample.evenly(rows) & (rows.flows.truth != ATTACK)
        for incident in self.suspects:
            fit &= ~rows.of_incident(incident)
        return rows[fit]

    def attacks(self, sample: TrafficSample, schema: Schema) -> dict[str, Batch]:
        """By incident or label: the flows that were pinned in the sample, or else the label's example."""
        found = {}
        for label in in_force(self.labels, time.time()):
            example = under(schema, label.example) if label.label == "attack" and label.example else None
            if example and not example.synthetic and schema.accepts(example.source):
                found[label.incident or label.id] = Batch.of([example])
        for incident in self.ruled_attacks if schema.accepts("zeek") else ():
            if len(rows := sample.pinned[sample.pinned.of_incident(incident)]):
                found[incident.id] = rows.batch()
        return found

    def compare(self, old: Bundle, new: Bundle, sample: TrafficSample, policy: Policy) -> Comparison:
        if not old.schema.has_columns_of(new.schema) or not old.accepts(new.provenance.source):
            raise OddflowError(f"{old.id} and {new.id} were trained on different kinds of record")
        sample.pin(self.ruled_attacks)
        ordinary = recent(self.innocent(sample if new.accepts("zeek") else TrafficSample())).batch()
        return compare(old, new, ordinary, self.attacks(sample, new.schema), policy.budget, policy.detector)


def recent(rows: Rows) -> Rows:
    """The last day. A few rows with a wrong date do not move it."""
    starts = rows.flows.start
    return rows[starts >= np.quantile(starts, 0.999) - RECENT_SECONDS] if len(rows) else rows
