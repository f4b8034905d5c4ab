"""The made-up site as Zeek's logs, and a real service that follows them."""

import json
from contextlib import contextmanager

from benchmarks.site.writing import write_zeek, write_zeek_dns
from oddflow.events.flows import Flows
from oddflow.hunting.demo import demo_site
from tests.support.following import judged
from tests.support.processes import Server

MIDNIGHT = 1_768_435_200  # 15 January 2026, on which the attacks take place
BUSIEST = "10.1.0.104"  # it calls out, sweeps, and moves on to another host


@contextmanager
def served_site(folder, *options, start=MIDNIGHT):
    site = demo_site(start)
    flows = Flows.joined([site.baseline, site.flows])
    (folder / "logs").mkdir()
    write_zeek(flows, folder / "logs/conn.log")
    write_zeek_dns(site.queries, folder / "logs/dns.log")
    with Server("--state", folder / "state", "--follow", folder / "logs", *options) as server:
        judged(server, len(flows))
        yield server


class GrowingLog:
    def __init__(self, path):
        self.path, self.rows = path, 0
        path.touch()

    def sweep(self, server, host, addresses):
        """The host probes so many more addresses, one a second."""
        with self.path.open("a") as file:
            for self.rows in range(self.rows + 1, self.rows + addresses + 1):  # noqa: B020
                peer = f"10.9.{self.rows // 250}.{1 + self.rows % 250}"
                ends = {"id.orig_h": host, "id.orig_p": 50_000, "id.resp_h": peer, "id.resp_p": 445}
                row = {"ts": MIDNIGHT + self.rows, "uid": f"C{self.rows}", "proto": "tcp", "conn_state": "S0"}
                print(json.dumps(row | ends), file=file)
        judged(server, self.rows)


def labels_of(server):
    """Those that are not undone, oldest first."""
    return server.get("/v1/feedback")["items"][::-1]


def open_ids(server, **query):
    return [
        each["id"] for each in server.get("/v1/incidents", status="open", sort="severity", **query)["items"]
    ]


def shown_ids(page):
    return page.locator(".rows > li").evaluate_all("rows => rows.map(row => row.dataset.id)")


def shows(page, ids):
    """Waits until the list holds these, in this order."""
    listed = "[...document.querySelectorAll('.rows > li')].map(row => row.dataset.id)"
    page.wait_for_function(f"ids => {listed}.join() === ids.join()", arg=ids)
