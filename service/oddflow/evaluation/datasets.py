"""Labelled files in memory."""

from pathlib import Path

import numpy as np

from oddflow.data.arrays import Mask
from oddflow.data.batch import Batch
from oddflow.data.errors import OddflowError
from oddflow.data.truth import NORMAL, truths
from oddflow.sources.inputs import Inputs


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


def normal_rows(batch: Batch) -> Batch:
    return where(batch, truths(batch.labels) == NORMAL)
