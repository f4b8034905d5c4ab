"""Tokens, origins, TLS, limits and shutdown."""

import json
import socket
import ssl

import pytest
import trustme

from oddflow.transports.http.access import is_loopback
from tests.support.processes import eventually, oddflow
from tests.support.traffic import WEB


def half_sent(server, stack, path="/v1/score", size=None):
    """A connection whose request the service has begun on, and which lacks its last byte."""
    body = json.dumps(WEB).encode()
    connection = stack.enter_context(socket.create_connection(("127.0.0.1", server.port), timeout=60))
    headers = f"host: localhost\r\nexpect: 100-continue\r\ncontent-length: {size or len(body)}"
    connection.sendall(f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
    assert b"100 Continue" in connection.recv(100)
    connection.sendall(body[:-1])
    return connection


def test_without_a_token_other_sites_are_kept_out(serve):
    server = serve()

    def status(**headers):
        return server.http.post(
            "/v1/feedback", json={"record": WEB, "label": "normal"}, headers=headers
        ).status_code

    assert [status(origin=each) for each in ("https://site.example", "null", "http://127.0.0.1:1")] == [
        403
    ] * 3
    assert (
        status(host="site.example", origin="http://site.example")
        == status(host="localhost.site.example")
        == 403
    )
    assert server.http.get("/metrics", headers={"host": "site.example"}).status_code == 403
    assert server.get("/v1/feedback")["total"] == 0
    assert status(origin=server.url) == status(host="localhost:9000") == status(host="[::1]:80") == 200


def test_each_token_opens_only_what_it_should(serve):
    server = serve(env={"ODDFLOW_TOKEN": "admin-word", "ODDFLOW_SCORE_TOKEN": "sensor-word"})

    def statuses(authorization):
        calls = (
            ("POST", "/v1/score"),
            ("GET", "/v1/review"),
            ("POST", "/v1/model/reload"),
            ("GET", "/metrics"),
        )
        return [
            server.http.request(*call, json=WEB, headers={"authorization": authorization}).status_code
            for call in calls
        ]

    assert (
        statuses("Bearer") == statuses("Bearer admin-wor") == statuses("admin-word") == [401, 401, 401, 200]
    )
    assert statuses("Bearer sensor-word") == [200, 403, 403, 200]
    assert statuses("bearer admin-word") == [200, 200, 200, 200]
    assert "needs its token" in oddflow("replay", "--url", server.url, status=1).stderr
    oddflow("replay", "--url", server.url, "--count", 10, env={"ODDFLOW_TOKEN": "sensor-word"})
    assert "-word" not in server.log + server.http.get("/metrics").text


def test_a_needed_token_is_made_once_and_kept_private(serve, tmp_path):
    server, path = serve("--score-token", "sensor-word"), tmp_path / "state/token"
    token = path.read_text()
    assert server.http.get("/v1/model").status_code == 401
    assert token not in server.log and str(path) in server.log
    assert {each.stat().st_mode & 0o077 for each in path.parent.rglob("*")} == {0}
    server.stop()
    assert serve("--score-token", "sensor-word", token=token).get("/v1/model")


def test_any_address_but_loopback_needs_a_token(tmp_path):
    assert all(map(is_loopback, ["127.0.0.1", "127.8.0.1", "::1", "localhost"]))
    assert not any(map(is_loopback, ["0.0.0.0", "::", "", "192.0.2.1", "sensor"]))
    # No machine has this address, so nothing is ever listened on.
    done = oddflow("serve", "--host", "192.0.2.1", "--state", tmp_path, status=1)
    assert "cannot listen" in done.stderr and len((tmp_path / "token").read_text()) == 64


def test_tls(serve, tmp_path):
    authority, trusting = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trusting)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    server = serve("--tls-cert", tmp_path / "server.pem", verify=trusting)
    assert server.url.startswith("https://")
    oddflow("replay", "--url", server.url, "--count", 10, "--ca-file", tmp_path / "ca.pem")
    assert "CERTIFICATE_VERIFY_FAILED" in oddflow("replay", "--url", server.url, status=1).stderr


def test_too_many_requests_are_refused_and_stalled_ones_give_way(serve, stack):
    server = serve("--max-requests", 2)
    stalled = [half_sent(server, stack) for _ in range(2)]
    response = server.http.post("/v1/score/batch", json=[WEB])
    assert (response.status_code, response.headers["retry-after"]) == (503, "1")
    assert (
        server.http.get("/healthz").is_success and server.metric("rejected_total", reason="overloaded") == 1
    )
    eventually(lambda: server.http.post("/v1/score/batch", json=[WEB]).is_success)
    assert b" 408 " in stalled[0].recv(1000)


def test_a_crowd_of_connections_is_served(serve, stack):
    server = serve()
    crowd = [
        stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 60)) for _ in range(400)
    ]
    for connection in crowd:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert all(b" 200 " in connection.recv(1000) for connection in crowd)
    assert server.stop() == 0 and "Traceback" not in server.log


def test_too_many_batch_bytes_are_refused(serve, stack):
    server = serve()
    holding = [half_sent(server, stack, "/v1/score/batch", 32 << 20) for _ in range(2)]
    response = server.http.post("/v1/score/batch", json=[WEB])
    assert (response.status_code, response.headers["retry-after"]) == (429, "1")
    assert server.score(WEB)
    holding[0].close()
    eventually(lambda: server.http.post("/v1/score/batch", json=[WEB]).is_success)


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_finishes_the_request_in_flight(serve, stack, workers):
    server = serve("--workers", workers)
    connection = half_sent(server, stack)
    server.process.terminate()
    with pytest.raises(TimeoutError):  # it stays open
        connection.settimeout(1.5)
        connection.recv(1)
    connection.settimeout(60)
    connection.sendall(b"}")
    assert b'"anomaly":false' in connection.makefile("rb").read()
    assert server.process.wait(60) == 0
