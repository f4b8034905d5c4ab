"""Flows shared out over JetStream, with real consumers on one PostgreSQL."""

import pytest

from oddflow.events.flows import Flows
from oddflow.hunting.demo import demo_site
from tests.support.drills import lose_a_partition
from tests.support.hunts import small_pipeline, through
from tests.support.mmdb import mmdb


@pytest.fixture(scope="module")
def site():
    baseline, day, names = demo_site()
    return Flows.joined([baseline, day]), names


def test_three_consumers_with_one_killed_find_what_one_process_does(tmp_path, site):
    flows, names = site
    alone = through(small_pipeline(), flows, names)
    counted, incidents, notified = lose_a_partition(
        tmp_path, flows, names, consuming=("--mmdb", mmdb(tmp_path, "192.0.0.0/4", "Example Net"))
    )
    assert counted == len(flows) and notified and set(notified.values()) == {1}
    expected, found = (
        {(each.host, *each.behaviours) for each in some if each.notify}
        for some in (alone.incidents(), incidents)
    )
    assert len(expected) >= 5 and found == expected
    assert {each.case for each in incidents if each.notify} <= {case for case, _ in notified}
    assert len({each.case for each in incidents}) == len(alone.outcome().cases)
    assert "Example Net" in {facts.owner for each in incidents for facts in each.peer_facts.values()}
