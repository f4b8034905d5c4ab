"""Fit the encoder, the attack centres and each detector, and calibrate on held-out rows."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from oddflow.data import defaults
from oddflow.data.arrays import Floats, Ints, Mask
from oddflow.data.batch import Batch
from oddflow.data.errors import OddflowError, TooFewRowsError
from oddflow.data.examples import all_under
from oddflow.data.records import Record
from oddflow.data.schema import Schema
from oddflow.data.truth import FAMILY_OF, NORMAL, truth_of
from oddflow.model.bundle import Bundle, Fitted, Provenance
from oddflow.model.calibration import p_values
from oddflow.model.detectors import DETECTORS, Detector, Options, Regime, TrainingData, check_name
from oddflow.model.detectors.clustering import MIN_ROWS, distinct, isolation, kmeans_centres
from oddflow.model.encoding import Encoder
from oddflow.model.normaliser import Baseline
from oddflow.model.training.sample import Sample, joined
from oddflow.model.training.selection import Method, best_features, feature_scores
from oddflow.version import __version__

FOLDS = 4
TIME_SLICES = 40
CROSS_FIT_ROWS = 12_000  # with more, one fold is enough to calibrate
MIN_TRAINING_ROWS = 100
TRIMMED = 0.02  # share of unlabelled rows left out of the fit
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

    def __post_init__(self) -> None:
        for name in self.detectors:
            check_name(name, DETECTORS)


def train(
    sample: Sample,
    plan: Plan,
    files: Mapping[str, str] | None = None,
    announce: Callable[[str], None] = lambda _: None,
) -> Bundle:
    import sklearn.cluster  # noqa: F401  # thread limits reach only the libraries already loaded

    # Sums over several threads round differently from run to run.
    with threadpool_limits(1):
        return _train(sample, plan, dict(files or {}), announce)


class _Model(NamedTuple):
    """What one set of rows gives, before calibration."""

    encoder: Encoder
    features: list[str]
    attack_centres: Floats
    attack_families: list[str | None]
    detectors: dict[str, Detector]

    def score(self, name: str, batch: Batch) -> tuple[Floats, Floats, Ints]:
        rows = self.encoder.encode(batch, self.detectors[name].prototypes)[0]
        return rows, *self.detectors[name].score(rows)


def _train(sample: Sample, plan: Plan, files: dict[str, str], announce: Callable[[str], None]) -> Bundle:
    regime = _regime(sample)
    schema = plan.schema or sample.schema
    feedback = all_under(schema, plan.feedback)
    if len(feedback) < len(plan.feedback):
        raise OddflowError(
            "the feedback and the training input are not records of the same kind and features"
        )
    plan = replace(plan, schema=schema, feedback=feedback)
    pool = sample.rows("normal")
    if regime == "unlabelled":
        pool = joined([pool, sample.rows(None)])
    size = len(pool.keys)
    _check_enough(size, plan.budget, sample)
    attacks = {name: sample.batch(sample.rows(name)) for name in sample.attack_types}

    def part(chosen: Mask) -> Batch:
        return sample.batch(pool.take(np.flatnonzero(chosen)))

    def fit(chosen: Mask, stage: str) -> _Model:
        return _fit(part(chosen), attacks, regime, plan, lambda name: announce(f"{stage} {name}"))

    if schema.folds == "random":
        fold_of = np.random.default_rng(plan.options.seed).permutation(size) % FOLDS
    else:
        fold_of = np.arange(size) * TIME_SLICES // size % FOLDS
    if size > CROSS_FIT_ROWS:
        checked = fold_of == FOLDS - 1
        model = fit(~checked, "fitting")
        trials = [(model, part(checked))]
    else:  # too few rows to spare any: each is scored by a model that did not see it, and all are fitted
        checked = np.ones(size, bool)
        trials = [(fit(fold_of != fold, "calibrating"), part(fold_of == fold)) for fold in range(FOLDS)]
        model = fit(checked, "fitting")

    detectors = {}
    for name, detector in model.detectors.items():
        calibration = np.sort(np.concatenate([trial.score(name, unseen)[1] for trial, unseen in trials]))
        encoded, scores, found = model.score(name, part(checked))
        ranks = p_values(calibration, scores)
        baseline = Baseline.fit(encoded, detector.prototypes, found, ranks, model.encoder.numbers)
        detectors[name] = Fitted(detector, calibration, baseline)

    rows = {
        "read": sample.counts.total(),
        "normal": sample.counts["normal"],
        "attack": sum(sample.counts[name] for name in attacks),
        "unlabelled": sample.counts[None],
        "sampled": size,
        "calibration": int(checked.sum()),
        "feedback": len(plan.feedback),
    }
    options = {**asdict(plan.options), "select": plan.select}
    provenance = Provenance(
        __version__, sample.source, regime, files, rows, list(attacks), model.features, options
    )
    return Bundle(provenance, model.encoder, model.attack_centres, model.attack_families, detectors)


def _fit(
    normal: Batch, attacks: dict[str, Batch], regime: Regime, plan: Plan, announce: Callable[[str], None]
) -> _Model:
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
        radii = isolation(rows, rows, TRIMMED, plan.options)
        rows = rows[radii <= np.quantile(radii, 1 - TRIMMED)]
    vouched = encode(benign)
    rows, vouched = np.vstack([rows, vouched]), vouched[: len(vouched) // FEEDBACK_COPIES]
    if len(distinct(rows)[0]) < 2 * MIN_ROWS:
        raise TooFewRowsError(f"too few distinct rows: training needs at least {2 * MIN_ROWS} that differ")

    attack_rows = {name: encode(batch) for name, batch in attacks.items()}
    centres, families = _attack_centres(attack_rows, encode(hostile), plan.options)
    data, detectors = TrainingData(rows, centres, vouched, regime, encoder.numbers), {}
    for name in dict.fromkeys(plan.detectors):
        announce(name)
        detectors[name] = DETECTORS[name].fit(data, plan.options)
    return _Model(encoder, features, centres, families, detectors)


def _regime(sample: Sample) -> Regime:
    if sample.counts[None] > sample.counts["normal"]:
        return "unlabelled"
    return "labelled" if sample.attack_types else "normal-only"


def _check_enough(rows: int, budget: float, sample: Sample) -> None:
    if not 0 < budget < 1:
        raise OddflowError(f"the budget is a share between 0 and 1; got {budget:g}")
    calibrating = math.ceil(1 / budget - 1)
    needed = (
        max(MIN_TRAINING_ROWS, calibrating) if rows <= CROSS_FIT_ROWS >= calibrating else FOLDS * calibrating
    )
    if rows < needed:
        only_attacks = sample.attack_types and not rows
        hint = f" No row is labelled `normal`; labels seen: {', '.join(sample.attack_types[:5])}."
        raise TooFewRowsError(
            f"too few rows: a budget of {budget:g} needs at least {needed:,} normal or unlabelled rows, "
            f"and there are {rows:,}.{hint if only_attacks else ''}"
        )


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
