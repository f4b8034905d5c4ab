"""Keeping events, finding them again, and letting them go."""

import ipaddress
import stat
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from oddflow.data import addresses
from oddflow.data.errors import StorageError
from oddflow.events.arrow import to_arrow
from oddflow.events.flows import Flow, Flows
from oddflow.events.home import Home
from oddflow.events.protocols import PROTOCOLS
from oddflow.events.protocols.dns import Query
from oddflow.store import event_files, event_keeping, event_tallies
from oddflow.store.event_counts import MOST_STEPS, counts_over_time
from oddflow.store.event_ends import EventEnds, Holders
from oddflow.store.event_search import EventFilters
from oddflow.store.event_tallies import Tallies
from oddflow.store.search import Search
from tests.support.hunts import (
    DAY,
    HOST,
    NOON,
    OTHERS,
    PEER,
    START,
    about,
    beacon,
    calls,
    examples,
    inside,
    mixed,
    quiet_day,
    through,
)
from tests.support.logs import rows
from tests.support.processes import eventually

EXAMPLES = examples()


def ids(page):
    return [each["id"] for each in page.items]


def files_of(site):
    return sorted(Path(site.folder.location).rglob("*.parquet"))


@pytest.mark.parametrize("name", sorted(set(EXAMPLES) - {"OddConnections"}))
def test_every_event_behind_an_incident_is_found_and_no_other(kept, name):
    attack = EXAMPLES[name]
    kept.take(quiet_day(START - DAY)).take(mixed(quiet_day(), [attack]), attack.names, *attack.events)
    incident = about(kept.pipeline.incidents(), attack)[0]
    page = kept.events(incident.id)
    assert set(incident.record_ids) <= set(ids(page)) <= attack.ids | {each.id for each in attack.names}
    assert incident.records in Counter(each["kind"] for each in page.items).values() and page.total == len(
        page.items
    )


@pytest.mark.parametrize("kind", PROTOCOLS, ids=lambda kind: kind.kind)
def test_each_kind_of_event_is_kept_and_found_with_its_flow(kept, kind):
    visit = inside(calls("visit", NOON, [PEER], 443), kind)
    kept.take(visit.flows, (), *visit.events)
    [uid] = visit.ids
    assert {each["kind"] for each in kept.events(id=uid).items} == {"flow", kind.kind}
    [event] = kept.events(kind=kind.kind, address=HOST).items
    assert (event["id"], event["dst_ip"], event["dst_port"]) == (uid, PEER, 443)


def test_a_conversation_by_name_is_followed_across_its_addresses(kept, monkeypatch):
    monkeypatch.setattr(event_files, "_FEW_TRACES", 0)  # as for a large case
    beacons = [beacon(NOON - 36_000 + 36_000 * at, peer=f"203.0.113.{at + 1}") for at in range(2)]
    queries = [
        Query(each.flows.start[0] - 1, HOST, "10.1.0.1", "c2.example", tuple(each.peers)) for each in beacons
    ]
    [incident] = about(kept.take(mixed(quiet_day(), beacons), queries).pipeline.incidents(), beacons[0])
    assert set(ids(kept.events(incident.id))) == beacons[0].ids | beacons[1].ids
    assert Counter(each["kind"] for each in kept.events(name="example").items) == {
        "flow": incident.records,
        "dns": 2,
    }
    assert kept.events(name="2.example").total == 0


