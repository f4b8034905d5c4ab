"""Labelled files in memory, and the ways in which experiments cut them."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from oddflow.data.arrays import Mask
from oddflow.data.batch import Batch
from oddflow.data.errors import OddflowError
from oddflow.data.truth import ATTACK, NORMAL, canonical_label, truths
from oddflow.sources.inputs import Inputs

CONTAMINATION = 0.015  # the share of attacks in "unlabelled" training


def find(folder: Path, name: str) -> Path:
    """The file of that name, gzipped or not, anywhere under the folder."""
    for path in (*folder.rglob(name), *folder.rglob(f"{name}.gz")):
        return path
    raise OddflowError(f"no {name} under {folder}; `oddflow fetch-data` downloads NSL-KDD")


def load(folder: Path, name: str) -> Batch:
    def refuse_bad_rows(message: str) -> None:
        if inputs.bad_rows:
            raise OddflowError(message)

    inputs = Inputs([find(folder, name)], refuse_bad_rows)
    return Batch.joined(inputs)


def where(batch: Batch, chosen: Mask) -> Batch:
    return batch.take(np.flatnonzero(chosen))


def is_of(batch: Batch, types: Collection[str]) -> Mask:
    return np.array([canonical_label(label) in types for label in batch.labels])


def normal_rows(batch: Batch) -> Batch:
    return where(batch, truths(batch.labels) == NORMAL)


def shuffled(batch: Batch, seed: int) -> Batch:
    return batch.take(np.random.default_rng(seed).permutation(len(batch)))


def contaminated(batch: Batch, seed: int, share: float = CONTAMINATION) -> Batch:
    """The normal rows, and just enough attacks to make up the share."""
    truth = truths(batch.labels)
    kept = truth == NORMAL
    wanted = round(kept.sum() * share / (1 - share))
    kept[np.random.default_rng(seed).permutation(np.flatnonzero(truth == ATTACK))[:wanted]] = True
    return where(batch, kept)
