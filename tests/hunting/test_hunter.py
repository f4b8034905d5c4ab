import numpy as np
import pytest

from oddflow.data.errors import OddflowError
from oddflow.events.flows import HOME, OUTSIDE, UDP, Flow, Flows
from oddflow.events.home import CHATTER, NO_HOME
from oddflow.hunting.demo import FILE_SERVER, WORKSTATIONS
from oddflow.hunting.hunter import EVICTED
from tests.support.hunts import (
    DAY,
    HOST,
    HOUR,
    NOON,
    PEER,
    START,
    about,
    beacon,
    made_of,
    mixed,
    pipeline_after,
    quiet_day,
    small_pipeline,
    through,
)


def test_a_scan_far_larger_than_memory_evicts_no_beacon():
    slow, count = beacon(period=1800, jitter=0.1), 100_000
    scan = Flows.of([Flow(0, 0, HOST, 5000, "20.0.0.0", 443, 6, 2, 0, 0, id="probe")])[np.zeros(count, int)]
    scan.start[:], scan.dst_ip[:, 1] = (
        np.linspace(NOON + 60, NOON + 2 * HOUR, count),
        scan.dst_ip[:, 1] + np.arange(count, dtype="u8"),
    )
    pipeline = small_pipeline()
    through(pipeline, Flows.joined([quiet_day(), slow.flows, scan]).by_start())
    [incident], [sweep] = (
        about(pipeline.incidents(), slow),
        [each for each in pipeline.incidents() if "sweep" in each.behaviours],
    )
    assert incident.records == len(slow.flows) and set(incident.record_ids) <= slow.ids
    assert sweep.peer_count == count and pipeline.dropped[EVICTED] > count


def test_what_is_left_out_is_counted():
    pipeline, flow = small_pipeline(), Flow(NOON, 1, HOST, 5000, PEER, 443)
    chatter = [flow._replace(dst_ip=each, protocol=UDP) for each in ("224.0.0.251", "10.1.0.255", "fe80::1")]
    kept = flow._replace(dst_ip="203.0.113.255", protocol=UDP)
    through(pipeline, Flows.of([*chatter, kept, flow._replace(src_ip="192.0.2.1")]))
    assert pipeline.dropped == {CHATTER: 3, NO_HOME: 1} and pipeline.profiles(HOST)[0].connections == 1


@pytest.mark.parametrize(
    ("home", "marks", "host"),
    [
        (["10.0.0.0/8"], (-1, -1), None),
        ((), (HOME, OUTSIDE), "198.51.100.4"),
        (["198.51.100.0/24"], (OUTSIDE, HOME), "198.51.100.4"),
    ],
)
def test_home_is_what_was_given_or_else_marked(home, marks, host):
    flows, pipeline = beacon(host="198.51.100.4").flows, small_pipeline(home=home)
    flows.src_mark[:], flows.dst_mark[:] = marks
    through(pipeline, flows)
    assert [incident.host for incident in pipeline.incidents()] == [host] * bool(host)


def test_a_baseline_may_be_later_than_the_hunted_day():
    pipeline, attack = small_pipeline(), beacon()
    through(pipeline, quiet_day(START + 5 * DAY))
    pipeline.end_baseline()
    through(pipeline, mixed(quiet_day(), [attack]))
    assert [each.peers for each in pipeline.incidents() if each.notify] == [[PEER]]


def test_starting_to_use_the_file_server_is_no_alarm():
    visit = made_of(
        "benign", "10.1.0.200", [Flow(NOON, 9, "10.1.0.200", 5000, FILE_SERVER, 445, 6, 1, 2e4, 9e5)]
    )
    assert not any(incident.notify for incident in pipeline_after(visit).incidents())


def test_partitions_find_what_one_hunter_finds():
    attacks = [beacon(NOON + at, host, f"{30 + at % 4}.1.1.1") for at, host in enumerate(WORKSTATIONS)]
    parts, alone = (
        [pipeline_after(*attacks, partition=(index, 3)) for index in range(3)],
        pipeline_after(*attacks),
    )
    together = {each.incident.id: each[:2] for part in parts for each in part.reports()}
    assert together == {each.incident.id: each[:2] for each in alone.reports()}
    assert all(part.incidents() for part in parts) and sum(part.flows for part in parts) == alone.flows


def test_a_profile_says_what_a_host_uses_and_serves():
    pipeline = pipeline_after()
    assert {habit.port for habit in pipeline.profiles(HOST)[0].uses} == {53, 123, 443, 445}
    assert [(each.port, each.peers) for each in pipeline.profiles(FILE_SERVER)[0].serves] == [(445, 12)]
    assert pipeline.profiles("10.9.9.9") == [] and pipeline.profiles(HOST)[0] in pipeline.profiles()


def test_damaged_state_is_refused():
    with pytest.raises(OddflowError, match="cannot be read"):
        small_pipeline().restore(pipeline_after().to_bytes()[:-100])


def test_answers_to_a_multicast_are_no_port_scan():
    answers = [Flow(NOON + at, 0, HOST, 1900, FILE_SERVER, 40_000 + at, UDP, 1, 300, 0) for at in range(400)]
    probes = [each._replace(dst_port=each.dst_port - 39_000, src_bytes=0) for each in answers]
    found = [
        about(pipeline_after(attack := made_of("", HOST, rows)).incidents(), attack)
        for rows in (answers, probes)
    ]
    assert [[incident.behaviours for incident in each] for each in found] == [[], [["port-scan"]]]


def test_home_is_guessed_after_a_restart_without_the_blocks_that_were_given():
    attack, restarted = beacon(host="198.51.100.4"), small_pipeline()
    restarted.restore(through(small_pipeline(home=["172.31.0.0/16"]), quiet_day(START - DAY)).to_bytes())
    others = [beacon(NOON + at, "198.51.100.4", f"203.0.{at}.1") for at in range(5)]
    assert (
        about(through(restarted, mixed(attack.flows, others)).incidents(), attack)[0].host == "198.51.100.4"
    )
