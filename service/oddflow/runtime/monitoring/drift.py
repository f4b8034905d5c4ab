"""Has the traffic changed? river's ADWIN watches the score and each feature.

The scoring path only adds records up into blocks. The detectors read the blocks' means later.
"""

from collections import deque
from typing import Any

import numpy as np

from oddflow.data.arrays import Floats, Ints, Mask, kernel
from oddflow.data.schema import Schema
from oddflow.engine import Outcome
from oddflow.model.bundle import Bundle

BLOCK_RECORDS = 32
FIRST_BLOCKS = 32  # fewer show no change, and are not worth loading river for
MOST_BLOCKS = 512  # between two readings; faster traffic is sampled
STEADY_BLOCKS, BURST_BLOCKS = 64, 2048  # how many a reading takes on average, and how far it may run ahead
LEAST_EFFECT = 0.25  # training deviations; ADWIN finds any change given enough records
ACTIVE_SECONDS = 900
_RECENT_BLOCKS = 8
_UNIFORM_DEVIATION = 12**-0.5


def signals(schema: Schema) -> tuple[str, ...]:
    return *schema.encoded_names, "score"


class DriftWatch:
    def __init__(self, bundle: Bundle, detector: str) -> None:
        fitted, encoder = bundle.detectors[detector], bundle.encoder
        # A number is measured in training deviations, a category by how common it was in training.
        mix = np.average(fitted.detector.prototypes, axis=0, weights=fitted.baseline.quotas)
        self._scales = 3 * mix / np.maximum(encoder.weights, 1e-9) ** 2
        self._scales[: encoder.numbers] = 1 / np.sqrt(np.maximum(fitted.baseline.moments[1], 1))
        self._feature_of = encoder.feature_of
        self._signals = signals(bundle.schema)
        self._sums, self._records = np.zeros((MOST_BLOCKS + 1, len(self._signals))), 0
        self._recent: deque[Floats] = deque(maxlen=_RECENT_BLOCKS)
        self._allowance = BURST_BLOCKS
        self._detectors: list[Any] = []

    def observe(self, outcome: Outcome) -> None:
        stream = outcome.rows, outcome.scored.p_values, outcome.synthetic
        self._records = _add_up(*stream, self._scales, self._feature_of, self._sums, self._records)

    def take_blocks(self) -> Floats:
        if self._records < FIRST_BLOCKS * BLOCK_RECORDS and not self._detectors:
            return self._sums[:0]
        whole, self._records = divmod(self._records, BLOCK_RECORDS)
        means, unfinished = self._sums[:whole] / BLOCK_RECORDS, self._sums[whole].copy()
        self._sums[: whole + 1], self._sums[0] = 0, unfinished
        self._allowance = min(self._allowance + STEADY_BLOCKS, BURST_BLOCKS)
        means = means[:: whole // (self._allowance + 1) + 1]
        self._allowance -= len(means)
        return means

    def read(self, blocks: Floats) -> Mask:
        """Which signals drifted in these blocks. Call it in a thread: the first call imports river."""
        if not len(blocks):
            return np.zeros(len(self._signals), bool)
        from river.drift import ADWIN

        self._detectors = self._detectors or [ADWIN(clock=4) for _ in self._signals]
        drifted, history = np.zeros(len(self._signals), bool), np.vstack([*self._recent, blocks])
        for signal, detector in enumerate(self._detectors):
            before = detector.estimation
            for at, value in enumerate(blocks[:, signal].tolist(), len(self._recent)):
                detector.update(value)
                if detector.drift_detected:
                    now = history[max(at + 1 - _RECENT_BLOCKS, 0) : at + 1, signal].mean()
                    drifted[signal] |= abs(now - before) >= LEAST_EFFECT
                elif at % _RECENT_BLOCKS == 0:
                    before = detector.estimation
        self._recent.extend(blocks[-_RECENT_BLOCKS:])
        return drifted


@kernel
def _add_up(
    rows: Floats, p_values: Floats, skip: Mask, scales: Floats, feature_of: Ints, sums: Floats, records: int
) -> int:
    for index in range(len(rows)):
        if skip[index] or records == MOST_BLOCKS * BLOCK_RECORDS:
            continue
        block = sums[records // BLOCK_RECORDS]
        for column in range(len(scales)):
            if rows[index, column] != 0:
                block[feature_of[column]] += rows[index, column] * scales[column]
        block[-1] += p_values[index] / _UNIFORM_DEVIATION
        records += 1
    return records
