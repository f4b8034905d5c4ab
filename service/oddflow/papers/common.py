"""What both papers' experiments share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oddflow.arrays import Mask
from oddflow.batch import Batch
from oddflow.evaluation.markdown import spread
from oddflow.evaluation.measures import Confusion
from oddflow.features import canonical
from oddflow.truth import ATTACK, truths


class Data(NamedTuple):
    training: Batch  # KDDTrain+_20Percent
    test: Batch  # KDDTest-21
    seeds: range


def attacks_in(batch: Batch) -> Mask:
    return np.asarray(truths(batch.labels) == ATTACK)


def categories_in(batch: Batch) -> np.ndarray:
    return np.array([canonical(kind) for kind in batch.kinds])[batch.kind_of]


def flag_everything(batch: Batch) -> str:
    return accuracy_at_rate([Confusion.of(attacks_in(batch), np.ones(len(batch), bool))])


def accuracy_at_rate(runs: Sequence[Confusion]) -> str:
    accuracies, rates = [run.accuracy for run in runs], [run.false_positive_rate or 0 for run in runs]
    return f"{spread(accuracies)} at {spread(rates)}"