def test_filters_and_pages_agree_with_a_plain_scan(kept):
    flows = Flows.joined(
        [quiet_day(), Flows.of([Flow(NOON, 1, "fd00::7", 5000, "2001:db8:1::9", 443, id="six")])]
    )
    for piece in flows.by_start().pieces(1000):
        kept.take(piece)
    plain = sorted(rows(flows, "start src_ip dst_ip id"))
    for filters, wanted in (
        ({}, lambda *_: True),
        ({"address": f"{HOST}/32"}, lambda _, *ends: HOST in ends[:2]),
        (
            {"address": "192.0.2.0/24", "since": NOON},
            lambda start, *ends: start >= NOON and "192.0.2." in str(ends[:2]),
        ),
        ({"address": "2001:db8::/32"}, lambda *row: row[3] == b"six"),
        ({"id": "six", "until": NOON}, lambda *row: row[3] == b"six"),
        ({"kind": "dns"}, lambda *_: False),
    ):
        expected = [row[3].decode() for row in plain if wanted(*row)]
        page = kept.events(limit=7, offset=len(expected) // 2, order="oldest", **filters)
        assert (ids(page), page.total) == (expected[len(expected) // 2 :][:7], len(expected)), filters
        assert ids(kept.events(limit=3, **filters)) == expected[::-1][:3]


def test_every_target_of_a_sweep_finds_it(kept):
    [sweep] = about(
        kept.take(mixed(quiet_day(), [EXAMPLES["Sweep"]])).pipeline.incidents(), EXAMPLES["Sweep"]
    )
    traces = Search(kept.database).wide_traces()
    assert len(sweep.peers) < len(OTHERS) and all(
        kept.search.incidents_with(each, traces) == {sweep.id} for each in OTHERS
    )
    assert kept.search.incidents_with("198.51.100.10", traces) == set()
    for target, wanted in ((OTHERS[-2], {sweep.id}), ("192.0.2.250", set())):
        near = kept.search.addresses_with(target, 100)
        assert Search(kept.database).wide_traces(near=near).keys() & {sweep.id} == wanted
    assert kept.search.addresses_with(HOST, 10) is None


def test_small_files_are_merged_and_only_their_owner_may_read_them(kept):
    for piece in quiet_day().pieces(300):
        kept.take(piece).keeper.merge()
    assert len(files_of(kept)) < event_keeping.MERGED_AT_ONCE + 2 and sorted(ids(kept.events())) == sorted(
        each.decode() for each in quiet_day().id
    )
    for path in (root := Path(kept.folder.location), *root.rglob("*")):
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077


def test_the_oldest_go_by_the_traffics_time_but_not_those_of_an_incident_that_notified(kept, monkeypatch):
    monkeypatch.setattr(event_keeping, "MOST_PINNED_OF_ONE", 50)
    kept.take(quiet_day(START - DAY)).take(mixed(quiet_day(), [attack := beacon()]))
    [incident] = about(kept.pipeline.incidents(), attack)
    for day in range(1, 4):
        kept.take(quiet_day(START + day * DAY))
    kept.take(
        Flows.of([Flow(START + 4000 * DAY + at, 1, HOST, 5000, PEER, 1) for at in range(2000)])
    )  # a wrong date
    kept.expire(days=1.5)
    old = kept.events(until=START + 2 * DAY - 1)
    assert old.total == kept.events(incident.id).total == 50 and set(ids(old)) <= attack.ids
    assert kept.events(since=START + 2 * DAY, until=START + 9 * DAY).total >= 2 * len(quiet_day()) - 200

    kept.expire(size=sum(path.stat().st_size for path in files_of(kept)) - 1)
    assert (
        kept.events(since=START + 2 * DAY, until=START + 3 * DAY - 1).total
        == 0
        < kept.events(incident.id).total
    )
    monkeypatch.setattr(event_keeping, "LEAST_FREE_BYTES", 1e30)
    for _ in range(2):  # what the first pins, the second removes
        kept.expire()
    assert kept.events().total == 0 and not files_of(kept)


def test_what_a_kill_left_is_removed_and_a_damaged_file_is_counted(kept):
    kept.take(quiet_day()[:500]).take(quiet_day()[500:700])
    listed = files_of(kept)
    through(kept.pipeline, quiet_day()[700:800])
    with kept.keeper.flushing():
        assert len(files_of(kept)) == 3
    kept.keeper.remove_leftovers()
    assert files_of(kept) == listed
    min(listed, key=lambda path: path.stat().st_size).write_bytes(b"PAR1")
    page = kept.events(address="10.0.0.0/8")
    assert (page.total, page.unreadable) == (500, 200)


def test_events_are_kept_once_if_a_commit_seemed_to_fail(kept):
    through(kept.pipeline, quiet_day()[:500])
    with pytest.raises(StorageError), kept.keeper.flushing() as list_files:
        with kept.store.writing() as connection:
            list_files(connection)
        raise StorageError("the answer was lost")
    kept.take(quiet_day()[500:700]).keeper.remove_leftovers()
    assert (kept.events().total, len(files_of(kept))) == (700, 1)


def test_files_wait_in_the_database_up_to_a_limit_and_then_reach_the_store(kept, monkeypatch):
    monkeypatch.setattr(event_keeping, "MOST_WAITING_BYTES", 1)
    assert kept.keeper.has_room_to_wait()
    kept.take(quiet_day()[:500], to_database=True).expire(size=1)
    assert (kept.events().unreadable, files_of(kept), kept.keeper.has_room_to_wait()) == (500, [], False)
    eventually(kept.keeper.catch_up)
    assert len(kept.events().items) == 500 and kept.keeper.has_room_to_wait()


@pytest.mark.parametrize(
    "block",
    [
        "10.0.0.7",
        "10.0.0.0/29",
        "10.0.0.0/8",
        "0.0.0.0/0",
        "::/0",
        "2001:db8::/32",
        "2001:db8::7",
        "2001:db9::7",
    ],
)
def test_an_address_or_a_block_finds_what_a_scan_of_every_row_would(tmp_path, monkeypatch, block):
    monkeypatch.setattr(event_files, "GROUP_ROWS", 16)
    texts = [form.format(at) for form in ("10.0.0.{}", "2001:db8::{}", "203.0.113.{}") for at in range(12)]
    ends = np.random.default_rng(0).choice(texts, (200, 2)).tolist()
    flows = Flows.of([Flow(NOON + at, 1, source, 1, peer, 2) for at, (source, peer) in enumerate(ends)])
    folder, block = event_files.EventFolder(str(tmp_path)), ipaddress.ip_network(block)
    with folder.reading(folder.write("flow", to_arrow(flows.columns(), flows.types()), "main")) as file:
        kept = file.columns(None, event_files.ENDS).values()
        assert (
            file.touching(block).tolist()
            == np.any([addresses.within(each, [block]) for each in kept], 0).tolist()
        )


def test_ports_and_every_order_agree_with_a_plain_scan(kept):
    draw = np.random.default_rng(0)
    sizes, lengths = draw.permutation(300).tolist(), draw.permutation(300).tolist()
    flows = [
        Flow(NOON + at, lengths[at], HOST, 5000 + at, PEER, 80 + at % 3, src_bytes=sizes[at], id=str(at))
        for at in range(300)
    ]
    for piece in Flows.of(flows).pieces(70):
        kept.take(piece)
    for order, measures in (("largest", sizes), ("longest", lengths)):
        expected = [str(at) for at in np.argsort(measures)[::-1] if at % 3 == 1]
        page = kept.events(limit=20, offset=30, order=order, port=81)
        assert (ids(page), page.total) == (expected[30:50], 100)
    assert ids(kept.events(port=5007)) == ["7"]


@pytest.mark.parametrize("span", [50, 9000, 3 * DAY, 200 * DAY])
def test_counts_over_time_put_each_event_in_its_step(kept, span):
    times = np.sort(np.floor(NOON + np.random.default_rng(0).random(30) ** 3 * span))
    for piece in Flows.of([Flow(time, 1, HOST, at + 1, PEER, 2) for at, time in enumerate(times)]).pieces(8):
        kept.keeper.add(piece, {})
        with kept.keeper.flushing() as list_files, kept.store.writing() as connection:
            list_files(connection)
    found = counts_over_time(kept.search, EventFilters())
    steps = (times - found.start.timestamp()) // found.step_seconds
    assert (
        found.counts == np.bincount(steps.astype(int)).tolist() and 10 < len(found.counts) <= MOST_STEPS + 1
    )
    assert counts_over_time(kept.search, EventFilters(port=9999)).counts == []


@pytest.mark.parametrize("summed_from", [1, 1000])
def test_a_peer_is_the_end_that_is_not_the_host_and_bytes_are_the_hosts(kept, monkeypatch, summed_from):
    monkeypatch.setattr(event_tallies, "_SUMMED_FROM", summed_from)
    server, ends = (
        "10.1.0.200",
        [(HOST, PEER), (PEER, HOST), (HOST, "10.1.0.200"), ("fd00::7", "2001:db8::9")],
    )
    for at, (source, destination) in enumerate(ends):
        kept.take(
            Flows.of([Flow(NOON + at, 1, source, 5000, destination, 22, src_bytes=10**at, dst_bytes=2)])
        )

    def summed(by, **filters):
        filters = EventFilters(**filters)
        page = Tallies(kept.search, filters, EventEnds(Holders([]), Home(), filters), by).page(
            by, "bytes", 10
        )
        return [(each.address, each.events, each.bytes_sent, each.bytes_received) for each in page.items]

    assert summed("peer") == [("2001:db8::9", 1, 1000, 2), (server, 1, 100, 2), (PEER, 2, 3, 12)]
    assert summed("peer", address=server) == [(HOST, 1, 2, 100)]
    assert summed("host", peer=PEER) == [(HOST, 2, 3, 12)]
    assert summed("host", peer=HOST, until=NOON) == [(PEER, 1, 2, 1)]
