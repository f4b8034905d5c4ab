"""Incidents, hosts and rulings over HTTP."""

import csv
import io

import pytest

from tests.support.processes import Server, json_lines
from tests.support.traffic import FLOOD, SCAN
from tests.support.workers import HOST, OUTSIDER, SERVER, START, sent


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server("--state", tmp_path_factory.mktemp("state")) as server:
        server.flood = server.score_all([sent(FLOOD, id=f"=C{at}", time=START + at) for at in range(200)])[0][
            "incident"
        ]
        server.stray = server.score(sent(SCAN, HOST, "2001:db8::1", 22, START + 86400))["incident"]
        yield server


def test_a_listing_takes_every_filter(server):
    for query, expected in (
        ({}, [server.stray, server.flood]),
        ({"sort": "severity", "behaviour": "odd-connections"}, [server.flood, server.stray]),
        ({"address": "203.0.113.0/24", "status": "open"}, [server.flood]),
        ({"q": " 2001:DB8::1 "}, [server.stray]),
        ({"q": server.flood, "notify": True}, [server.flood]),
        ({"address": "10.0.8.0/24", "q": OUTSIDER}, [server.flood]),
        ({"since": "2024-01-01T13:00:00+01:00"}, [server.stray]),
        ({"until": "2024-01-01T00:00:00Z"}, [server.flood]),
    ):
        page = server.get("/v1/incidents", **query)
        assert ([each["id"] for each in page["items"]], page["total"]) == (expected, len(expected)), query
    assert server.get("/v1/incidents", limit=0) == {"items": [], "total": 2}


@pytest.mark.parametrize(
    "query",
    [
        {"adress": HOST},
        {"address": "host"},
        {"since": "yesterday"},
        {"behaviour": "bacon"},
        {"sort": "id"},
        {"address": [HOST, SERVER]},
    ],
)
def test_a_bad_parameter_is_named(server, query):
    for path in ("/v1/incidents", "/v1/incidents/export"):
        response = server.http.get(path, params=query)
        assert (response.status_code, [response.json()["field"]]) == (422, list(query))


def test_a_span_that_ends_before_it_begins_is_refused(server):
    span = {"since": "2024-01-01T00:01:00Z", "until": "2024-01-01T01:00:30+01:00"}
    assert server.http.get("/v1/incidents", params=span).json()["field"] == "until"


def test_hosts(server):
    assert [each["address"] for each in server.get("/v1/hosts")["items"]] == [SERVER, HOST]
    assert server.get("/v1/hosts", address="10.0.8.0/28")["total"] == 1
    host = server.get(f"/v1/hosts/{SERVER}")
    assert [each["id"] for each in host["incidents"]] == [server.flood] and OUTSIDER in host["summary"]
    assert [server.http.get(f"/v1/hosts/{each}").status_code for each in ("10.9.9.9", "nobody")] == [404, 422]


def test_exports(server):
    rows = list(csv.DictReader(io.StringIO(server.http.get("/v1/incidents/export?sort=severity").text)))
    assert [row["id"] for row in rows] == [server.flood, server.stray] and rows[0]["record_ids"].startswith(
        "'=C0"
    )
    [event] = json_lines(server.http.get(f"/v1/incidents/export?format=ecs&host={SERVER}").text)
    assert (event["source"]["ip"], event["@timestamp"]) == ([OUTSIDER], "2024-01-01T00:00:00Z")
    assert server.http.get("/v1/incidents/export?status=attack").text.count("\n") == 1


def test_a_preview_a_ruling_and_a_colleagues_confirmation(server):
    body = {
        "incident": server.stray,
        "label": "normal",
        "widen": ["peer"],
        "author": "night shift",
        "note": "<b>",
    }
    preview = server.post("/v1/feedback/preview", body)
    assert (preview["covers"]["hosts"], preview["covers"]["peers"], preview["open"]) == ([HOST], [], 1)
    first = server.post("/v1/feedback", body | {"replaces": None})

    again = {"incident": server.stray, "label": "attack", "author": "day shift"}
    refusal = server.http.post("/v1/feedback", json=again)
    assert (refusal.status_code, refusal.json()["current"]["id"]) == (409, first["id"])
    second = server.post("/v1/feedback", again | {"replaces": first["id"]})
    history = server.get(f"/v1/incidents/{server.stray}")["rulings"]
    assert [(each["state"], each["note"]) for each in history] == [("in-force", None), ("replaced", "<b>")]
    for label in (first, second):
        server.http.delete(f"/v1/feedback/{label['id']}").raise_for_status()
    assert server.get("/v1/feedback", incident=server.stray, undone=True)["total"] == 2
