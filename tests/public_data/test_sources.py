"""Files as other tools wrote them, captures beside Zeek's logs of them, and flow records."""

import csv
import json
import re
from collections import Counter

import numpy as np
import pytest
from typer.testing import CliRunner

from oddflow.cli import app
from oddflow.data.addresses import among
from oddflow.data.truth import ATTACK
from oddflow.events.events import Events
from oddflow.events.flows import ICMP, TCP, UDP, Flows
from oddflow.events.home import Home
from oddflow.hunting.hunter import Rules
from oddflow.pipeline.hunt import hunt_through
from oddflow.pipeline.pipeline import Pipeline
from tests.support.logs import read_events, read_flows, rows
from tests.support.ways import WAYS, hunted, served


@pytest.fixture
def found(data_folder):
    return lambda pattern: sorted(data_folder.glob(pattern)) or pytest.skip(f"no {pattern} in ODDFLOW_DATA")


def output_of(command, path):
    """Ids are left out: a file's own differ from its twin's."""
    result = CliRunner().invoke(app, [command, str(path), *["--json"] * (command == "evaluate")])
    if result.exception:
        return result.stderr + str(result.exception)
    if command == "evaluate":
        return {
            name: value for name, value in json.loads(result.stdout).items() if not re.search("second", name)
        }
    lines = map(json.loads, result.stdout.splitlines())
    return [line if command == "features" else {**line, "id": None, "incident": None} for line in lines]


def test_every_export_reads_as_its_twin_or_is_refused_with_its_cause(found):
    [table] = found("exports/CASES.tsv")
    _, *cases = csv.reader(table.read_text().splitlines(), delimiter="\t")
    for name, command, expected, twin_or_cause in cases:
        output = output_of(command, table.with_name(name))
        if expected == "same":
            assert output and not isinstance(output, str), name
            assert output == output_of(command, table.with_name(twin_or_cause)), name
        else:
            assert re.search(twin_or_cause, output.replace(name, "")), name


def hunted_in(path):
    """The flows, and who did what with whom in each incident."""
    events, notes = read_events(path)
    assert not [note for note in notes if ": line " in note], path
    hunt = hunt_through(Pipeline(Rules()), [events])
    incidents = {(each.host, *each.behaviours, *sorted(each.ports), each.records) for each in hunt.incidents}
    return events[Flows], incidents


def test_every_routers_export_reads_as_its_twin_or_is_refused(found):
    [table] = found("routers/CASES.tsv")
    _, *cases = csv.reader(table.read_text().splitlines(), delimiter="\t")
    for name, right, twin, _ in cases:
        output = output_of("features", table.with_name(name))
        if isinstance(output, str):
            assert "refused" in right and re.search("the time is 0|days since 1900", output), name
            continue
        flows, incidents = hunted_in(table.with_name(name))
        assert len(flows), name
        if right == "read":
            continue
        expected, its_incidents = hunted_in(table.with_name(twin))
        if right == "no more":
            assert {each[:2] for each in incidents} <= {each[:2] for each in its_incidents}, name
            continue
        assert incidents == its_incidents, name
        assert Counter(rows(flows, "src_ip dst_ip state")) == Counter(
            rows(expected, "src_ip dst_ip state")
        ), name
        for size in ("src_bytes", "dst_bytes"):
            assert getattr(flows, size).sum() == pytest.approx(getattr(expected, size).sum(), rel=0.02), name


def test_a_column_that_is_made_from_the_label_is_no_feature(found, tmp_path):
    command = ["train", str(*found("routers/cic-attempted.*")), "--table", "--out", str(tmp_path / "bundle")]
    result = CliRunner().invoke(app, command)
    assert "--ignore-column 'Attempted Category'" in result.stderr + str(result.exception)


def test_an_office_behind_nat_gets_its_replies(found):
    flows, _ = read_flows(*found("real/office-router"))
    assert Home().classify(flows).is_foreign.mean() < 0.01 and np.mean(flows.dst_packets > 0) > 0.9


def test_a_university_is_home_and_its_floods_are_no_chatter(found):
    flows, home = read_flows(*found("real/university"))[0], Home()
    assert home.settle(flows, False) and (sides := home.classify(flows)).is_foreign.mean() < 0.01
    for bot in ("147.32.84.165", "147.32.84.191"):
        is_flood = (
            among(flows.src_ip, [bot]) & among(flows.dst_ip, ["147.32.96.69"]) & (flows.protocol == ICMP)
        )
        assert not sides.is_chatter[is_flood].any() and flows.src_bytes[is_flood].sum() > 40e6


def test_an_upload_that_the_network_card_cut_into_segments_keeps_its_size(found):
    flows, _ = read_flows(*found("real/zetaswitch/conn.*"))
    assert flows.src_bytes[flows.dst_port == 8080].max() > 28e6


def test_every_public_log_is_read_without_a_bad_row(found):
    for path in (*found("zeek/**/*.*"), *found("suricata/*"), *found("netflow/*")):
        if "no_header" not in path.name:
            events, notes = read_events(path)
            assert events and not [note for note in notes if ": line " in note], path


def test_bar_separated_copies_keep_their_labels(found):
    flows, _ = read_flows(*found("zeek/attacks/iot23-20-1.csv.gz"))
    assert (len(flows), np.sum(flows.truth == ATTACK)) == (3209, 16)


def test_captures_give_the_connections_of_zeeks_logs(found):
    def connections(path):
        flows = read_flows(path)[0]
        return Counter(
            rows(flows[np.isin(flows.protocol, (TCP, UDP))], "src_ip src_port dst_ip dst_port protocol")
        )

    for log in found("pcap/*.conn.log"):
        assert connections(log.with_name(log.name.replace("conn.log", "pcap"))) == connections(log), log


@pytest.mark.parametrize(
    ("name", "behaviour", "port"), [("beacon", "beacon", 443), ("ssh-guessing", "guessing", 902)]
)
def test_the_attacks_in_the_captures_are_found(found, name, behaviour, port):
    flows, _ = read_flows(*found(f"pcap/slips-{name}.pcap"))
    worst = hunt_through(Pipeline(Rules(Home(["147.32.0.0/16"]))), [Events(flows)]).incidents[0]
    assert behaviour in worst.behaviours and port in worst.ports


def test_a_scan_in_nfcapds_file_is_the_scanners(found):
    flows, _ = read_flows(*found("netflow/*.nfdump"))
    (commonest, count), *_ = Counter(rows(flows, "src_ip dst_port state")).most_common()
    assert commonest == ("147.32.80.119", 902, "REJ") and count > 2000


@pytest.mark.parametrize(
    ("pattern", "flows", "way"),
    [
        ("suricata/test7.*", 379, "follow"),
        ("routers/two-routers/*/*", 801, "watch"),
        ("routers/twin.filebeat-netflow.*", 801, "small bodies"),
        ("real/trickbot/*", 13_001, "follow"),
    ],
)
def test_the_service_finds_what_hunt_finds(found, tmp_path, stack, pattern, flows, way):
    (logs := tmp_path / "logs").mkdir()
    for path in found(pattern):
        (logs / path.parent.name).mkdir(exist_ok=True)
        (logs / path.parent.name / path.name).symlink_to(path.resolve())
    expected, server = hunted(logs), WAYS[way](logs, tmp_path, stack)
    assert expected.flows == flows and served(server, flows) == expected
    for incident in server.get("/v1/incidents", limit=5000)["items"]:
        assert server.get("/v1/events", incident=incident["id"], limit=0)["total"] >= incident["records"]
