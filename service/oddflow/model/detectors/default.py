"""The default detector: far from normal, where normal is thin, or near a known attack."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from oddflow.data.arrays import Floats, Ints, kernel
from oddflow.model.detectors.base import Detector, Options, TrainingData
from oddflow.model.detectors.clustering import isolation, kmeans_centres
from oddflow.model.nearest import find_nearest, table_of


@dataclass(eq=False)
class Default(Detector):
    """score = (d + the centre's penalty) / (1 + a) ^ pull

    `d` is the squared distance to the nearest k-means centre of normal traffic. The penalty grows with
    the radius that the centre needs to reach a tenth of that traffic, so a few odd rows that earned a
    centre cannot hide a flood behind it. `a` is the squared distance to the nearest centre of the
    labelled attacks, if there were any; it counts weakly, so unknown attacks still stand out by `d`.

    Its weakness: an attack whose features equal those of common traffic is invisible.
    """

    penalties: Floats
    attack_centres: Floats
    pull: Floats

    CLUSTERS: ClassVar[int] = 512
    LEAST_PENALTY: ClassVar[float] = 0.2
    ISOLATION_SHARE: ClassVar[float] = 0.1
    ISOLATION_WEIGHT: ClassVar[float] = 0.1
    NORMAL_ONLY_ISOLATION_WEIGHT: ClassVar[float] = 0.05  # more would spend the budget on rare normal rows
    PULL: ClassVar[float] = 0.4

    @classmethod
    def fit(cls, data: TrainingData, options: Options) -> Self:
        centres = kmeans_centres(data.normal, options.clusters or cls.CLUSTERS, options)
        radii = isolation(centres, data.normal, cls.ISOLATION_SHARE, options)
        if data.vouched is not None:  # however rare, they are centres, and pay no penalty
            centres, radii = np.vstack([centres, data.vouched]), np.pad(radii, (0, len(data.vouched)))
        normal_only = not (data.unlabelled or len(data.attack_centres))
        weight = cls.NORMAL_ONLY_ISOLATION_WEIGHT if normal_only else cls.ISOLATION_WEIGHT
        penalties = cls.LEAST_PENALTY + weight * radii
        return cls(centres, penalties, data.attack_centres, np.array([cls.PULL], np.float32))

    def score(self, rows: Floats) -> tuple[Floats, Ints]:
        scores, found = np.empty(len(rows), np.float32), np.empty(len(rows), np.int32)
        _score(rows, self.table, self.penalties, self._attack_table, self.pull, scores, found)
        return scores, found

    @cached_property
    def _attack_table(self) -> Floats:
        return table_of(self.attack_centres)


@kernel
def _score(
    rows: Floats,
    normal: Floats,
    penalties: Floats,
    attacks: Floats,
    pull: Floats,
    scores: Floats,
    found: Ints,
) -> None:
    to_attack = np.zeros(len(rows), np.float32)
    if attacks.shape[1]:
        find_nearest(rows, attacks, to_attack, found)
    find_nearest(rows, normal, scores, found)
    for index in range(len(rows)):
        scores[index] = (scores[index] + penalties[found[index]]) / (
            np.float32(1) + to_attack[index]
        ) ** pull[0]
