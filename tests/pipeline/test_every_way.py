"""Every way in counts the same flows, and notifies of the same things, as `hunt` does."""

import json

import numpy as np
import pytest

from benchmarks.site.writing import write_zeek, write_zeek_dns
from oddflow.data.incidents import moment
from oddflow.events.flows import Flow, Flows
from oddflow.events.order import COPIES
from oddflow.hunting.demo import demo_site
from tests.support import exporters
from tests.support.following import judged
from tests.support.hunts import HOUR, NOON, START, beacon, examples
from tests.support.logs import rows
from tests.support.processes import free_port, oddflow
from tests.support.traffic import zeek_log
from tests.support.ways import WAYS, hunted, served

pytestmark = pytest.mark.slow


def zeek_site(folder):
    """A day with attacks, in the order in which connections end. Some show only in names."""
    site, generated = demo_site(START), examples()["GeneratedNames"]
    flows = Flows.joined([site.flows, generated.flows])
    write_zeek(flows[np.argsort(flows.end)], folder / "conn.log")
    write_zeek_dns(sorted(site.queries + generated.names), folder / "dns.log")


def two_sensors(folder):
    """One stretch of traffic, as Zeek saw it and as Suricata did."""
    flows = beacon(NOON - 6 * HOUR, period=120).flows
    write_zeek(flows, folder / "conn.log")
    iso = lambda seconds: moment(seconds).isoformat()  # noqa: E731
    events = [
        {"timestamp": iso(start), "flow_id": at, "event_type": "flow", "proto": "TCP"}
        | {"src_ip": source, "src_port": port, "dest_ip": peer, "dest_port": service}
        | {"flow": {"start": iso(start), "end": iso(start + 1), "pkts_toserver": 5, "pkts_toclient": 5}}
        for at, (start, source, port, peer, service) in enumerate(
            rows(flows, "start src_ip src_port dst_ip dst_port")
        )
    ]
    (folder / "eve.json").write_text("".join(json.dumps(each) + "\n" for each in events))


def public_addresses(folder):
    calls = [
        beacon(host="198.51.100.4", peer=f"203.0.{at}.50", period=3600 / (1 + 40 * (at == 3)))
        for at in range(6)
    ]
    write_zeek(Flows.joined([each.flows for each in calls]).by_start(), folder / "conn.log")


def one_way_records(folder):
    """A host browses, and another sweeps.

    Taken one by one, the records of the browsing would look like sweeps too.
    """
    visits = [
        Flow(NOON + 20 * at, 1, "10.0.0.5", 50_000 + at, f"198.51.100.{at}", 443, 6, 1, 900, 9000, 8, 9)
        for at in range(60)
    ]
    calls = examples()["Sweep"].flows
    records = exporters.one_way(Flows.joined([Flows.of(visits), calls]).by_start())
    (folder / "flows.json").write_text(exporters.filebeat_netflow(records))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("write", [zeek_site, two_sensors, public_addresses, one_way_records])
def test_it_finds_what_hunt_finds(stack, tmp_path, write, way):
    (folder := tmp_path / "logs").mkdir()
    write(folder)
    expected, server = hunted(folder), WAYS[way](folder, tmp_path, stack)
    found = served(server, expected.flows)
    if "bodies" in way:  # nothing bounds a shipper's pauses, and an id comes from what was found first
        found, expected = found.without_ids(), expected.without_ids()
    assert expected.notifying and found == expected
    assert server.get("/v1/events", kind="flow", limit=0)["total"] == expected.flows


@pytest.mark.parametrize("way", ["follow", "watch"])
def test_a_log_and_then_its_folder_are_read_once(serve, tmp_path, way):
    (log := tmp_path / "logs/conn.log").parent.mkdir()
    port = free_port()
    for path, count in ((log, 100), (log.parent, 150), (log, 170)):
        log.write_text(zeek_log(range(count)))
        server = serve("--follow", path) if way == "follow" else serve("--port", port)
        if way == "watch":
            oddflow("watch", path, "--url", server.url, "--once")
        assert judged(server, count) == count and COPIES not in server.get("/v1/status")["flows"]["skipped"]
        server.stop()
