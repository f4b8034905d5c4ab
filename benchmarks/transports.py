"""`watch` beside `score`, and `consume` beside version 0.2.0."""

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import data_file, dataset, mappings, seconds
from benchmarks.logs import LARGE, write_repeated
from benchmarks.release import released
from oddflow.data.records import to_json
from oddflow.evaluation.markdown import MarkdownTable
from tests.support import systems
from tests.support.processes import ODDFLOW, Process, Server, eventually, oddflow

ROUNDS = 3
RECORDS = 200_000


def watch_speed():
    """From launch to exit. `watch` and its service are two processes, and may use two cores."""
    table = MarkdownTable(
        "Connections", "`score`, a second", "`watch`, a second", "Share", "`watch` of 0.2.0, a second"
    )
    rows = len(dataset(f"{LARGE}.conn.log"))
    with tempfile.TemporaryDirectory() as name, released() as then:
        folder = Path(name)
        log, bundle = folder / "conn.log", folder / "bundle"
        oddflow("train", data_file(f"{LARGE}.conn.log"), "--out", bundle, env=then)  # both can read it
        for copies in (1, 4):
            write_repeated(log, copies)
            timings = [
                (
                    _finish("score", log, "--model", bundle),
                    _watch(log, bundle),
                    _watch(log, bundle, then),
                )
                for _ in range(ROUNDS if copies == 1 else 1)
            ]
            score, watch, old = rows * copies / np.median(timings, axis=0)
            table.add(
                f"{rows * copies:,}", f"{score:,.0f}", f"{watch:,.0f}", f"{watch / score:.0%}", f"{old:,.0f}"
            )
    return table


def consume_speed():
    """One consumer and one broker node, until every verdict is stored and every record acknowledged."""
    table, records = (
        MarkdownTable("`consume`", "Records a second", "Its CPU time a record"),
        mappings(dataset("KDDTest+.txt")),
    )
    bodies = [(str(at), to_json(records[at % len(records)])) for at in range(RECORDS)]
    with released() as then:
        now, old = np.median([(_consume(bodies), _consume(bodies, then)) for _ in range(ROUNDS)], axis=0)
    for name, (elapsed, cpu) in {f"this version, {old[0] / now[0]:.1f}x": now, "0.2.0": old}.items():
        table.add(name, f"{RECORDS / elapsed:,.0f}", f"{1e6 * cpu / RECORDS:.0f} µs")
    return table


def _finish(*arguments, env=None):
    with Process(*ODDFLOW, *arguments, env=env) as process:
        elapsed = seconds(process.process.wait, 1)
        assert process.process.returncode == 0, process.log
    return elapsed


def _watch(log, bundle, env=None):
    with (
        tempfile.TemporaryDirectory() as state,
        Server("--state", state, "--model", bundle, env=env) as server,
    ):
        return _finish(
            "watch", log, "--once", "--url", server.url, "--position", f"{state}/position", env=env
        )


def _consume(bodies, env=None):
    with tempfile.TemporaryDirectory() as name, systems.jetstream(Path(name)) as (urls, _):
        systems.publish(urls, bodies)
        with Process(*ODDFLOW, "consume", "--nats", urls, "--state", name, env=env) as consumer:
            consumer.wait_for_log("consuming")
            before = sum(consumer.process.cpu_times()[:2])
            elapsed = seconds(
                lambda: eventually(lambda: time.sleep(0.05) or systems.is_drained(urls), 300), 1
            )
            return elapsed, sum(consumer.process.cpu_times()[:2]) - before
