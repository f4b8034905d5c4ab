"""A share of records, counted in full or estimated from a weighted sample, and its interval."""

from collections.abc import Sequence
from typing import NamedTuple

CONFIDENCE = 0.95


class Rate(NamedTuple):
    """Weights average 1, so `total` is the number of records that were looked at."""

    hits: float
    total: int
    # For the hits and for the misses: how far the squares of their weights add up to more than the weights,
    unevenness: tuple[float, float] = (0, 0)
    heaviest: tuple[float, float] = (1, 1)  # and what one more could have weighed

    @classmethod
    def of(cls, hits: Sequence[float], misses: Sequence[float], heaviest: tuple[float, float]) -> "Rate":
        """From the weight of each: one over its chance of being drawn."""
        if not (total := len(hits) + len(misses)):
            return cls(0, 0)
        unit = (sum(hits) + sum(misses)) / total
        uneven = [sum((weight / unit) ** 2 - weight / unit for weight in each) for each in (hits, misses)]
        most = max(heaviest[0], *hits, 0) / unit, max(heaviest[1], *misses, 0) / unit
        return cls(min(sum(hits) / unit, total), total, (uneven[0], uneven[1]), most)

    @property
    def value(self) -> float | None:
        return self.hits / self.total if self.total else None

    def plus(self, other: "Rate") -> "Rate":
        if not (self.total and other.total):
            return self if self.total else other
        uneven = self.unevenness[0] + other.unevenness[0], self.unevenness[1] + other.unevenness[1]
        most = max(self.heaviest[0], other.heaviest[0]), max(self.heaviest[1], other.heaviest[1])
        return Rate(self.hits + other.hits, self.total + other.total, uneven, most)

    def interval(self) -> tuple[float, float]:
        """With equal weights this is Clopper and Pearson's, which holds however few the labels.

        The weight of the hits and that of the misses are each taken as a gamma variable. For a bound, one
        of them gets one more record, as heavy as any could be.
        """
        if not self.total:
            return 0.0, 1.0
        sums = self.hits, self.total - self.hits
        hits, misses = ((weight, weight + extra) for weight, extra in zip(sums, self.unevenness, strict=True))
        return _least_share(hits, misses, self.heaviest[1]), 1 - _least_share(misses, hits, self.heaviest[0])


def _least_share(own: tuple[float, float], other: tuple[float, float], one_more: float) -> float:
    """Each pair is a sum of weights and the sum of their squares."""
    if own[0] < 1e-9:
        return 0.0
    from scipy.special import betaincinv

    weight, squares = other[0] + one_more, other[1] + one_more**2
    share = betaincinv(own[0] ** 2 / own[1], weight**2 / squares, (1 - CONFIDENCE) / 2)
    part = share * own[1] / own[0]
    return float(part / (part + (1 - share) * squares / weight))
