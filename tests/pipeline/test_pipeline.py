"""What is found follows from the traffic: not from how it is cut, how often anyone looks, or a wrong date."""

from dataclasses import replace
from functools import cache
from itertools import chain

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddflow.data.keyed import Table
from oddflow.events import arrow
from oddflow.events.events import Events
from oddflow.events.flows import POSTED, Flow, Flows
from oddflow.events.protocols.dns import Dns
from oddflow.hunting.demo import demo_site
from oddflow.hunting.hunter import Rules
from oddflow.pipeline.pipeline import NO_CLOCK, Pipeline
from oddflow.sources.sensors.reader import SensorReader
from tests.support import exporters
from tests.support.hunts import (
    DAY,
    HOST,
    HOUR,
    NOON,
    PEER,
    START,
    beacon,
    examples,
    made_of,
    mixed,
    names_of,
    pipeline_after,
    quiet_day,
    small_pipeline,
)

YEAR = 365 * DAY
ATTACKS = [
    each
    for name, each in examples().items()
    if name in ("Beacon", "Sweep", "Guessing", "TunnelDomain", "Upload")
]


@cache
def two_days():
    """In whole microseconds, as sensors give times."""
    flows = mixed(Flows.joined([quiet_day(START - DAY), quiet_day()]), ATTACKS)
    return arrow.from_bytes(arrow.to_bytes(Events(flows, Dns.of(names_of(ATTACKS)))))


def notifying(pipeline, shift=0):
    return {
        (each.host, *each.behaviours, round(each.first_seen.timestamp() - shift))
        for each in pipeline.incidents()
        if each.notify
    }


def fed(*parts):
    pipeline = small_pipeline()
    for events in parts:
        pipeline.step(events)
        pipeline.pause(0)
    return pipeline


@cache
def at_once():
    return fed(two_days())


def shifted(flows, seconds):
    return replace(flows, start=flows.start + seconds)


@settings(max_examples=8)
@given(st.lists(st.floats(START + 8 * HOUR, START + DAY), min_size=5, max_size=25), st.integers(0, 25))
def test_looks_pauses_and_a_restart_change_nothing(cuts, restart):
    pipeline, stored, provisional = small_pipeline(), {}, {}
    for at, events in enumerate(two_days().cut(sorted(cuts))):
        pipeline.step(events)
        if at == restart:
            saved, pipeline = pipeline.to_bytes(), small_pipeline()
            pipeline.restore(saved)
        pipeline.pause(0)
        reports, provisional, replaced = pipeline.changes(provisional)
        stored = {key: each for key, each in stored.items() if key not in replaced}
        stored |= {each.incident.id: each.incident for each in reports}
    assert stored == {each.incident.id: each.incident for each in at_once().reports()}
    assert len(notifying(at_once())) >= 4


@pytest.mark.parametrize("names_in_time", [0, 76, 300])
def test_a_tunnel_is_one_incident_though_its_dns_log_lags(names_in_time):
    site = demo_site(START)
    names = Dns.of(sorted(site.queries))
    pipeline = fed(Events(site.flows, names[:names_in_time]), Events(names[names_in_time:]))
    assert [each.records for each in pipeline.incidents() if "dns-tunnel" in each.behaviours] == [908]


@pytest.mark.parametrize("wrong", [START + 12 * YEAR, 0, START + 9 * DAY, START - 9 * DAY])
def test_a_row_with_a_wrong_date_every_half_hour_changes_nothing(wrong):
    """It is one of the beacon's own, too."""
    pieces = two_days().cut(np.arange(START - DAY, START + DAY, HOUR / 2))
    strays = [
        Events(Flows.of([Flow(wrong + at, 1, HOST, 5000, PEER, 443, 6, 1, 600, 300)]))
        for at in range(len(pieces))
    ]
    pipeline = fed(*chain(*zip(pieces[1:], strays, strict=False)))
    assert {each[:2] for each in notifying(pipeline)} >= {each[:2] for each in notifying(at_once())}
    assert pipeline.clocks.main[["time", "history"]] == at_once().clocks.main[["time", "history"]]
    assert pipeline.outcome().threshold == at_once().outcome().threshold
    assert pipeline.clocks.strays == len(pieces) - 1


