"""Training on traffic that nobody has labelled, with and without rulings on its suspicious groups."""

import msgspec

from benchmarks.common import SEEDS, dataset, spread_of, try_on
from benchmarks.cuts import contaminated, shuffled
from oddflow.data.truth import ATTACK, truths
from oddflow.evaluation.datasets import normal_rows
from oddflow.evaluation.markdown import MarkdownTable, percent
from oddflow.model.detectors import Options
from oddflow.model.training.fitting import Plan
from oddflow.model.training.sample import Sample
from oddflow.model.training.trainer import screened, train

HELD_OUT = 20_000  # rows of KDDTrain+ that no training sees


def true_rulings(sample, truth):
    """Each suspicious group's example, with its true label."""
    screening, is_attack = screened(sample, Plan()), truth[sample.baseline.places] == ATTACK
    return [
        msgspec.structs.replace(screening.batch.record(row), label="attack" if is_attack[row] else "normal")
        for row in (group.example for group in screening.groups)
    ]


def rulings():
    table = MarkdownTable(
        "Attacks in training", "Rulings", "AUC", "Detection", "False positives", "On held-out normal rows"
    )
    for share in (0.015, 0.05):
        results = {0: [], 20: [], 60: []}
        for seed in SEEDS:
            rows = shuffled(dataset("KDDTrain+.txt"), seed)
            training, held_out = contaminated(rows[HELD_OUT:], seed, share), normal_rows(rows[:HELD_OUT])
            sample = Sample([training], seed, ignore_labels=True)
            examples = true_rulings(sample, truths(training.labels))
            for count, runs in results.items():
                bundle = train(sample, Plan(options=Options(seed), rulings=examples[:count]))
                runs.append((try_on(bundle, dataset("KDDTest+.txt")), try_on(bundle, held_out)))
        for count, runs in results.items():
            tested, unseen = zip(*runs, strict=True)
            figures = (spread_of(tested, each) for each in ("auc", "detection_rate", "false_positive_rate"))
            table.add(percent(share), str(count), *figures, spread_of(unseen, "false_positive_rate"))
    return table
