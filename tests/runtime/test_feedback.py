"""Feedback, state and reloads over HTTP."""

import resource
import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from oddflow.data import defaults
from tests.support.drills import kill_under_load
from tests.support.processes import eventually, oddflow
from tests.support.traffic import BACKUP, FLOOD, SCAN, WEB, as_csv, fit, traffic, unlabelled


def test_a_label_from_queue_to_undo(serve):
    server = serve()
    incident = server.score(BACKUP)["incident"]
    [item] = server.get("/v1/review")["items"]
    assert (item["incident"], item["records"], item["example"]["id"]) == (incident, 1, BACKUP["id"])

    label = server.label("normal", incident=incident, author="night shift")
    assert server.get("/v1/review")["items"] == []
    assert server.score(BACKUP)["feedback"] == {"id": label["id"], "label": "normal", "changed": True}
    [listed] = server.get("/v1/feedback")["items"]
    assert (listed["author"], listed["suppressed"], server.metric("suppressed_alerts_total")) == (
        "night shift",
        1,
        1,
    )

    assert [server.http.delete(f"/v1/feedback/{label['id']}").status_code for _ in range(2)] == [200, 404]
    assert server.score(BACKUP)["anomaly"]
    assert server.get("/v1/feedback")["items"] == []
    assert server.get("/v1/feedback", undone=True)["items"][0]["undone"]

    server.score_all([FLOOD, SCAN])
    pages = [server.get("/v1/incidents", limit=2, offset=offset) for offset in (0, 2)]
    assert len({item["id"] for page in pages for item in page["items"]}) == pages[0]["total"] == 3

    for body, status, field in (
        ({"incident": "i-000000000000"}, 404, None),
        ({}, 422, "incident"),
        ({"incident": incident, "record": WEB}, 422, "incident"),
        ({"incident": incident, "label": "fine"}, 422, "label"),
        ({"incident": incident, "scop": []}, 422, "scop"),
        ({"incident": incident, "scope": ["everyone"]}, 422, "scope"),
        ({"incident": incident, "expires": "2001-01-01T00:00:00Z"}, 422, "expires"),
        ({"record": {**WEB, "count": -1}}, 422, "count"),
        ({"record": {**WEB, "source": "zeek"}}, 422, "source"),
    ):
        response = server.http.post("/v1/feedback", json={"label": "normal", **body})
        assert (response.status_code, response.json().get("field")) == (status, field)
    assert server.get("/v1/feedback")["total"] == 0


def test_only_audit_labels_measure_the_false_positive_rate(serve):
    server = serve()
    server.score_all([unlabelled(record) for record in traffic(5000, label="normal")])
    queue = server.get("/v1/review", limit=1000)["items"]
    for item in (item for item in queue if item["kind"] == "alert"):
        server.label("normal", incident=item["incident"])
    assert (server.metric("false_positive_rate"), server.metric("alert_precision")) == (None, 0)

    samples = [item for item in queue if item["kind"] == "audit"]
    for item in samples:
        server.label("normal", incident=item["incident"])
    rate = server.get("/v1/status")["false_positive_rate"]
    assert rate["total"] == len(samples) > 10 and rate["value"] < rate["upper"] < 0.5
    assert server.metric("false_positive_rate_bound", bound="upper") == rate["upper"]


def test_state_survives_a_restart_and_labels_a_change_of_model(serve, tmp_path):
    first = serve()
    first.score_all(traffic(2000))
    first.label("normal", incident=first.score(BACKUP)["incident"])
    before = first.get("/v1/incidents"), first.get("/v1/model")["normalisation"]
    assert first.stop() == 0

    second = serve()
    assert (second.get("/v1/incidents"), second.get("/v1/model")["normalisation"]) == before
    second.stop()

    fit([record for record in traffic(500) if record["service"] != "ssh"]).save(tmp_path / "other.bundle")
    third = serve("--model", tmp_path / "other.bundle")
    assert third.get("/v1/model")["normalisation"]["learned_records"] == 0
    assert third.score(BACKUP)["feedback"]["changed"]

    (tmp_path / "train.csv").write_text(as_csv(traffic(500)))
    done = oddflow(
        "train", tmp_path / "train.csv", "--out", tmp_path / "new.bundle", "--feedback", tmp_path / "state"
    )
    assert "folding in 1 of 1" in done.stderr


def test_acknowledged_feedback_survives_kill_9(tmp_path):
    acknowledged, lost = kill_under_load(tmp_path, rounds=3)
    assert acknowledged and not lost


@pytest.mark.parametrize("fault", ["locked", "full"])
def test_scoring_outlives_failing_storage(serve, tmp_path, fault):
    server = serve()
    with closing(sqlite3.connect(tmp_path / "state/state.sqlite")) as other:
        if fault == "locked":
            other.execute("BEGIN IMMEDIATE")
        else:
            server.process.rlimit(resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
        incident = server.score(BACKUP)["incident"]
        response = server.http.post("/v1/feedback", json={"incident": incident, "label": "normal"})
        assert (
            response.status_code == 503
            and response.headers["retry-after"]
            and "state database" in response.text
        )
        assert server.score(BACKUP)["anomaly"] and server.metric("storage_failing") == 1
        server.process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    eventually(lambda: server.metric("storage_failing") == 0)
    server.kill()
    assert serve().get(f"/v1/incidents/{incident}")["records"] == 2


def test_a_reload_is_atomic_and_a_bad_bundle_changes_nothing(serve, tmp_path, shipped):
    path, other = shutil.copy(defaults.shipped_bundle(), tmp_path / "model"), fit(traffic(500))
    server, done, records = serve("--model", path), threading.Event(), traffic(2000)

    def load():
        models = []
        while not done.is_set():
            models.append({verdict["model"] for verdict in server.score_all(records)})
        return models

    with ThreadPoolExecutor() as pool:
        loading = pool.submit(load)
        try:
            for bundle in (other, shipped) * 3:
                bundle.save(path)
                assert server.post("/v1/model/reload")["id"] == server.score(WEB)["model"] == bundle.id
            path.write_bytes(other.content[:-9])
            assert "damaged" in server.http.post("/v1/model/reload").json()["error"]
            assert server.score(WEB)["model"] == shipped.id
        finally:
            done.set()
    assert {len(models) for models in loading.result()} == {1}


def test_drift_reaches_the_metrics_and_the_model(serve):
    server = serve()
    for records in (traffic(4000, label="normal"), traffic(400, label="dos") * 10):
        assert not server.metric("drift")
        server.score_all(records)
    eventually(lambda: server.metric("feature_drift", feature="serror_rate"))
    assert "serror_rate" in server.get("/v1/model")["drift"]["features"]
