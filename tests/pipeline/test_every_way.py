"""Every way in counts the same flows, and notifies of the same things, as `hunt` does."""

import json
import re

import numpy as np
import pytest

from benchmarks.site.writing import write_zeek, write_zeek_dns
from oddflow.data.incidents import moment
from oddflow.events import arrow
from oddflow.events.events import Events
from oddflow.events.flows import Flow, Flows
from oddflow.events.order import COPIES
from oddflow.hunting.demo import demo_site
from tests.support import exporters, systems
from tests.support.following import judged
from tests.support.hunts import HOUR, NOON, START, beacon, examples
from tests.support.logs import rows
from tests.support.processes import ODDFLOW, Process, eventually, free_port, json_lines, oddflow
from tests.support.traffic import zeek_log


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


def follow(start, folder, _):
    return start("--follow", folder, "--learn-hours", 1000)


def post(lines_at_once):
    def send(start, folder, _):
        server = start()
        for path in sorted(folder.iterdir()):
            lines = path.read_text().splitlines(keepends=True)
            header, lines = (
                [each for each in lines if each[0] == "#"],
                [each for each in lines if each[0] != "#"],
            )
            size = lines_at_once if len(lines) < 500 else 150 * lines_at_once
            for at in range(0, len(lines), size):
                server.http.post(
                    "/v1/flows", content="".join(header + lines[at : at + size])
                ).raise_for_status()
        return server

    return send


def watch(start, folder, _):
    server = start()
    oddflow("watch", folder, "--url", server.url, "--once")
    return server


def partitions(start, folder, stack):
    urls, _ = stack.enter_context(systems.jetstream(folder.parent))
    state = stack.enter_context(systems.Postgres()).url
    server, shared = start(state=state), ("--nats", urls, "--partitions", 2)
    for index in range(2):
        stack.enter_context(Process(*ODDFLOW, "consume", *shared, "--partition", index, "--state", state))
    oddflow("watch", folder, *shared, "--once")
    return server


WAYS = {
    "follow": follow,
    "large bodies": post(10_000),
    "small bodies": post(1),
    "watch": watch,
    "partitions": partitions,
}


def notifying(incidents):
    return sorted(
        (each["id"], each["host"], each["behaviours"], each["records"])
        for each in incidents
        if each["notify"]
    )


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("write", [zeek_site, two_sensors, public_addresses, one_way_records])
def test_it_finds_what_hunt_finds(serve, stack, tmp_path, write, way):
    (folder := tmp_path / "logs").mkdir()
    write(folder)
    hunted = oddflow("hunt", folder, "--json")
    count, expected = (
        int(re.search(r"Read ([\d,]+)", hunted.stderr)[1].replace(",", "")),
        notifying(json_lines(hunted.stdout)),
    )
    server = WAYS[way](serve, folder, stack)
    if write is one_way_records:  # its last records wait for more, until their source says that it has ended
        eventually(lambda: way in ("watch", "partitions") or server.get("/v1/status")["flows"]["unpaired"])
        end = arrow.to_bytes(Events(is_last=True))
        server.http.post("/v1/flows", content=end, headers={"content-type": arrow.MEDIA_TYPE})
    assert judged(server, count) == count and expected
    assert notifying(server.get("/v1/incidents", limit=5000)["items"]) == expected
    assert server.get("/v1/events", kind="flow", limit=0)["total"] == count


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
