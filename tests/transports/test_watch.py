import asyncio
import os
import shutil
from pathlib import Path

import httpx
import pytest

from oddflow.data.errors import OddflowError
from oddflow.events import arrow
from oddflow.events.flows import Flow, Flows
from oddflow.events.home import Home
from oddflow.transports.client import Endpoint
from oddflow.transports.sinks import to_service
from oddflow.transports.watch import watch
from tests.sources.following.histories import write
from tests.support import exporters
from tests.support.following import judged
from tests.support.mocks import proxy
from tests.support.processes import ODDFLOW, Process, eventually, free_port, json_lines, oddflow
from tests.support.traffic import zeek_log

# Version 0.1 wrote this after it had read zeek_log(range(100, 150)).
RELEASED_POSITION = Path(__file__).parents[1] / "released/0.1.0/position.json"


@pytest.fixture
def service(serve):
    return serve()


class Gateway:
    """In front of the service. It notes the rows that got through, after `change` has had its way."""

    def __init__(self, stack, service, change=lambda body: body):
        self.spoil = lambda response: response
        self.rows, self.notes, self.change = [], [], change
        self._service, self.url = service, stack.enter_context(proxy(self._pass_on))

    def watch(self, log):
        sink = to_service(Endpoint(self.url), Home(), self.notes.append)
        asyncio.run(watch(log, log.with_name("position"), sink, self.notes.append, once=True))

    def _pass_on(self, path, body):
        if isinstance(body := self.change(body), int):
            return httpx.Response(body)
        response = self._service.http.post(path, content=body, headers={"content-type": arrow.MEDIA_TYPE})
        if not response.json()["repeated"]:
            self.rows += [int(each[1:]) for each in arrow.from_bytes(body)[Flows].id.tolist()]
        return self.spoil(response)


def test_watch_loses_nothing_through_an_outage_a_restart_and_a_rotation(serve, stack, tmp_path, site_bundle):
    log, port = tmp_path / "conn.log", free_port()
    command = *ODDFLOW, "watch", log, "--url", f"http://127.0.0.1:{port}"
    log.write_text(zeek_log(range(2000, 2400)))
    watcher = stack.enter_context(Process(*command))
    watcher.wait_for_log("trying again")
    server = serve("--model", site_bundle, "--port", port)
    eventually(lambda: server.metric("records_total") == 400)
    assert watcher.stop() == 0

    with log.open("a") as file:
        file.write(zeek_log(range(2400, 2500), header=False))
    log.rename(tmp_path / "conn.2024-05-01-10-00-00.log")
    log.write_text(zeek_log(range(2500, 2550), scan=True))
    resumed = stack.enter_context(Process(*command))
    assert judged(server, 550) == 550 and resumed.stop() == 0 and server.metric("records_total") == 550

    kept = server.get("/v1/events", limit=1000, order="oldest")["items"]
    files = tmp_path / "conn.2024-05-01-10-00-00.log", log
    from_files = json_lines(oddflow("score", *files, "--model", site_bundle).stdout)
    assert [(each["id"], each["p_value"]) for each in kept] == [
        (each["id"], each["p_value"]) for each in from_files
    ]


def test_a_request_whose_answer_was_lost_counts_once(stack, service, tmp_path):
    """One-way records would add up, and so are the test of it."""
    gateway, lost = Gateway(stack, service), iter([httpx.Response(502)])
    gateway.spoil = lambda response: next(lost, response)
    call = Flow(1_700_000_000, 1, "10.0.0.5", 50_000, "192.0.2.9", 443, 6, 1, 900, 9000, 8, 9)
    gateway.watch(write(tmp_path / "flows.json", exporters.nfdump_json(exporters.one_way(Flows.of([call])))))
    [flow] = service.get("/v1/events")["items"]
    assert (flow["src_packets"], flow["dst_packets"]) == (8, 9) and "502" in gateway.notes[0]


@pytest.mark.parametrize("body", [b"", b"\x92\x80\x93\xa1O\x90\xc4\x00", b"{}"])
def test_a_body_that_is_not_events_is_refused(service, body):
    response = service.http.post("/v1/flows", content=body, headers={"content-type": arrow.MEDIA_TYPE})
    assert response.status_code == 422 and "not events" in response.json()["error"]


@pytest.mark.parametrize("limit", [1 << 20, 100_000])
def test_batches_fit_a_proxys_limit(stack, service, tmp_path, limit):
    refusals = []
    gateway = Gateway(stack, service, lambda body: body if len(body) <= limit else refusals.append(1) or 413)
    gateway.watch(write(tmp_path / "conn.log", zeek_log(range(3000))))
    assert gateway.rows == list(range(3000)) and bool(refusals) == (limit < 1 << 20)


def test_stopping_in_the_middle_of_a_read_repeats_nothing(stack, service, tmp_path):
    gateway = Gateway(stack, service, lambda body: 401 if gateway.rows else body)
    log = write(tmp_path / "conn.log", zeek_log(range(9000)))
    with pytest.raises(OddflowError, match="token"):
        gateway.watch(log)
    assert 0 < len(gateway.rows) < 9000
    gateway.change = lambda body: body
    gateway.watch(log)
    assert gateway.rows == list(range(9000))


@pytest.mark.parametrize("fate", ["grown", "rotated", "aged out"])
def test_a_position_from_the_release_is_taken_up(stack, service, tmp_path, fate):
    write(tmp_path / "conn.log.4.gz", zeek_log(range(100)))
    saved = shutil.copy(RELEASED_POSITION, tmp_path / "position")
    os.utime(saved, ns=(0, (tmp_path / "conn.log.4.gz").stat().st_ctime_ns + 10**6))
    eventually(lambda: write(tmp_path / "clock", "").stat().st_ctime > saved.stat().st_mtime)
    log = write(tmp_path / "conn.log", zeek_log(range(100, 200)))
    if fate != "grown":
        log.rename(tmp_path / "conn.log.2") if fate == "rotated" else log.unlink()
        write(tmp_path / "conn.log.1", zeek_log(range(200, 300)))
        write(log, zeek_log(range(300, 400)))
    gateway = Gateway(stack, service)
    if fate == "aged out":
        with pytest.raises(OddflowError, match="files that vanished: 1"):
            gateway.watch(log)
    gateway.watch(log)
    expected = {"grown": range(150, 200), "rotated": range(150, 400), "aged out": range(200, 400)}
    assert gateway.rows == list(expected[fate])
