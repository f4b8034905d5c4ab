"""Each receiver has its own place in the outbox."""

import asyncio
import time

import httpx
import pytest

from oddflow.data.records import to_json
from oddflow.data.times import DAY
from oddflow.runtime.monitoring.counters import Counters
from oddflow.runtime.notifying import sender
from oddflow.runtime.notifying.status import Deliveries
from oddflow.store import outbox
from oddflow.store.tables import outbox as rows
from tests.support.processes import eventually, free_port, json_lines
from tests.support.receivers import (
    SECRET,
    alertmanager,
    alerts_in,
    deliver,
    mail_server,
    receivers,
    scripted,
    told,
)
from tests.support.traffic import FLOOD
from tests.support.workers import hunted


def shown(worker, *fields):
    return [
        tuple(getattr(each, name) for name in fields) for each in Deliveries.read(worker.database).receivers
    ]


def on_hosts(number):
    return [hunted(at, host=f"10.0.1.{at}") for at in range(number)]


@pytest.mark.parametrize("status", [301, 308, 400, 401, 404, 429, 503])
def test_any_failure_is_shown_and_tried_again_and_holds_up_no_other_receiver(start, status):
    worker = start()
    worker.hunt(beacon := hunted())
    with scripted(status) as broken, scripted() as sound:
        urls = [broken.url, sound.url, f"json://{broken.address}"]
        deliver(urls, worker)
        assert shown(worker, "name", "problem", "waiting", "sent") == [
            ("json", f"status {status}", 1, 0),
            ("webhook", f"status {status}", 1, 0),
            ("webhook-2", None, 0, 1),
        ]
        broken.status = 200
        for _ in range(2):
            deliver(urls, worker)
    assert told(sound.bodies) == [beacon.id] and len(broken.bodies) == 2
    assert shown(worker, "failing_since", "waiting", "sent", "failures") == [
        (None, 0, 1, each) for each in (1, 1, 0)
    ]


def test_a_slow_receiver_is_told_once_by_two_workers_and_holds_up_no_other(start, state, monkeypatch, later):
    workers = start(state), start(state)
    monkeypatch.setattr(sender, "LEASE_SECONDS", 0.2)

    def lease_end():
        with workers[0].database.transaction() as connection:
            return outbox.RECEIVERS.get(connection, receivers(slow.url)[0].id).busy_until

    def meanwhile():
        workers[0].hunt(hunted(1))
        eventually(lambda: slow.requests and quick.bodies)
        for _ in range(5):  # far beyond the first lease
            later(0.15)
            eventually(lambda: lease_end() > time.time() + 0.19)
        workers[1].hunt(hunted(2, host="10.0.8.6"))
        eventually(lambda: len(quick.bodies) == 2)
        slow.gate.set()
        eventually(lambda: workers[0].waiting() == 0)

    async def run():
        first, second = (
            sender.Sender(receivers(slow.url, quick.url), None, each.queries, Counters()) for each in workers
        )
        async with first.running(), second.running():
            await asyncio.to_thread(meanwhile)

    with scripted() as slow, scripted() as quick:
        slow.gate.clear()
        asyncio.run(run())
    assert told(slow.bodies) == told(quick.bodies) == [hunted(1).id, hunted(2).id]


def test_a_failing_receiver_is_tried_less_and_less_often_for_a_day(start, state, later):
    worker, counters = start(state), Counters()
    worker.hunt(hunted())

    def tries_after(seconds):
        later(seconds)
        asyncio.run(sending.send())
        return len(hook.requests)

    with scripted(404) as hook:
        sending = sender.Sender(receivers(hook.url), None, worker.queries, counters)
        assert list(map(tries_after, (0, 0.5, 0.5, 999, 99, 1, DAY - 1200, 301))) == [1, 1, 2, 3, 3, 4, 5, 5]
    assert shown(worker, "waiting", "given_up") == [(0, 1)] and counters.own["webhook_failures"] == 1


def test_a_case_that_the_receiver_refuses_does_not_keep_the_rest_from_it(start, later):
    worker, beacons = start(), on_hosts(20)
    worker.hunt(*beacons)
    with scripted(answer=lambda body: (422 if beacons[7].id in told([body]) else 200, "")) as hook:
        sending = sender.Sender(receivers(hook.url), None, worker.queries, Counters())
        for _ in range(12):
            later(sender.LONGEST_REST_SECONDS)
            asyncio.run(sending.send())
    assert sorted(told(hook.bodies)) == [each.id for each in beacons if each is not beacons[7]]
    assert shown(worker, "problem", "waiting") == [("status 422", 1)]


