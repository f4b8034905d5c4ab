"""Which records with addresses belong together."""

from collections import Counter

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddflow.cases.budget import USUAL_THRESHOLD
from oddflow.data.context import Ends
from oddflow.events.home import Home
from oddflow.triage import grouping
from oddflow.triage.findings import incident_of_group
from oddflow.triage.grouping import CROWD, FAN
from oddflow.triage.groups import MOST_KEPT, MOST_STEPS, Tally, commonest
from tests.support.traffic import FLOOD, noise, traffic
from tests.support.workers import HOST, OUTSIDER, SERVER, START, judge, judge_all, sent


def address(number):
    return f"100.{number >> 16 & 255}.{number >> 8 & 255}.{number & 255}"


def listed(engine, verdict):
    incident = incident_of_group(engine.triage.groups.get(verdict.incident).total, Home())
    return msgspec.structs.replace(incident, notify=incident.severity >= USUAL_THRESHOLD)


@pytest.mark.parametrize(
    ("ends", "most", "host"),
    [
        (lambda at: (address(at), SERVER), FAN + 1, SERVER),
        (lambda at: (address(at % 50), SERVER), FAN + 1 + 8, SERVER),
        (lambda at: (HOST, address(at)), FAN + 1, HOST),
        (lambda at: (HOST, address(at // 40)), FAN + 1, HOST),
        (lambda at: (address(at), address(at + 9000)), CROWD + 1, None),
    ],
    ids=["spoofed flood", "botnet", "spray", "slow spray", "all spoofed"],
)
def test_many_addresses_make_a_handful_of_groups(engine, ends, most, host):
    verdicts = judge_all(engine, [sent(FLOOD, *ends(at)) for at in range(3000)])
    assert len({each.incident for each in verdicts}) <= most
    widest = listed(engine, verdicts[-1])
    assert (widest.host, widest.notify) == (host, host is not None)


def test_a_new_address_that_floods_is_a_new_incident_even_in_a_spoofed_flood(engine):
    first, second = (judge_all(engine, [sent(FLOOD, each)] * 100)[0] for each in (OUTSIDER, "203.0.113.67"))
    assert first.incident != second.incident and listed(engine, second).notify
    mixed = [sent(FLOOD, "203.0.113.68" if at % 10 == 9 else address(at)) for at in range(3000)]
    newcomer = listed(engine, judge_all(engine, mixed)[-1])
    assert (newcomer.peers, newcomer.notify) == (["203.0.113.68"], True)


def test_a_spray_does_not_join_an_old_incident_that_it_looks_like(engine):
    old = judge_all(engine, [sent(FLOOD, HOST, SERVER)] * 2)[0]
    spray = judge_all(engine, [sent(FLOOD, HOST, f"10.0.9.{at}") for at in range(40)])
    assert old.incident not in {each.incident for each in spray}
    assert (listed(engine, old).notify, listed(engine, spray[-1]).notify) == (False, True)


def test_a_pairs_group_ends_when_it_has_been_quiet(engine):
    ids = [judge(engine, sent(FLOOD, time=START + 3600 * hours)).incident for hours in (0, 5, 10, 17, 16)]
    assert ids[0] == ids[1] == ids[2] != ids[3] == ids[4]


def test_a_record_without_addresses_has_no_host(engine):
    plain = listed(engine, judge(engine, {**FLOOD, "context": {"sensor": "east"}}))
    assert (plain.host, plain.peers, plain.notify) == (None, [], False)


def test_memory_is_bounded_and_what_cannot_be_stored_is_counted(engine, monkeypatch):
    monkeypatch.setattr(grouping, "MOST_HELD", 100)
    monkeypatch.setattr(grouping, "MOST_UNSAVED", 300)
    index = engine.triage.groups
    index.is_stored = True
    attack = judge_all(engine, [sent(FLOOD)] * 20)[0]
    judge_all(engine, [sent(FLOOD, address(at), address(at + 9000), at) for at in range(1000)])
    unsaved = [each.group.id for each in index.take_unsaved() if each.kind == "alert"]
    assert len(index.all()) <= 120 and len(unsaved) <= 300
    assert attack.incident in unsaved and len(unsaved) + index.dropped == 1001


def arrival(number, time=0.0, source=HOST):
    return time, 0.01, f"C{number}", Ends(source, SERVER, 80), True, True


def test_the_top_source_is_right_on_a_slow_stream():
    tally = Tally.of([arrival(at, source=address(at // 2)) for at in range(4 * MOST_KEPT)], 0)
    for at in range(400):
        tally += Tally.of([arrival(at, source=OUTSIDER if at % 4 == 0 else address(10_000 + at))], 0)
    assert (commonest(tally.sources)[0], tally.sources[OUTSIDER], len(tally.sources)) == (
        OUTSIDER,
        100,
        MOST_KEPT,
    )


@given(st.lists(st.lists(st.floats(0, 1e7), min_size=1, max_size=60), min_size=1, max_size=20))
def test_tallies_add_up(pieces):
    tally, count = Tally(0, 0), 0
    for times in pieces:
        tally += Tally.of([arrival(count + at, time) for at, time in enumerate(times)], 0)
        count += len(times)
    assert tally.timeline == Counter(int(time) // tally.step for times in pieces for time in times)
    assert max(tally.timeline) - min(tally.timeline) <= MOST_STEPS
    numbers = [int(each[1:]) for each in tally.record_ids.values()]
    assert numbers == sorted(numbers) and min(count, 10) <= len(numbers) <= 20
    assert numbers[0] == 0 and numbers[-1] >= 0.8 * (count - 1)


def test_the_alerts_of_one_pair_are_one_incident_however_unlike_and_a_near_miss_is_none(engine):
    assert len({each.incident for each in judge_all(engine, list(map(sent, noise(50))))}) == 1
    judge_all(engine, [sent(each, address(at)) for at, each in enumerate(traffic(500, label="normal"))])
    assert "near-miss" not in {held.total.kind for held in engine.triage.groups.all()}
