"""Detection on NSL-KDD and KDD'99, with default settings."""

from functools import cache
from itertools import product

from benchmarks.common import SEEDS, dataset, fit, spread_of, try_on
from benchmarks.cuts import contaminated, shuffled
from oddflow.data import defaults
from oddflow.data.truth import FAMILIES
from oddflow.engine import Engine, Policy
from oddflow.evaluation.datasets import normal_rows
from oddflow.evaluation.markdown import MarkdownTable, percent, spread
from oddflow.evaluation.measures import measure
from oddflow.evaluation.trial import Analyst, run_trial
from oddflow.model.bundle import Bundle
from oddflow.model.detectors import DETECTORS

FIGURES = {"Accuracy": "accuracy", "False positives": "false_positive_rate", "Detection": "detection_rate"}


@cache
def shipped():
    return Bundle.load(defaults.shipped_bundle())


def cells(results):
    return [spread_of(results, figure) for figure in FIGURES.values()]


def regimes():
    training, test = dataset("KDDTrain+.txt"), dataset("KDDTest+.txt")
    table = MarkdownTable("Training", "AUC", *FIGURES, *FAMILIES, "Unseen types")
    for name, bundles in {
        "the shipped bundle": [shipped()],
        "labelled": [fit(training, seed) for seed in SEEDS],
        "normal rows only": [fit(normal_rows(training), seed) for seed in SEEDS],
    }.items():
        trials = [run_trial(Engine(bundle, Policy()), [test]) for bundle in bundles]
        results = [measure(trial, shipped().provenance.attack_types) for trial in trials]
        found = [[each.families[family] for each in results] for family in FAMILIES]
        found.append([each.unseen_attacks for each in results])
        table.add(
            name,
            spread_of(results, "auc"),
            *cells(results),
            *(spread([each.detection_rate for each in row]) for row in found),
        )
    return table


def detectors():
    table, bundle = (
        MarkdownTable("Detector", "AUC", *FIGURES),
        fit(dataset("KDDTrain+.txt"), detectors=list(DETECTORS)),
    )
    for name in DETECTORS:
        results = [try_on(bundle, dataset("KDDTest+.txt"), detector=name)]
        table.add(f"`{name}`", spread_of(results, "auc"), *cells(results))
    return table


def budgets():
    table, splits = MarkdownTable("Budget", "False positives on held-out normal rows"), []
    for seed in SEEDS:
        rows = shuffled(dataset("KDDTrain+.txt"), seed)
        splits.append((fit(rows[:80_000], seed), normal_rows(rows[80_000:])))
    for budget in (0.005, 0.01, 0.02, 0.05):
        table.add(
            percent(budget),
            spread_of([try_on(*split, budget=budget) for split in splits], "false_positive_rate"),
        )
    return table


def floods():
    table, flood = (
        MarkdownTable("Model", "Stream", *FIGURES, "Alerts per incident"),
        dataset("kddcup.data_10_percent"),
    )
    for name, bundle in {
        "shipped": shipped(),
        "normal rows only": fit(normal_rows(dataset("KDDTrain+.txt"))),
    }.items():
        engine = Engine(bundle, Policy())
        result = measure(run_trial(engine, [flood]))
        incidents = sum(held.tally.alerts > 0 for held in engine.triage.groups.all())
        table.add(
            name,
            "KDD'99",
            *cells([result]),
            f"{(result.confusion.tp + result.confusion.fp) / incidents:,.0f}",
        )
        table.add(
            name,
            "KDDTest+ right after it",
            *cells([measure(run_trial(engine, [dataset("KDDTest+.txt")]))]),
            "-",
        )
    return table


def analyst():
    return with_an_analyst([(shipped(), dataset("KDDTest+.txt"))], range(20))


def with_an_analyst(streams, seeds):
    """Each bundle on shuffles of its stream. Only the second half counts."""
    table = MarkdownTable("Stream", "Labels", *FIGURES, "Lowest accuracy", "Most false positives")
    for name, attacks, labels, errors in (
        ("all rows", None, "none", None),
        ("all rows", None, "1 for 100 records", 0),
        ("all rows", None, "the same, 5% wrong", 0.05),
        ("3% attacks", 0.03, "none", None),
        ("3% attacks", 0.03, "1 for 100 records", 0),
    ):
        results = []
        for (bundle, rows), seed in product(streams, seeds):
            stream = shuffled(contaminated(rows, seed, attacks) if attacks else rows, seed)
            person = None if errors is None else Analyst(100, errors, seed)
            trial, late = run_trial(Engine(bundle, Policy()), [stream], person), slice(len(stream) // 2, None)
            columns = {column: getattr(trial, column)[late] for column in ("type_of", "scores", "anomaly")}
            results.append(measure(trial._replace(**columns)))
        worst = min(each.accuracy for each in results), max(each.false_positive_rate for each in results)
        table.add(name, labels, *cells(results), *map(percent, worst))
    return table
