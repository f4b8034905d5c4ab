"""The running service: start-up, memory, the analyst's calls, other transports, and failure drills."""

import http.client
import resource
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np

from benchmarks.common import dataset, mappings, seconds
from benchmarks.load import oddflow_server, wrk
from oddflow import Model
from oddflow.data.kdd import EXAMPLE
from oddflow.data.records import to_json
from oddflow.evaluation.markdown import MarkdownTable, percent
from tests.support import drills
from tests.support.processes import Server, eventually
from tests.support.traffic import noise

CALLS = "/metrics", "/v1/review?limit=50", "/v1/incidents", "/v1/status"


def resident(server):
    return f"{server.process.memory_info().rss / 2**20:.0f} MB"


def service():
    table, records = MarkdownTable("Measure", "Result"), mappings(dataset("KDDTest+.txt"))
    started = time.perf_counter()
    with oddflow_server() as server:
        table.add("from launch to ready", f"{time.perf_counter() - started:.1f} s, {resident(server)}")
        batches, sizes = [to_json(records[at : at + 1000]) for at in range(0, 22_000, 1000)], []
        for number in range(2000):
            server.http.post("/v1/score/batch", content=batches[number % len(batches)]).raise_for_status()
            sizes += [resident(server)] if number % 500 == 499 else []
        table.add("after 0.5, 1, 1.5 and 2 million records", ", ".join(sizes))

    with oddflow_server() as server:
        timings = {call: [] for call in (*CALLS, "/v1/feedback")}
        for stream, labels in ((records[:200], 0), (noise(5000), 1000)):
            for record in records[:labels]:
                server.label("attack", record=record)
            server.score_all(stream)
            time.sleep(3)
            for call in CALLS:
                timings[call].append(seconds(lambda call=call: server.http.get(call).raise_for_status(), 15))
            timings["/v1/feedback"].append(seconds(lambda: server.label("normal", record=EXAMPLE), 15))
        for call, (few, many) in timings.items():
            table.add(
                f"`{call}`: nearly empty; 4,000 incidents and 1,000 labels",
                f"{1000 * few:.0f} ms; {1000 * many:.0f} ms",
            )

    first, second = Model.load(), Model.load()
    first.judge_many(records * 4)
    pairs = zip(first.judge_many(records), second.judge_many(records), strict=True)
    table.add(
        "verdicts on KDDTest+ that differ between a new worker and one that has seen the file four times",
        percent(np.mean([one.anomaly != other.anomaly for one, other in pairs])),
    )
    return table


def failure_drills():
    table = MarkdownTable("Drill", "Result")
    with tempfile.TemporaryDirectory() as name:
        table.add("2 workers, 100,000 single requests", _exact_counters(Path(name, "workers")))
        table.add("10 times the request limit, for 60 s", _overload())
        acknowledged, lost = drills.kill_under_load(Path(name, "killed"), 50)
        table.add(
            "50 rounds of `kill -9` under load",
            f"{len(lost)} of {len(acknowledged):,} acknowledged labels lost; the state opened every time",
        )
        verdicts = drills.lose_a_consumer_and_a_broker(Path(name), 200_000)
        table.add(
            "200,000 records; one of 2 consumers and one of 3 broker nodes killed",
            f"{verdicts.total():,} verdicts for {len(verdicts):,} distinct records",
        )
    return table


def _exact_counters(state):
    def send(count):
        connection, body = http.client.HTTPConnection("127.0.0.1", server.port), to_json(EXAMPLE)
        for _ in range(count):
            connection.request("POST", "/v1/score", body)
            assert b"anomaly" in connection.getresponse().read()

    with Server("--state", state, "--workers", 2) as server, ThreadPoolExecutor(20) as pool:
        eventually(lambda: server.metric("workers") == 2)
        list(pool.map(send, [1000] * 100))
        learned = [server.metric("normaliser_learned_records", worker=str(worker)) for worker in (0, 1)]
        assert all(learned), "one worker got every connection"
        return f"`oddflow_records_total` is {server.metric('records_total'):,.0f}"


def _overload():
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (16384, max(16384, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    )
    bodies, probes, peak = list(map(to_json, mappings(dataset("KDDTest+.txt")))), [], 0
    with oddflow_server() as server, ThreadPoolExecutor() as pool:
        url = f"{server.url}/v1/score"
        before, flood = wrk(url, bodies, 8), pool.submit(wrk, url, bodies, 60, 5120)
        while not flood.done():
            probes.append(
                seconds(
                    lambda: httpx.get(
                        f"{server.url}/healthz", timeout=60, trust_env=False
                    ).raise_for_status(),
                    1,
                )
            )
            peak = max(peak, server.process.memory_info().rss)
            time.sleep(1)
        during, after = flood.result(), wrk(url, bodies, 8)
    return (
        f"{during.refusals / during.answers:.0%} refused with 503, {during.broken} broken; "
        f"peak {peak / 2**20:.0f} MB; "
        f"probes took {np.median(probes):.2f} s, at worst {max(probes):.1f} s; "
        f"afterwards {after.rate / before.rate:.0%} of the earlier rate"
    )
