"""The contract that every detector keeps."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np

from oddflow.data.arrays import Floats, Ints
from oddflow.model.nearest import nearest, table_of


class TrainingData(NamedTuple):
    normal: Floats  # encoded rows, float32; only a table's numbers can be below zero
    attack_centres: Floats  # empty when training had no attack labels
    vouched: Floats | None = None  # examples that an analyst called normal; `normal` has them too
    unlabelled: bool = False  # so `normal` may hold a few attacks
    numbers: int | None = None  # the columns after this many are one-hot; None if there are no such
    plain: bool = False  # labelled KDD records, for which `default` has a simpler form
    breadth_weight: float = 1.0  # how much `default` makes of a row that is odd in many ways


@dataclass(frozen=True)
class Options:
    """What a user can set. None leaves the choice to the detector."""

    seed: int = 0
    clusters: int | None = None
    width: float | None = None  # fixed-width: W
    normal_percent: float | None = None  # fixed-width: X
    start: Literal["aitchison", "euclidean"] = "aitchison"  # dirichlet: the distance of its k-means start

    def sample(self, rows: Floats, most: int) -> Floats:
        return rows[np.random.default_rng(self.seed).permutation(len(rows))[:most]]


@dataclass(eq=False)
class Detector(ABC):
    """A fitted model. Its fields are arrays, and they are all that a bundle stores of it."""

    prototypes: Floats  # typical normal rows; an alert is explained against the one that `score` picks

    keeps_rows: ClassVar[bool] = False  # whether the fields hold training rows rather than aggregates

    @classmethod
    @abstractmethod
    def fit(cls, data: TrainingData, options: Options) -> Self: ...

    def score(self, rows: Floats) -> tuple[Floats, Ints]:
        """Each row's float32 score, rising with suspicion, and the index of its prototype.

        Unless overridden, the score is the squared distance to the nearest prototype.
        """
        return nearest(rows, self.table)

    @cached_property
    def table(self) -> Floats:
        return table_of(self.prototypes)

    def arrays(self) -> dict[str, Floats]:
        return {field.name: getattr(self, field.name) for field in fields(self)}
