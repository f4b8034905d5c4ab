"""Hosts as they are listed and shown, on SQLite and PostgreSQL."""

import asyncio

import pytest

from oddflow.data.incidents import HostProfile, Tenancy, moment
from oddflow.identity.machines import machine_of
from oddflow.runtime import queries
from tests.support.workers import HOST, OUTSIDER, SERVER, START, hunted

QUIET, LEFT = "10.0.8.9", "10.0.9.9"


@pytest.fixture
def worker(start, state):
    return start(state)


def listed(worker, text=None, limit=10):
    stays = [Tenancy(LEFT, until=moment(1)), Tenancy(QUIET, since=moment(1))]
    quiet = HostProfile(QUIET, moment(0), moment(1), 5, 0, 0, addresses=stays)
    return asyncio.run(worker.queries.hosts([quiet], None, text, limit, 0))


def test_a_block_finds_its_hosts_and_an_outside_address_those_that_met_it(worker):
    worker.hunt(hunted(1), hunted(2, host="10.0.7.7", peers=[QUIET], direction="internal", severity=5))
    for text, addresses in {
        "10.0.8.0/24": [HOST, QUIET],
        QUIET: [QUIET],
        LEFT: [QUIET],
        OUTSIDER: [HOST],
        "10.5.0.0/16": [],
    }.items():
        assert [each.address for each in listed(worker, text).items] == addresses, text
    assert listed(worker, "10.0.0.0/8", limit=1).total == 3


def test_a_search_ranks_hosts_by_all_their_incidents_as_their_rows_show(worker):
    named = {"names": {OUTSIDER: "shop.example"}}
    worker.hunt(hunted(1, severity=4.0, **named), hunted(2, host=SERVER, severity=5.0, **named))
    worker.hunt(hunted(3, severity=9.0, peers=["192.0.2.1"]))
    assert [(each.address, each.severity) for each in listed(worker, "shop").items] == [
        (HOST, 9),
        (SERVER, 5),
    ]
    assert worker.ids(address=OUTSIDER, besides=machine_of(hunted(1))) == [hunted(2).id]


def test_what_a_host_did_is_apart_from_what_was_done_to_it(worker):
    guessed = hunted(1, host=SERVER, behaviours=["guessing"], direction="inbound", severity=9.0)
    worker.hunt(guessed, hunted(2, host=SERVER, severity=5.0))
    host = listed(worker).items[0]
    assert (host.behaviours, host.does, host.suffers) == (["guessing", "beacon"], ["beacon"], ["guessing"])
    assert host.notify
    worker.rule(guessed.id, "normal")
    host = listed(worker).items[0]
    assert (host.suffers, host.notify, host.severity, host.incidents) == ([], False, 5.0, 2)


def test_an_incident_that_notifies_never_makes_way_for_one_that_does_not(worker, monkeypatch):
    monkeypatch.setattr(queries, "HOST_INCIDENTS", 2)
    worker.hunt(notifying := hunted(1, severity=8.0))
    louder = [hunted(at, START + at * 1e6, severity=8.5, peers=[f"192.0.2.{at}"]) for at in (2, 3, 4)]
    worker.hunt(*louder, alarm=1.0, is_telling=False, kinds={})
    host = asyncio.run(worker.queries.host(machine_of(notifying), None))
    assert [each.notify for each in host.incidents] == [False, False, True] and host.total_incidents == 4
