"""The rules of rulings, on stored incidents of every kind."""

import asyncio
import random

import numpy as np
import pytest

from benchmarks.site import generated
from oddflow.data.errors import RecordError
from oddflow.data.incidents import PeerFacts
from oddflow.events.protocols.tls import Tls
from oddflow.runtime.labelling import ConflictError, Peer, WholeCase
from oddflow.triage.drafting import Terms
from tests.support import hunts
from tests.support.hunts import DAY, HOUR, NOON, calls, mixed, quiet_day, through
from tests.support.traffic import FLOOD, SCAN
from tests.support.workers import HOST, OUTSIDER, START, hunted, sent

HOSTS, PEERS = [f"10.0.{at % 2}.{at + 1}" for at in range(4)], [f"203.0.113.{at + 1}" for at in range(3)]


def statuses(worker):
    return {each.id: each.status for each in worker.incidents()}


def preview(worker, target, ruling, **terms):
    return asyncio.run(worker.labelling.preview(target, Terms(ruling, **terms)))


def overrule(worker, target, ruling, **terms):
    try:
        return worker.rule(target, ruling, **terms)
    except ConflictError as error:
        return asyncio.run(worker.labelling.give(target, Terms(ruling, **terms), error.current.id))


def add_incidents(worker, dice, numbers):
    def fields():
        return {
            "host": dice.choice(HOSTS),
            "peers": [dice.choice(PEERS)],
            "ports": [dice.choice([443, 80])],
            "behaviours": [dice.choice(["beacon", "upload"])],
        }

    worker.hunt(*(hunted(number, **fields()) for number in numbers))
    alike = [
        {
            **dice.choice([FLOOD, SCAN]),
            "service": dice.choice(["http", "ssh"]),
            "hot": dice.choice([0, 3, 9, 30]),
        }
        | {"duration": dice.choice([0, 50, 4000]), "num_root": dice.choice([0, 4])}
        for _ in range(8)
    ]
    worker.judge(
        [*alike[:5], *(sent(each, dice.choice(HOSTS), dice.choice(PEERS), 22) for each in alike[5:])]
    )


def is_named(label, incident):
    def within(addresses, side):
        return not side or all(
            any(each.startswith(entry.removesuffix("0/24")) for entry in side) for each in addresses
        )

    covers = label.covers
    return (
        within([incident.host or ""], covers.hosts)
        and within(incident.peers or [""], covers.peers)
        and (not covers.ports or set(incident.ports) <= set(covers.ports))
        and set(incident.behaviours) <= set(covers.behaviours)
    )


@pytest.mark.parametrize("seed", range(8))
def test_the_preview_is_what_happens_undo_restores_and_nothing_unnamed_is_quieted(start, seed):
    worker, dice, widest = start(), random.Random(seed), 0
    for step in range(14):
        if step % 5 == 0:
            add_incidents(worker, dice, range(12 * step, 12 * step + 12))
        before, incident = {each.id: each for each in worker.incidents()}, dice.choice(worker.incidents())
        ruling, widen = (
            dice.choice(["normal", "attack"]),
            dice.sample(["host", "peer", "port"], dice.randrange(4)),
        )
        scope = [f"{incident.host.rpartition('.')[0]}.0/24"] if incident.host and dice.random() < 0.3 else []
        terms = {"author": dice.choice(["day", "night"]), "widen": widen, "scope": scope}
        foreseen = preview(worker, incident.id, ruling, **terms)
        label = overrule(worker, incident.id, ruling, **terms)

        after = worker.incidents()
        ruled = [each for each in after if each.feedback == label.id]
        assert (foreseen.total, label.incidents) == (len(ruled), len(ruled))
        assert {each.id for each in foreseen.items} <= {each.id for each in ruled}
        assert foreseen.reversed == sum(before[each.id].status not in ("open", ruling) for each in ruled)
        assert foreseen.reopened == sum(each.status == "open" != before[each.id].status for each in after)
        assert ruling == "attack" or all(is_named(label, each) for each in ruled)
        history = worker.engine.triage.history
        for each in (each for each in after if each.id != incident.id and before[each.id].feedback):
            is_replaced = history[before[each.id].feedback].incident == incident.id
            assert is_replaced or each.feedback == before[each.id].feedback
        widest = max(widest, len(ruled))
        if dice.random() < 0.4:
            worker.undo(label)
            assert statuses(worker) == {name: each.status for name, each in before.items()}
    assert widest > 1


