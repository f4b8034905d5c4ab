"""Writes the files beside it, by running release 0.2.0 on made-up traffic. They never need rewriting.

git worktree add /tmp/0.2.0 fdbf1fb
cd /tmp/0.2.0 && PYTHONPATH=service:. python "$OLDPWD/tests/released/0.2.0/write.py"
"""

import json
import lzma
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import httpx

from benchmarks.site.writing import conn_header, conn_lines, write_zeek_dns
from oddflow.data import addresses
from oddflow.data.flows import Flow, Flows
from oddflow.hunting.demo import WORKSTATIONS, demo_site
from oddflow.runtime.flows.delivery import Delivery
from oddflow.runtime.state.database import Database
from oddflow.runtime.state.journal import Journal
from tests.support import exporters
from tests.support.following import judged, trained
from tests.support.mocks import proxy
from tests.support.processes import Server, eventually, free_port, json_lines, oddflow, program
from tests.support.systems import Postgres
from tests.support.traffic import zeek_log

HERE = Path(__file__).parent
LOGS = Path("/tmp/oddflow-released-logs")
START, HOUR = 1_767_225_600, 3600
CUT = START + 17 * HOUR


def save(name, content):
    (HERE / f"{name}.xz").write_bytes(lzma.compress(content))


def text(flows, header=True):
    return conn_header() * header + "".join(conn_lines(flows))


def site():
    """Five workstations, to keep the files small."""
    baseline, day, names = demo_site(START)
    flows, absent = (
        Flows.joined([baseline, day]),
        set(WORKSTATIONS) - {WORKSTATIONS[at] for at in (0, 1, 3, 8, 10)},
    )
    flows = flows[[each not in absent for each in addresses.to_texts(flows.src_ip)]]
    return flows, names


def one_way(host, start):
    calls = [
        Flow(start + 30 * at, 1, host, 50_000 + at, "203.0.113.31", 443, 6, 1, 700, 900, 6, 5)
        for at in range(40)
    ]
    return exporters.nfdump_csv(exporters.one_way(Flows.of(calls)))


def flood(record, source, count):
    context = {"time": CUT, "src_ip": source, "dst_ip": "10.1.0.80", "dst_port": 80}
    failing = {
        "flag": "S0",
        "src_bytes": 0,
        "dst_bytes": 0,
        "count": 300,
        "serror_rate": 1,
        "service": "http",
    }
    return [{**record, **failing, "id": None, "context": context} for _ in range(count)]


def answers(server):
    return {
        "incidents": server.get("/v1/incidents", limit=5000)["items"],
        "labels": server.get("/v1/feedback", undone=True)["items"],
        "models": server.get("/v1/models")["items"],
        "hours_seen": server.get("/v1/model")["learning"]["hours_seen"],
        "flows": server.get("/v1/status")["flows"]["count"],
        "profile": server.get("/v1/hosts/10.1.0.104")["profile"],
    }


def write_state(state, keep):
    """Follow, learn and rule while the webhook is away. Then leave some flows waiting, and keep the state."""
    flows, names = site()
    shutil.rmtree(LOGS, ignore_errors=True)
    LOGS.mkdir()
    first, second = flows[flows.start < START], flows[(flows.start >= START) & (flows.start < CUT)]
    options = "--follow", LOGS, "--state", state, "--learn-hours", 20, "--budget", 0.05
    (LOGS / "conn.log").write_text(text(first))
    with Server(*options, "--webhook", f"http://127.0.0.1:{free_port()}") as server:
        trained(server)
        write_zeek_dns(names, LOGS / "dns.log")
        (LOGS / "conn.log").open("a").write(text(second, header=False))
        judged(server, len(first) + len(second))
        (LOGS / "netflow.csv").write_text(one_way("10.1.0.102", CUT - 1200))
        judged(server, len(first) + len(second) + 1)
        record = json_lines(oddflow("features", LOGS / "conn.log").stdout)[0]
        probes = [*flood(record, "203.0.113.66", 1), {**flood(record, "", 1)[0], "context": None}]
        given = [server.score_all(flood(record, "203.0.113.66", 400))[0], server.score(probes[1])]
        for verdict in given:
            server.label("normal", incident=verdict["incident"], author="night shift")
        server.score_all(flood(record, "203.0.113.67", 400))
        for behaviour, label in (("sweep", "attack"), ("guessing", "normal")):
            worst = server.get("/v1/incidents", behaviour=behaviour, sort="severity")["items"][0]
            server.label(label, incident=worst["id"], note=behaviour)
        eventually(lambda: server.metric("notifications_waiting"))
        said = answers(server) | {"probes": probes}
        listed = [server.get(f"/v1/incidents/{each['id']}") for each in said["incidents"]]
        said["parts"] = {part: each["id"] for each in listed for part in each["parts"]}
        server.stop()
    waiting = flows[(flows.start >= CUT) & (flows.start < CUT + HOUR)]
    with closing(Database(str(state))) as database, database.transaction() as connection:
        Journal("main").append(connection, Delivery(waiting).to_bytes(), len(waiting), {}, 10**6)
    keep()
    logs = {path.name: path.read_text() for path in LOGS.iterdir()}
    later = text(flows[flows.start >= CUT + HOUR], header=False)
    return said | {"waiting": len(waiting)}, {"files": logs, "later": later}


def write_states(folder):
    def keep_file():
        with closing(sqlite3.connect(folder / "state/state.sqlite")) as database:
            database.execute("VACUUM INTO ?", [str(folder / "copy")])
        save("state.sqlite", (folder / "copy").read_bytes())

    said, logs = write_state(folder / "state", keep_file)
    save("sqlite.json", json.dumps(said).encode())
    save("logs.json", json.dumps(logs).encode())
    with Postgres() as database:
        dump = [program("pg_dump"), "--no-owner", database.url]
        said, _ = write_state(database.url, lambda: save("state.sql", subprocess.check_output(dump)))
    save("postgresql.json", json.dumps(said).encode())


def write_position(folder):
    """`watch` is refused in the middle of a read, so its position holds 200 flows that were not sent."""
    (folder / "conn.log").write_text(zeek_log(range(1000)))
    oddflow("train", folder / "conn.log", "--out", HERE / "zeek.bundle", "--clusters", 8)
    with Server("--model", HERE / "zeek.bundle", "--state", folder / "scoring") as server:
        bodies = []

        def once(path, body):
            bodies.append(body)
            headers = {"content-type": "application/x-ndjson"}
            return (
                server.http.post(path, content=body, headers=headers)
                if len(bodies) == 1
                else httpx.Response(401)
            )

        with proxy(once) as url:
            oddflow(
                "watch", folder / "conn.log", "--url", url, "--position", folder / "at", "--once", status=1
            )
        save("position.json", (folder / "at").read_bytes())
    (folder / "later.log").write_text(zeek_log(range(1000, 1030)) + zeek_log(range(1030, 1040), True, False))
    records = json_lines(oddflow("features", folder / "later.log").stdout)
    with Server("--model", HERE / "zeek.bundle", "--state", folder / "verdicts") as server:
        save(
            "verdicts.json", json.dumps({"records": records, "verdicts": server.score_all(records)}).encode()
        )


if __name__ == "__main__":
    scratch = Path(tempfile.mkdtemp())
    write_position(scratch)
    write_states(scratch)
    for each in (scratch, LOGS):
        shutil.rmtree(each)
