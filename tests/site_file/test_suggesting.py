import pytest

from oddflow.site_file.suggesting import suggestions
from tests.support.workers import HOST, START, hunted

DAY = 86400  # the first is a Monday


def scans(days, **fields):
    usual = {"behaviours": ["sweep"], "direction": "internal", "peer_count": 300}
    return [hunted(day, START + day * DAY, **usual | fields) for day in days]


@pytest.mark.parametrize(
    ("days", "when"),
    [
        ([0, 3, 7, 10], "every Monday and Thursday"),
        (range(8), "every day"),
        ([0, 1, 2, 3, 4, 7, 8], "every weekday"),
        ([0, 1, 9], "on 3 of 10 days"),
    ],
)
def test_a_habit_is_suggested_with_its_days(days, when):
    [found] = suggestions(scans(days) + scans(days, behaviours=["lateral-movement"]))
    assert found.sentence == f"{HOST} scans the site {when}."
    assert found.entry == f'[[hosts]]\naddress = "{HOST}"\nroles = ["scanner"]\n'


def test_nothing_is_suggested_of_a_few_days_or_of_an_attacker():
    assert suggestions(scans([0, 1, 2])) == suggestions([*scans(range(9)), hunted(99, status="attack")]) == []
