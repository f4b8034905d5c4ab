"""`watch` beside `score`, and `consume`."""

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import data_file, dataset, mappings, seconds
from benchmarks.logs import LARGE, write_repeated
from oddflow.data.records import to_json
from oddflow.evaluation.markdown import MarkdownTable
from tests.support import systems
from tests.support.processes import ODDFLOW, Process, Server, eventually, oddflow

ROUNDS = 3
RECORDS = 200_000


def watch_speed():
    """From launch to exit. `watch` and its service are two processes, and may use two cores."""
    table = MarkdownTable("Connections", "`score`, a second", "`watch`, a second", "Share")
    rows = len(dataset(f"{LARGE}.conn.log"))
    with tempfile.TemporaryDirectory() as name:
        log, bundle = Path(name, "conn.log"), Path(name, "bundle")
        oddflow("train", data_file(f"{LARGE}.conn.log"), "--out", bundle)
        for copies in (1, 4):
            write_repeated(log, copies)
            timings = [
                (_finish("score", log, "--model", bundle), _watch(log, bundle))
                for _ in range(ROUNDS if copies == 1 else 1)
            ]
            score, watch = rows * copies / np.median(timings, axis=0)
            table.add(f"{rows * copies:,}", f"{score:,.0f}", f"{watch:,.0f}", f"{watch / score:.0%}")
    return table


def consume_speed():
    """One consumer and one broker node, until every verdict is stored and every record acknowledged."""
    table, records = MarkdownTable("Records a second", "CPU time a record"), mappings(dataset("KDDTest+.txt"))
    bodies = [(str(at), to_json(records[at % len(records)])) for at in range(RECORDS)]
    elapsed, cpu = np.median([_consume(bodies) for _ in range(ROUNDS)], axis=0)
    table.add(f"{RECORDS / elapsed:,.0f}", f"{1e6 * cpu / RECORDS:.0f} µs")
    return table


def _finish(*arguments):
    with Process(*ODDFLOW, *arguments) as process:
        elapsed = seconds(process.process.wait, 1)
        assert process.process.returncode == 0, process.log
    return elapsed


def _watch(log, bundle):
    with tempfile.TemporaryDirectory() as state, Server("--state", state, "--model", bundle) as server:
        return _finish("watch", log, "--once", "--url", server.url, "--position", f"{state}/position")


def _consume(bodies):
    with tempfile.TemporaryDirectory() as name, systems.jetstream(Path(name)) as (urls, _):
        systems.publish(urls, bodies)
        with Process(*ODDFLOW, "consume", "--nats", urls, "--state", name) as consumer:
            consumer.wait_for_log("consuming")
            before = sum(consumer.process.cpu_times()[:2])
            elapsed = seconds(
                lambda: eventually(lambda: time.sleep(0.05) or systems.is_drained(urls), 300), 1
            )
            return elapsed, sum(consumer.process.cpu_times()[:2]) - before
