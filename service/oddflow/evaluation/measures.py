"""The figures of a trial. One that the labels cannot give, such as an AUC with no attacks, is None."""

from collections.abc import Collection
from typing import NamedTuple, Self

import msgspec
import numpy as np

from oddflow.data.arrays import Floats, Mask
from oddflow.data.truth import FAMILIES, FAMILY_OF
from oddflow.evaluation.trial import Trial
from oddflow.triage.rate import Rate


class Confusion(msgspec.Struct):
    tp: int
    fp: int
    tn: int
    fn: int

    @classmethod
    def of(cls, is_attack: Mask, anomaly: Mask) -> Self:
        tn, fp, fn, tp = np.bincount(2 * is_attack + anomaly, minlength=4).tolist()
        return cls(tp, fp, tn, fn)

    @property
    def accuracy(self) -> float:
        return (self.tp + self.tn) / (self.tp + self.tn + self.fp + self.fn)

    @property
    def false_positive_rate(self) -> float | None:
        return Rate(self.fp, self.fp + self.tn).value

    @property
    def detection_rate(self) -> float | None:
        return Rate(self.tp, self.tp + self.fn).value

    @property
    def precision(self) -> float | None:
        return Rate(self.tp, self.tp + self.fp).value


class Detected(msgspec.Struct):
    records: int
    detection_rate: float


class Measures(msgspec.Struct):
    records: int
    accuracy: float
    false_positive_rate: float | None
    detection_rate: float | None
    precision: float | None
    auc: float | None
    detection_at_2_percent: float | None  # read from the ROC curve
    confusion: Confusion
    families: dict[str, Detected]
    attack_types: dict[str, Detected]
    unseen_attacks: Detected | None  # of the types that training had no label for
    unlabelled_records: int
    labels_given: int


class Roc(NamedTuple):
    false_positive_rates: Floats
    detection_rates: Floats

    @classmethod
    def of(cls, is_attack: Mask, scores: Floats) -> "Roc | None":
        from sklearn.metrics import roc_curve

        return (
            cls(*roc_curve(is_attack, scores, drop_intermediate=False)[:2])
            if 0 < is_attack.mean() < 1
            else None
        )

    @property
    def area(self) -> float:
        return float(np.trapezoid(self.detection_rates, self.false_positive_rates))

    def at(self, false_positive_rate: float) -> tuple[float, float]:
        """The last point that does not pass this rate."""
        point = np.searchsorted(self.false_positive_rates, false_positive_rate, side="right") - 1
        return float(self.false_positive_rates[point]), float(self.detection_rates[point])


def measure(trial: Trial, trained_on: Collection[str] = ()) -> Measures:
    is_attack, anomaly = trial.is_attack, trial.anomaly
    confusion = Confusion.of(is_attack, anomaly)
    roc, attacks = Roc.of(is_attack, trial.scores), sorted(set(trial.types) - {"normal"})

    def found(names: Collection[str]) -> Detected | None:
        caught = anomaly[np.isin(trial.type_of, [trial.types.index(name) for name in names])]
        return Detected(len(caught), float(caught.mean())) if len(caught) else None

    families = {
        family: found([name for name in attacks if FAMILY_OF.get(name) == family]) for family in FAMILIES
    }
    return Measures(
        len(anomaly),
        confusion.accuracy,
        confusion.false_positive_rate,
        confusion.detection_rate,
        confusion.precision,
        roc.area if roc else None,
        roc.at(0.02)[1] if roc else None,
        confusion,
        {family: result for family, result in families.items() if result},
        {name: result for name in attacks if (result := found([name]))},
        found([name for name in attacks if name not in (*trained_on, "attack", *FAMILIES)]),
        trial.unlabelled,
        trial.labels_given,
    )
