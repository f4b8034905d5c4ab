"""From a sample to a bundle: screen the rows, fit some, and calibrate on the others."""

import math
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import asdict, replace

import numpy as np
from threadpoolctl import threadpool_limits

from oddflow.data.arrays import Mask
from oddflow.data.batch import Batch
from oddflow.data.errors import OddflowError, TooFewRowsError
from oddflow.data.examples import all_under
from oddflow.data.truth import ATTACK
from oddflow.model.bundle import Bundle, Fitted, Provenance, Regime
from oddflow.model.calibration import p_values
from oddflow.model.normaliser import Baseline
from oddflow.model.training.fitting import Fit, Plan, fit_rows
from oddflow.model.training.sample import Sample
from oddflow.model.training.screening import Screening, screen
from oddflow.version import __version__

__all__ = ["Plan", "screened", "train"]

FOLDS = 4
TIME_SLICES = 40
CROSS_FIT_ROWS = 12_000  # with more, one fold is enough to calibrate
MIN_TRAINING_ROWS = 100
RULED = ""  # among the attack types, the rows that rulings cover; no label has this name


def train(
    sample: Sample,
    plan: Plan,
    files: Mapping[str, str] | None = None,
    announce: Callable[[str], None] = lambda _: None,
    screening: Screening | None = None,
) -> Bundle:
    """`announce` is told of each stage. Give the result of `screened`, if you have it, to save the work."""
    screening = screening or screened(sample, plan)
    with _one_thread():
        return _train(sample, _for_sample(plan, sample), screening, dict(files or {}), announce)


def screened(sample: Sample, plan: Plan, always: bool = False) -> Screening:
    """Rows labelled normal are searched for suspicious groups only if `always`, or if there are rulings."""
    plan = _for_sample(plan, sample)
    _check_enough(len(sample.baseline.keys), plan.budget, sample)
    if not (always or sample.regime == "unlabelled" or plan.feedback or plan.rulings):
        return Screening.trusting(sample)
    with _one_thread():
        return screen(sample, plan.rulings, plan.feedback)


def _one_thread() -> AbstractContextManager[object]:
    """Sums over several threads round differently from run to run."""
    import sklearn.cluster  # noqa: F401  # thread limits reach only the libraries already loaded

    return threadpool_limits(1)  # type: ignore[no-any-return]


def _for_sample(plan: Plan, sample: Sample) -> Plan:
    """The plan, with its examples read as the sample's records are."""
    schema = plan.schema or sample.schema
    feedback, rulings = all_under(schema, plan.feedback), all_under(schema, plan.rulings)
    if len(feedback) + len(rulings) < len(plan.feedback) + len(plan.rulings):
        raise OddflowError("the labels and the training input are not records of the same kind and features")
    return replace(plan, schema=schema, feedback=feedback, rulings=rulings)


def _train(
    sample: Sample, plan: Plan, screening: Screening, files: dict[str, str], announce: Callable[[str], None]
) -> Bundle:
    regime = sample.regime
    pool, doubts = np.flatnonzero(screening.kept), screening.doubts
    size = len(pool)
    _check_enough(size, plan.budget, sample)
    attacks = {name: sample.batch(sample.rows(name)) for name in sample.attack_types}
    if len(ruled := screening.attacks):
        attacks[RULED] = ruled
    taken_as: Regime = "normal-only" if screening.is_vetted and regime == "unlabelled" else regime

    def part(chosen: Mask) -> Batch:
        return screening.batch.take(pool[chosen])

    def fit(chosen: Mask, stage: str) -> Fit:
        doubted = doubts[pool[chosen]]
        return fit_rows(
            part(chosen), doubted, attacks, taken_as, plan, lambda name: announce(f"{stage} {name}")
        )

    if sample.schema.folds == "random":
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
        "attack": sum(sample.counts[name] for name in sample.attack_types),
        "unlabelled": sample.counts[None],
        "sampled": size,
        "calibration": int(checked.sum()),
        "feedback": len(plan.feedback),
        "ruled attack": int((screening.rulings == ATTACK).sum()),
        "in bursts": int(screening.bursts.sum()),
    }
    options = {**asdict(plan.options), "select": plan.select}
    provenance = Provenance(
        __version__, sample.source, regime, files, rows, sample.attack_types, model.features, options
    )
    return Bundle(provenance, model.encoder, model.attack_centres, model.attack_families, detectors)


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
