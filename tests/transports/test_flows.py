"""Flows over HTTP: a sensor's own lines, and records that carry their addresses."""

import gzip
import json
import sys
import zlib

import pytest

from benchmarks.site import START
from benchmarks.site.writing import conn_header, conn_lines
from oddflow.data.records import to_json_lines
from oddflow.events.flows import HOME, OUTSIDE, Flow, Flows
from oddflow.events.home import NO_HOME
from oddflow.features.derive import Deriver
from oddflow.hunting.demo import demo_site
from tests.support.following import flow_count, incidents_of, judged
from tests.support.processes import Server
from tests.support.traffic import FLOOD

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

GZIP, ZSTD, DEFLATE = ({"content-encoding": name} for name in ("gzip", "zstd", "deflate"))
SHIPPER = {"authorization": "Bearer shipper"}


def line(number):
    ends = {"id.orig_h": "10.9.0.1", "id.orig_p": 50_000, "id.resp_h": "192.0.2.9", "id.resp_p": 443}
    return {"ts": START + number, "uid": f"C{number}", **ends, "proto": "tcp", "conn_state": "SF"}


def lines(count, first=0):
    return "".join(json.dumps(line(first + number)) + "\n" for number in range(count)).encode()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    options = "--state", tmp_path_factory.mktemp("state"), "--token", "all", "--score-token", "shipper"
    with Server(*options, token="all") as running:
        yield running


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (lines(3, 10), {}),
        (lines(3, 20).rstrip(), SHIPPER),
        (json.dumps([line(number) for number in range(30, 33)], indent=1).encode(), {}),
        (gzip.compress(lines(1, 40)) + gzip.compress(lines(2, 41)), GZIP),
        (zstd.compress(lines(1, 50)) + zstd.compress(lines(2, 51)), ZSTD),
        (zlib.compress(lines(3, 60)), DEFLATE),
        (zlib.compress(lines(3, 70), wbits=-15), DEFLATE),
        (b'{"ts": 1, "fingerprint": "00"}\n' * 1000 + lines(3, 80), {}),
    ],
    ids=["lines", "score token", "array", "gzip", "zstd", "deflate", "bare deflate", "other logs first"],
)
def test_an_answered_post_shows_in_the_status(server, body, headers):
    before = flow_count(server)
    assert server.http.post("/v1/flows", content=body, headers=headers).json()["flows"] == 3
    assert flow_count(server) == before + 3
    assert server.http.post("/v1/flows", content=body, headers=headers).json()["repeated"]
    assert flow_count(server) == before + 3


def test_an_empty_array_is_no_error(server):
    assert server.http.post("/v1/flows", json=[]).raise_for_status().json()["flows"] == 0


def test_a_flood_on_a_public_address_that_the_sensor_calls_home_is_one_incident_of_that_host(server):
    marked = Flow(START, 0, "198.51.100.7", 4000, "192.0.2.20", 80, src_mark=OUTSIDE, dst_mark=HOME)
    [context] = Deriver().derive(Flows.of([marked])).contexts
    server.score_all([{**FLOOD, "context": {**context, "time": START + at / 100}} for at in range(800)])
    [incident] = server.get("/v1/incidents", address="192.0.2.20")["items"]
    assert (incident["host"], incident["direction"]) == ("192.0.2.20", "inbound")
    assert NO_HOME not in server.get("/v1/status")["flows"]["skipped"]
    label = server.http.post("/v1/feedback/preview", json={"incident": incident["id"], "label": "normal"})
    assert label.json()["covers"]["hosts"] == ["192.0.2.20"]


def test_bad_rows_are_named_and_counted_and_the_rest_is_judged(server):
    body = lines(2) + json.dumps({**line(3), "id.resp_p": 70_000}).encode()
    receipt = server.http.post("/v1/flows", content=body).raise_for_status().json()
    assert (receipt["flows"], receipt["bad_rows"], receipt["errors"][0]["line"]) == (2, 1, 3)
    skipped = server.get("/v1/status")["flows"]["skipped"]
    assert skipped["bad rows"] >= 1 and any("not for logs" in reason for reason in skipped)


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (gzip.compress(b"\n" * (33 << 20), 1), GZIP, 413),
        (zstd.compress(b"\n" * (33 << 20)), ZSTD, 413),
        (zlib.compress(b"\n" * (33 << 20), 1), DEFLATE, 413),
        (gzip.compress(lines(3))[:-9], GZIP, 422),
        (zstd.compress(lines(3))[:-9], ZSTD, 422),
        (zlib.compress(lines(3))[:-3], DEFLATE, 422),
        (lines(3), {"content-encoding": "br"}, 415),
        (b"once upon a time", {}, 422),
        (json.dumps({**line(3), "id.resp_h": "nowhere"}).encode(), {}, 422),
        (lines(3), {"authorization": "Bearer wrong"}, 401),
    ],
    ids=[
        *(
            f"{name} {fault}"
            for fault in ("inflates too far", "cut short")
            for name in ("gzip", "zstd", "deflate")
        ),
        "brotli",
        "no log",
        "only a bad row",
        "wrong token",
    ],
)
def test_what_is_refused_is_not_counted(server, body, headers, status):
    before, response = flow_count(server), server.http.post("/v1/flows", content=body, headers=headers)
    assert (response.status_code, flow_count(server)) == (status, before) and response.json()["error"]


def test_the_score_token_can_neither_change_the_model_nor_read_events(server):
    assert server.http.post("/v1/model/rollback", headers=SHIPPER).status_code == 403
    assert server.http.get("/v1/events", headers=SHIPPER).status_code == 403


def test_what_was_answered_is_judged_after_a_kill(serve):
    flows, server = demo_site(START).flows, serve()
    server.http.post("/v1/flows", content=conn_header() + "".join(conn_lines(flows))).raise_for_status()
    server.kill()
    server = serve()
    assert judged(server, len(flows)) == len(flows)
    assert incidents_of(server, behaviour="beacon")[0].peers == ["203.0.113.50"]


def test_scored_records_reach_the_hunter_before_the_next_listing(serve, site_bundle):
    flows, server = demo_site(START).flows, serve("--model", site_bundle)
    *records, last = Deriver().derive(flows).records()
    server.http.post("/v1/score/batch", content=to_json_lines(records)).raise_for_status()
    server.http.post("/v1/score", content=to_json_lines([last])).raise_for_status()
    assert incidents_of(server, behaviour="beacon")[0].peers == ["203.0.113.50"]
    assert flow_count(server) == server.metric("records_total") == len(flows)
