"""What a host usually does, and what it is said to have done."""

import pytest

from oddflow.hunting.demo import WEB_SERVER
from tests.support.hunts import HOST, NEIGHBOUR, NOON, PEER, beacon, calls, examples, pipeline_after


def habits(pipeline, host):
    [profile] = pipeline.profiles(host)
    return set(profile.uses), set(profile.serves)


@pytest.fixture(scope="module")
def quiet():
    return pipeline_after()


@pytest.mark.parametrize("name", ["Sweep", "PortScan", "Guessing", "Spraying", "ManySessions", "Beacon"])
def test_an_attack_is_no_habit_of_its_host_or_of_its_victim(quiet, name):
    attacked = pipeline_after(beacon(port=4444) if name == "Beacon" else examples()[name])
    assert habits(quiet, HOST)[0] and attacked.incidents()
    for host in (HOST, NEIGHBOUR):
        assert habits(attacked, host) == habits(quiet, host)


def test_a_victim_is_not_said_to_do_what_was_done_to_it():
    guessing = calls("guessing", NOON, [WEB_SERVER] * 3000, 22, gap=0.02, host=PEER, sent=1500)
    [incident] = (each for each in pipeline_after(guessing).incidents() if "guessing" in each.behaviours)
    assert incident.summary.endswith("The host also is flooded with connections.")
