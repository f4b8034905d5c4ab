"""Every way in beside `hunt`, and the size and speed of the kept events."""

import os
import tempfile
import threading
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from benchmarks.common import dataset, mappings
from benchmarks.hunting.large import DAY, START, beacon_peers, write_large_log
from benchmarks.incidents import milliseconds
from benchmarks.load import wrk
from oddflow.data.incidents import moment
from oddflow.data.records import to_json
from oddflow.evaluation.markdown import MarkdownTable
from oddflow.store.database import Database
from oddflow.store.event_files import EventFolder, files_where
from oddflow.store.tables import event_files
from tests.support.following import incidents_of, judged
from tests.support.processes import Server, eventually
from tests.support.ways import WAYS, follow, hunted, served

REAL = "trickbot", "zetaswitch", "taidoor", "zeus", "desktop", "plant", "icedid"
DAYS, FLOWS_A_DAY = 30, 3_340_000


@contextmanager
def _scratch():
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        yield Path(name), stack


def every_way():
    table = MarkdownTable("Logs", "Flows", "Notify in `hunt`", *WAYS, "Bytes a kept flow")
    for name in REAL:
        logs, cells = Path(os.environ["ODDFLOW_DATA"], "real", name), []
        expected = hunted(logs)
        for way in WAYS.values():
            with _scratch() as (folder, stack):
                server = way(logs, folder, stack)
                found = served(server, expected.flows)
                server.stop()
                if way is follow:
                    files = list(folder.glob("state/events/*/flow/*/*.parquet"))
                    size = sum(each.stat().st_size for each in files)
                    kept = sum(parquet.read_metadata(each).num_rows for each in files)
            ids = [{each[0] for each in result.notifying} for result in (found, expected)]
            differences = f"{found.flows:,} flows, {len(ids[0] & ids[1])} of {len(ids[0] | ids[1])} in common"
            cells.append("same" if found == expected else differences)
        table.add(name, f"{expected.flows:,}", len(expected.notifying), *cells, f"{size / kept:.0f}")
    return table


def event_search():
    table = MarkdownTable("Query", "Matches", "Seconds", "While scoring")
    with _scratch() as (folder, stack):
        with follow(write_large_log(folder / "conn.log", FLOWS_A_DAY), folder, stack) as server:
            judged(server, FLOWS_A_DAY * 0.99, 600)
            eventually(lambda: not server.get("/v1/status")["flows"]["waiting"])
            incidents = incidents_of(server)
        _repeat_on_earlier_days(folder / "state")
        os.sync()
        server = stack.enter_context(Server("--state", folder / "state"))
        beacon, scan = (
            next(each for each in incidents if "beacon" in each.behaviours),
            max(incidents, key=lambda each: each.records),
        )
        queries = {
            "The newest of all": {},
            "A beacon's": {"incident": beacon.id},
            "A scan's": {"incident": scan.id},
            "A host's day": {"address": "10.0.3.7", "since": moment(START).isoformat()},
            "A host, 30 days": {"address": "10.0.3.7"},
            "A peer, 30 days": {"address": beacon_peers()[3]},
            "An address that never occurs": {"address": "192.0.2.1"},
            "A block with every host": {"address": "10.0.0.0/8"},
            "A name, 30 days": {"name": "site77.example"},
        }

        def seconds(query):
            return np.median(milliseconds(lambda: server.http.get("/v1/events", params=query), 3)) / 1000

        eventually(lambda: server.process.cpu_percent(2) < 10, 300)  # it merges the new files first
        alone = {title: seconds(query) for title, query in queries.items()}
        with _scoring(server):
            eventually(lambda: server.get("/v1/incidents", limit=0)["total"] > len(incidents))
            busy = {title: seconds(query) for title, query in queries.items()}
        for title, query in queries.items():
            total = server.get("/v1/events", limit=0, **query)["total"]
            table.add(title, f"{total:,}", f"{alone[title]:.2f}", f"{busy[title]:.2f}")
        kept = server.get("/v1/status")["events"]
        print(f"{kept['bytes'] / kept['count']:.1f} bytes a flow")
    return table


def _repeat_on_earlier_days(state):
    """Each answered flow is given a name too, which follows from its peer."""
    folder, names = (
        EventFolder(str(next(state.glob("events/*")))),
        pa.array([f"www.site{at}.example" for at in range(50_000)]),
    )
    with closing(Database(str(state))) as database, database.transaction() as connection:
        for file in files_where(connection):
            with folder.reading(file) as columns:
                rows, peers = columns.rows(), columns.columns(None, ["dst_ip"])["dst_ip"][:, 1]
            rows = rows.set_column(
                rows.column_names.index("name"),
                "name",
                pc.if_else(pc.greater(rows["dst_bytes"], 0), names.take(peers % len(names)), ""),
            )
            for day in range(1, DAYS):
                start = pc.subtract(rows["start"], pa.scalar(day * DAY * 10**6, pa.duration("us")))
                copy = folder.write(
                    "flow", rows.set_column(rows.column_names.index("start"), "start", start), "main"
                )
                connection.execute(event_files.insert(), msgspec.structs.asdict(copy))


@contextmanager
def _scoring(server):
    """One client scores records, each as soon as the last is answered."""
    bodies, done, loads = list(map(to_json, mappings(dataset("KDDTest+.txt"))[:2000])), threading.Event(), []

    def score():
        while not done.is_set():
            loads.append(wrk(f"{server.url}/v1/score", bodies, 2, 1))

    (client := threading.Thread(target=score)).start()
    try:
        yield
    finally:
        done.set()
        client.join()
    rate, slowest = np.mean([each.rate for each in loads]), max(each.p99_ms for each in loads)
    print(f"scoring went on at {rate:,.0f} a second, with a p99 of at most {slowest:.0f} ms")
