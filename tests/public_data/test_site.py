"""The benchmark site itself: a measure that flatters or loses an attack would mislead every table."""

import numpy as np
import pytest

from benchmarks.site import BACKGROUNDS, DAY_END, DAY_START, START, compose, on_top, write_zeek
from oddflow.data.incidents import Incident, moment
from tests.support.logs import read_flows


@pytest.fixture(autouse=True)
def _needs_the_logs(data_file):
    data_file("njrat.conn.log")


def incident(severity, host="10.1.0.9", **fields):
    fields = {"peers": [], "ports": [], "behaviours": ["beacon"], "notify": severity >= 5} | fields
    times = {"first_seen": moment(DAY_START), "last_seen": moment(DAY_END)}
    return Incident(id="i", severity=severity, host=host, summary="", records=1, **times, **fields)


@pytest.mark.parametrize("background", BACKGROUNDS)
def test_a_seed_gives_one_site_with_fifteen_attacks_in_its_day(background):
    site = compose(1, background)
    assert len({attack.name for attack in site.attacks}) == 15
    assert site.baseline.start[0] >= START and site.baseline.start[-1] < DAY_START <= site.day.start[0]
    assert (np.diff(site.day.start) >= 0).all() and site.day.start[-1] < DAY_END
    assert len(site.day) - len(site.clean_day) == len(set().union(*(attack.ids for attack in site.attacks)))
    assert site.day.id.tolist() == compose(1, background).day.id.tolist()
    assert site.day.id.tolist() != compose(2, background).day.id.tolist()


def test_the_written_log_reads_back(tmp_path):
    day = compose(0).day
    read = read_flows(write_zeek(day, tmp_path / "conn.log"))[0]
    for column in ("id", "src_ip", "dst_ip", "dst_port", "protocol", "state", "src_bytes", "dst_packets"):
        np.testing.assert_array_equal(getattr(read, column), getattr(day, column), column)


def test_an_attack_is_on_top_with_an_incident_of_its_own_and_few_above_it():
    first, second, third = attacks = compose(0).attacks[:3]
    incidents = [
        *(incident(7) for _ in range(6)),
        incident(8, first.host, record_ids=[*first.ids][:20]),
        incident(7, second.host, peers=[*second.peers], ports=[*second.ports]),
        incident(9, third.host, record_ids=[*third.ids], behaviours=["background-scanning"], notify=False),
    ]
    outcome = on_top(incidents, attacks)
    assert (outcome.on_top, outcome.notifying) == ([first.name], [first.name, second.name])
    assert (outcome.benign_notifications, outcome.notifications) == (6, 8)
    assert len(on_top(incidents, [first, first]).on_top) == 1
