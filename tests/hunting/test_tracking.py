"""Which findings are one incident."""

import numpy as np
from msgspec.structs import replace

from benchmarks.site import generated
from oddflow.events.flows import Flows
from oddflow.hunting.demo import WEB_SERVER
from oddflow.hunting.tracking import Tracker
from tests.support.hunts import (
    DAY,
    HOST,
    HOUR,
    NEIGHBOUR,
    NOON,
    OTHERS,
    PEER,
    START,
    about,
    beacon,
    flood,
    mixed,
    pipeline_after,
    quiet_day,
    small_pipeline,
    through,
)


def rng():
    return np.random.default_rng(0)


def test_a_beacon_that_uploads_is_one_incident():
    attack = beacon(period=120)
    attack.flows.src_bytes[:] = 1e6
    [incident] = about(pipeline_after(attack).incidents(), attack)
    assert set(incident.behaviours) == {"beacon", "upload"} and "It also" in incident.summary


def test_unrelated_events_on_one_host_are_incidents_of_their_own():
    chance = rng()
    attacks = (
        beacon(),
        generated.upload(chance, HOST, "203.0.113.77", NOON, total=1e8),
        generated.sweep(chance, HOST, [NEIGHBOUR, *OTHERS], NOON, port=445),
        generated.administration(chance, HOST, NEIGHBOUR, NOON + HOUR, port=445),
        generated.spraying(chance, HOST, OTHERS[:20], NOON + HOUR, port=445),
    )
    incidents = [each for each in pipeline_after(*attacks).incidents() if each.notify]
    assert sorted(each.behaviours[0] for each in incidents) == sorted(attack.kind for attack in attacks)


def test_a_scan_of_many_ports_on_many_hosts_is_one_incident():
    chance = rng()
    sweeps = [
        generated.sweep(chance, HOST, OTHERS[:40], NOON + port, port=port, period=1) for port in range(1, 31)
    ]
    [incident] = [each for each in pipeline_after(*sweeps).incidents() if each.notify]
    assert set(incident.behaviours) == {"sweep", "port-scan"}
    assert (incident.records, incident.peer_count, incident.port_count) == (1200, 40, 30)


def test_a_flood_and_a_guesser_stand_apart_from_the_background():
    attacks = (
        flood(NOON, [PEER]),
        generated.guessing(rng(), "203.0.113.9", WEB_SERVER, NOON, port=22, inbound=True),
    )
    incidents = [each for each in pipeline_after(*attacks).incidents() if each.host == WEB_SERVER]
    assert sorted((each.behaviours[0], each.notify) for each in incidents) == [
        ("background-scanning", False),
        ("guessing", True),
        ("odd-connections", True),
    ]
    assert incidents[-1].records < 1000


def test_guessers_that_are_many_are_background():
    chance = rng()
    attacks = [generated.guessing(chance, f"203.0.113.{at}", WEB_SERVER, NOON, port=22) for at in range(8)]
    incidents = [each for each in pipeline_after(*attacks).incidents() if each.host == WEB_SERVER]
    assert [each.behaviours for each in incidents] == [["background-scanning"]]


def test_a_beacon_that_lasts_for_days_is_one_incident_with_one_id():
    attack = generated.beacon(rng(), HOST, PEER, NOON, NOON + 3 * DAY, period=300)
    flows = mixed(Flows.joined([quiet_day(START + day * DAY) for day in range(4)]), [attack])
    live, at_once, told = small_pipeline(), small_pipeline(), {}
    for piece in flows.pieces(2000):
        through(live, piece)
        told |= {each.incident.id: each.incident for each in live.changes({}).reports}
    through(at_once, flows)
    [incident] = about([each.incident for each in at_once.reports()], attack)
    assert about(told.values(), attack) == [incident] and incident.records == len(attack.flows)
    assert live.changes({}).reports == []


def test_two_hosts_that_use_each_other_are_two_stories():
    there, back = (
        generated.administration(rng(), *ends, NOON) for ends in ((HOST, NEIGHBOUR), (NEIGHBOUR, HOST))
    )
    assert {each.host for each in pipeline_after(there, back).incidents() if each.notify} == {HOST, NEIGHBOUR}


def test_an_incident_that_takes_in_another_keeps_the_higher_peak():
    [found] = [
        each for each in pipeline_after(beacon()).hunter.tracker.by_id.values() if "beacon" in each.peaks
    ]
    calls, tracker = found.ranked[0], Tracker({})
    alerts = replace(calls, key="odd 1", summary="odd", theme="alerts", incident="i-1", alarms={"beacon": 5})
    tracker.add(replace(alerts, first=0, end=0), 0)  # too early to be joined
    assert tracker.add(calls, 0).id != "i-1"
    whole = tracker.add(replace(alerts, key="odd 2"), 0)
    assert list(tracker.by_id) == ["i-1"] and whole.peaks["beacon"] == calls.alarms["beacon"] > 5
