"""Incremental normalisation that floods cannot poison.

A textbook running mean follows the mix of traffic: an hour of DNS, or a flood, drags it away from the
centres. This one estimates the mean and variance that live traffic would have *in the training mix*.
It tracks only how records differ from their nearest prototype, and maps them back to the training
space, where centres and calibration stay valid. Three guards bound it:

- it learns only from records that look normal;
- each prototype has a quota, renewed only once a varied round of records has come, so a burst of one
  kind counts as a few records however long it lasts;
- mean and spread stay within fixed bounds of their training values.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from oddflow.data.arrays import Floats, Ints, Mask, kernel

BLOCK = 256  # records between updates of the mapping
ROUND = 256  # learned records between renewals of the quotas
QUOTA_SLACK = 4  # a round completes on a quarter of the kinds of training traffic
RATE = 1 / 2048  # weight of one learned record
LEAST_P_VALUE = 0.05
MAX_SHIFT = 1.0  # training deviations
MAX_STRETCH = 1.5

# Rows of the state: how far the mean and the variance have moved, and the mapping in force.
_MEAN, _VARIANCE, _GAIN, _OFFSET = range(4)
_SEEN, _LEARNED = range(2)


@dataclass
class Baseline:
    """Training statistics of the encoded numeric features, for one detector."""

    moments: Floats  # mean, variance, and the part of each that lies between rows and their prototypes
    quotas: Ints

    @classmethod
    def fit(cls, rows: Floats, prototypes: Floats, found: Ints, p_values: Floats, count: int) -> Self:
        """The first `count` columns are the numeric ones."""
        numbers = rows[:, :count].astype(np.float64)
        mean, usual = numbers.mean(axis=0), p_values > LEAST_P_VALUE
        own, matched = numbers[usual] - mean, prototypes[found[usual], :count] - mean
        gaps = (own - matched).mean(axis=0), (own**2 - matched**2).mean(axis=0)
        shares = np.bincount(found, minlength=len(prototypes)) / len(found)
        quotas = np.ceil(QUOTA_SLACK * ROUND * shares).astype(np.int32)
        return cls(np.stack([mean, numbers.var(axis=0), *gaps]), quotas)


class Normaliser:
    def __init__(self, baseline: Baseline) -> None:
        self.baseline = baseline
        self.state = np.zeros((4, baseline.moments.shape[1]))
        self.state[_GAIN] = 1
        self.counts = np.zeros(2, np.int64)
        self._used = np.zeros_like(baseline.quotas)

    @property
    def learned(self) -> int:
        return int(self.counts[_LEARNED])

    @property
    def room(self) -> int:
        """How many more records the present mapping serves."""
        return BLOCK - self.counts.item(_SEEN) % BLOCK

    @property
    def mean(self) -> Floats:
        return np.asarray(self.baseline.moments[0] + self.state[_MEAN])

    @property
    def variance(self) -> Floats:
        return np.asarray(np.maximum(self.baseline.moments[1] + self.state[_VARIANCE], 0))

    @property
    def shift(self) -> Floats:
        """How far each mean has moved, in training deviations."""
        return np.asarray(self.state[_MEAN] / np.sqrt(self.baseline.moments[1] + 1))

    def apply(self, rows: Floats) -> Floats:
        """The rows, mapped to the training space."""
        mapped = rows.copy()
        map_rows(mapped, self.state)
        return mapped

    def learn(
        self, rows: Floats, prototypes: Floats, found: Ints, p_values: Floats, budget: float, skip: Mask
    ) -> None:
        """Take in at most `room` records that were scored under the present mapping."""
        moments, quotas = self.baseline.moments, self.baseline.quotas
        _learn(
            rows,
            prototypes,
            found,
            p_values,
            budget,
            skip,
            moments,
            quotas,
            self._used,
            self.state,
            self.counts,
        )

    def checkpoint(self) -> list[list[float]]:
        return [array.ravel().astype(float).tolist() for array in (self.state, self.counts, self._used)]

    def restore(self, checkpoint: list[list[float]]) -> None:
        self.state.flat[:], self.counts[:], self._used[:] = checkpoint


@kernel
def map_rows(rows: Floats, state: Floats) -> None:
    for index in range(len(rows)):
        for column in range(state.shape[1]):
            # No bytes and no errors mean the same on every network, so zero stays zero, and a sign stays.
            value = rows[index, column]
            mapped = value * state[_GAIN, column] + state[_OFFSET, column]
            rows[index, column] = mapped if value * mapped > 0 else 0.0


@kernel
def _learn(
    rows: Floats,
    prototypes: Floats,
    found: Ints,
    p_values: Floats,
    budget: float,
    skip: Mask,
    moments: Floats,
    quotas: Ints,
    used: Ints,
    state: Floats,
    counts: Ints,
) -> None:
    for index in range(len(rows)):
        if skip[index]:
            continue
        prototype = found[index]
        if p_values[index] > max(LEAST_P_VALUE, budget) and used[prototype] < quotas[prototype]:
            _update_moments(rows[index], prototypes[prototype], moments, state)
            used[prototype] += 1
            counts[_LEARNED] += 1
            if counts[_LEARNED] % ROUND == 0:
                for each in range(len(used)):
                    used[each] = 0
        counts[_SEEN] += 1
        if counts[_SEEN] % BLOCK == 0:
            _update_mapping(moments, state)


@kernel
def _update_moments(row: Floats, prototype: Floats, moments: Floats, state: Floats) -> None:
    for column in range(state.shape[1]):
        own, matched = row[column] - moments[0, column], prototype[column] - moments[0, column]
        mean_gap = own - matched - moments[2, column]
        variance_gap = (own - state[_MEAN, column]) ** 2 - matched**2 - moments[3, column]
        state[_MEAN, column] += RATE * (mean_gap - state[_MEAN, column])
        state[_VARIANCE, column] += RATE * (variance_gap - state[_VARIANCE, column])


@kernel
def _update_mapping(moments: Floats, state: Floats) -> None:
    for column in range(state.shape[1]):
        # The added 1 damps features that hardly vary, whose variance ratio is mostly noise.
        mean, variance = moments[0, column], moments[1, column] + 1
        reach = MAX_SHIFT * np.sqrt(variance)
        state[_MEAN, column] = min(max(state[_MEAN, column], -reach), reach)
        live = min(
            max(variance + state[_VARIANCE, column], variance / MAX_STRETCH**2), variance * MAX_STRETCH**2
        )
        state[_VARIANCE, column] = live - variance
        state[_GAIN, column] = np.sqrt(variance / live)
        state[_OFFSET, column] = mean - (mean + state[_MEAN, column]) * state[_GAIN, column]
