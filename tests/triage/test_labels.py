"""A label settles what it names, and no more."""

import time

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddflow.data.records import convert_record
from oddflow.engine import Engine, Policy
from oddflow.triage.labels import LEAST_RECORDS, LEAST_RECORDS_OF_SITE
from tests.support.traffic import BACKUP, FLOOD, SCAN, WEB, fit, traffic
from tests.support.workers import HOST, OUTSIDER, SERVER, START, judge, judge_all, rule, sent


def status(engine, verdict):
    return engine.triage.groups.get(verdict.incident).status


@pytest.mark.parametrize("other", [{"service": "netbios_ssn"}, {"protocol_type": "udp"}])
@pytest.mark.parametrize("terms", [{}, {"widen": ["host", "peer", "port"]}])
def test_a_normal_never_reaches_another_protocol_or_service(engine, other, terms):
    for stray in (sent(BACKUP), {**BACKUP, "context": None}):
        rule(engine, judge(engine, stray).incident, "normal", **terms)
        assert not judge(engine, stray).anomaly
        assert judge(engine, {**stray, **other}).anomaly


@pytest.mark.parametrize(
    ("widen", "covered"),
    [([], ""), (["host"], "h"), (["peer"], "p"), (["port"], "n"), (["host", "port"], "hn")],
)
def test_a_label_covers_its_host_peer_and_port_until_it_is_widened(engine, widen, covered):
    rule(engine, judge(engine, sent(BACKUP, HOST, OUTSIDER)).incident, "normal", widen=widen)
    others = {
        "h": sent(BACKUP, "10.0.8.6", OUTSIDER),
        "p": sent(BACKUP, HOST, "203.0.113.67"),
        "n": sent(BACKUP, HOST, OUTSIDER, port=81),
        "-": {**BACKUP, "context": None},
    }
    assert not judge(engine, sent(BACKUP, HOST, OUTSIDER)).anomaly
    assert "".join(name for name, record in others.items() if not judge(engine, record).anomaly) == covered


@pytest.mark.parametrize("ruling", ["normal", "attack"])
def test_an_audit_label_changes_no_verdict(engine, ruling):
    judge_all(engine, [sent(FLOOD)] * 3000)
    sample = next(held for held in engine.triage.groups.all() if held.group.draw)
    rule(engine, sample.group.id, ruling)
    verdict = judge(engine, sent(FLOOD))
    assert (sample.status, verdict.anomaly, verdict.feedback) == (ruling, True, None)
    assert status(engine, verdict) == "open"


@pytest.mark.parametrize(("scope", "insider_is"), [("10.0.8.0/24", "normal"), ("192.0.2.0/24", "open")])
def test_a_scope_closes_only_what_it_holds(engine, scope, insider_is):
    floods = [sent(FLOOD, HOST), sent(FLOOD, OUTSIDER)]  # their victim is in the block too
    insider, outsider, *_ = judge_all(engine, floods * 50)
    rule(engine, insider.incident, "normal", scope=[scope])
    assert (status(engine, insider), status(engine, outsider)) == (insider_is, "open")
    assert [each.anomaly for each in judge_all(engine, floods)] == [insider_is == "open", True]


@pytest.mark.parametrize("ruling", ["normal", "attack"])
def test_a_ruled_group_takes_no_new_peer(engine, ruling):
    spray = [sent(FLOOD, HOST, f"203.0.113.{at}") for at in range(100)]
    ruled = judge_all(engine, spray)[-1]
    rule(engine, ruled.incident, ruling)
    assert judge(engine, spray[50]).incident == ruled.incident
    new = judge(engine, sent(FLOOD, HOST, "198.51.100.1"))
    assert new.anomaly and new.incident != ruled.incident and status(engine, new) == "open"


def test_an_attack_label_leaves_look_alikes_of_other_hosts_alone(engine):
    rule(engine, sent(WEB, HOST, OUTSIDER), "attack")
    others = [sent(WEB, "10.0.8.6", OUTSIDER), sent(WEB, HOST, SERVER)]
    assert [each.anomaly for each in judge_all(engine, [sent(WEB, HOST, OUTSIDER), *others])] == [
        True,
        False,
        False,
    ]


