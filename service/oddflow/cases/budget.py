"""The severity from which a case notifies, so that benign ones stay within so many a day."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from oddflow.data.cases import CERTAIN
from oddflow.data.errors import OddflowError
from oddflow.data.incidents import Status

CALIBRATION_DAYS = 28
# With no history, on a small site, about ten benign cases a day reach this severity or fewer...
USUAL_THRESHOLD, USUAL_BUDGET, SMALL_SITE = 7.0, 10, 16
# ...and half as many reach each further step.
HALVING_STEP = 0.6
MOST_FOR_SIZE = 2.0
MOST_FOR_RULINGS, ENOUGH_RULINGS = 0.5, 10
LOWEST = 4.0


class Earlier(NamedTuple):
    """A case, on the day on which it reached its severity."""

    day: int
    severity: float
    status: Status


def threshold(budget: float, day: int, hosts: int, cases: Iterable[Earlier]) -> float:
    """The usual one for this budget and site, or higher if earlier days would have broken the budget.

    The day at hand has no say, nor has the worst of the others, so no day of attacks silences the next.
    A case that was ruled spends nothing: it was no false alarm, or its label now quiets the like. Nor does
    one that no threshold could have stopped, so a noisy feed of indicators silences nothing else.
    """
    days, by_day, dismissed = min(day, CALIBRATION_DAYS), defaultdict(list), 0
    for case in (
        each for each in cases if day - days <= each.day <= day and each.severity >= least_threshold(budget)
    ):
        dismissed += case.status == "normal"
        if case.status == "open" and case.day < day and case.severity < CERTAIN:
            by_day[case.day].append(case.severity)
    usual = least_threshold(budget) + MOST_FOR_RULINGS
    *calmer, _ = sorted(by_day.values(), key=lambda some: sum(each >= usual for each in some)) or [[]]
    # A large site has more benign cases. Its size stands in until a day has been measured.
    usual += min(HALVING_STEP * math.log2(max(hosts / SMALL_SITE, 1)) / 2, MOST_FOR_SIZE) * (days < 2)
    usual -= MOST_FOR_RULINGS * min(dismissed / ENOUGH_RULINGS, 1)
    severities, allowed = (
        sorted((each for some in calmer for each in some), reverse=True),
        int(budget * (days - 1)),
    )
    needed = severities[allowed] + 0.1 if len(severities) > allowed >= 0 else LOWEST
    return round(min(max(usual, needed, LOWEST), CERTAIN), 1)


def least_threshold(budget: float) -> float:
    """Whatever the site and its rulings, but for the ends of the scale."""
    return USUAL_THRESHOLD + HALVING_STEP * math.log2(USUAL_BUDGET / budget) - MOST_FOR_RULINGS


def check_budget(cases_per_day: float) -> None:
    if not 0 < cases_per_day < math.inf:
        raise OddflowError(f"--incidents-per-day takes a number above 0; got {cases_per_day:g}")