def test_a_ruling_leaves_a_colleagues_on_other_incidents_and_the_preview_says_so(start, state):
    worker = start(state)
    worker.hunt(*(hunted(number, host=f"10.0.1.{number}") for number in range(1, 6)))
    worker.rule(hunted(1).id, "attack", author="night", widen=["host"])
    foreseen = preview(worker, hunted(2).id, "normal", widen=["host"])
    assert (foreseen.total, foreseen.reversed, foreseen.kept) == (1, 1, 4)
    overrule(worker, hunted(2).id, "normal", author="day", widen=["host"])
    assert worker.ids(status="normal") == [hunted(2).id]

    worker.hunt(next_victim := hunted(9, host="10.0.1.9"))
    assert worker.incident(next_victim.id).status == "open"


@pytest.mark.parametrize(
    ("terms", "numbers"),
    [
        ({"scope": ["10.0.8.0/24"]}, {1, 2}),
        ({"scope": ["203.0.113.0/24"]}, {1, 3}),
        ({"scope": [HOST]}, {1}),
        ({"scope": ["10.0.8.0/24"], "widen": ["peer"]}, {1, 2, 3}),
    ],
)
def test_a_scope_replaces_its_own_side(start, terms, numbers):
    worker = start()
    others = {2: {"host": "10.0.8.6"}, 3: {"peers": ["203.0.113.9"]}, 4: {"host": "10.0.9.6"}}
    worker.hunt(hunted(1), *(hunted(number, **fields) for number, fields in others.items()))
    with pytest.raises(RecordError, match="scope"):
        worker.rule(hunted(1).id, "normal", scope=["10.0.9.0/24"])
    worker.rule(hunted(1).id, "normal", **terms)
    assert set(worker.ids(status="normal")) == {hunted(each).id for each in numbers}


def test_a_case_is_ruled_and_undone_whole_but_for_what_a_colleague_ruled_otherwise(start, state):
    worker = start(state)
    worker.hunt(*(hunted(at, behaviours=[each]) for at, each in enumerate(["beacon", "upload", "guessing"])))
    [case] = worker.cases()
    theirs = worker.rule(hunted(2).id, "attack", author="night", widen=["port"])
    label = worker.rule(WholeCase(case.id), "normal", author="day")
    assert (label.case, label.incidents, worker.ids(status="attack")) == (case.id, 2, [hunted(2).id])
    worker.undo(label)
    assert len(worker.ids(status="open")) == 2

    asyncio.run(worker.labelling.give(WholeCase(case.id), Terms("normal", "day"), theirs.id))
    assert worker.case(case.id).status == "normal"
    with pytest.raises(ConflictError):
        worker.rule(WholeCase(case.id), "attack", author="night")


def test_a_ruled_tunnel_is_about_its_domain(start):
    worker, tunnel = start(), {"behaviours": ["dns-tunnel"], "peers": ["10.0.0.53"], "ports": [53]}
    worker.hunt(hunted(1, domains=["scanner.example"], **tunnel))
    worker.rule(hunted(1).id, "normal")
    worker.hunt(
        hunted(2, domains=["scanner.example"], **tunnel), hunted(3, domains=["thief.example"], **tunnel)
    )
    assert worker.ids(status="open") == [hunted(3).id]


@pytest.mark.parametrize(
    ("fields", "indicators"),
    [
        ({}, (OUTSIDER,)),
        ({"names": {OUTSIDER: "a.c2.example"}}, ("c2.example", OUTSIDER)),
        ({"names": {"104.18.0.9": "a.c2.example"}, "peers": ["104.18.0.9"]}, ("c2.example",)),
        ({"names": {OUTSIDER: "content.dropboxapi.com"}, "behaviours": ["upload"]}, ()),
        (
            {"peers": ["8.8.8.8"], "domains": ["thief.example"], "behaviours": ["dns-tunnel"]},
            ("thief.example",),
        ),
        ({"peers": ["10.0.0.7"], "direction": "internal"}, ()),
        ({"behaviours": ["guessing"]}, ()),
        ({"behaviours": ["guessing"], "direction": "inbound"}, (OUTSIDER,)),
        ({"behaviours": ["odd-connections"], "direction": "inbound", "peer_count": 900}, ()),
    ],
)
def test_only_rare_outside_peers_of_an_attack_become_indicators(start, fields, indicators):
    worker = start()
    worker.hunt(incident := hunted(**fields, peer_facts={OUTSIDER: PeerFacts()}))
    assert worker.rule(incident.id, "attack").indicators == indicators


