"""Bounded load on loopback, from wrk. The server has one core and wrk another."""

import json
import os
import random
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx

from benchmarks.common import ROOT
from tests.support.processes import Process, Server, eventually, free_port, program

CORES = sorted(os.sched_getaffinity(0))

SCRIPT = """
local requests, at = {}, 0
function init(arguments)
  for body in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
  end
end
function request() at = at % #requests + 1; return requests[at] end
function done(summary, latency)
  local errors = summary.errors
  print(string.format("[%d, %d, %d, %d, %d]", summary.requests, summary.duration, latency:percentile(99),
    errors.status, errors.connect + errors.read + errors.write + errors.timeout))
end
"""


class Load(NamedTuple):
    rate: float  # answers a second, refusals included
    p99_ms: float
    answers: int
    refusals: int
    broken: int


def with_context(records):
    """As from a site of 200 hosts, which talk to 2,000 peers, the first few of them most."""
    draw = random.Random(0)

    def context(number):
        peer = int(2000 ** draw.random())
        return {
            "time": 1.8e9 + number / 10,
            "src_ip": f"10.1.0.{draw.randint(1, 200)}",
            "src_port": draw.randint(32_768, 60_999),
            "dst_ip": f"198.18.{peer // 250}.{peer % 250 + 1}",
            "dst_port": (443, 443, 80, 53, 22)[peer % 5],
        }

    return [{**record, "context": context(number)} for number, record in enumerate(records)]


def wrk(url, bodies, seconds, connections=32):
    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder, "script.lua")).write_text(SCRIPT)
        (lines := Path(folder, "bodies")).write_bytes(b"\n".join(bodies))
        options = [
            "-t1",
            f"-c{connections}",
            f"-d{seconds}s",
            "--timeout",
            "30s",
            "-s",
            script,
            url,
            "--",
            lines,
        ]
        output = subprocess.check_output(
            ["taskset", "-c", str(CORES[-1]), program("wrk"), *options], text=True
        )
    answers, microseconds, p99, refusals, broken = json.loads(output.splitlines()[-1])
    return Load(1e6 * answers / microseconds, p99 / 1000, answers, refusals, broken)


def sustained(server, path, bodies, seconds, connections=32):
    """The rate is for a second of the server's processor time, until it has judged and stored it all."""
    before = sum(server.process.cpu_times()[:2])
    load = wrk(server.url + path, bodies, seconds, connections)
    assert not (load.refusals or load.broken), load
    if isinstance(server, Server):
        server.get("/v1/incidents", limit=1)  # a listing waits for that
    return load._replace(rate=load.answers / (sum(server.process.cpu_times()[:2]) - before))


@contextmanager
def oddflow_server(*options, **settings):
    with tempfile.TemporaryDirectory() as state, Server("--state", state, *options, **settings) as server:
        server.process.cpu_affinity(CORES[:1])
        yield server


@contextmanager
def baseline_server(name):
    """With the uvicorn settings that oddflow uses."""
    port = free_port()
    options = (
        "--no-access-log",
        "--no-proxy-headers",
        "--no-server-header",
        "--no-date-header",
        "--lifespan",
        "off",
    )
    command = sys.executable, "-m", "uvicorn", f"benchmarks.baselines.{name}:app", "--port", port, *options
    with Process(*command, cwd=ROOT) as server:
        server.url = f"http://127.0.0.1:{port}"
        eventually(lambda: httpx.get(server.url, trust_env=False))
        server.process.cpu_affinity(CORES[:1])
        yield server
