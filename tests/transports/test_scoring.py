"""Scoring over HTTP, against one real service."""

import json
import socket
import threading

import pytest

from tests.support.processes import Server, json_lines, oddflow
from tests.support.traffic import FLOOD, WEB, as_csv, traffic, zeek_log


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server("--state", tmp_path_factory.mktemp("state"), "--frozen") as running:
        yield running


def test_an_alert_explains_itself(server):
    verdict = server.score({**FLOOD, "id": "c-17"})
    assert (verdict["id"], verdict["anomaly"], verdict["family"]) == ("c-17", True, "dos")
    assert verdict["model"] == server.get("/v1/model")["id"] and verdict["p_value"] <= 0.02
    assert all(reason["value"] == FLOOD[reason["feature"]] for reason in verdict["reasons"])
    assert server.get(f"/v1/incidents/{verdict['incident']}")["addresses"][0]["records"] >= 1


def test_the_examples_in_openapi_work(server):
    paths = server.get("/openapi.json")["paths"]
    for path in ("/v1/score", "/v1/score/batch"):
        bodies = paths[path]["post"]["requestBody"]["content"]
        for kind, body in ((kind, body) for kind, body in bodies.items() if "ndjson" not in kind):
            content = body["example"] if isinstance(body["example"], str) else json.dumps(body["example"])
            assert (
                '"anomaly":false'
                in server.http.post(path, content=content, headers={"content-type": kind}).text
            )


@pytest.mark.parametrize(
    ("body", "status", "field"),
    [
        (b"", 422, None),
        (b"{not json", 422, None),
        (b"\xff\xfe", 422, None),
        (b"[]", 422, None),
        (b"[" * 60_000, 422, None),
        (b'{"x":' * 10_000, 422, None),
        (b" " * 70_000, 413, None),
        (json.dumps({**WEB, "count": float("nan")}), 422, "count"),
        (json.dumps({**WEB, "count": "many"}), 422, "count"),
        (json.dumps({**WEB, "id": "\ud800"}), 422, ...),
        (json.dumps({**WEB, "context": {"a": "\ud800"}}), 422, ...),
        (json.dumps({**WEB, "source": "zeek"}), 422, "source"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_bad_input_is_refused_and_changes_nothing(server, body, status, field):
    scored, rejected = server.metric("records_total"), server.metric("rejected_total")
    response = server.http.post("/v1/score", content=body)
    assert response.status_code == status and response.json()["error"]
    assert field in (..., response.json().get("field"))
    assert (server.metric("records_total"), server.metric("rejected_total")) == (scored, rejected + 1)


def test_a_detector_is_chosen_by_name(server):
    assert (
        server.score(WEB, detector="em")["detector"]
        == server.score_all([WEB], detector="em")[0]["detector"]
        == "em"
    )
    for path, body in (("/v1/score", WEB), ("/v1/score/batch", [])):
        response = server.http.post(path, json=body, params={"detector": "kmedoids"})
        assert response.status_code == 422 and "available: default, fixed-width" in response.text


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize("kind", ["application/json", "application/x-ndjson", "text/csv"])
def test_a_bad_row_gets_its_error_in_its_place(server, kind, declared):
    records = [WEB, {**WEB, "count": -1}, FLOOD] * 200
    content = {"application/json": json.dumps(records), "text/csv": as_csv(records)}.get(
        kind, "\n".join(map(json.dumps, records))
    )
    response = server.http.post(
        "/v1/score/batch", content=content, headers={"content-type": kind} if declared else {}
    )
    answers = response.json() if kind == "application/json" else json_lines(response.text)
    assert [each.get("field") or each["anomaly"] for each in answers] == [False, "count", True] * 200


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"[" + b"1," * 100_000 + b"1]", 413),
        (b"x\n" * 100_005, 413),
        (b" " * (33 << 20), 413),
        (b"[{]", 422),
        (zeek_log([1]), 422),
    ],
    ids=["long array", "many lines", "many bytes", "broken", "raw log"],
)
def test_an_unusable_batch_is_refused_whole(server, body, status):
    assert server.http.post("/v1/score/batch", content=body).status_code == status


