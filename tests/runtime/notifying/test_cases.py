import time

import httpx
import pytest

from oddflow.runtime.notifying import sender
from oddflow.store import outbox
from tests.support.mocks import receiver
from tests.support.processes import eventually, json_lines
from tests.support.receivers import alertmanager, alerts_in, deliver, receivers, scripted, told
from tests.support.traffic import BACKUP, FLOOD
from tests.support.workers import OUTSIDER, hunted, sent

NEIGHBOUR = "10.0.8.6"


def test_each_severe_case_is_told_once_across_workers_and_restarts(start):
    first, second = start(), start()
    first.hunt(
        *(beacons := [hunted(at, host=f"10.0.1.{at}") for at in range(150)]), hunted(200, severity=5.0)
    )
    flood = first.judge([sent(FLOOD)] * 300)[0].incident
    first.judge([sent(BACKUP)])
    with receiver(failures=10**4) as (url, _):
        deliver(url, first)
    with receiver(failures=0) as (url, bodies):
        assert deliver(url, second, start())["notifications"] == 151
        second.judge([sent(FLOOD)] * 300)
        second.hunt(hunted(1, host="10.0.1.1", records=99))
        deliver(url, first, second)
    assert sorted(told(bodies)) == sorted([flood, *(each.id for each in beacons)])
    alert = next(alert for body in bodies for alert in body["alerts"] if alert["labels"]["incident"] == flood)
    assert alert["generatorURL"] == f"https://oddflow.example/#/cases/{first.incident(flood).case}"
    assert (
        alert["annotations"]["summary"] == alert["incident"]["summary"]
        and OUTSIDER in alert["incident"]["summary"]
    )


def test_what_a_dead_worker_had_claimed_is_sent_by_another(start, monkeypatch):
    worker = start()
    worker.hunt(beacon := hunted())
    with receiver(failures=0) as (url, bodies):
        [claimed], end = receivers(url), time.time() + 3600
        with worker.store.writing() as connection:
            outbox.enrol(connection, claimed.id, outbox.StoredReceiver("webhook", seen=end, busy_until=end))
        deliver(url, start())
        assert bodies == []
        later = time.time() + sender.LEASE_SECONDS
        monkeypatch.setattr(time, "time", lambda: later)
        deliver(url, start())
    assert told(bodies) == [beacon.id]


def test_an_incident_that_reopens_is_told_again_and_one_ruled_normal_is_not_told(start):
    worker = start()
    worker.hunt(beacon := hunted())
    worker.rule(beacon.id, "normal")
    with receiver(failures=0) as (url, bodies):
        deliver(url, worker)
        assert bodies == []
        worker.hunt(hunted(behaviours=["upload", "beacon"]))
        deliver(url, worker)
    assert told(bodies) == [beacon.id]


def test_what_is_given_up_is_counted(start, monkeypatch):
    worker = start()
    worker.hunt(hunted())
    monkeypatch.setattr(outbox, "GIVE_UP_SECONDS", 0)
    with receiver(failures=0) as (url, bodies):
        assert (deliver(url, worker)["webhook_failures"], bodies, worker.waiting()) == (1, [], 0)


def test_alertmanager_is_told_while_an_incident_goes_on_and_then_of_its_end(start, tmp_path, monkeypatch):
    worker = start()
    monkeypatch.setattr(sender, "RESEND_SECONDS", 1)
    worker.hunt(beacon := hunted(start=time.time() + 86400))  # its sensor's clock is a day fast
    flood = worker.judge([sent(FLOOD)] * 300)[0].incident
    with alertmanager(tmp_path) as url:

        def firing():
            deliver(url, worker)
            return {each["labels"]["incident"]: each for each in httpx.get(url, trust_env=False).json()}

        first = firing()
        assert (
            first.keys() == {beacon.id, flood}
            and first[beacon.id]["annotations"]["summary"] == beacon.summary
        )
        time.sleep(1.1)
        assert eventually(lambda: firing()[flood]["endsAt"] > first[flood]["endsAt"])

        worker.rule(beacon.id, "normal")
        worker.rule(flood, "attack")
        assert eventually(lambda: firing().keys() == {flood})
        with monkeypatch.context() as patch:
            patch.setattr(sender, "QUIET_SECONDS", 0)
            eventually(lambda: not firing())
        assert not firing()
        worker.judge([sent(FLOOD)])
        assert firing()[flood]["fingerprint"] == first[flood]["fingerprint"]


def test_a_case_is_told_again_only_of_a_new_host_or_stage(start, state):
    worker = start(state)
    with receiver(failures=0) as (url, bodies):
        for incident, told_so_far in (
            (hunted(1), 1),
            (hunted(1, records=99, severity=9.0), 1),
            (hunted(2, peers=["203.0.113.9"]), 1),  # a second server
            (hunted(1, severity=9.0, behaviours=["upload", "beacon"]), 2),
            (hunted(3, behaviours=["upload"]), 2),
            (hunted(4, host=NEIGHBOUR, severity=6.0), 3),
        ):
            worker.hunt(incident, rare_peers=[OUTSIDER])
            deliver(url, worker)
            assert len(told(bodies)) == told_so_far
    [case], alerts = worker.cases(), alerts_in(bodies)
    assert [(each["case"]["id"], each["case"]["host_count"]) for each in alerts] == [
        (case.id, 1),
        (case.id, 1),
        (case.id, 2),
    ]
    assert len({each["fingerprint"] for each in alerts}) == 3 and told(bodies) == [hunted(1).id] * 3
    assert all(each["incident"]["case"] == case.id and each["incident"]["notify"] for each in alerts)


