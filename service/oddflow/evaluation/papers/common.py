"""What both papers' experiments share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from oddflow.data.arrays import Floats, Mask
from oddflow.data.batch import Batch
from oddflow.data.truth import ATTACK, truths
from oddflow.evaluation.markdown import spread
from oddflow.evaluation.measures import Confusion


class Data(NamedTuple):
    training: Batch  # KDDTrain+_20Percent
    test: Batch  # KDDTest-21
    seeds: range


def attacks_in(batch: Batch) -> Mask:
    return np.asarray(truths(batch.labels) == ATTACK)


def categories_in(batch: Batch) -> np.ndarray:
    return np.array([batch.schema.canonical(kind) for kind in batch.kinds])[batch.kind_of]


def z_scores_and_one_hot(fitting: Batch, *others: Batch) -> list[Floats]:
    """The textbook encoding of each batch, fitted on the first. A missing number counts as zero."""
    scaler = StandardScaler().fit(np.nan_to_num(fitting.numbers))
    coder = OneHotEncoder(handle_unknown="ignore", sparse_output=False).fit(categories_in(fitting))
    return [
        np.hstack([scaler.transform(np.nan_to_num(each.numbers)), coder.transform(categories_in(each))])
        for each in (fitting, *others)
    ]


def flag_everything(batch: Batch) -> str:
    return accuracy_at_rate([Confusion.of(attacks_in(batch), np.ones(len(batch), bool))])


def accuracy_at_rate(runs: Sequence[Confusion]) -> str:
    accuracies, rates = [run.accuracy for run in runs], [run.false_positive_rate or 0 for run in runs]
    return f"{spread(accuracies)} at {spread(rates)}"
