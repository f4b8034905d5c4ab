"""Many machines: PostgreSQL and NATS JetStream."""

import httpx

from oddflow.data.records import to_json
from tests.support import systems
from tests.support.drills import lose_a_consumer_and_a_broker
from tests.support.processes import ODDFLOW, Process, eventually, free_port, metric_in, oddflow
from tests.support.traffic import BACKUP, FLOOD, SCAN, WEB, zeek_log


def test_replicas_share_state_through_a_postgresql_restart(serve, stack):
    database = stack.enter_context(systems.Postgres())
    first, second = replicas = serve(state=database.url), serve(state=database.url)
    first.label("normal", incident=second.score(BACKUP)["incident"])
    eventually(lambda: not second.score(BACKUP)["anomaly"])

    database.stop()
    for replica in replicas:
        assert [each["anomaly"] for each in replica.score_all([BACKUP, FLOOD, WEB])] == [False, True, False]
        assert replica.http.post("/v1/feedback", json={"record": SCAN, "label": "normal"}).status_code == 503
        assert replica.metric("storage_failing") == 1 and replica.http.get("/readyz").is_success

    database.start()
    eventually(lambda: not any(replica.metric("storage_failing") for replica in replicas))
    second.label("normal", record=SCAN)
    eventually(lambda: not first.score(SCAN)["anomaly"])
    eventually(
        lambda: [each["records"] for each in first.get("/v1/incidents", status="open")["items"]] == [2]
    )
    assert "secret-word" not in first.log + second.log


def test_consume_drops_duplicates_and_sets_bad_records_aside(tmp_path, stack):
    urls, _ = stack.enter_context(systems.jetstream(tmp_path))
    good = [("1", to_json({**WEB, "id": "web"})), ("2", to_json({**FLOOD, "id": "flood"}))]
    systems.publish(urls, [*good, *good, ("3", b"\xff{"), ("4", to_json({**WEB, "count": -1}))])
    port = free_port()
    consumer = stack.enter_context(Process(*ODDFLOW, "consume", "--nats", urls, "--metrics-port", port))
    eventually(lambda: systems.is_drained(urls))
    verdicts, letters = (
        systems.read_stream(urls, subject) for subject in ("oddflow.verdicts", "oddflow.dead")
    )
    assert [(each["id"], each["anomaly"]) for each in verdicts] == [("web", False), ("flood", True)]
    assert [(each["sequence"], each["field"]) for each in letters] == [(3, None), (4, "count")]
    assert (
        metric_in(httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text, "records_total") == 2
    )
    assert consumer.stop() == 0


def test_watch_publishes_each_connection_once(tmp_path, stack):
    urls, _ = stack.enter_context(systems.jetstream(tmp_path))
    (tmp_path / "conn.log").write_text(zeek_log(range(300)))
    for position in ("first", "lost"):
        oddflow("watch", tmp_path / "conn.log", "--nats", urls, "--once", "--position", tmp_path / position)
    assert [each["id"] for each in systems.read_stream(urls, "oddflow.records")] == [
        f"C{n:012}" for n in range(300)
    ]


def test_each_record_gets_one_verdict_when_a_consumer_and_a_broker_die(tmp_path):
    verdicts = lose_a_consumer_and_a_broker(tmp_path, 20_000)
    assert (len(verdicts), set(verdicts.values())) == (20_000, {1})
