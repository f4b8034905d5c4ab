"""Flows shared out over JetStream, with real consumers on one PostgreSQL."""

import pytest

from oddflow.events.flows import Flows
from oddflow.hunting.demo import demo_site
from tests.support.drills import lose_a_partition
from tests.support.hunts import small_pipeline, through


@pytest.fixture(scope="module")
def site():
    baseline, day, names = demo_site()
    return Flows.joined([baseline, day]), names


def test_three_consumers_with_one_killed_find_what_one_process_does(tmp_path, site):
    flows, names = site
    alone = through(small_pipeline(), flows, names)
    counted, incidents, notified = lose_a_partition(tmp_path, flows, names)
    assert counted == len(flows) and notified and set(notified.values()) == {1}
    expected, found = (
        {(each.host, *each.behaviours) for each in some if each.notify}
        for some in (alone.incidents(), incidents)
    )
    assert len(expected) >= 5 and found == expected
