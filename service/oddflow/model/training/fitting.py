"""Fit the encoder, the attack centres and each detector on one set of rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from oddflow.data import defaults
from oddflow.data.arrays import Floats, Ints
from oddflow.data.batch import Batch
from oddflow.data.errors import OddflowError, TooFewRowsError
from oddflow.data.records import Record
from oddflow.data.schema import Schema
from oddflow.data.truth import FAMILY_OF, NORMAL, truth_of
from oddflow.model.bundle import Regime
from oddflow.model.detectors import DETECTORS, Detector, Options, TrainingData, check_name
from oddflow.model.detectors.clustering import MIN_ROWS, distinct, isolation, kmeans_centres
from oddflow.model.encoding import Encoder
from oddflow.model.training.selection import Method, best_features, feature_scores

TRIMMED = 0.02  # share of unlabelled rows left out of the fit
LOG_BREADTH = 0.25  # on a real site, an attack is often odd in one way only: a new service, or an upload
FEEDBACK_COPIES = 50  # enough for a labelled example to earn a centre


@dataclass(frozen=True)
class Plan:
    detectors: Sequence[str] = (defaults.DETECTOR,)
    budget: float = defaults.BUDGET
    options: Options = field(default_factory=Options)
    schema: Schema | None = None  # the sample's features with other weights; None: the sample's own
    select: Method | None = None
    keep_features: int = 16
    feedback: Sequence[Record] = ()  # labelled examples; they are fitted, but never calibrate
    rulings: Sequence[Record] = ()  # labelled examples of suspicious groups

    def __post_init__(self) -> None:
        for name in self.detectors:
            check_name(name, DETECTORS)


class Fit(NamedTuple):
    """What one set of rows gives, before calibration."""

    encoder: Encoder
    features: list[str]
    attack_centres: Floats
    attack_families: list[str | None]
    detectors: dict[str, Detector]

    def score(self, name: str, batch: Batch) -> tuple[Floats, Floats, Ints]:
        rows = self.encoder.encode(batch, self.detectors[name].prototypes)[0]
        return rows, *self.detectors[name].score(rows)


def fit_rows(
    normal: Batch,
    doubts: Floats,
    attacks: dict[str, Batch],
    regime: Regime,
    plan: Plan,
    announce: Callable[[str], None],
) -> Fit:
    schema = plan.schema or normal.schema
    benign = Batch.of(
        [record for record in plan.feedback if truth_of(record.label) == NORMAL] * FEEDBACK_COPIES, (), schema
    )
    hostile = Batch.of([record for record in plan.feedback if truth_of(record.label) != NORMAL], (), schema)
    encoder, features = Encoder.fit(normal, [*attacks.values(), benign], schema), list(schema.encoded_names)
    if plan.select:
        features = _select(encoder, normal, list(attacks.values()), plan.select, plan.keep_features)
        encoder = encoder.restricted_to(features)
    typical = encoder.typical(normal)

    def encode(batch: Batch) -> Floats:
        return encoder.encode(batch, typical)[0]

    rows = encode(normal)
    if regime == "unlabelled":
        radii = doubts * isolation(rows, rows, TRIMMED, plan.options)
        rows = rows[radii <= np.quantile(radii, 1 - TRIMMED)]
    vouched = encode(benign)
    rows, vouched = np.vstack([rows, vouched]), vouched[: len(vouched) // FEEDBACK_COPIES]
    if len(distinct(rows)[0]) < 2 * MIN_ROWS:
        raise TooFewRowsError(f"too few distinct rows: training needs at least {2 * MIN_ROWS} that differ")

    attack_rows = {name: encode(batch) for name, batch in attacks.items()}
    centres, families = _attack_centres(attack_rows, encode(hostile), plan.options)
    plain = regime == "labelled" and schema.origin == "kdd"
    breadth = LOG_BREADTH if schema.origin == "flows" else 1.0
    data = TrainingData(rows, centres, vouched, regime == "unlabelled", encoder.numbers, plain, breadth)
    detectors = {}
    for name in dict.fromkeys(plan.detectors):
        announce(name)
        detectors[name] = DETECTORS[name].fit(data, plan.options)
    return Fit(encoder, features, centres, families, detectors)


def _select(encoder: Encoder, normal: Batch, attacks: list[Batch], method: Method, keep: int) -> list[str]:
    if not attacks:
        raise OddflowError("feature selection needs rows labelled as attacks")
    typical = encoder.typical(normal)
    rows = np.vstack([encoder.encode(batch, typical)[0] for batch in (normal, *attacks)])
    is_attack = (np.arange(len(rows)) >= len(normal)).astype(np.float64)
    scores = feature_scores(method, rows, is_attack, encoder.feature_of)
    return [encoder.schema.encoded_names[index] for index in best_features(scores, keep)]


def _attack_centres(
    rows_by_type: dict[str, Floats], feedback: Floats, options: Options
) -> tuple[Floats, list[str | None]]:
    """Each type is clustered alone, so that a rare one is not swallowed by a flood."""
    if len(feedback):  # repeated, so that each example draws a centre towards itself
        unnamed = rows_by_type.get("attack", feedback[:0])
        rows_by_type = {**rows_by_type, "attack": np.vstack([unnamed, feedback.repeat(2 * MIN_ROWS, axis=0)])}
    centres, families = [feedback[:0]], []
    for name, rows in rows_by_type.items():
        clusters = math.ceil(0.7 * math.sqrt(len(rows))) + (len(feedback) if name == "attack" else 0)
        centres.append(kmeans_centres(rows, clusters, options))
        families += [FAMILY_OF.get(name)] * len(centres[-1])
    return np.vstack(centres), families
