"""The rates that an analyst reads, from every worker's recent records and from the audit."""

import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from oddflow.data.schema import Schema
from oddflow.runtime.monitoring.counters import DEMO, DETECTOR_NAMES, REAL, WINDOW
from oddflow.runtime.monitoring.drift import ACTIVE_SECONDS, signals
from oddflow.triage.audit import WINDOW as AUDIT_WINDOW
from oddflow.triage.rate import Rate
from oddflow.triage.triage import Triage


class Rates(NamedTuple):
    alert_rate: Rate
    false_positive_rate: Rate
    detection_rate: Rate
    precision: Rate
    synthetic: bool  # no real record has come, so these describe demo traffic


def rates(blocks: Sequence[Any], detector: str, triage: Triage) -> Rates:
    """Labels on incidents count towards precision only: who chose to review an alert knew its verdict."""
    hits, totals = recent_counts(blocks, detector)
    synthetic = bool(totals[DEMO].any() and not totals[REAL].any())
    kind = DEMO if synthetic else REAL
    alerts, false_positives, detections, precision = map(Rate, hits[kind].tolist(), totals[kind].tolist())
    if detector == triage.detector and not synthetic:
        false_positives = false_positives.plus(triage.audit.rate("normal"))
        detections = detections.plus(triage.audit.rate("attack"))
        reviewed = {
            label.incident: label
            for label in reversed(triage.labels[:AUDIT_WINDOW])
            if not label.is_synthetic
        }.values()
        confirmed = sum(label.alerts for label in reviewed if label.label == "attack")
        precision = precision.plus(Rate(confirmed, sum(label.alerts for label in reviewed)))
    return Rates(alerts, false_positives, detections, precision, synthetic)


def recent_counts(blocks: Sequence[Any], detector: str) -> Any:
    """The hits, then the totals, of every worker's windows: each is real or demo x rate."""
    recent = np.array([block["detectors"][DETECTOR_NAMES.index(detector)]["recent"] for block in blocks])
    return np.stack([recent[..., 0].sum(axis=0), np.minimum(recent[..., 1], WINDOW).sum(axis=0)])


def drifted(blocks: Iterable[Any], schema: Schema) -> list[str]:
    names = signals(schema)
    latest = np.max([np.zeros(len(names)), *(block["drifted_at"][: len(names)] for block in blocks)], axis=0)
    return [signal for signal, at in zip(names, latest, strict=True) if at > time.time() - ACTIVE_SECONDS]