def test_a_chunked_body_has_the_same_limit(server):
    assert server.http.post("/v1/score", content=(b" " * 8192 for _ in range(20))).status_code == 413


def test_a_big_batch_lets_other_requests_in(server):
    before, seen = server.metric("records_total"), set()
    sender = threading.Thread(
        target=server.http.post,
        args=["/v1/score/batch"],
        kwargs={"content": as_csv(traffic(1000), header=False) * 100},
    )
    sender.start()
    while sender.is_alive():
        seen.add(server.metric("records_total") - before)
    assert any(0 < scored < 100_000 for scored in seen)


def test_no_metric_label_comes_from_a_request(server):
    server.score(
        {**FLOOD, "id": "marker", "label": "marker", "service": "marker", "context": {"marker": "marker"}}
    )
    server.http.post("/v1/marker?detector=marker")
    assert "marker" not in server.http.get("/metrics").text


def test_a_fresh_service_agrees_with_the_command_line_and_counts_truly(serve):
    server, records = serve("--shadow", "kmeans"), traffic(1500)
    assert server.metric("false_positive_rate") is None
    verdicts = [server.score(record) for record in records[:300]] + server.score_all(records[300:])
    assert verdicts == json_lines(oddflow("score", "-", stdin="\n".join(map(json.dumps, records))).stdout)

    on_normal = [
        verdict["anomaly"]
        for verdict, record in zip(verdicts, records, strict=True)
        if record["label"] == "normal"
    ]
    assert server.metric("labelled_records_total", detector="default", outcome="fp") == sum(on_normal) > 0
    assert server.metric("false_positive_rate", detector="default") == sum(on_normal) / len(on_normal)
    assert server.metric("alerts_total", detector="default") == sum(
        verdict["anomaly"] for verdict in verdicts
    )
    assert (
        server.metric("records_total", detector="kmeans")
        == server.metric("score_count", detector="default")
        == 1500
    )
    assert (
        server.get("/v1/model")["normalisation"]["learned_records"]
        == server.metric("normaliser_learned_records")
        > 0
    )


def test_the_service_imports_nothing_that_only_training_needs(serve):
    server = serve(env={"PYTHONPROFILEIMPORTTIME": "1"})
    server.score_all(traffic(10))
    imported = {line.rpartition("|")[2].strip() for line in server.log.splitlines()}
    assert "uvicorn" in imported and not imported & {
        "sklearn",
        "matplotlib",
        "pandas",
        "oddflow.model.training",
    }


H2C = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"  # curl --http2


def request_for(name, extra=b"", record=WEB):
    body = json.dumps({**record, "id": name}).encode()
    return b"POST /v1/score HTTP/1.1\r\nHost: localhost\r\n%bContent-Length: %d\r\n\r\n%b" % (
        extra,
        len(body),
        body,
    )


@pytest.mark.parametrize("piece", [7, 900, 1 << 20])
def test_pipelined_requests_are_answered_in_order_however_they_are_cut(server, piece):
    stream = b"".join(
        [
            request_for("a"),
            request_for("b", H2C),
            request_for("bad", record={**WEB, "count": -1}),
            b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n%b\r\n" % H2C,
            request_for("c"),
            request_for("d", b"Connection: close\r\n"),
        ]
    )
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for start in range(0, len(stream), piece):
            connection.sendall(stream[start : start + piece])
        replies = connection.makefile("rb").read().split(b"HTTP/1.1 ")[1:]
    assert [int(reply[:3]) for reply in replies] == [200, 200, 422, 200, 200, 200]
    bodies = [json.loads(reply.partition(b"\r\n\r\n")[2]) for reply in replies]
    assert [body.get("id") for body in bodies] == ["a", "b", None, None, "c", "d"]


@pytest.mark.parametrize(
    ("extra", "status"),
    [(b"", 200), (b"Origin: https://elsewhere.example\r\n", 403), (b"Content-Encoding: gzip\r\n", 415)],
)
def test_a_request_in_one_packet_meets_the_same_checks(server, extra, status):
    before = server.metric("records_total")
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(request_for("a", extra))
        assert int(connection.recv(4096).split()[1]) == status
    assert server.metric("records_total") - before == (status == 200)
