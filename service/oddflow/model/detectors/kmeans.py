"""k-means and two variants. Each scores by the squared distance to the nearest centre."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from oddflow.data.arrays import Floats, Ints
from oddflow.model.detectors.base import Detector, Options, TrainingData
from oddflow.model.detectors.clustering import assign, kmeans, kmeans_centres, means, members
from oddflow.model.detectors.compositions import centred, log_proportions
from oddflow.model.nearest import nearest, table_of

CLUSTERS = 256
RESTARTS = 3
TRIMMED = 0.005


@dataclass(eq=False)
class KMeans(Detector):
    """Lloyd's algorithm from randomly drawn rows. Rare kinds of normal traffic may get no centre."""

    @classmethod
    def fit(cls, data: TrainingData, options: Options) -> Self:
        return cls(kmeans_centres(data.normal, options.clusters or CLUSTERS, options, init="random"))


@dataclass(eq=False)
class ImprovedKMeans(Detector):
    """k-means++ seeding, the best of three starts, and means that leave out the farthest rows.

    Syarif, Prugel-Bennett and Wills (2012) do not define their "improved k-means"; this is our reading.
    """

    @classmethod
    def fit(cls, data: TrainingData, options: Options) -> Self:
        fitted = kmeans(data.normal, options.clusters or CLUSTERS, options, n_init=RESTARTS)
        squared, cluster_of = nearest(data.normal, table_of(fitted.cluster_centers_))
        kept = squared <= np.quantile(squared, 1 - TRIMMED)
        return cls(means(data.normal[kept], members(data.normal[kept], cluster_of[kept])))


@dataclass(eq=False)
class AitchisonKMeans(Detector):
    """k-means under the Aitchison distance between proportions (Singh and Bouguila).

    It sees ratios between features, so it reacts less to a large value than the others do.
    """

    log_ratio_centres: Floats

    @classmethod
    def fit(cls, data: TrainingData, options: Options) -> Self:
        ratios = centred(log_proportions(data.normal))
        fitted = kmeans(ratios, options.clusters or CLUSTERS, options)
        groups = members(data.normal, assign(ratios, fitted.cluster_centers_))
        return cls(means(data.normal, groups), means(ratios, groups))

    def score(self, rows: Floats) -> tuple[Floats, Ints]:
        return nearest(centred(log_proportions(rows)), self._ratio_table)

    @cached_property
    def _ratio_table(self) -> Floats:
        return table_of(self.log_ratio_centres)
