"""The stored incidents, on SQLite and PostgreSQL."""

import asyncio
import time

import pytest

from oddflow.data.incidents import HostProfile, moment
from oddflow.events.flows import STATES, Flow, Flows
from oddflow.runtime.labelling import ConflictError
from oddflow.store import outbox, retention
from oddflow.triage.drafting import Terms
from oddflow.triage.grouping import CAPACITY
from oddflow.triage.labels import LEAST_RECORDS
from oddflow.triage.triage import RETENTION_SECONDS
from tests.support.hunts import through
from tests.support.traffic import BACKUP, FLOOD, SCAN, WEB, noise
from tests.support.workers import HOST, OUTSIDER, SERVER, START, hunted, sent

DAY = 86400
FLOODED = {"host": SERVER, "ports": [80], "direction": "inbound", "behaviours": ["guessing"]}


def test_filters_sorting_and_paging(start, state):
    worker = start(state)
    sweep = {"behaviours": ["sweep", "guessing"], "peers": ["10.0.9.1", "2001:db8::7"]}
    worker.hunt(
        a := hunted(1, names={OUTSIDER: "Updates.Example_1.net"}),
        b := hunted(2, START + DAY, severity=5.0, host="10.0.7.7", **sweep),
    )
    flood = worker.judge([sent(FLOOD, time=START + 2 * DAY + at / 10) for at in range(500)])[0].incident
    demo = worker.judge([sent(FLOOD, time=START + 3 * DAY, synthetic=True)] * 900)[0].incident
    a, b = a.id, b.id
    worker.rule(b, "attack")
    for filters, expected in (
        ({}, [demo, flood, b, a]),
        ({"sort": "severity"}, [flood, a, b, demo]),
        ({"limit": 2, "offset": 1}, [flood, b]),
        ({"status": "attack"}, [b]),
        ({"behaviour": "guessing"}, [b]),
        ({"notify": False}, [b]),
        ({"address": OUTSIDER}, [demo, flood, a]),
        ({"address": "10.0.8.0/28"}, [a]),
        ({"address": "2001:db8::/32"}, [b]),
        ({"host": SERVER, "status": "open"}, [demo, flood]),
        ({"text": "updates.example_"}, [a]),
        ({"text": "%"}, []),
        ({"text": b}, [b]),
        ({"since": START + 3000, "until": START + DAY}, [b, a]),
    ):
        assert worker.ids(**filters) == expected, filters
    shown = start(state).incident(flood)
    assert (shown.first_seen, sum(shown.timeline.records)) == (moment(START + 2 * DAY), 500)
    assert shown.summary.startswith(
        f"{OUTSIDER} made 500 odd connections to {SERVER} on port 80 (HTTP) in 50 s"
    )
    assert worker.queries.search.totals()[:2] == (3, 3)
    assert worker.queries.search.notified_by_day(9, START + 9 * DAY) == [
        (START, 1, 1),
        (START + 2 * DAY, 1, 1),
    ]

    quiet = HostProfile("10.0.0.1", moment(0), moment(1), 5, 0, 0)
    hosts = asyncio.run(worker.queries.hosts([quiet], None, None, 10, 0)).items
    assert [(each.address, each.open_incidents, each.behaviours) for each in hosts] == [
        (SERVER, 2, ["odd-connections"]),
        (HOST, 1, ["beacon"]),
        ("10.0.7.7", 0, ["sweep", "guessing"]),
        ("10.0.0.1", 0, []),
    ]
    assert (hosts[1].summary, hosts[1].severity) == ("It calls home.", 8)


def test_groups_without_addresses_notify_by_the_one_threshold_and_count_against_the_budget(start, state):
    worker, kinds = start(state), noise(80)
    worker.judge([{**each, "context": {"time": START}} for each in kinds[:20]])
    assert len(worker.ids()) == 20 and worker.ids(notify=True) == []
    for hour in range(52):
        worker.judge([{**kinds[20 + hour], "context": {"time": START + hour * 3600}}] * 100)
    assert 48 <= len(worker.ids(notify=True)) == worker.waiting() < 52
    assert worker.threshold() > 7


def claimed(worker, monkeypatch):
    """The cases that a sender would get, once none is held back."""
    later = time.time() + outbox.HOLD_SECONDS
    monkeypatch.setattr(time, "time", lambda: later)
    with worker.store.writing() as connection:
        return [each.standing.id for each in outbox.hand_out(connection)]


def flood(worker, start=START):
    """The hunter's part of one: a record's flow comes to it after its verdict."""
    refused = Flow(0, 0, OUTSIDER, 1024, SERVER, 80, state=STATES.index("S0"), src_bytes=0, dst_bytes=0)
    through(worker.pipeline, Flows.of([refused._replace(start=start + at / 50) for at in range(3000)]))
    worker.judge([])


