"""The default detector: far from its kind of normal traffic, unusual in many ways, or near a known attack."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from oddflow.data.arrays import Floats, Ints, kernel
from oddflow.model.detectors.base import Detector, Options, TrainingData
from oddflow.model.detectors.clustering import assign, isolation, kmeans_centres
from oddflow.model.nearest import find_nearest, table_of

CLUSTERS = 512
PULL = 0.4
# A centre's penalty is the least one, plus a weight times the squared radius in which it finds a share of
# the traffic. A heavier one shelters fewer floods, and spends more of the budget on rare normal rows.
PENALTY, UNLABELLED_PENALTY, PLAIN_PENALTY = (0.1, 0.01, 0.01), (0.1, 0.03, 0.05), (0.2, 0.1, 0.1)

# The rest are in the units of the encoding, where a typical feature's spread is 1.
LEAST_VARIANCE = 0.3  # of a column around one centre
BORROWED_ROWS = 10  # a centre's variances lean on those of all centres, by this many rows
LINEAR_BEYOND = np.float32(4)  # a gap past this many tolerances counts by its size, not its square
LEAST_SPREAD = 2.0  # of a column over all normal traffic
MOST_BREADTH = np.float32(4)  # that one column can add


def _none() -> Floats:
    return np.empty((0, 0), np.float32)


@dataclass(eq=False)
class Default(Detector):
    """score = log(1 + (gap + penalty) / (1 + a) ^ pull / unit) * (1 + breadth)

    `gap` is the squared distance to the nearest k-means centre of normal traffic, with each column
    measured against how much it varies around that centre. The penalty grows with how isolated the centre
    is, so a few odd rows that earned one cannot hide a flood behind it. `a` is the squared distance to the
    nearest centre of the labelled attacks, if there were any; it counts weakly, so unknown attacks still
    stand out. `breadth` grows with the number of columns that are far from their overall mean. New benign
    traffic tends to be odd in one way and an attack in many, so past the logarithm's bend it decides.

    On KDD records with attack labels, the plain form does better:
    (squared distance + penalty) / (1 + a) ^ pull.

    Its weakness: an attack whose features equal those of common traffic is invisible.
    """

    penalties: Floats
    attack_centres: Floats
    pull: Floats
    # Empty in the plain form, which is also the only one in bundles of format 1.
    strictness: Floats = field(default_factory=_none)  # centres x columns: 1 over the tolerance
    overall: Floats = field(default_factory=_none)  # each column's mean, and 1 over its spread
    scales: Floats = field(default_factory=_none)  # 1 x 3: the unit, where breadth starts, and its slope

    @classmethod
    def fit(cls, data: TrainingData, options: Options) -> Self:
        rows = data.normal
        centres = kmeans_centres(rows, options.clusters or CLUSTERS, options)
        least, weight, share = (
            PLAIN_PENALTY if data.plain else UNLABELLED_PENALTY if data.unlabelled else PENALTY
        )
        radii = isolation(centres, rows, share, options)
        if data.vouched is not None:  # however rare, they are centres, and pay no penalty
            centres, radii = np.vstack([centres, data.vouched]), np.pad(radii, (0, len(data.vouched)))
        plain = cls(centres, least + weight * radii, data.attack_centres, np.array([PULL], np.float32))
        if data.plain:
            return plain
        overall = overall_of(rows, data.numbers)
        full = replace(plain, strictness=_strictness(rows, centres), overall=overall)
        return full.scaled_to(rows, data.breadth_weight)

    def scaled_to(self, normal: Floats, breadth_weight: float = 1.0) -> Self:
        """The logarithm bends well below the far end of these rows, and breadth has its weight at theirs."""
        distances = replace(self, scales=_none()).score(normal)[0]
        usual, broad = np.quantile(find_breadths(normal, self.overall), [0.5, 0.99])
        scales = [np.quantile(distances, 0.98) / 4, usual, breadth_weight / max(broad - usual, 1)]
        return replace(self, scales=np.array([scales], np.float32))

    def score(self, rows: Floats) -> tuple[Floats, Ints]:
        scores, found = np.empty(len(rows), np.float32), np.empty(len(rows), np.int32)
        _score(rows, *self._arrays, scores, found)
        return scores, found

    @cached_property
    def _arrays(self) -> tuple[Floats, Floats, Floats, Floats, Floats, Floats, Floats, Floats]:
        centres = self.table, self.prototypes, self.strictness, self.penalties
        return *centres, table_of(self.attack_centres), self.pull, self.overall, self.scales


def overall_of(rows: Floats, numbers: int | None) -> Floats:
    """What `find_breadths` measures against. A category counts by the odds against it, if a row has it."""
    mean, spread = rows.mean(axis=0, dtype=np.float64), rows.std(axis=0, dtype=np.float64)
    scale = 1 / np.maximum(spread, LEAST_SPREAD)
    if numbers is not None:
        hot, tiny = rows[:, numbers:], 1e-6
        share = (hot != 0).mean(axis=0)
        mean[numbers:], scale[numbers:] = 0, np.sqrt((1 - share) / (share + tiny)) / (hot.max(axis=0) + tiny)
    return np.array([mean, scale], np.float32)


@kernel
def find_breadths(rows: Floats, overall: Floats) -> Floats:
    """Roughly, how many columns of each row are far from their mean: none adds more than MOST_BREADTH."""
    breadths = np.empty(len(rows), np.float32)
    for index in range(len(rows)):
        breadth = np.float32(0)
        for column in range(rows.shape[1]):
            far = (rows[index, column] - overall[0, column]) * overall[1, column]
            breadth += min(far * far, MOST_BREADTH)
        breadths[index] = breadth
    return breadths


def _strictness(rows: Floats, centres: Floats) -> Floats:
    found = assign(rows, centres)
    squared, sums = np.square(rows - centres[found]), np.zeros(centres.shape)
    np.add.at(sums, found, squared.astype(np.float64))
    sizes = np.bincount(found, minlength=len(centres))[:, None]
    variances = (sums + BORROWED_ROWS * squared.mean(axis=0)) / (sizes + BORROWED_ROWS)
    return np.asarray((1 + variances / LEAST_VARIANCE) ** -0.5, np.float32)


@kernel
def _score(
    rows: Floats,
    normal: Floats,
    centres: Floats,
    strictness: Floats,
    penalties: Floats,
    attacks: Floats,
    pull: Floats,
    overall: Floats,
    scales: Floats,
    scores: Floats,
    found: Ints,
) -> None:
    to_attack = np.zeros(len(rows), np.float32)
    if attacks.shape[1]:
        find_nearest(rows, attacks, to_attack, found)
    find_nearest(rows, normal, scores, found)
    for index in range(len(rows)):
        centre = found[index]
        if len(strictness):
            gap = np.float32(0)
            for column in range(rows.shape[1]):
                near = abs(rows[index, column] - centres[centre, column]) * strictness[centre, column]
                gap += near * min(near, LINEAR_BEYOND)
            scores[index] = gap
        scores[index] += penalties[centre]
        if attacks.shape[1]:
            scores[index] /= (np.float32(1) + to_attack[index]) ** pull[0]
    if len(scales):
        unit, usual, slope = scales[0, 0], scales[0, 1], scales[0, 2]
        for index, breadth in enumerate(find_breadths(rows, overall)):
            scores[index] = np.log1p(scores[index] / unit) * (1 + slope * max(breadth - usual, 0))
