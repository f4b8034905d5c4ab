import csv
import io

from benchmarks.site import write_zeek, write_zeek_dns
from tests.support.hunts import DAY, HOST, PEER, START, examples, mixed, quiet_day
from tests.support.processes import json_lines, oddflow
from tests.support.traffic import zeek_log


def test_a_folder_and_a_baseline_give_a_ranked_list_and_a_report(tmp_path):
    beacon, tunnel = (examples()[name] for name in ("Beacon", "TunnelDomain"))
    (day := tmp_path / "2026-01-01").mkdir()
    write_zeek(mixed(quiet_day(), [beacon, tunnel]), day / "conn.log")
    write_zeek_dns(tunnel.names, day / "dns.log")
    write_zeek(quiet_day(START - DAY), tmp_path / "before.log")
    done = oddflow(
        "hunt", day, "--baseline", tmp_path / "before.log", "--json", "--report", tmp_path / "r.html"
    )
    incidents = json_lines(done.stdout)
    assert [each["severity"] for each in incidents] == sorted(
        (each["severity"] for each in incidents), reverse=True
    )
    notifying = {each["behaviours"][0]: each for each in incidents if each["notify"]}
    assert (
        notifying.keys() == {"beacon", "dns-tunnel"}
        and "cdn-metrics.net" in notifying["dns-tunnel"]["summary"]
    )
    assert [notifying["beacon"][name] for name in ("host", "peers", "ports")] == [HOST, [PEER], [443]]
    assert "The baseline has" in done.stderr and PEER in (tmp_path / "r.html").read_text()

    rows = csv.DictReader(
        io.StringIO(oddflow("hunt", "-", "--csv", stdin=(day / "conn.log").read_text()).stdout)
    )
    assert PEER in [row["peers"] for row in rows if row["notify"] == "true"]


def test_the_demo_says_that_it_is_made_up():
    done = oddflow("hunt", "--demo")
    assert "made up" in done.stderr and "3 would notify" in done.stdout


def test_with_no_home_address_one_is_guessed_unless_it_was_named():
    log = zeek_log(range(50), scan=True)
    assert "198.51.100.0/24 counts as home" in oddflow("hunt", "-", stdin=log).stderr
    assert "check --home" in oddflow("hunt", "-", "--home", "10.0.0.0/8", stdin=log, status=1).stderr
    assert "--home: 'office'" in oddflow("hunt", "--demo", "--home", "office", status=1).stderr
