"""Syarif, Prugel-Bennett and Wills (2012): misuse and anomaly detection compared."""

import time
from collections import defaultdict
from collections.abc import Callable

import numpy as np
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler

from oddflow.data.arrays import Floats, Mask
from oddflow.data.batch import Batch
from oddflow.engine import Engine, Policy
from oddflow.evaluation.charts import bar_chart
from oddflow.evaluation.datasets import normal_rows, where
from oddflow.evaluation.markdown import MarkdownTable, spread
from oddflow.evaluation.measures import Confusion, measure
from oddflow.evaluation.papers.common import (
    Data,
    accuracy_at_rate,
    attacks_in,
    flag_everything,
    z_scores_and_one_hot,
)
from oddflow.evaluation.papers.misuse import CLASSIFIERS, classify
from oddflow.evaluation.trial import Trial, run_trial
from oddflow.model.detectors import DETECTORS, Options, TrainingData
from oddflow.model.encoding import Encoder
from oddflow.model.training.fitting import Plan
from oddflow.model.training.sample import Sample
from oddflow.model.training.trainer import train

# As published: accuracy and false-positive rate, in percent.
TABLE_3 = dict(zip(CLASSIFIERS, ((89.59, 10.60), (99.44, 0.60), (99.58, 0.40), (99.56, 0.40)), strict=True))
TABLE_4 = dict(
    zip(CLASSIFIERS, ((55.77, 34.80), (62.84, 20.90), (63.69, 18.00), (63.97, 17.90)), strict=True)
)
TABLE_5 = {
    "kmeans": (57.81, 22.95),
    "kmeans-improved": (65.40, 21.52),
    "kmedoids": (76.71, 21.83),
    "em": (78.06, 20.74),
    "distance-outlier": (80.15, 21.14),
}
FIGURE_4 = {"dos": 82.21, "probe": 83.88, "r2l": 42.44, "u2r": 52.73}  # distance-outlier's detection

Pair = tuple[Batch, Batch]


def cross_validation(data: Data) -> MarkdownTable:
    def folds(seed: int) -> list[Pair]:
        splitter = StratifiedKFold(10, shuffle=True, random_state=seed)
        splits = splitter.split(data.training.numbers, attacks_in(data.training))
        return [(data.training.take(fitted), data.training.take(held)) for fitted, held in splits]

    return _misuse(TABLE_3, folds, data.training, data.seeds)


def misuse_on_test(data: Data) -> MarkdownTable:
    return _misuse(TABLE_4, lambda _: [(data.training, data.test)], data.test, data.seeds)


def anomaly(data: Data) -> tuple[MarkdownTable, MarkdownTable, dict[str, str]]:
    """Table 5, detection by family, and the two figures."""
    table = MarkdownTable(
        "Method", "Published", "Paper's protocol", "Our defaults, same rate", "Our defaults, 2% budget"
    )
    seconds, runs = defaultdict(list), {}
    for name in (*TABLE_5, "default"):
        published = TABLE_5.get(name)
        rate = (published or TABLE_5["distance-outlier"])[1] / 100
        ours = []
        for seed in data.seeds:
            started = time.perf_counter()
            bundle = train(Sample([data.training], seed), Plan([name], options=Options(seed)))
            ours.append(run_trial(Engine(bundle, Policy()), [data.test]))
            seconds[name].append(time.perf_counter() - started)
        theirs = [
            _at_rate(trial._replace(scores=_on_z_scores(name, data, seed)), rate)
            for trial, seed in zip(ours, data.seeds, strict=True)
            if published
        ]
        runs[name] = theirs, [_at_rate(trial, rate) for trial in ours], ours
        cells = [
            accuracy_at_rate([measure(trial).confusion for trial in each]) if each else "-"
            for each in runs[name]
        ]
        table.add(f"`{name}`", _published(published), *cells)
    table.add("flag everything", "-", *[flag_everything(data.test)] * 3)

    found = {
        column: [[measure(trial).families[family].detection_rate for trial in trials] for family in FIGURE_4]
        for column, trials in zip(table.headings[2:], runs["distance-outlier"], strict=True)
    }
    families = MarkdownTable("Family", *table.headings[1:])
    for at, (family, rate) in enumerate(FIGURE_4.items()):
        families.add(family, rate, *(spread(column[at]) for column in found.values()))
    bars = {
        "Published": list(FIGURE_4.values()),
        **{name: 100 * np.mean(rates, axis=1) for name, rates in found.items()},
    }
    means = [float(np.median(each)) for each in seconds.values()]
    figures = {
        "families": bar_chart("distance-outlier by family", "% detected", list(FIGURE_4), bars),
        "timing": bar_chart("Training, then scoring KDDTest-21", "seconds", list(seconds), {"": means}),
    }
    return table, families, figures


def _misuse(
    published: dict[str, tuple[float, float]], pairs: Callable[[int], list[Pair]], tested: Batch, seeds: range
) -> MarkdownTable:
    runs = defaultdict(list)
    for encode in (z_scores_and_one_hot, _our_encoding):
        for seed in seeds:
            truth: list[Mask] = []
            verdicts = defaultdict(list)
            for training, test in pairs(seed):
                fitted, held = encode(training, test)
                truth.append(attacks_in(test))
                for name, flagged in classify(fitted, attacks_in(training), held, seed).items():
                    verdicts[name].append(flagged)
            for name, parts in verdicts.items():
                runs[name, encode].append(Confusion.of(np.concatenate(truth), np.concatenate(parts)))
    table = MarkdownTable("Method", "Published", "Paper's protocol", "Our encoding")
    for name, figures in published.items():
        table.add(
            name,
            _published(figures),
            *(accuracy_at_rate(runs[name, each]) for each in (z_scores_and_one_hot, _our_encoding)),
        )
    table.add("flag everything", "-", *[flag_everything(tested)] * 2)
    return table


def _our_encoding(training: Batch, test: Batch) -> list[Floats]:
    encoder = Encoder.fit(normal_rows(training), [where(training, attacks_in(training))], training.schema)
    return [encoder.encode_complete(each) for each in (training, test)]


def _on_z_scores(name: str, data: Data, seed: int) -> Floats:
    """The paper's features: numbers only, normalised."""
    normal = normal_rows(data.training).numbers
    scaler = StandardScaler().fit(normal)
    fitted, test = (scaler.transform(rows).astype(np.float32) for rows in (normal, data.test.numbers))
    return DETECTORS[name].fit(TrainingData(fitted, fitted[:0]), Options(seed)).score(test)[0]


def _at_rate(trial: Trial, false_positive_rate: float) -> Trial:
    """The verdicts at this point of the ROC curve."""
    threshold = np.quantile(trial.scores[~trial.is_attack], 1 - false_positive_rate, method="higher")
    return trial._replace(anomaly=trial.scores > threshold)


def _published(figures: tuple[float, float] | None) -> str:
    return f"{figures[0]:.2f} at {figures[1]:.2f}" if figures else "-"