@pytest.mark.parametrize("records_first", [True, False])
def test_a_flood_is_listed_told_and_ruled_under_the_id_in_its_verdicts(
    start, state, records_first, monkeypatch
):
    worker = start(state)
    if not records_first:
        flood(worker)
    before, records = worker.ids(), [sent(FLOOD)] * 300 + [sent(FLOOD, flag="REJ", rerror_rate=1)] * 200
    [incident] = {each.incident for each in worker.judge(records)}
    if records_first:
        flood(worker)
    assert worker.ids() == [incident] and worker.incident(incident).records == 3000
    assert [worker.incident(each).id for each in before] == [incident] * (not records_first)
    assert claimed(worker, monkeypatch) == [worker.incident(incident).case]
    worker.rule(incident, "normal")
    assert not any(each.anomaly for each in worker.judge(records)) and worker.ids(status="normal") == [
        incident
    ]
    shell = worker.judge([sent(FLOOD, root_shell=1, src_bytes=1e6)])[0]
    assert shell.anomaly and worker.ids(status="open") == [shell.incident]


def test_an_alert_is_not_hidden_in_what_was_ruled(start):
    worker = start()
    flood(worker)
    worker.rule(ruled := worker.ids()[0], "normal")
    shell = worker.judge([sent(BACKUP, root_shell=1)])[0]
    assert (worker.ids(status="open"), worker.ids(status="normal")) == ([shell.incident], [ruled])


def test_a_notification_that_the_next_look_takes_back_is_not_sent_and_one_that_was_sent_stands(
    start, monkeypatch
):
    worker = start()

    def beacon(number, severity=8.0):
        return hunted(number, host=f"10.0.1.{min(number, 3)}", severity=severity)

    worker.hunt(*map(beacon, (1, 2, 3)), is_firm=False)
    worker.hunt(beacon(1, 6.0), replaced={hunted(2).id: None})
    assert claimed(worker, monkeypatch) == [worker.incident(hunted(3).id).case]
    worker.hunt(beacon(3, 6.0))
    assert worker.ids(notify=True) == [hunted(3).id] and worker.incident(hunted(2).id).id not in worker.ids()
    assert not worker.incident(hunted(2).id).notify
    worker.hunt(beacon(4), replaced={hunted(3).id: hunted(4).id})
    assert worker.ids(notify=True) == [hunted(4).id] and worker.waiting() == 0


@pytest.mark.parametrize(
    ("ruling", "change", "reason"),
    [
        ("normal", {"records": 6000, "seconds": 100 * 3600}, None),
        ("normal", {"records": 6000}, "grown"),
        ("normal", {"bytes_sent": 1e9}, "grown"),
        ("normal", {"behaviours": ["beacon", "upload"]}, "upload"),
        ("normal", {"ports": [443, 22]}, "port"),
        ("normal", {"peers": [OUTSIDER, "203.0.113.9"]}, "peer"),
        ("normal", {"peers": [OUTSIDER, "203.0.113.9"], "names": {"203.0.113.9": "a.example"}}, None),
        ("attack", {"peer_count": 2}, "peer"),
        ("attack", {"records": 6000, "behaviours": ["beacon", "upload"]}, None),
    ],
)
def test_a_ruling_on_a_host_incident_holds_for_what_was_ruled(start, ruling, change, reason):
    worker = start()
    worker.hunt(beacon := hunted(names={OUTSIDER: "a.example"}))
    worker.rule(beacon.id, ruling)
    worker.hunt(hunted(**change))
    now = worker.incident(beacon.id)
    assert now.status == ("open" if reason else ruling) and (reason or "") in (now.reopened or "")
    assert now.rulings[0].state == ("lapsed" if reason == "grown" else "in-force")


def test_background_scanning_stays_ruled_as_scanners_come_and_go(start):
    worker, scans = start(), {**FLOODED, "behaviours": ["background-scanning"]}
    worker.hunt(scanning := hunted(**scans))
    worker.rule(scanning.id, "normal")
    worker.hunt(hunted(**scans, peer_count=5000, port_count=900, records=90_000))
    assert worker.incident(scanning.id).status == "normal"


def test_a_ruling_carries_to_the_same_behaviour_and_a_preview_says_how_far(start, state):
    worker = start(state)
    others = {2: {"host": "10.0.8.6"}, 3: {"peers": ["203.0.113.9"]}, 4: {"behaviours": ["upload"]}, 5: {}}
    worker.hunt(beacon := hunted(1), *(hunted(number, **fields) for number, fields in others.items()))
    for widen, numbers in (([], {1, 5}), (["host"], {1, 2, 5}), (["host", "peer"], {1, 2, 3, 5})):
        preview = asyncio.run(worker.labelling.preview(beacon.id, Terms("normal", widen=widen)))
        assert {each.id for each in preview.items} == {hunted(each).id for each in numbers}
        assert worker.ids(status="normal") == []
        label = worker.rule(beacon.id, "normal", widen=widen)
        assert set(worker.ids(status="normal")) == {each.id for each in preview.items}
        assert (label.summary, label.incidents) == (preview.summary, preview.open)
        worker.undo(label)
    assert label.summary == "It covers beacon over TCP, from any host to any peer, on port 443."


