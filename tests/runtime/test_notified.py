"""The rate that is set against the incident budget."""

import pytest

from oddflow.runtime.flows.status import StoredStatus
from oddflow.runtime.monitoring.notified import notified
from oddflow.store.journal import Progress

DAY = 86_400


def flows_until(day, hours):
    return StoredStatus(progress={"main": Progress(count=1, latest=day * DAY, history_hours=hours)})


@pytest.mark.parametrize(
    ("counted", "flows", "each_day", "per_day"),
    [
        ([], flows_until(100.5, 3), [0], 0),
        ([(100, 5, 4)], flows_until(100.5, 3), [4], 4),  # three hours are not made into a day's worth
        ([(98, 9, 6), (100, 3, 3)], flows_until(100.5, 36 + 12), [6, 0, 3], 4.5),  # quiet days count
        ([(50, 99, 99), (100, 13, 13)], flows_until(100.5, 2400), [0] * 6 + [13], 2),  # old ones do not
    ],
)
def test_it_is_a_mean_over_the_latest_week_of_traffic(counted, flows, each_day, per_day):
    found = notified([(day * DAY, *counts) for day, *counts in counted], flows, 7)
    assert ([day.unconfirmed for day in found.days], found.per_day) == (each_day, per_day)


def test_with_no_traffic_there_is_no_rate():
    assert notified([], StoredStatus(), 7) == ([], None)
