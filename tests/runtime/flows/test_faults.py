"""Input that says nothing of the site is a fault, never an all-clear."""

import json

from tests.support.following import judged
from tests.support.logs import zeek_event
from tests.support.processes import eventually

QUERY = {"ts": 1.7e9, "uid": "C1", "id.orig_h": "10.0.0.5", "id.resp_h": "10.0.0.1", "query": "a.example"}


def post(server, events):
    server.http.post("/v1/flows", content="\n".join(map(json.dumps, events))).raise_for_status()


def fault(server):
    return server.metric("input_unusable"), server.get("/v1/status")["flows"]["problem"]


def test_names_without_any_flow_are_a_fault_until_a_flow_comes(serve):
    server = serve()
    assert fault(server) == (0, None)
    post(server, [QUERY])
    eventually(lambda: fault(server) == (1, "there is no flow in the input"))
    post(server, [zeek_event(0)])
    judged(server, 1)
    assert fault(server) == (0, None) and "dns" not in server.get("/v1/status")["flows"]["absent_logs"]


def test_a_wrong_home_is_a_fault_that_ends_soon_after_it_is_mended(serve):
    server = serve("--home", "172.31.0.0/16")
    post(server, map(zeek_event, range(5000)))
    judged(server, 5000)
    is_unusable, problem = fault(server)
    assert is_unusable and "5,000 of the 5,000" in problem and "--home" in problem
    server.stop()
    post(server := serve("--home", "192.0.2.0/24"), map(zeek_event, range(5000, 6000)))
    judged(server, 6000)
    assert fault(server) == (0, None)
