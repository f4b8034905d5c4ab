"""Distance-based outliers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from oddflow.data.arrays import Floats, Ints, kernel
from oddflow.model.detectors.base import Detector, Options, TrainingData
from oddflow.model.nearest import distances, first_smallest, scratch

NEIGHBOURS = 5
SAMPLE_ROWS = 20_000


@dataclass(eq=False)
class DistanceOutlier(Detector):
    """The mean distance to the five nearest of a sample of training rows. The slowest detector."""

    keeps_rows = True

    @classmethod
    def fit(cls, data: TrainingData, options: Options) -> Self:
        return cls(options.sample(data.normal, SAMPLE_ROWS))

    def score(self, rows: Floats) -> tuple[Floats, Ints]:
        scores, found = np.zeros(len(rows), np.float32), np.empty(len(rows), np.int32)
        _score(rows, self.table, scores, found)
        return scores, found


@kernel
def _score(rows: Floats, table: Floats, scores: Floats, found: Ints) -> None:
    columns, squared = scratch(table), np.empty(table.shape[1], np.float32)
    for index in range(len(rows)):
        distances(rows[index], table, columns, squared)
        for rank in range(NEIGHBOURS):
            neighbour = first_smallest(squared)
            if rank == 0:
                found[index] = neighbour
            scores[index] += np.sqrt(max(squared[neighbour], 0.0)) / NEIGHBOURS
            squared[neighbour] = np.inf
