"""The console's calls on a state of 100,000 incidents and 5,000 hosts, and what they do to scoring."""

import multiprocessing
import os
import random
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from itertools import product
from pathlib import Path

import httpx
import numpy as np

from oddflow.data import defaults
from oddflow.data.incidents import Evidence, Timeline, moment
from oddflow.evaluation import datasets
from oddflow.evaluation.markdown import MarkdownTable
from oddflow.events.traces import Trace
from oddflow.identity.machines import machine_id, own_key
from oddflow.model.bundle import Bundle
from tests.support.following import judged
from tests.support.processes import Server, eventually, oddflow
from tests.support.systems import Postgres
from tests.support.traffic import FLOOD, WEB, ZEEK_HEADER
from tests.support.workers import START, Worker, hunted, report_of, sent

INCIDENTS, GROUPS, HOSTS = 100_000, 20_000, 5_000
DAYS = 30
HABITS = (53, 88, 123, 135, 389, 443, 445, 8080)  # the ports that every host uses
HOST = "10.0.3.7"
MACHINE = machine_id(own_key(HOST))
CALLS = {
    "Cases that need attention": "/v1/cases?status=open&notify=true&limit=50",
    "Cases of any status": "/v1/cases?limit=50",
    "Open incidents by severity": "/v1/incidents?status=open&sort=severity&limit=50",
    "Open incidents from severity 7": "/v1/incidents?status=open&sort=severity&min_severity=7&limit=50",
    "Newest incidents": "/v1/incidents?limit=50",
    "Page 1,000": "/v1/incidents?status=open&sort=severity&limit=50&offset=50000",
    "One behaviour, the last two days": "/v1/incidents?behaviour=sweep&since=2024-01-29T00:00:00Z&limit=50",
    "Search for an address": f"/v1/incidents?q={HOST}&sort=severity&limit=50",
    "Search for a block with every host": "/v1/incidents?q=10.0.0.0/8&sort=severity&limit=50",
    "Search for a name": "/v1/incidents?q=host77.example&sort=severity&limit=50",
    "The one search": "/v1/search?q=10.0.3.7:445&limit=5",
    "One peer": "/v1/peers/host77.example.net",
    "The weekly report": "/v1/report",
    "One incident": f"/v1/incidents/{hunted(7).id}",
    "Hosts": "/v1/hosts?limit=50",
    "Hosts in a block": "/v1/hosts?q=10.0.0.0/8&limit=50",
    "Hosts by a name": "/v1/hosts?q=host77.example&limit=50",
    "One host": f"/v1/hosts/{MACHINE}",
    "Its cases": f"/v1/cases?machine={MACHINE}&limit=5",
    "Others' incidents with it": f"/v1/incidents?address={HOST}&besides={MACHINE}&sort=severity&limit=10",
    "Its events": f"/v1/events?machine={MACHINE}&limit=10",
    "Review queue": "/v1/review",
    "Labels": "/v1/feedback?limit=50",
    "Status": "/v1/status",
    "Health, 30 days": "/v1/status/history?hours=720",
    "Suggested entries": "/v1/site/suggestions",
    "The model": "/v1/model",
}


def address(number):
    return "10.0.{}.{}".format(*divmod(number, 250))


def traced(incident):
    """With the trace by which its events would be found."""
    equal = {"src_ip": incident.host, "dst_port": 443, "protocol": 6}
    equal |= {"name": incident.names[incident.peers[0]]} if len(incident.peers) == 1 else {}
    trace = Trace("flow", incident.first_seen.timestamp(), incident.last_seen.timestamp(), equal)
    return report_of(incident)._replace(traces=[trace])


def fill(state):
    """Made-up incidents of both producers. A tenth are sweeps, with ten peers each."""
    worker, draw = Worker(Bundle.load(defaults.shipped_bundle()), state, notifies=False), random.Random(0)

    def host():
        return address(draw.randrange(HOSTS))

    def peer():
        return f"100.{draw.randrange(64, 128)}.{draw.randrange(256)}.{draw.randrange(256)}"

    def incident(number):
        start, severity, is_sweep = (
            START + draw.uniform(0, DAYS * 86400),
            round(draw.uniform(2, 8), 1),
            not number % 10,
        )
        peers = [host() for _ in range(10)] if is_sweep else [peer()]
        behaviour, sentence = "sweep" if is_sweep else "beacon", "A sentence of the usual length. " * 6
        return hunted(
            *(number, start),
            host=host(),
            peers=peers,
            names={peers[0]: f"host{number % 1000}.example.net"},
            severity=severity,
            notify=severity > 7.9,
            behaviours=[behaviour],
            summary=sentence,
            record_ids=[f"C{number:010}{at:07}" for at in range(20)],
            evidence=[Evidence(behaviour, severity, sentence, {"regular": 3.0, "new peer": 2.0})],
            timeline=Timeline(moment(start), 128, [1] * 40),
        )

    for first in range(0, INCIDENTS - GROUPS, 10_000):
        reports = [traced(incident(number)) for number in range(first, first + 10_000)]
        with worker.store.writing() as connection:
            worker.store.put_incidents(connection, reports, {})
    for first in range(0, GROUPS, 5000):
        times = range(first, first + 5000)
        worker.judge([sent(FLOOD, host(), peer(), time=START - 25_000 * (GROUPS - at)) for at in times])
    for number in range(50):
        worker.rule(hunted(number).id, "normal")
    assert sum(worker.queries.search.totals().by_status.values()) >= 0.99 * INCIDENTS
    worker.database.close()


