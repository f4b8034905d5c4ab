"""How fast `hunt` is, and how it grows."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import run
from benchmarks.hunting.large import BEACONS, beacon_peers, write_large_log
from benchmarks.logs import write_repeated
from benchmarks.release import released
from oddflow.evaluation.markdown import MarkdownTable
from tests.support.processes import ODDFLOW


def hunt_speed():
    table = MarkdownTable("Log", "Command", "Seconds", "Peak MB", "`hunt` is faster by")
    with tempfile.TemporaryDirectory() as name, released() as then:
        folder, release = Path(name), ["env", f"PYTHONPATH={then['PYTHONPATH']}", *ODDFLOW]
        run([*release, "compile"])
        logs = {
            "the server, 1,059,180 connections": write_repeated(folder / "server.log", 10),
            "5,000 hosts, 1,001,824 connections": write_large_log(folder / "site.log", 10**6),
        }
        for title, log in logs.items():
            commands = {
                "`hunt`": [*ODDFLOW, "hunt", log, "--json"],
                "`hunt` of 0.2.0": [*release, "hunt", log, "--json"],
                "pandas": [sys.executable, "-m", "benchmarks.baselines.beacon_score", log],
            }
            medians = np.median([list(map(run, commands.values())) for _ in range(3)], axis=0)
            for command, (seconds, megabytes) in zip(commands, medians, strict=True):
                table.add(
                    title, command, f"{seconds:.1f}", f"{megabytes:.0f}", f"{seconds / medians[0, 0]:.1f}x"
                )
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