@pytest.mark.parametrize("shift", [-YEAR, 12 * YEAR, -20 * DAY])
def test_a_sensor_with_another_clock_is_judged_as_if_it_were_alone(shift):
    other = Events(*(shifted(table, shift) for table in two_days().tables))
    cuts = np.arange(START - DAY + HOUR, START + DAY, HOUR)
    pipeline = fed(*chain(*zip(two_days().cut(cuts), other.cut(cuts + shift), strict=True)))
    assert notifying(at_once()) <= notifying(pipeline) & notifying(pipeline, shift)
    assert (
        pipeline.clocks.strays == len(other) and pipeline.clocks.main["time"] == at_once().clocks.main["time"]
    )


def test_a_folder_of_older_logs_leaves_the_calibration_alone():
    first, second = two_days().cut([NOON - HOUR])
    pipeline = fed(first, *(Events(quiet_day(START - day * DAY)) for day in (99, 98, 97)), second)
    assert notifying(pipeline) == notifying(at_once()) and pipeline.clocks.main["time"] > NOON


def test_a_row_from_1970_does_not_take_the_baseline():
    stray = made_of("stray", HOST, [Flow(1, 0, HOST, 5000, "192.0.2.9", 443)])
    assert notifying(pipeline_after(*ATTACKS, stray)) == notifying(pipeline_after(*ATTACKS))


def test_a_real_gap_keeps_the_history():
    pipeline = fed(Events(quiet_day(START - 9 * DAY)), Events(mixed(quiet_day(), [beacon()])))
    assert pipeline.clocks.strays == 0 and pipeline.clocks.main["history"] == pytest.approx(
        49 * HOUR, abs=HOUR
    )


def test_rows_with_ever_new_wrong_dates_are_counted():
    dates = np.random.default_rng(0).uniform(0, START / 2, 300)
    wrong = Flows.of([Flow(date, 0, HOST, 5000, PEER, 80) for date in dates])
    pipeline = fed(two_days(), Events(wrong))
    assert notifying(pipeline) == notifying(at_once()) and pipeline.dropped[NO_CLOCK] > 200


def test_one_way_records_wait_until_their_source_has_been_silent_for_twenty_minutes():
    [records] = (
        SensorReader().read(exporters.nfdump_json(exporters.one_way(beacon().flows[:1])).encode()).tables
    )
    pipeline = small_pipeline()
    pipeline.step(Events(records), 1000)
    pipeline.pause(1000)
    pipeline.pause(1000 + 1199)
    assert (pipeline.flows, pipeline.unpaired, pipeline.gives_up_at) == (0, 2, 2200)
    pipeline.pause(2200)
    assert (pipeline.flows, pipeline.unpaired) == (1, 0)


def test_a_new_field_in_a_summary_keeps_what_was_saved():
    old, new = (Table(fields, 8) for fields in ([("a", "u4"), ("gone", "f8")], [("new", "u1"), ("a", "u8")]))
    at = old.place(np.array([5, 9], np.uint64))
    old.rows["a"][at] = 3, 4
    new.restore(old.to_bytes())
    assert new.find(np.array([9], np.uint64)).tolist() == [(9, 0, 4)]


def test_posted_records_never_decide_what_is_home():
    flood = Flows.of([Flow(NOON + at, 1, PEER, 5000, f"198.51.100.{at}", 80) for at in range(100)])
    flood.sensor[:] = POSTED
    pipeline = fed(Events(flood, is_last=True))
    assert pipeline.flows == 100 and not pipeline.rules.home.guess


def test_a_log_waits_for_a_clear_home_but_a_posted_record_does_not():
    kept, call = [], Flow(NOON, 1, "198.51.100.4", 5000, PEER, 443, 6, 1, 600, 300)
    pipeline = Pipeline(Rules(conversations=4096), keep=lambda table, _: kept.extend(table.src_port.tolist()))
    flows = Flows.of([call, call._replace(src_port=5001)])
    flows.sensor[1] = POSTED
    pipeline.step(Events(flows))
    pipeline.pause(0)
    assert (kept, pipeline.waiting) == ([5001], 1)
    pipeline.pause()
    assert (kept, pipeline.waiting, pipeline.rules.home.guess) == ([5001, 5000], 0, "198.51.100.0/24")
