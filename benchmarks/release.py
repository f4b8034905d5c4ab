"""Each interface's speed beside that of the last release, taking turns in one run."""

import io
import json
import resource
import subprocess
import sys
import tarfile
import tempfile
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from benchmarks.common import ROOT, dataset, mappings, text_of
from benchmarks.load import oddflow_server, with_context, wrk
from oddflow.data.records import to_json, to_json_lines
from oddflow.evaluation.markdown import MarkdownTable
from tests.support.processes import ODDFLOW, environment

RELEASE = "fdbf1fb"
ROUNDS = 3


@contextmanager
def released():
    """The environment in which `python -m oddflow` is the release."""
    archive = subprocess.check_output(["git", "archive", RELEASE, "service", "models"], cwd=ROOT)
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
        yield {"PYTHONPATH": f"{folder}/service"}


def cpu_seconds(command, env):
    def spent():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = spent()
    subprocess.run(command, env=environment(env), stdout=subprocess.DEVNULL, check=True)
    return spent() - before


def over_http(server, records):
    addressed = with_context(records)
    for title, each, size in (
        ("HTTP, one record", records, 1),
        ("HTTP, one record with addresses and time", addressed, 1),
        ("HTTP, batches of 1,000", records, 1000),
        ("HTTP, batches of 1,000 with addresses and time", addressed, 1000),
    ):
        bodies = [to_json(each[at : at + size]) for at in range(0, len(each) - size, size)]
        path, bodies = ("/batch", bodies) if size > 1 else ("", [body[1:-1] for body in bodies])
        before = sum(server.process.cpu_times()[:2])
        load = wrk(f"{server.url}/v1/score{path}", bodies, 2, 4 if size > 1 else 32)
        assert not (load.refusals or load.broken), load
        yield title, size * load.answers / (sum(server.process.cpu_times()[:2]) - before)


def in_process(env, folder):
    script = sys.executable, "-m", "benchmarks.baselines.calls", folder / "few.jsonl"
    yield from json.loads(subprocess.check_output(script, cwd=ROOT, env=environment(env))).items()
    for name in ("ten.csv", "many.csv", "many.jsonl"):
        rows = (folder / name).read_bytes().count(b"\n")
        yield (
            f"`score`, {rows:,} rows of {name.partition('.')[2].upper()}",
            rows / cpu_seconds([*ODDFLOW, "score", folder / name], env),
        )


def against_release():
    """In records a second of processor time."""
    records, text, rates = mappings(dataset("KDDTest+.txt")), text_of("KDDTest+.txt"), defaultdict(list)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "few.jsonl").write_bytes(to_json_lines(records[:5000]))
        (folder / "many.jsonl").write_bytes(to_json_lines(records) * 5)
        (folder / "ten.csv").write_bytes(b"".join(text.splitlines(True)[:10]))
        (folder / "many.csv").write_bytes(text * 20)
        # Both keep their bytecode, as an installed package does.
        both = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
        versions = {"then": stack.enter_context(released()) | both, "now": both}
        for env in versions.values():
            cpu_seconds([*ODDFLOW, "compile"], env)
        servers = {name: stack.enter_context(oddflow_server(env=env)) for name, env in versions.items()}
        for _ in range(1 + ROUNDS):  # the first round warms up
            for name, env in versions.items():
                for title, rate in (*over_http(servers[name], records), *in_process(env, folder)):
                    rates[title, name].append(rate)
    table = MarkdownTable("Interface", "0.2.0, records a second", "Now", "Ratio")
    for title in dict.fromkeys(title for title, _ in rates):
        then, now = (np.median(rates[title, name][1:]) for name in versions)
        table.add(title, f"{then:,.0f}", f"{now:,.0f}", f"{now / then:.2f}x")
    return table
