"""A real service on the logs of a small domain, with leases, a proxy and a shared CDN address."""

import csv
import io
import shutil
from collections import Counter, defaultdict

import pytest

from benchmarks.intrusions.domain import HOUR, Domain
from benchmarks.intrusions.hunts import events_in, hunted
from benchmarks.intrusions.stories import START
from oddflow.data.defaults import shipped_bundle
from oddflow.events import arrow
from oddflow.events.events import Events
from oddflow.events.flows import Flows
from oddflow.runtime.learning.sample import Material
from oddflow.store.database import Database
from oddflow.store.event_files import EventFolder
from oddflow.store.store import Store
from oddflow.triage.encoded import EncodedSpace
from tests.support.following import incidents_of, judged
from tests.support.mmdb import mmdb
from tests.support.mocks import proxy
from tests.support.processes import eventually, json_lines, oddflow
from tests.support.traffic import WEB
from tests.support.workers import sent

C2, PROXIED_C2, NEIGHBOUR = (
    "d1x9kq7e0vw3zt.cloudfront.net",
    "cdn-metrics-eu.azureedge.net",
    "d7other0tenant.cloudfront.net",
)
CDN, NAMELESS = "13.224.1.1", "45.9.7.7"
FIRST, SECOND, THIRD = "10.0.21.1", "10.0.21.2", "10.0.21.3"  # the laptop's addresses, a day each
LAPTOP, NEXT_HOLDER = "LT-0222", "LT-0223"


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    """Three folders. On the second day, another laptop has the first address and does just the same."""
    site, folder = Domain(1, "10.0", "acme", START), tmp_path_factory.mktemp("domain")
    laptop, other, proxied = site.always_on = [*site.laptops[42:44], site.desks[7]]
    site.seats, site.laptops = [*site.always_on, *site.desks[8:10], *site.desks[60:70]], []
    site.operate = lambda *_: None  # no servers' chores
    site.addresses |= {C2: [CDN], NEIGHBOUR: [CDN], "slack.com": [CDN], PROXIED_C2: ["23.45.1.1"]}
    laptop.address = FIRST

    def intrusion(site, day, midnight, _):
        for host in [laptop, other] if day else [laptop]:
            site.calls(host, C2, host.on, host.off, 300, 0.05, "c2")
            for at in site.every(host.on, host.off, 120):
                site.flow(at, host, NAMELESS, 8443, 300, 500, step="nameless")
        site.calls(laptop, NEIGHBOUR, laptop.on, laptop.off, 200, 0.02, "neighbour")
        site.calls(laptop, "slack.com", laptop.on, laptop.off, 900, 0.9, "visit")
        site.calls(proxied, PROXIED_C2, proxied.on, proxied.off, 300, 0.05, "proxied")
        if day == 2:
            site.install(midnight + 12 * HOUR, laptop, site.desks[60], "a.exe", "install")
        laptop.address, other.address = THIRD if day else SECOND, FIRST

    truth = site.write(folder, intrusion, 3)
    return sorted(folder.iterdir()), truth


@pytest.fixture
def follow(serve, days, tmp_path):
    """Gives the service once it has judged so many days."""
    (logs := tmp_path / "logs").mkdir()
    started, options = [], ("--model", shipped_bundle(), "--mmdb", mmdb(tmp_path, f"{CDN}/32", "Example Net"))

    def follow(count):
        for day in days[0][len(list(logs.iterdir())) : count]:
            shutil.copytree(day, tmp_path / day.name).rename(logs / day.name)
        started.append(started.pop() if started else serve("--follow", logs, *options))
        judged(server := started[0], len(Events.joined(events_in(logs))[Flows]))
        eventually(
            lambda: (
                not (flows := server.get("/v1/status")["flows"])["waiting"]
                + flows["followed"][0]["behind_bytes"]
            )
        )
        return server

    return follow


def to(server, peer, host_name=LAPTOP):
    found = incidents_of(server, q=peer)
    return [each for each in found if each.host_name == host_name]


def cases(incidents):
    members = defaultdict(list)
    for each in incidents:
        members[each.case].append((each.id, each.notify, each.records))
    return sorted(map(sorted, members.values()))


def test_a_record_and_a_listing_while_watch_catches_up_change_nothing(serve, days, tmp_path, stack):
    server, logs = serve(), days[0][0].parent

    def pass_on_and_look(path, body):
        answer = server.http.post(path, content=body, headers={"content-type": arrow.MEDIA_TYPE})
        server.score(sent(WEB, "10.0.99.1", "10.0.99.2", 80, time=START.timestamp() - 1e8))
        server.get("/v1/cases")
        return answer

    url = stack.enter_context(proxy(pass_on_and_look))
    oddflow("watch", logs, "--url", url, "--position", tmp_path / "at", "--once")
    assert cases(incidents_of(server)) == cases(hunted(events_in(logs)).incidents)