def test_a_ruling_on_a_peer_is_for_every_host_and_a_later_one_replaces_it(start, state):
    worker, named = start(state), {"names": {OUTSIDER: "sync.example"}}
    upload = hunted(2, host="10.0.8.6", behaviours=["upload"], ports=[22], bytes_sent=5e9, **named)
    worker.hunt(hunted(1, **named), upload, hunted(3, names={OUTSIDER: "other.example"}))
    assert worker.rule(Peer("sync.example"), "normal", author="day").incidents == 2
    assert worker.ids(status="open") == [hunted(3).id]
    with pytest.raises(ConflictError):
        worker.rule(Peer("sync.example"), "attack", author="night")
    label = overrule(worker, Peer("sync.example"), "attack", author="night")
    assert (label.incidents, label.indicators) == (2, ("sync.example",))
    assert worker.rule(Peer(OUTSIDER), "normal").incidents == 1
    for peer in (HOST, "dropbox.com", "8.8.8.8"):
        with pytest.raises(RecordError, match="peer"):
            worker.rule(Peer(peer), "attack")


def live_through(worker, day, *attacks):
    flows = mixed(quiet_day(hunts.START + day * DAY), attacks)
    through(worker.pipeline, flows, (), *hunts.events_of(attacks))
    asyncio.run(worker.exchange())


@pytest.mark.parametrize(("last_night", "status"), [(2e9, "normal"), (4e9, "open"), (2e11, "open")])
def test_one_night_far_above_what_was_ruled_reopens_an_upload_however_old_it_is(start, last_night, status):
    worker, rng = start(), np.random.default_rng(0)
    for day, total in enumerate([3e8, 3e8, 6e8, 9e8, 1e9, 1e9, 1e9, 1e9, 1e9, last_night]):
        night = NOON + day * DAY
        live_through(worker, day, generated.upload(rng, hunts.HOST, hunts.PEER, night, total=total))
        [upload] = worker.incidents(behaviour="upload", address=hunts.PEER)
        if not day:
            worker.rule(upload.id, "normal")
        assert day in (0, 9) or upload.status == "normal"
    assert upload.status == status


@pytest.mark.parametrize("as_case", [True, False])
def test_a_dismissed_fleet_of_hourly_calls_stays_dismissed_as_hosts_come_and_go(start, as_case):
    worker = start()

    def fleet(day):
        first, server = hunts.START + day * DAY, f"203.0.{100 + day}.9"
        for at, host in enumerate(hunts.OTHERS[day : day + 9]):
            updates = calls("update", first + 9 * at, [server] * 24, 443, HOUR, host=host)
            yield hunts.inside(updates, Tls, name="updates.vendor.example")

    live_through(worker, 0, *fleet(0))
    incidents = worker.incidents(text="vendor.example")
    assert len(incidents) == 9
    if as_case:
        worker.rule(WholeCase(incidents[0].case), "normal")
    else:
        worker.rule(incidents[0].id, "normal", widen=["host"])
    for day in range(1, 5):
        live_through(worker, day, *fleet(day))
        assert worker.ids(text="vendor.example", status="open") == []
    assert len(worker.ids(text="vendor.example")) > 9


def test_a_dismissed_fleet_of_posted_records_stays_dismissed(start):
    worker = start()

    def day(number):
        times = range(START + number * DAY, START + (number + 1) * DAY, HOUR)
        return [
            sent(FLOOD, host, OUTSIDER, 443, time + at)
            for time in times
            for at, host in enumerate(hunts.OTHERS[:30])
        ]

    worker.judge(day(0))
    for incident in worker.ids():
        worker.rule(incident, "normal")
    for number in (1, 2):
        worker.judge(day(number))
        assert worker.ids(status="open") == []