@pytest.mark.parametrize("delivered", [0, 1, 2])
def test_cases_that_merge_are_told_once_unless_both_were_told(start, state, delivered):
    worker, beacons = start(state), [hunted(1), hunted(2, host=NEIGHBOUR)]
    with scripted() as hook:
        for at, beacon in enumerate(beacons):
            worker.hunt(beacon)
            hook.status = 200 if at < delivered else 503
            deliver(hook.url, worker)
        worker.hunt(*beacons, rare_peers=[OUTSIDER])
        hook.status, bodies = 200, hook.bodies
        deliver(hook.url, worker)
    assert [each["case"]["host_count"] for each in alerts_in(bodies)] == [[2], [1, 2], [1, 1]][delivered]
    assert worker.waiting() == 0 and len(worker.cases()) == 1


def test_a_crowd_is_told_again_only_when_it_doubles_and_not_when_rulings_thin_it(start):
    worker, beacons = start(), [hunted(at, host=f"10.0.1.{at}") for at in range(16)]
    with receiver(failures=0) as (url, bodies):
        for size in (8, 15, 16):
            worker.hunt(*beacons[:size], likeness="the same server")
            deliver(url, worker)
        for beacon in beacons[:12]:
            worker.rule(beacon.id, "normal")
        worker.hunt(*beacons, likeness="the same server")
        deliver(url, worker)
    assert [each["case"]["host_count"] for each in alerts_in(bodies)] == [8, 16]


def test_a_stage_that_was_taken_back_is_told_only_when_it_comes_for_good(start, monkeypatch):
    worker, upload = start(), hunted(2, behaviours=["upload"])
    monkeypatch.setattr(outbox, "HOLD_SECONDS", 0)
    with receiver(failures=0) as (url, bodies):
        worker.hunt(hunted(1))
        deliver(url, worker)
        worker.hunt(upload, is_firm=False)
        worker.hunt(hunted(2, behaviours=["upload"], severity=4.0))
        deliver(url, worker)
        assert len(told(bodies)) == 1
        worker.hunt(upload)
        deliver(url, worker)
    assert len(told(bodies)) == 2


def test_alertmanager_has_one_alert_for_a_case_as_it_grows_and_merges(start, tmp_path):
    worker, beacons = start(), [hunted(1), hunted(2, host=NEIGHBOUR)]
    with alertmanager(tmp_path) as url:

        def firing():
            deliver(url, worker)
            return {
                each["fingerprint"]: each["labels"]["case"] for each in httpx.get(url, trust_env=False).json()
            }

        worker.hunt(*beacons)
        apart = firing()
        worker.hunt(*beacons, rare_peers=[OUTSIDER])
        assert firing() == apart and len(apart) == 2
        worker.hunt(hunted(1, behaviours=["upload", "beacon"]), rare_peers=[OUTSIDER])
        [(fingerprint, case)] = eventually(lambda: len(now := firing()) == 1 and now).items()
        assert fingerprint not in apart and case == worker.cases()[0].id
        for beacon in beacons:
            worker.rule(beacon.id, "normal")
        assert eventually(lambda: not firing())


def test_a_killed_service_sends_what_waited_and_nothing_twice(serve):
    def flood(server, victim):
        return server.score_all([sent(FLOOD, destination=victim)] * 300)[0]["incident"]

    with receiver(failures=0) as (url, bodies), receiver(failures=10**6) as (away, _):
        server = serve("--webhook", url)
        delivered = flood(server, "10.0.8.1")
        eventually(lambda: bodies and server.metric("notifications_waiting") == 0)
        server.kill()
        server = serve("--webhook", away)
        waiting = flood(server, "10.0.8.2")
        server.wait_for_log("a receiver failed")
        server.kill()
        server = serve("--webhook", url)
        last = flood(server, "10.0.8.3")
        eventually(lambda: len(told(bodies)) >= 3 and server.metric("notifications_waiting") == 0)
    assert (
        sorted(told(bodies)) == sorted([delivered, waiting, last]) and server.metric("notifying_cases") == 3
    )


def test_a_service_retries_and_keeps_the_webhooks_secret(serve):
    with receiver(failures=2) as (url, bodies):
        server = serve("--webhook", f"{url}/hook?key=secret-word")
        incident = server.score_all([FLOOD] * 100)[0]["incident"]
        eventually(lambda: bodies)
        server.score(FLOOD)
        case = server.get(f"/v1/incidents/{incident}")["case"]
        server.stop()
    [alert] = [alert for body in bodies for alert in body["alerts"]]
    assert (alert["labels"]["family"], alert["generatorURL"]) == (
        "dos",
        f"{server.url}/#/cases/{case}",
    )
    assert all(line["event"] for line in json_lines(server.log)) and "secret-word" not in server.log
