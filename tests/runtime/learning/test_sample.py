from dataclasses import replace

import numpy as np
import pytest

from benchmarks.site import START
from oddflow.data import addresses
from oddflow.data.incidents import Incident, moment
from oddflow.data.kdd import LOGS
from oddflow.data.times import HOUR
from oddflow.events.flows import Flow, Flows
from oddflow.runtime.learning import sample as sample_module
from oddflow.runtime.learning.known import KnownIncidents
from oddflow.runtime.learning.sample import TrafficSample


@pytest.fixture(autouse=True)
def _small(monkeypatch):
    monkeypatch.setattr(sample_module, "MOST_ROWS", 2400)


def feed(sample, hour, count, peer="192.0.2.1", port=443):
    one = Flows.of([Flow(0, 1, "10.0.0.1", 50_000, peer, port)])
    flows = replace(one[np.zeros(count, int)], start=START + HOUR * (hour + np.arange(count) / count))
    sample.add(flows, lambda kept: np.zeros((kept.sum(), len(LOGS.numeric))))


def incident(hour, peers, ports, **more):
    times = {"first_seen": moment(START + hour * HOUR), "last_seen": moment(START + (hour + 1) * HOUR)}
    about = {"severity": 9, "notify": True, "behaviours": [], "summary": "", "records": 1}
    return Incident(id="i-1", host="10.0.0.1", peers=peers, ports=ports, **times, **about, **more)


def test_busy_hours_weigh_as_much_as_their_traffic_and_a_flood_displaces_no_other_hour():
    sample = TrafficSample()
    for hour in range(24):
        feed(sample, hour, 4000 if hour % 2 else 1000)
    feed(sample, 24, 500_000, peer="203.0.113.9")
    rows = KnownIncidents([incident(24, ["203.0.113.9"], [443])], []).innocent(sample)
    assert (
        set(addresses.to_texts(rows.flows.dst_ip)) == {"192.0.2.1"}
        and 1000 < len(rows) <= len(sample) <= 2400
    )
    assert np.mean(rows.flows.start // HOUR % 2) == pytest.approx(0.8, abs=0.04)


def test_an_incident_with_more_peers_than_it_lists_takes_out_its_port_while_it_ran():
    sample = TrafficSample()
    for hour, peer, port in (
        (0, "10.0.1.1", 445),
        (5, "10.0.1.2", 445),
        (5, "10.0.1.3", 445),
        (5, "10.0.1.3", 80),
    ):
        feed(sample, hour, 10, peer, port)
    rows = KnownIncidents([incident(5, ["10.0.1.2"], [445], peer_count=200)], []).innocent(sample)
    kept = set(zip(addresses.to_texts(rows.flows.dst_ip), rows.flows.dst_port.tolist(), strict=True))
    assert kept == {("10.0.1.1", 445), ("10.0.1.3", 80)}


def test_a_ruled_attack_outlives_the_week_and_a_restart():
    sample, ruled = TrafficSample(), incident(0, ["203.0.113.9"], [443], status="attack")
    feed(sample, 0, 30, peer="203.0.113.9")
    sample.pin([ruled])
    for hour in range(1, 200):
        feed(sample, hour, 20)
    sample = sample.copy()
    sample.pin([ruled])
    assert sample.rows().flows.start.min() >= START + 32 * HOUR
    assert len(KnownIncidents([ruled], []).attacks(sample, LOGS)["i-1"]) == 30


def test_a_wrong_date_neither_ends_nor_halts_learning():
    sample = TrafficSample()
    for hour in (0, 1, 90_000, 2, 3, -90_000, 4, 5):
        feed(sample, hour, 1 if abs(hour) > 10 else 60)
    assert 5.9 < sample.seconds / HOUR < 8.1
