"""Writes the files beside it, by running release 0.1.0 on made-up traffic. They never need rewriting.

git worktree add /tmp/0.1.0 2869f57
PYTHONPATH=/tmp/0.1.0/service:/tmp/0.1.0 python tests/released/0.1.0/write.py
"""

import gzip
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.processes import Server, json_lines, oddflow, program
from tests.support.systems import Postgres
from tests.support.traffic import BACKUP, FLOOD, SCAN, WEB, fit, traffic, unlabelled, zeek_log

HERE = Path(__file__).parent


def save(name, content):
    (HERE / f"{name}.gz").write_bytes(gzip.compress(content, mtime=0))


def write_bundles(folder):
    from oddflow.detectors import DETECTORS, Options

    normal = [record for record in traffic(900, label="normal") if record["service"] != "ssh"]
    training = normal + traffic(30, label="dos") + traffic(30, label="probe")
    fit(training, list(DETECTORS), Options(clusters=8)).save(HERE / "kdd.bundle")
    (folder / "conn.log").write_text(zeek_log(range(400)))
    oddflow("train", folder / "conn.log", "--out", HERE / "zeek.bundle", "--clusters", 8)
    (folder / "later.log").write_text(zeek_log(range(400, 430)) + zeek_log(range(430, 440), True, False))
    inputs = {
        "kdd": [unlabelled(record) for record in traffic(30, seed=3)] + [BACKUP, FLOOD, SCAN],
        "zeek": json_lines(oddflow("features", folder / "later.log").stdout),
    }
    cases = []
    for name, detectors in (("kdd", DETECTORS), ("zeek", ["default"])):
        with Server("--model", HERE / f"{name}.bundle", "--state", folder / name) as server:
            verdicts = {each: server.score_all(inputs[name], detector=each) for each in detectors}
        cases.append({"bundle": f"{name}.bundle", "records": inputs[name], "verdicts": verdicts})
    save("bundles.json", json.dumps(cases).encode())


def write_state(state, keep):
    """Work as an analyst would, keep the state, and note what the release makes of it after a restart."""
    options = "--model", HERE / "kdd.bundle", "--state", state
    plain = {**BACKUP, "context": None, "root_shell": 1}
    with Server(*options) as server:
        server.score_all([unlabelled(record) for record in traffic(1500, seed=1)])
        server.label("normal", incident=server.score(BACKUP)["incident"], author="night shift")
        server.label("normal", incident=server.score(plain)["incident"], expires="2999-01-01T00:00:00Z")
        server.label("attack", incident=server.score(FLOOD)["incident"])
        server.label("attack", record=WEB | {"context": {"client": "10.0.8.5"}}, scope=["10.0.8.0/24"])
        server.http.delete(f"/v1/feedback/{server.label('normal', record=SCAN)['id']}")
        server.score_all([BACKUP] * 3)
        server.stop()
    keep()
    with Server(*options) as server:
        records = [BACKUP, plain, FLOOD, SCAN, WEB, WEB | {"context": {"client": "10.0.8.9"}}]
        return {
            "incidents": server.get("/v1/incidents", limit=5000)["items"],
            "review": server.get("/v1/review", limit=5000)["items"],
            "labels": server.get("/v1/feedback", undone=True)["items"],
            "learned": server.get("/v1/model")["normalisation"]["learned_records"],
            "records": records,
            "verdicts": server.score_all(records),
        }


def write_states(folder):
    state = folder / "state"
    answers = write_state(state, lambda: save("state.sqlite", (state / "state.sqlite").read_bytes()))
    save("sqlite.json", json.dumps(answers).encode())
    with Postgres() as database:
        dump = [program("pg_dump"), "--no-owner", database.url]
        answers = write_state(database.url, lambda: save("state.sql", subprocess.check_output(dump)))
    save("postgresql.json", json.dumps(answers).encode())


if __name__ == "__main__":
    scratch = Path(tempfile.mkdtemp())
    write_bundles(scratch)
    write_states(scratch)
    shutil.rmtree(scratch)
