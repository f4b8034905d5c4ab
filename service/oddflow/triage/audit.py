"""The false-positive rate, from records drawn at random, and the threshold that keeps it in budget.

Reviewed alerts cannot measure it: among them, every normal record is a false positive.
"""

import random
from collections.abc import Sequence
from typing import NamedTuple

from oddflow.triage.items import Draw, Label

DRAW_EVERY = 100  # records, on average
MOST_PENDING = 20
DRAW_LIFETIME_SECONDS = 86400  # an unlabelled draw then makes room for a fresh one
WINDOW = 500  # audit labels
LEAST_NORMAL_LABELS = 30
LEAST_BUDGET_SHARE = 0.25
CONFIDENCE = 0.95


class Rate(NamedTuple):
    hits: int
    total: int

    @property
    def value(self) -> float | None:
        return self.hits / self.total if self.total else None

    def plus(self, other: "Rate") -> "Rate":
        return Rate(self.hits + other.hits, self.total + other.total)

    def interval(self) -> tuple[float, float]:
        """Clopper and Pearson's, which is exact however few the labels."""
        if not self.total:
            return 0.0, 1.0
        from scipy.special import betaincinv

        tail, misses = (1 - CONFIDENCE) / 2, self.total - self.hits
        low = betaincinv(self.hits, misses + 1, tail) if self.hits else 0
        return float(low), float(betaincinv(self.hits + 1, misses, 1 - tail) if misses else 1)


class Sampler:
    """Picks positions in the stream without looking at the records."""

    def __init__(self, seed: int | None) -> None:
        self._random = random.Random(seed)
        self._next = self._gap()

    def due(self, position: int, rows: int) -> list[int]:
        chosen = []
        while self._next < position + rows:
            if self._next >= position:
                chosen.append(self._next - position)
            self._next += self._gap()
        return chosen

    def _gap(self) -> int:
        return 1 + int(self._random.expovariate(1 / DRAW_EVERY))


def audited(labels: Sequence[Label], model: str, detector: str) -> dict[str, list[Draw]]:
    """The latest draws under this model, by ruling. `labels` come newest first."""
    rulings: dict[str | None, Label] = {}
    for label in labels:
        if label.draw and (label.draw.model, label.draw.detector) == (model, detector):
            rulings.setdefault(label.incident, label)
    return {
        ruling: [label.draw for label in rulings.values() if label.label == ruling and label.draw][:WINDOW]
        for ruling in ("normal", "attack")
    }


def effective_budget(budget: float, normal: Sequence[Draw], calibration_rows: int) -> float:
    """The budget, unless the audit shows it exceeded beyond doubt: then what would have kept it.

    It depends on nothing but the draws labelled normal. So undoing a label undoes its effect, and
    attacks, however many, cannot move it.
    """
    p_values = sorted(draw.p_value for draw in normal if not draw.overruled)
    over = Rate(sum(p_value <= budget for p_value in p_values), len(normal))
    if len(normal) < LEAST_NORMAL_LABELS or over.interval()[0] <= budget:
        return budget
    step = 1 / (calibration_rows + 1)
    first_too_many = p_values[int(budget * len(normal))]
    return min(budget, max(first_too_many - step / 2, LEAST_BUDGET_SHARE * budget, step))