@pytest.mark.parametrize(
    ("record", "allowed"),
    [(sent(BACKUP), LEAST_RECORDS), ({**BACKUP, "context": None}, LEAST_RECORDS_OF_SITE)],
)
def test_a_normal_lapses_when_the_behaviour_outgrows_it(engine, record, allowed):
    first = judge(engine, record)
    label = rule(engine, first.incident, "normal")
    verdicts = judge_all(engine, [record] * (allowed + 300))
    assert [each.anomaly for each in verdicts] == [False] * allowed + [True] * 300
    assert engine.triage.history[label.id].lapsed and engine.triage.effects.unsaved[label.id] == allowed
    assert (verdicts[-1].incident, status(engine, first)) == (first.incident, "open")


def test_a_normal_holds_for_ever_at_the_rate_that_was_ruled(engine):
    rule(engine, judge(engine, sent(BACKUP)).incident, "normal")
    steady = [sent(BACKUP, time=START + 60 * minute) for minute in range(5 * LEAST_RECORDS)]
    assert not any(each.anomaly for each in judge_all(engine, steady))


def test_a_new_model_does_not_change_how_far_a_label_reaches():
    normal = [record for record in traffic(600, label="normal") if record["service"] != "ssh"]
    narrow = [{**record, "src_bytes": 300 + at % 9} for at, record in enumerate(normal)]
    before, after = (Engine(fit(records), Policy(frozen=True)) for records in (normal, narrow))
    rule(before, sent(BACKUP), "normal")
    after.triage.take_over(before.triage)
    sizes = [sent(BACKUP, src_bytes=BACKUP["src_bytes"] * 1.1**step) for step in range(60)]
    reached = [[bool(each.feedback) for each in judge_all(engine, sizes)] for engine in (before, after)]
    assert reached[0] == reached[1] and reached[0][1] and not reached[0][-1]
    assert after.triage.space.scales["src_bytes"] > 2 * before.triage.space.scales["src_bytes"]


RECORDS = st.builds(
    sent,
    st.sampled_from([FLOOD, SCAN, BACKUP, WEB]),
    st.sampled_from([OUTSIDER, *(f"10.0.8.{at}" for at in range(6))]),
    st.sampled_from([SERVER, *(f"198.51.100.{at}" for at in range(6))]),
    time=st.sampled_from([START, START + 10, START + 86400]),
)
STREAMS = st.lists(st.tuples(RECORDS, st.sampled_from([1, 2, 15, 150])), min_size=1, max_size=25).map(
    lambda runs: [record for record, times in runs for _ in range(times)]
)


@settings(max_examples=25)
@given(STREAMS, st.integers(1, 300), st.sampled_from(["normal", "attack"]))
def test_batching_changes_nothing_and_an_undo_is_exact(shipped, stream, size, ruling):
    whole, cut, unlabelled = (Engine(shipped, Policy()) for _ in range(3))
    label = whole.triage.draft(convert_record(stream[0]), ruling, widen=["peer"])
    for engine in (whole, cut):
        engine.triage.apply([label])
    pieces = [
        verdict for at in range(0, len(stream), size) for verdict in judge_all(cut, stream[at : at + size])
    ]
    assert judge_all(whole, stream) == pieces
    judge_all(unlabelled, stream)
    whole.triage.apply([msgspec.structs.replace(label, undone=time.time())])
    undone, never = (
        [(each.anomaly, each.score) for each in judge_all(one, stream)] for one in (whole, unlabelled)
    )
    assert undone == never and not any(held.label for held in whole.triage.groups.all())


def test_a_label_that_is_widened_reaches_only_alerts_like_its_example(engine):
    unlike = {"root_shell": 1, "src_bytes": 1e8, "num_root": 500, "hot": 30}
    [incident] = {each.incident for each in judge_all(engine, [sent(FLOOD), sent(FLOOD, **unlike)])}
    rule(engine, incident, "normal", widen=["peer"])
    assert not judge(engine, sent(FLOOD, "10.0.8.6")).anomaly
    assert judge(engine, sent(FLOOD, "10.0.8.6", **unlike)).anomaly
