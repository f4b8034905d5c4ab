"""The severity from which an incident notifies, so that benign ones stay within so many a day."""

import math
from bisect import bisect_right

import msgspec

from oddflow.data.errors import OddflowError
from oddflow.data.times import DAY

CALIBRATION_DAYS = 28
# With no history, on a small site, about ten benign incidents a day reach this severity or fewer...
USUAL_THRESHOLD, USUAL_BUDGET, SMALL_SITE = 7.0, 10, 16
# ...and half as many reach each further step.
HALVING_STEP = 0.6
MOST_FOR_SIZE = 1.5
LOWEST, HIGHEST = 4.0, 9.5


class Period(msgspec.Struct):
    """A day of traffic, or of the baseline."""

    start: float
    history: float  # the seconds of traffic seen before it
    severities: dict[str, float] = {}  # of each incident that peaked in it


class Calendar(msgspec.Struct):
    """The site's recent days, and how severe their incidents were."""

    periods: list[Period] = []
    baseline: int = 0  # how many of them were the baseline, whose times may be any
    hosts: int = 0

    def is_new_day(self, now: float) -> bool:
        return len(self.periods) == self.baseline or now - self.periods[-1].start >= DAY

    def begin_day(self, now: float, history: float) -> None:
        self.periods.append(Period(now, history))
        if len(self.periods) > 2 * CALIBRATION_DAYS:
            self.periods, self.baseline = self.periods[1:], max(self.baseline - 1, 0)

    def go_back_to(self, time: float) -> None:
        self.periods[self.baseline :] = [day for day in self.periods[self.baseline :] if day.start <= time]

    def end_baseline(self) -> None:
        self.baseline = len(self.periods)

    def note(self, story: str, severity: float, time: float) -> None:
        for period in self.periods[self.baseline :]:
            period.severities.pop(story, None)
        if len(self.periods) > self.baseline:
            self.periods[self.period_at(time)].severities[story] = severity

    def period_at(self, time: float) -> int:
        after = bisect_right(self.periods, time, self.baseline, key=lambda period: period.start)
        return max(after - 1, self.baseline)

    def threshold(self, period: int, budget: float, partitions: int, attacks: set[str]) -> float:
        """The usual one for this budget and size of site, or higher if earlier days would have broken it.

        The day at hand has no say, so a day with many attacks notifies for them all.
        """
        threshold, days = USUAL_THRESHOLD + HALVING_STEP * math.log2(USUAL_BUDGET / budget), 0.0
        severities: list[float] = []
        if 0 < period < len(self.periods):
            earlier = self.periods[max(period - CALIBRATION_DAYS, 0) : period]
            severities = [
                each for day in earlier for story, each in day.severities.items() if story not in attacks
            ]
            days = (self.periods[period].history - earlier[0].history) / DAY
        # A large site has more benign incidents. Its size stands in until a day has been measured.
        doublings = math.log2(max(self.hosts * partitions / SMALL_SITE, 1))
        threshold += min(HALVING_STEP * doublings / 2, MOST_FOR_SIZE) * max(1 - days, 0)
        # An hour says little about a day, so a short history is allowed as much as half a day would be.
        allowed = int(budget / partitions * max(days, 0.5))
        if len(severities) > allowed:
            threshold = max(threshold, sorted(severities, reverse=True)[allowed] + 0.1)
        return round(min(max(threshold, LOWEST), HIGHEST), 1)


def check_budget(incidents_per_day: float) -> None:
    if not 0 < incidents_per_day < math.inf:
        raise OddflowError(f"--incidents-per-day takes a number above 0; got {incidents_per_day:g}")
