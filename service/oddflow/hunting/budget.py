"""The severity from which an incident notifies, so that benign ones stay within so many a day."""

import heapq
import math
from collections.abc import Mapping

import msgspec

from oddflow.data.errors import OddflowError
from oddflow.data.incidents import Status
from oddflow.data.times import DAY

CALIBRATION_DAYS = 28
MOST_EARLIER = 5000
# With no history, on a small site, about ten benign incidents a day reach this severity or fewer...
USUAL_THRESHOLD, USUAL_BUDGET, SMALL_SITE = 7.0, 10, 16
# ...and half as many reach each further step.
HALVING_STEP = 0.6
MOST_FOR_SIZE = 1.5
LOWEST, HIGHEST = 4.0, 9.5


class Period(msgspec.Struct):
    """A day of traffic."""

    start: float
    history: float  # the seconds of traffic seen before it
    severities: dict[str, float] = {}  # of each incident that peaked in it


class Calendar(msgspec.Struct):
    """The site's recent days, and how severe their incidents were."""

    periods: list[Period] = []
    hosts: int = 0
    earlier: dict[str, float] = {}  # the worst incidents of the days before, as they stood when today began

    def is_new_day(self, now: float) -> bool:
        return not self.periods or now - self.periods[-1].start >= DAY

    def begin_day(self, now: float, history: float) -> None:
        self.periods = [*self.periods[-CALIBRATION_DAYS:], Period(now, history)]
        self.look_back()

    def look_back(self) -> None:
        severities = [pair for day in self.periods[:-1] for pair in day.severities.items()]
        self.earlier = dict(heapq.nlargest(MOST_EARLIER, severities, key=lambda pair: pair[1]))

    def note(self, incident: str, severity: float) -> None:
        """An incident counts on the day on which it reached its peak."""
        if self.periods and all(day.severities.get(incident, 0) < severity for day in self.periods):
            for day in self.periods:
                day.severities.pop(incident, None)
            self.periods[-1].severities[incident] = severity

    def threshold(self, budget: float, rulings: Mapping[str, Status]) -> float:
        """The usual one for this budget and size of site, or higher if earlier days would have broken it.

        The day at hand has no say, so a day with many attacks notifies for them all.
        """
        threshold = USUAL_THRESHOLD + HALVING_STEP * math.log2(USUAL_BUDGET / budget)
        days = (self.periods[-1].history - self.periods[0].history) / DAY if self.periods else 0
        # A large site has more benign incidents. Its size stands in until a day has been measured.
        doublings = math.log2(max(self.hosts / SMALL_SITE, 1))
        threshold += min(HALVING_STEP * doublings / 2, MOST_FOR_SIZE) * max(1 - days, 0)
        # An hour says little about a day, so a short history is allowed as much as half a day would be.
        allowed = int(budget * max(days, 0.5))
        severities = [each for incident, each in self.earlier.items() if rulings.get(incident) != "attack"]
        if len(severities) > allowed:
            threshold = max(threshold, sorted(severities, reverse=True)[allowed] + 0.1)
        return round(min(max(threshold, LOWEST), HIGHEST), 1)


def check_budget(incidents_per_day: float) -> None:
    if not 0 < incidents_per_day < math.inf:
        raise OddflowError(f"--incidents-per-day takes a number above 0; got {incidents_per_day:g}")
