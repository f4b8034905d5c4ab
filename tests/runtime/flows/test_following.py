"""`serve --follow`, as a real process that is killed."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.site import START, generated, write_zeek
from benchmarks.site.writing import append_zeek
from oddflow.events.events import Events
from oddflow.events.flows import Flows
from oddflow.hunting.demo import demo_site
from oddflow.runtime.flows.owner import DAMAGED_EVENTS
from oddflow.store.database import Database
from oddflow.store.journal import Entry, Journal
from tests.support.following import flow_count, incidents_of, judged
from tests.support.hunts import PEER, calls, small_pipeline, through
from tests.support.mocks import receiver
from tests.support.processes import eventually, oddflow
from tests.support.systems import Postgres


def severe(incidents):
    return sorted((each.host, each.peers, each.records) for each in incidents if each.severity >= 5)


def hunted(flows):
    return severe(through(small_pipeline(), flows).incidents())


def test_each_flow_counts_once_however_the_service_ends(serve, tmp_path, stack, day):
    log, written = tmp_path / "conn.log", 0
    url, posts = stack.enter_context(receiver(0))
    for ending, piece in zip(("kill", "stop", "kill"), day.pieces(len(day) // 3 + 1), strict=True):
        server = serve("--follow", log, "--learn-hours", 100, "--webhook", url)
        assert flow_count(server) >= written
        append_zeek(piece, log)
        written += len(piece)
        assert judged(server, written) == written
        notifying = {each.case for each in incidents_of(server, notify="true")}
        eventually(lambda: notifying <= told(server, posts))  # noqa: B023
        getattr(server, ending)()
    server = serve("--follow", log, "--learn-hours", 100)
    day = Flows.joined([day, replace(day[-1:], start=day.start[-1:] + 1)])
    append_zeek(day[-1:], log)  # it is judged only after all that came before
    assert judged(server, len(day)) == len(day)
    assert severe(incidents_of(server)) == hunted(day) != []
    assert len(told(server, posts)) >= 3
    assert server.get("/v1/hosts/10.1.0.104")["profile"]["connections"] > 500


def told(server, posts):
    """The cases, by the ids that they have now."""
    return {
        server.get(f"/v1/cases/{alert['case']['id']}")["id"] for post in posts for alert in post["alerts"]
    }


def test_a_bundle_scores_each_followed_flow_once_and_its_alerts_make_no_groups(
    serve, tmp_path, site_bundle, day
):
    strange = calls("odd", day.start[1299] - 200, [PEER] * 200, 4444, sent=7, received=9e6).flows
    log = write_zeek(Flows.joined([day[:1300], strange]).by_start(), tmp_path / "conn.log")
    server = serve("--follow", log, "--model", site_bundle, "--frozen")
    judged(server, 1500)
    assert server.get("/v1/model")["learning"] is None and server.metric("records_total") == 1500
    assert server.metric("records_total", verdict="anomaly") > 100
    assert {each["kind"] for each in server.get("/v1/review")["items"]} == {"audit"}
    odd = incidents_of(server, behaviour="odd-connections")
    assert odd and not any(each.notify for each in odd if len(each.behaviours) == 1)
    server.kill()
    server = serve("--follow", log, "--model", site_bundle, "--frozen")
    append_zeek(day[1500:1501], log)
    judged(server, 1501)
    kept = server.get("/v1/events", limit=2000)["items"]
    assert server.metric("records_total") == 1 and len({each["id"] for each in kept}) == len(kept) == 1501
    assert all(0 < each["p_value"] <= 1 for each in kept)


def test_a_damaged_entry_of_the_journal_is_set_aside_and_counted(serve, tmp_path, day):
    serve().stop()
    with closing(Database(str(tmp_path / "state"))) as database, database.transaction() as connection:
        for at, flows in enumerate(day[:900].pieces(300)):
            body = bytearray((entry := Entry.of(Events(flows))).body)
            body[5000] ^= at == 1
            Journal("main").append(connection, entry._replace(body=bytes(body)), {}, 10**6)
    server = serve()
    assert judged(server, 600) == 600
    flows = server.get("/v1/status")["flows"]
    assert (flows["skipped"][DAMAGED_EVENTS], flows["waiting"]) == (300, 0)


@pytest.mark.parametrize("state", ["folder", "postgres"])
def test_workers_give_the_incidents_of_one_when_each_is_killed(serve, tmp_path, stack, state, day):
    folder, half = tmp_path / "logs", len(day) // 2
    folder.mkdir()
    where = {"state": stack.enter_context(Postgres()).url} if state == "postgres" else {}
    server = serve("--follow", folder, "--workers", 2, "--learn-hours", 100, **where)
    eventually(
        lambda: "no sensor's log" in (server.get("/v1/status")["flows"]["followed"][0]["problem"] or "")
    )
    append_zeek(day[:half], folder / "conn.log")
    judged(server, half)
    for worker in server.process.children():
        if "spawn_main" in " ".join(worker.cmdline()):
            worker.kill()
    append_zeek(day[half:], folder / "conn.log")
    assert judged(server, len(day)) == len(day)
    assert severe(incidents_of(server)) == hunted(day)


def test_a_beacon_and_a_sweep_notify_within_half_an_hour_of_the_logs_time(serve, tmp_path):
    rng, quiet, start = np.random.default_rng(0), demo_site(START + 86_400).baseline, START + 15 * 3600
    beacon = generated.beacon(rng, "10.1.0.102", "203.0.113.7", start, start + 1800, period=60)
    sweep = generated.sweep(
        rng, "10.1.0.105", [f"10.1.2.{at}" for at in range(1, 31)], start, period=60, jitter=0
    )
    flows = Flows.joined([quiet[quiet.start < start + 1800], beacon.flows, sweep.flows]).by_start()
    server = serve("--follow", write_zeek(flows, tmp_path / "conn.log"))
    judged(server, len(flows))
    found = {(each.host, each.behaviours[0]) for each in incidents_of(server, notify="true")}
    assert found == {(beacon.host, "beacon"), (sweep.host, "sweep")}


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (("--follow", "logs", "--follow", "logs/conn.log"), "count twice"),
        (("--home", "10.0.0.0/33"), "--home"),
        (("--learn", "--learn-hours", "0"), "--learn-hours"),
    ],
)
def test_bad_settings_are_refused_at_the_start(options, complaint):
    assert complaint in oddflow("serve", "--port", 0, *options, status=1).stderr
