"""Fixed-width clustering (Portnoy, Eskin and Stolfo, 2001)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from oddflow.data.arrays import Floats, Ints, kernel
from oddflow.data.errors import OddflowError
from oddflow.model.detectors.base import Detector, Options, TrainingData
from oddflow.model.detectors.clustering import MIN_ROWS, means, members
from oddflow.model.nearest import covering, nearest, place, scratch, table_of

MAX_CLUSTERS = 20_000
NORMAL_ROWS = 0.99


@dataclass(eq=False)
class FixedWidth(Detector):
    """One pass: a row joins the nearest cluster founded within width W, or founds its own.

    The largest X% of the clusters are normal, and the score is the squared distance to the nearest of
    their means. By default W is the distance within which nine rows in ten have one of a small sample,
    and X keeps the clusters that hold 99% of the rows. The result depends on the order of the rows.
    """

    @classmethod
    def fit(cls, data: TrainingData, options: Options) -> Self:
        rows = data.normal
        cluster_of = single_pass(rows, options.width or default_width(rows, options))
        normal = largest_clusters(cluster_of, options.normal_percent)
        groups = [group for group in members(rows, cluster_of) if cluster_of[group[0]] in normal]
        if not groups:
            raise OddflowError(f"fixed-width: no cluster has {MIN_ROWS} rows; choose a larger --width")
        return cls(means(rows, groups))


def default_width(rows: Floats, options: Options) -> float:
    sample = options.sample(rows, min(512, len(rows) // (4 * MIN_ROWS) + 1))
    return max(float(np.sqrt(np.quantile(nearest(rows, table_of(sample))[0], 0.9))), 0.1)


def single_pass(rows: Floats, width: float) -> Ints:
    table = np.zeros((rows.shape[1] + 1, MAX_CLUSTERS), np.float32)
    cluster_of = np.empty(len(rows), np.int32)
    if not _single_pass(rows, table, np.full(MAX_CLUSTERS, width**2, np.float32), cluster_of):
        raise OddflowError(f"fixed-width: over {MAX_CLUSTERS:,} clusters; choose a larger --width")
    return cluster_of


def largest_clusters(cluster_of: Ints, percent: float | None) -> set[int]:
    sizes = np.bincount(cluster_of)
    by_size = np.argsort(-sizes, kind="stable")
    if percent is None:
        kept = int(np.searchsorted(np.cumsum(sizes[by_size]), NORMAL_ROWS * len(cluster_of))) + 1
    else:
        kept = max(1, round(len(sizes) * percent / 100))
    return set(by_size[:kept].tolist())


@kernel
def _single_pass(rows: Floats, table: Floats, reach: Floats, cluster_of: Ints) -> bool:
    columns, out, clusters = scratch(table), np.empty(len(reach), np.float32), 0
    for index in range(len(rows)):
        cluster = covering(rows[index], table, reach, columns, out[:clusters])
        if cluster < 0:
            if clusters == len(reach):
                return False
            cluster, clusters = clusters, clusters + 1
            place(rows[index], table, cluster)
        cluster_of[index] = cluster
    return True