def test_a_receiver_that_was_away_hears_only_the_latest_of_a_case(start, state):
    worker = start(state)
    with scripted(503) as away, scripted() as present:
        for behaviours in (["beacon"], ["upload", "beacon"]):
            worker.hunt(hunted(behaviours=behaviours))
            deliver([away.url, present.url], worker)
        away.status = 200
        deliver([away.url, present.url], worker)
    stages = [[each["labels"]["stage"] for each in alerts_in(hook.bodies)] for hook in (away, present)]
    assert stages == [["2"], ["1", "2"]]


def test_what_waits_for_a_removed_receiver_is_shown_then_counted_and_goes_to_a_new_one(start, state, later):
    worker = start(state)
    worker.hunt(beacon := hunted())
    with scripted(404) as wrong, scripted() as mended:
        deliver(wrong.url, worker)
        later(outbox.ABSENT_SECONDS + 1)
        deliver(mended.url, worker)
    assert told(mended.bodies) == [beacon.id] and Deliveries.read(worker.database).waiting == 0
    assert shown(worker, "configured", "waiting", "given_up") == [(True, 0, 0), (False, 1, 0)]
    later(DAY)
    assert deliver([], worker)["webhook_failures"] == 1
    assert shown(worker, "configured", "waiting", "given_up") == [(False, 0, 1)]
    later(DAY)
    deliver([], worker)
    assert shown(worker) == []


def test_processes_with_different_receivers_each_tell_their_own(start, state):
    first, second = start(state), start(state)
    with scripted() as one, scripted() as other:
        for hunts in (False, True):
            first.hunt(*[hunted()] * hunts)
            deliver(one.url, first)
            deliver(other.url, second)
    assert told(one.bodies) == told(other.bodies) == [hunted().id]


def test_an_alert_that_an_earlier_release_sent_goes_on_at_alertmanager_alone(start, tmp_path):
    worker, labels = start(), {"alertname": "OddflowIncident", "incident": hunted().id}
    worker.hunt(hunted())
    with worker.store.writing() as connection:
        connection.execute(rows.update().values(state=outbox.READY, identity=to_json(labels)))
    with alertmanager(tmp_path) as url, scripted() as hook:
        deliver([url, hook.url], worker)
        assert [each["labels"] for each in httpx.get(url, trust_env=False).json()] == [labels]
    assert hook.bodies == []


def test_a_service_tells_every_receiver_and_shows_no_secret(serve, stack, tmp_path):
    first, second, mail = map(stack.enter_context, (scripted(), scripted(401), mail_server()))
    server = serve(
        *("--workers", 2, "--webhook", f"{first.url}/{SECRET}", "--webhook", f"{second.url}/?key={SECRET}"),
        *("--notify", mail.url, "--notify", f"mmost://127.0.0.1:{free_port()}/{SECRET}"),
        env={"ODDFLOW_WEBHOOK_HEADER": f"Authorization: Bearer {SECRET}\nX-Key: another {SECRET}"},
    )
    incident = server.score_all([FLOOD] * 100)[0]["incident"]

    def problems():
        return {
            each["name"]: each["problem"]
            for each in server.get("/v1/status")["receivers"]
            if each["failing_since"]
        }

    eventually(lambda: problems() == {"webhook-2": "status 401", "mattermost": "connection refused"})
    assert [server.metric("receiver_failing", receiver=each) for each in ("webhook", "webhook-2")] == [0, 1]
    second.status = 200
    eventually(lambda: server.metric("receiver_sent_total") == 3)
    assert (
        server.metric("receiver_waiting", receiver="mattermost")
        == server.metric("notifications_waiting")
        == 1
    )
    pages = server.http.get("/v1/status").text + server.http.get("/metrics").text
    server.stop()
    assert told(first.bodies) == told(second.bodies) == [incident]
    assert [
        [hook.requests[0].headers[name] for name in ("authorization", "x-key")] for hook in (first, second)
    ] == [
        [f"Bearer {SECRET}", None],
        [None, f"another {SECRET}"],
    ]
    assert [f"{server.url}/#/cases/c-{incident[2:]}" in each.get_content() for each in mail.mails] == [True]
    state = b"".join(each.read_bytes() for each in (tmp_path / "state").glob("state.sqlite*"))
    assert SECRET not in pages + server.log + state.decode("latin-1") and json_lines(server.log)
