import re

import numpy as np
import pytest

from benchmarks.site import generated
from oddflow.data.addresses import from_texts
from oddflow.events.protocols.dns import Query
from oddflow.hunting.demo import RESOLVER, WORKSTATIONS
from tests.support.hunts import (
    DAY,
    HOST,
    NOON,
    PEER,
    about,
    beacon,
    mixed,
    pipeline_after,
    quiet_day,
    small_pipeline,
    through,
)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"period": 70}, r"UTC, about every (69|70|71) s"),
        ({"period": 1800, "jitter": 0.2}, r"about every (29|30|31) minutes"),
        ({"period": 600, "jitter": 0.1, "burst": 6}, r"in bursts about every 10 minutes"),
        ({"period": 300, "failing": True}, r"100% of the calls got no answer"),
    ],
)
def test_it_notifies_and_says_how(settings, said):
    attack = beacon(**settings)
    [incident] = about(pipeline_after(attack).incidents(), attack)
    assert incident.notify and re.search(said, incident.summary), incident.summary


def test_a_few_steady_calls_weigh_more_than_as_many_loose_ones():
    def severity(jitter):
        attack = generated.beacon(
            np.random.default_rng(0), HOST, PEER, NOON, NOON + 720, period=60, jitter=jitter
        )
        return about(pipeline_after(attack).incidents(), attack)[0].severity

    assert severity(0.1) > severity(0.6) + 0.5


def test_a_peer_that_many_hosts_call_ranks_lower():
    alone, *others = (beacon(NOON + at, host) for at, host in enumerate(WORKSTATIONS))
    [rare], [common] = (about(pipeline_after(alone, *more).incidents(), alone) for more in ([], others))
    assert common.severity <= rare.severity - 1.5
    assert "No other host talks" in rare.summary and "other hosts talk" in common.summary


def test_it_is_followed_across_the_addresses_of_one_name():
    attack = beacon(period=900)
    peers = [f"203.0.{at}.7" for at in range(len(attack.flows))]
    attack.flows.dst_ip[:] = from_texts(peers)
    assert about(pipeline_after(attack).incidents(), attack) == []
    for time, peer in zip(attack.flows.start, peers, strict=True):
        attack.names.append(Query(time - 0.1, HOST, RESOLVER, "c2.example", (peer,)))
    [incident] = about(pipeline_after(attack).incidents(), attack)
    assert "c2.example:443" in incident.summary and set(incident.names.values()) == {"c2.example"}
    assert incident.records == len(peers) and len(incident.peers) > 5


def test_rows_that_come_late_do_not_hide_it():
    attack, pipeline = beacon(), small_pipeline()
    flows = mixed(quiet_day(), [attack])
    through(pipeline, flows[np.argsort(flows.start + np.random.default_rng(0).exponential(30, len(flows)))])
    [incident] = about(pipeline.incidents(), attack)
    assert incident.notify and incident.records == len(attack.flows)


def test_a_beacon_of_a_few_calls_a_day_shows_within_a_week():
    attack, pipeline = beacon(period=900, jitter=0.1), small_pipeline()
    attack.flows.start[:] = NOON + (attack.flows.start - NOON) * 16  # every four hours
    through(pipeline, mixed(quiet_day(NOON - 3 * DAY), [attack]))
    assert [each.behaviours for each in about(pipeline.incidents(), attack)] == [["beacon"]]
