"""k-medoids, by FasterPAM (Schubert and Rousseeuw, 2021)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from oddflow.model.detectors.base import Detector, Options, TrainingData
from oddflow.model.detectors.clustering import MIN_ROWS

CLUSTERS = 512
SAMPLE_ROWS = 10_000  # PAM needs every pairwise distance: 400 MB at this size


@dataclass(eq=False)
class KMedoids(Detector):
    """Like k-means, but each centre is a training row, so outliers cannot drag it."""

    keeps_rows = True

    @classmethod
    def fit(cls, data: TrainingData, options: Options) -> Self:
        from kmedoids import fasterpam
        from sklearn.metrics import euclidean_distances

        rows = options.sample(data.normal, SAMPLE_ROWS)
        clusters = max(1, min(options.clusters or CLUSTERS, len(rows) // 10))
        fitted = fasterpam(euclidean_distances(rows), clusters, random_state=options.seed, n_cpu=1)
        # A lone attack is its own best medoid, and would make its like look normal.
        sizes = np.bincount(fitted.labels.astype(int), minlength=len(fitted.medoids))
        return cls(rows[fitted.medoids[sizes >= (MIN_ROWS if data.unlabelled else 0)]])
