"""Scores to p-values, by rank among the scores of held-out normal traffic."""

import math

import numpy as np

from oddflow.data.arrays import Floats, kernel
from oddflow.data.errors import OddflowError


def p_values(calibration: Floats, scores: Floats) -> Floats:
    """(1 + calibration scores at least as high) / (n + 1), for sorted `calibration`."""
    out = np.empty(len(scores))
    _rank(calibration, scores, out)
    return out


@kernel
def _rank(calibration: Floats, scores: Floats, out: Floats) -> None:
    for index in range(len(scores)):
        score, low, size = scores[index], 0, len(calibration)
        while size > 1:  # a binary search without a branch to mispredict
            half = size // 2
            low += half * (calibration[low + half - 1] < score)
            size -= half
        below = low + (calibration[low] < score)
        out[index] = (1 + len(calibration) - below) / (len(calibration) + 1)


def smallest_budget(calibration_rows: int) -> float:
    """1 / (n + 1), rounded up to three digits so that the printed figure is itself usable."""
    scale = 10 ** (2 + math.ceil(math.log10(calibration_rows + 1)))
    return float(-(-scale // (calibration_rows + 1)) / scale)


def check_budget(budget: float, calibration_rows: int) -> None:
    if not 0 < budget < 1:
        raise OddflowError(f"the budget is a share between 0 and 1, such as 0.02 for 2%; got {budget:g}")
    if budget < 1 / (calibration_rows + 1):
        raise OddflowError(
            f"a budget of {budget:g} could never alert: the model was calibrated on {calibration_rows:,} "
            f"rows, so the smallest usable budget is {smallest_budget(calibration_rows):.10g}"
        )
