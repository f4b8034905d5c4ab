"""Cases from traffic, as people read them."""

from oddflow.hunting.demo import demo_site
from oddflow.pipeline.hunt import hunt_through
from tests.support.hunts import (
    DAY,
    HOST,
    NOON,
    OTHERS,
    START,
    about,
    beacon,
    calls,
    mixed,
    quiet_day,
    small_pipeline,
    through,
)


def test_an_intrusion_is_told_once_and_in_order():
    logs, baseline = demo_site(START).as_logs()
    outcome = hunt_through(small_pipeline(), [*baseline, *logs])
    case = outcome.cases[0]
    assert case.title == "WS-04 and WS-09: discovery, lateral movement, C2 and exfiltration"
    assert (case.users, [each.address for each in case.hosts]) == (
        ["user4", "user9"],
        ["10.1.0.104", "10.1.0.109"],
    )
    places = [case.summary.index(words) for words in ("regular intervals", "sweeps", "logs in", "uploads")]
    assert places == sorted(places) and case.incident_count == 4
    assert {each.case for each in outcome.incidents if each.notify} == {
        each.id for each in outcome.cases if each.notify
    }
    assert [each.host_count for each in outcome.cases if "192.0.2.44" in each.title] == [12]


def test_spoofed_sources_and_an_old_infection_silence_nothing():
    spoofed = [
        calls(
            "sweep",
            NOON - DAY + at,
            OTHERS[:20],
            22,
            sent=0,
            received=0,
            host=f"10.9.{at // 250}.{at % 250 + 1}",
        )
        for at in range(1000)
    ]
    old, new = beacon(START - DAY, HOST), beacon(NOON, "10.1.0.105", "203.0.113.99", period=900)
    pipeline = through(small_pipeline(conversations=32_768), mixed(quiet_day(START - DAY), [old, *spoofed]))
    through(pipeline, mixed(quiet_day(), [new]))
    outcome = pipeline.outcome()
    assert about(outcome.incidents, new)[0].notify and sum(case.notify for case in outcome.cases) <= 3