def test_a_beacon_ruled_an_attack_alerts_and_nothing_else_does(start):
    worker = start()
    worker.hunt(beacon := hunted())
    worker.rule(beacon.id, "attack")
    calls = [sent(WEB, HOST, OUTSIDER, 443), sent(WEB, HOST, SERVER, 443), sent(WEB, SERVER, OUTSIDER, 443)]
    assert [each.anomaly for each in worker.judge(calls)] == [True, False, False]
    assert worker.ids() == [beacon.id] and worker.incident(beacon.id).rulings[0].raised == 1
    assert [(each.id, each.status) for each, _ in worker.queries.search.suspects()] == [(beacon.id, "attack")]


def test_suppressed_counts_and_a_lapse_belong_to_their_label_and_are_shared(start, state):
    first, second = start(state), start(state)
    incident = first.judge([sent(BACKUP)])[0].incident
    older = first.rule(incident, "normal")
    first.judge([sent(BACKUP)] * 3)
    newer = second.rule(incident, "normal", note="the nightly backup")
    second.judge([sent(BACKUP)] * (LEAST_RECORDS + 1))
    shown = first.incident(incident)
    assert [(each.id, each.suppressed, each.state) for each in shown.rulings] == [
        (newer.id, LEAST_RECORDS, "lapsed"),
        (older.id, 3, "replaced"),
    ]
    assert shown.status == "open" and shown.reopened and first.judge([sent(BACKUP)])[0].anomaly


def test_an_expired_or_undone_label_gives_way_to_the_one_before(start, monkeypatch):
    worker = start()
    incident = worker.judge([sent(BACKUP)])[0].incident
    worker.rule(incident, "attack")
    worker.undo(worker.rule(incident, "normal"))
    assert worker.ids(status="attack") == [incident]
    worker.rule(incident, "normal", expires=time.time() + 100)
    later = time.time() + 101
    monkeypatch.setattr(time, "time", lambda: later)
    assert start().ids(status="attack") == [incident]


def test_ruling_over_a_colleague_needs_a_confirmation(start):
    first, second = start(), start()
    incident = first.judge([sent(BACKUP)])[0].incident
    theirs = first.rule(incident, "attack", author="night shift")

    def overrule(*replaces):
        return asyncio.run(second.labelling.give(incident, Terms("normal", "day shift"), *replaces))

    for replaces in ([], [None], ["f-000000000000"]):
        with pytest.raises(ConflictError, match="night shift ruled this an attack"):
            overrule(*replaces)
    assert overrule(theirs.id).id == first.incident(incident).feedback
    assert overrule().label == "normal"  # one's own needs none


def test_twins_of_two_workers_become_one_but_other_pairs_do_not(start, state):
    workers = start(state), start(state)
    workers[1].engine.triage.position = 1000  # or the same stream would get the same ids
    ids = [
        [each.incident for each in worker.judge([sent(FLOOD), sent(FLOOD, f"203.0.113.{at}")])]
        for at, worker in enumerate(workers)
    ]
    assert sorted(each.records for each in workers[0].incidents()) == [1, 1, 2]
    assert workers[1].incident(ids[1][0]).id == ids[0][0] != ids[1][0]
    assert workers[1].judge([sent(FLOOD)])[0].incident == ids[0][0]


def test_a_varied_flood_hides_no_incident(start):
    worker = start()
    verdicts = worker.judge([{**SCAN, "context": None}, *noise(CAPACITY + 1100)])
    assert worker.engine.triage.groups.get(verdicts[0].incident) is None
    assert worker.queries.search.totals().open == len({each.incident for each in verdicts})
    assert worker.incident(verdicts[0].incident).status == "open"


def test_retention_counts_by_the_clock_and_spares_what_is_severe(start, state, monkeypatch):
    worker, quiet = start(state), {"severity": 3.0}
    worker.hunt(*(hunted(at, host=f"10.0.0.{at}", **(quiet if at > 1 else {})) for at in range(1, 6)))
    worker.rule(hunted(2).id, "attack")
    worker.rule(hunted(3).id, "normal")
    assert worker.store.prune(time.time()) == 0
    monkeypatch.setattr(retention, "MOST_INCIDENTS", 4)
    assert worker.store.prune(time.time()) == 1 and hunted(3).id not in worker.ids()
    assert worker.store.prune(time.time() + RETENTION_SECONDS + 1) == 2
    assert sorted(worker.ids()) == [hunted(1).id, hunted(2).id]