def test_catching_up_finds_what_hunt_does_and_every_search_finds_the_machine(follow, days):
    server, events = follow(3), events_in(days[0][0].parent)

    incidents = incidents_of(server)
    assert cases(incidents) == cases(hunted(events).incidents)
    [c2], [proxied] = to(server, C2), incidents_of(server, q=PROXIED_C2)
    assert (c2.host, c2.users, c2.notify) == (THIRD, ["user222"], True)
    assert c2.peer_facts[CDN].owner == "Example Net"
    assert (proxied.host_name, proxied.peers) == ("WS-0007", [PROXIED_C2])

    for text in ("user222", "lt-0222"):
        assert {each.machine for each in incidents_of(server, q=text)} == {c2.machine}
        assert c2.case in [each["id"] for each in server.get("/v1/cases", q=text)["items"]]
        [host] = server.get("/v1/hosts", q=text)["items"]
        assert [each["address"] for each in host["addresses"]] == [FIRST, SECOND, THIRD]
        calls = server.get("/v1/events", machine=text, name=C2, kind="flow", limit=5000)["items"]
        assert len(calls) == c2.records and {each["src_ip"] for each in calls} == {FIRST, SECOND, THIRD}
    assert {each["name"] for each in server.get("/v1/hosts", q=C2)["items"]} == {LAPTOP, NEXT_HOLDER}
    assert server.get(f"/v1/hosts/{FIRST}")["name"] == NEXT_HOLDER
    assert server.get("/v1/cases", q="\0", machine="\0")["total"] == 0

    for incident in incidents:
        page = server.get("/v1/events", incident=incident.id, limit=5000)
        assert set(incident.record_ids) <= {each["id"] for each in page["items"]}, incident.summary
        assert (
            server.get("/v1/events", case=incident.case, limit=0)["total"]
            >= page["total"]
            >= incident.records
        )
    logged = sum((Counter({table.kind: len(table) for table in part.tables}) for part in events), Counter())
    assert len(logged) == 8
    assert {kind: server.get("/v1/events", kind=kind, limit=0)["total"] for kind in logged} == logged
    assert {each["id"] for each in server.get("/v1/cases", notify=True)["items"]} == {
        each.case for each in incidents if each.notify
    }


def test_a_label_follows_the_machine_and_the_name_and_never_the_address(follow, days, shipped, tmp_path):
    server = follow(1)
    [c2], [nameless] = to(server, C2), to(server, NAMELESS)
    for incident in (c2, nameless):
        server.label("attack", incident=incident.id)

    def raised(*ends):
        return server.score(sent(WEB, *ends, time=START.timestamp()))["anomaly"]

    assert raised(FIRST, NAMELESS, 8443) and not raised(FIRST, CDN, 443)
    follow(2)
    eventually(
        lambda: server.get("/v1/feedback", incident=nameless.id)["items"][0]["covers"]["hosts"] == [SECOND]
    )
    eventually(lambda: raised(SECOND, NAMELESS, 8443))
    assert not raised(FIRST, NAMELESS, 8443)
    for peer in (C2, NAMELESS):
        assert {each.status for each in to(server, peer)} == {"attack"}
        assert {each.status for each in to(server, peer, NEXT_HOLDER)} == {"open"}
    assert [each.status for each in to(server, NEIGHBOUR)] == ["open"]

    server.stop()
    database = Database(str(state := tmp_path / "state"))
    store, folder = (
        Store(database, EncodedSpace(shipped)),
        EventFolder(str(next((state / "events").iterdir()))),
    )
    drawn = Material.stored(store, folder, START.timestamp() + 48 * HOUR).draw(0)
    database.close()
    step_of = {uid.encode(): step for step, uid in days[1]}
    assert {step_of[uid] for uid in drawn.attacks[c2.id].flows.id.tolist()} == {"c2"}
    assert "visit" in set(map(step_of.get, drawn.ordinary.flows.id.tolist()))


def test_a_peer_that_is_only_a_name_is_ruled_previewed_and_exported(follow):
    server = follow(1)
    [proxied] = incidents_of(server, q=PROXIED_C2)
    for terms in ({}, {"widen": ["host"]}, {"scope": ["10.0.0.0/8"]}):
        preview = server.post("/v1/feedback/preview", {"incident": proxied.id, "label": "attack", **terms})
        assert proxied.id in [each["id"] for each in preview["items"]]
    assert server.label("attack", incident=proxied.id)["covers"]["peers"] == [PROXIED_C2]
    assert not server.score(sent(WEB, proxied.host, "23.45.1.1", 443))["anomaly"]
    shown = server.get(f"/v1/incidents/{proxied.id}")
    assert (shown["status"], [each["address"] for each in shown["addresses"]]) == ("attack", [proxied.host])
    table, ecs = (
        server.http.get("/v1/incidents/export", params={"q": PROXIED_C2, "format": form}).text
        for form in ("csv", "ecs")
    )
    assert [each["peers"] for each in csv.DictReader(io.StringIO(table))] == [PROXIED_C2]
    assert [each["related"]["hosts"] for each in json_lines(ecs)] == [[PROXIED_C2]]
