"""Detection on KDDTest+, beside river and PyOD."""

import warnings
from collections import defaultdict

import numpy as np
from pyod.models.cblof import CBLOF
from pyod.models.ecod import ECOD
from pyod.models.hbos import HBOS
from pyod.models.iforest import IForest
from pyod.models.knn import KNN

from benchmarks.baselines.obvious import half_space_trees
from benchmarks.common import ROOT, SEEDS, dataset, fit, spread_of
from benchmarks.cuts import shuffled
from oddflow.data.kdd import schema_for
from oddflow.engine import Engine, Policy
from oddflow.evaluation.charts import roc_chart
from oddflow.evaluation.datasets import normal_rows
from oddflow.evaluation.markdown import MarkdownTable
from oddflow.evaluation.measures import Roc, measure
from oddflow.evaluation.papers.common import z_scores_and_one_hot
from oddflow.evaluation.trial import run_trial
from oddflow.model.encoding import Encoder


class HalfSpaceTrees:
    """Frozen after training, which serves it better than learning on."""

    def __init__(self, seed):
        self._model = half_space_trees(seed)

    def fit(self, rows):
        for row in rows.tolist():
            self._model.learn_one(dict(enumerate(row)))
        return self

    def decision_function(self, rows):
        return np.array([self._model.score_one(dict(enumerate(row))) for row in rows.tolist()])


PYOD = {
    "IForest": lambda seed: IForest(random_state=seed),
    "ECOD": lambda _: ECOD(),
    "HBOS": lambda _: HBOS(),
    "KNN": lambda _: KNN(algorithm="brute"),
    "CBLOF": lambda seed: CBLOF(random_state=seed),
}
FIGURES = "auc", "detection_at_2_percent", "accuracy", "false_positive_rate", "detection_rate"


def our_encoding(fitting, *others):
    encoder = Encoder.fit(fitting, [], schema_for(fitting.sources[0], fitting.schema))
    return [encoder.encode_complete(each).astype(float) for each in (fitting, *others)]


def peer_trials(peers, normal, test, like, seed):
    """The trial `like`, with each peer's verdicts. A quarter of `normal` sets the threshold."""
    rows, cut = shuffled(normal, seed), len(normal) * 3 // 4
    for encoding, encode in {"z-scores": z_scores_and_one_hot, "our encoding": our_encoding}.items():
        fitting, calibrating, tested = encode(rows[:cut], rows[cut:], test)
        for name, make in peers.items():
            with warnings.catch_warnings(action="ignore"):
                model = make(seed).fit(fitting)
                threshold, scores = (
                    np.quantile(model.decision_function(calibrating), 0.98),
                    model.decision_function(tested),
                )
            yield (name, encoding), like._replace(scores=scores, anomaly=scores > threshold)


def ranking(trials):
    """Each model with its better encoding, best first: as a table, and as keys of `trials`."""
    results = {key: list(map(measure, each)) for key, each in trials.items()}
    ranked = sorted(results, key=lambda key: np.mean([each.auc for each in results[key]]))
    best = {name: (name, encoding) for name, encoding in ranked}
    table = MarkdownTable(
        "Model", "Better with", "AUC", "Detection at 2%", "Accuracy", "False positives", "Detection"
    )
    shown = [key for key in reversed(ranked) if key in best.values()]
    for key in shown:
        table.add(*key, *(spread_of(results[key], figure) for figure in FIGURES))
    return table, shown


def peers():
    normal, test = normal_rows(dataset("KDDTrain+.txt")), dataset("KDDTest+.txt")
    trials = defaultdict(list)
    for seed in SEEDS:
        ours = run_trial(Engine(fit(normal, seed), Policy()), [test])
        trials["**oddflow**", "our encoding"].append(ours)
        for key, trial in peer_trials({"HalfSpaceTrees": HalfSpaceTrees, **PYOD}, normal, test, ours, seed):
            trials[key].append(trial)

    table, shown = ranking(trials)
    curves = {key[0].replace("*", ""): Roc.of(ours.is_attack, trials[key][0].scores) for key in shown}
    (ROOT / "docs/img/peers.svg").write_text(roc_chart(curves, {}))
    return table
