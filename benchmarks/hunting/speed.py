"""How fast `hunt` is, and how it grows."""

import json
import sys
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.common import run
from benchmarks.hunting.large import BEACONS, beacon_peers, write_large_log
from benchmarks.intrusions import stories
from benchmarks.logs import write_repeated
from benchmarks.release import released
from oddflow.evaluation.markdown import MarkdownTable
from tests.support.processes import ODDFLOW


def hunt_speed():
    table = MarkdownTable("Logs", "Seconds", "Peak MB", "On two cores", "0.2.0", "pandas")
    with tempfile.TemporaryDirectory() as name, released() as then:
        folder, release = Path(name), ["env", f"PYTHONPATH={then['PYTHONPATH']}", *ODDFLOW]
        run([*release, "compile"])
        server, short = write_repeated(folder / "server.log", 10), folder / "short.log"
        with server.open() as lines:
            short.write_text("".join(islice(lines, 500)))
        stories.ransomware(folder / "domain", 100)
        logs = {
            "500 lines": short,
            "The server, 1,059,180 connections": server,
            "5,000 hosts, 1,001,824 connections": write_large_log(folder / "site.log", 10**6),
            "Ten days of the domain": folder / "domain",
        }
        for title, log in logs.items():
            hunt, script = (
                ["hunt", log, "--json"],
                [sys.executable, "-m", "benchmarks.baselines.beacon_score"],
            )
            turns = [([*ODDFLOW, *hunt], 1), ([*ODDFLOW, *hunt], 2), ([*release, *hunt], 1)]
            turns += [([*script, log], 1)] * log.is_file()
            (seconds, megabytes), *others = np.median(
                [[run(command, cores=cores) for command, cores in turns] for _ in range(5)], axis=0
            )
            cells = [f"{each:.2f}" for each, _ in others] + ["-"] * log.is_dir()
            table.add(title, f"{seconds:.2f}", f"{megabytes:.0f}", *cells)
    return table


def hunt_scale():
    table = MarkdownTable(
        "Connections", "Scanned addresses", "Seconds", "Peak MB", f"Beacons with every call, of {BEACONS}"
    )
    for connections in (2_000_000, 20_000_000):
        with tempfile.TemporaryDirectory() as name:
            log, out = write_large_log(Path(name, "conn.log"), connections), Path(name, "out")
            script = 'exec "$@" > "$0"'
            seconds, megabytes = run(["sh", "-c", script, out, *ODDFLOW, "hunt", log, "--json"])
            incidents = list(map(json.loads, out.read_text().splitlines()))
        calls = {each["peers"][0]: each["records"] for each in incidents if "beacon" in each["behaviours"]}
        whole = sum(calls.get(peer) == (96 if at else 48) for at, peer in enumerate(beacon_peers()))
        scanned = max(each["peer_count"] for each in incidents)
        table.add(f"{connections:,}", f"{scanned:,}", f"{seconds:.1f}", f"{megabytes:.0f}", whole)
    return table
