"""Singh and Bouguila: a Dirichlet mixture that splits the records in two."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from sklearn.preprocessing import OrdinalEncoder

from oddflow.data.arrays import Floats
from oddflow.data.batch import Batch
from oddflow.data.kdd import KDD
from oddflow.engine import Engine, Policy
from oddflow.evaluation.charts import bar_chart
from oddflow.evaluation.markdown import MarkdownTable, spread
from oddflow.evaluation.measures import Confusion, measure
from oddflow.evaluation.papers.common import (
    Data,
    accuracy_at_rate,
    attacks_in,
    categories_in,
    flag_everything,
)
from oddflow.evaluation.trial import run_trial
from oddflow.model.detectors import Options
from oddflow.model.detectors.compositions import log_proportions
from oddflow.model.detectors.dirichlet import fit_dirichlets
from oddflow.model.training.fitting import Plan
from oddflow.model.training.sample import Sample
from oddflow.model.training.selection import Method, best_features, feature_scores
from oddflow.model.training.trainer import train

KEPT_FEATURES = 16
PSEUDO_COUNT = 1e-3  # the paper does not say what becomes of zeros


class Published(NamedTuple):
    start: Literal["aitchison", "euclidean"]
    select: Method | None
    accuracy: float
    precision: float
    sensitivity: float
    confusion: Confusion


TABLE_1 = (
    Published("euclidean", None, 51.12, 0.78, 0.55, Confusion(tp=5386, fp=1492, fn=4300, tn=672)),
    Published("aitchison", None, 53.44, 0.76, 0.56, Confusion(tp=4953, fp=1564, fn=3953, tn=1380)),
    Published("euclidean", "relevance", 52.54, 0.78, 0.58, Confusion(tp=5587, fp=1513, fn=4111, tn=639)),
    Published("aitchison", "relevance", 56.37, 0.80, 0.57, Confusion(tp=5128, fp=1285, fn=3884, tn=1553)),
)


def dirichlet(data: Data) -> tuple[MarkdownTable, MarkdownTable, MarkdownTable]:
    """Accuracy at its false-positive rate; precision and sensitivity; the confusion matrices."""
    accuracy, precision, matrices = (
        MarkdownTable("Start, features", "Published", "Paper's protocol", "Our defaults") for _ in range(3)
    )
    for row in TABLE_1:
        name = f"{row.start.title()}, {KEPT_FEATURES if row.select else 'all'}"
        columns = [[run(data, row, seed) for seed in data.seeds] for run in (_split_in_two, _as_detector)]
        implied_rate = 100 * (row.confusion.false_positive_rate or 0)
        accuracy.add(name, f"{row.accuracy:.2f} at {implied_rate:.2f}", *map(accuracy_at_rate, columns))
        precision.add(
            name, f"{row.precision:.2f} / {row.sensitivity:.2f}", *map(_precision_and_sensitivity, columns)
        )
        matrices.add(name, *map(_mean_matrix, [[row.confusion], *columns]))
    accuracy.add("flag everything", "-", *[flag_everything(data.test)] * 2)
    return accuracy, precision, matrices


def feature_figures(data: Data) -> dict[str, str]:
    methods: dict[Method, str] = {"relevance": "Maximum relevance", "lasso": "LASSO"}
    figures: dict[str, str] = {}
    for method, title in methods.items():
        scores = _scores(method, data.training)
        best = np.argsort(-scores)[:KEPT_FEATURES]
        figures[method] = bar_chart(
            title, "score", [KDD.encoded_names[at] for at in best], {"": scores[best].tolist()}
        )
    return figures


def _as_numbers(batch: Batch) -> Floats:
    """The paper does not say what becomes of the categories either. Here they are numbered."""
    return np.hstack([batch.numbers, OrdinalEncoder().fit_transform(categories_in(batch))])


def _scores(method: Method, batch: Batch) -> Floats:
    return feature_scores(
        method, _as_numbers(batch), attacks_in(batch).astype(float), np.arange(len(KDD.encoded_names))
    )


def _split_in_two(data: Data, row: Published, seed: int) -> Confusion:
    """Clusters the test file itself, and names the two components in whichever way scores better."""
    numbers, is_attack = _as_numbers(data.test), attacks_in(data.test)
    numbers = numbers / np.maximum(numbers.max(axis=0), 1)  # on raw counts, bytes drown the rest
    if row.select:
        numbers = numbers[:, best_features(_scores(row.select, data.training), KEPT_FEATURES)]
    owner = fit_dirichlets(
        log_proportions(numbers, PSEUDO_COUNT), 2, Options(seed, start=row.start), np.inf, 100
    ).owner
    return max((Confusion.of(is_attack, owner == side) for side in (0, 1)), key=lambda each: each.accuracy)


def _as_detector(data: Data, row: Published, seed: int) -> Confusion:
    plan = Plan(["dirichlet"], options=Options(seed, start=row.start), select=row.select)
    return measure(
        run_trial(Engine(train(Sample([data.training], seed), plan), Policy()), [data.test])
    ).confusion


def _precision_and_sensitivity(runs: Sequence[Confusion]) -> str:
    return " / ".join(
        spread([getattr(run, name) or 0 for run in runs], False) for name in ("precision", "detection_rate")
    )


def _mean_matrix(runs: Sequence[Confusion]) -> str:
    return " / ".join(
        f"{np.mean([getattr(run, cell) for run in runs]):.0f}" for cell in ("tp", "fp", "fn", "tn")
    )