def meet_hosts(server):
    """Each host uses each service twice, two hours apart, and so has a profile with habits."""
    for start in (START + DAYS * 86400, START + DAYS * 86400 + 7200):
        rows = (
            f"{start + at / 20}\tC{start}-{at}\t{address(host)}\t50000\t10.1.0.{port % 250}\t{port}"
            "\ttcp\t1\t900\t4000\tSF\t-\n"
            for at, (host, port) in enumerate(product(range(HOSTS), HABITS))
        )
        server.http.post("/v1/flows", content=ZEEK_HEADER + "".join(rows)).raise_for_status()
    judged(server, 2 * HOSTS * len(HABITS))
    eventually(lambda: server.get("/v1/hosts", q="10.1.0.0/24")["total"] == len(HABITS), 300)
    assert len(server.get(f"/v1/hosts/{HOST}")["profile"]["uses"]) == len(HABITS)


def milliseconds(call, repeats=5):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        call().raise_for_status()
        times.append(1000 * (time.perf_counter() - started))
    return times


def measure(server):
    figures = {
        name: np.median(milliseconds(lambda it=path: server.http.get(it))) for name, path in CALLS.items()
    }
    label = {"incident": hunted(200).id, "label": "normal"}
    for name, path, body in (
        ("Preview of a label", "/v1/feedback/preview", label),
        ("Preview of a label on any host", "/v1/feedback/preview", label | {"widen": ["host"]}),
        ("A ruling", "/v1/feedback", label),
    ):
        figures[name] = np.median(milliseconds(lambda at=path, it=body: server.http.post(at, json=it)))

    def scoring():
        return np.percentile(milliseconds(lambda: server.http.post("/v1/score", json=WEB), 1500), 99)

    def browse():
        with httpx.Client(base_url=server.url, trust_env=False, timeout=60) as client:
            while not done.is_set():
                for path in CALLS.values():
                    client.get(path).raise_for_status()

    figures["Scoring a record, 99th percentile"] = scoring()
    done, analyst = threading.Event(), threading.Thread(target=browse)
    analyst.start()
    figures["The same, while the calls above are made without pause"] = scoring()
    done.set()
    analyst.join()
    return figures


def incident_search():
    columns = []
    with ExitStack() as stack:
        states = stack.enter_context(tempfile.TemporaryDirectory()), stack.enter_context(Postgres()).url
        with ProcessPoolExecutor(len(states), multiprocessing.get_context("spawn")) as pool:
            list(pool.map(fill, states))
        for state in states:
            with Server("--state", state) as server:
                meet_hosts(server)
                columns.append(measure(server))
    table = MarkdownTable("Call", "SQLite, ms", "PostgreSQL, ms")
    for name in columns[0]:
        table.add(
            name,
            *(f"{column[name]:.0f}" if column[name] >= 10 else f"{column[name]:.1f}" for column in columns),
        )
    return table


def ruling_speed():
    """The first ruling of each kind warms the server, and is left out."""
    table, dice = (
        MarkdownTable("Ruling on", "Incidents that it rules", "Median, ms", "Slowest, ms"),
        random.Random(0),
    )
    with tempfile.TemporaryDirectory() as state:
        worker = Worker(Bundle.load(defaults.shipped_bundle()), state, notifies=False)
        hosts = list(map(address, range(4000)))
        worker.hunt(
            *(
                hunted(at, host=host, peers=[f"100.64.0.{at % 20}"], severity=5.0)
                for at, host in enumerate(hosts)
            )
        )
        worker.database.close()
        with Server("--state", state) as server:
            oddflow(
                "replay",
                datasets.find(Path(os.environ["ODDFLOW_DATA"]), "KDDTest+.txt"),
                "--url",
                server.url,
                "--rate",
                10**6,
            )
            server.score_all(
                [
                    sent(FLOOD, host, "100.65.0.1", at, START + 200 * at)
                    for at, host in enumerate(hosts[:1000])
                ]
            )
            incidents = server.get("/v1/incidents", limit=5000, behaviour="odd-connections")["items"]
            assert server.get("/v1/incidents")["total"] >= 5000
            for name, ids, widen in (
                ("Records without addresses", [each["id"] for each in incidents if not each["host"]], []),
                ("Records with addresses", [each["id"] for each in incidents if each["host"]], []),
                ("A beacon", [hunted(at).id for at in range(100, 200)], []),
                ("A beacon, for any host", [hunted(at).id for at in range(20)], ["host"]),
            ):
                runs = []
                for incident in dice.sample(ids, 20):
                    started = time.perf_counter()
                    label = server.label(dice.choice(["normal", "attack"]), incident=incident, widen=widen)
                    runs.append((label["incidents"], 1000 * (time.perf_counter() - started)))
                    time.sleep(0.3)
                ruled, times = zip(*runs[1:], strict=True)
                table.add(name, f"{np.median(ruled):.0f}", f"{np.median(times):.0f}", f"{max(times):.0f}")
    return table
