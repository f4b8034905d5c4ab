"""What a site file does for the made-up domain, and what its indicators cost."""

import ipaddress
import random
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.hunting.detection import span
from benchmarks.hunting.large import write_large_log
from benchmarks.intrusions import stories
from benchmarks.intrusions.hunts import events_in
from benchmarks.intrusions.scoring import on_domain
from benchmarks.intrusions.tables import SEEDS
from oddflow.evaluation.markdown import MarkdownTable
from oddflow.hunting.hunter import Rules
from oddflow.pipeline.hunt import hunt_through
from oddflow.pipeline.pipeline import Pipeline
from oddflow.site_file.entries import Allow, Entries, Host
from oddflow.site_file.reading import SiteFile, read_site_file

SERVERS = {"0.16": "backup", "0.17": "admin", "0.18": "monitor", "0.19": "scanner"}
HELP_DESK = "10.180", "10.181", "10.182"
INDICATORS = 1_000_000


def hunted(events, site):
    (pipeline := Pipeline(Rules())).use(site)
    return hunt_through(pipeline, events).incidents


def declared(net):
    roles = SERVERS | dict.fromkeys(HELP_DESK, "admin")
    hosts = tuple(Host(f"{net}.{end}", roles=(role,)) for end, role in roles.items())
    return SiteFile(
        Entries(hosts=hosts, allow=(Allow((f"{net}.0.16",), ("*.wasabisys.com",), (443,), ("upload",)),))
    )


def site_declared():
    table = MarkdownTable(
        "Intrusion", "Site file", "Steps that notify", "Benign cases in ten days", "Open incidents", "Quieted"
    )
    for story in (stories.ransomware, stories.espionage):
        figures = {"none": [], "declared": []}
        for seed in SEEDS:
            with tempfile.TemporaryDirectory() as folder:
                truth, events = story(folder, seed), events_in(Path(folder))
            plain = hunted(events, SiteFile())
            net = ".".join(plain[0].host.split(".")[:2])
            for some, incidents in zip(figures.values(), (plain, hunted(events, declared(net))), strict=True):
                outcome, quieted = on_domain(incidents, truth), sum(bool(each.quieted) for each in incidents)
                some.append((len(outcome.found), len(outcome.benign), len(incidents) - quieted, quieted))
        for name, some in figures.items():
            steps, *rest = map(span, zip(*some, strict=True))
            table.add(story.__name__, name, f"{steps} of {len({step for step, _ in truth})}", *rest)
    return table


def write_feed(path):
    """Half are names in a hosts file, one in a hundred is a block, and the rest are addresses."""
    dice = random.Random(0)

    def line(at):
        if at % 2:
            return f"0.0.0.0 {dice.getrandbits(48):x}.example\n"
        address = ipaddress.ip_address(240 << 24 | dice.getrandbits(27))  # reserved, and so in no log
        return f"{address}\n" if at % 100 else f"{address}/{dice.randrange(16, 32)}\n"

    path.write_text("".join(map(line, range(INDICATORS))))


def indicator_cost():
    def seconds(action, *arguments):
        started = time.process_time()
        action(*arguments)
        return time.process_time() - started

    table = MarkdownTable(
        "Logs", "Pipeline, seconds", "With a million indicators", "Slower by", "Reading them, once"
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_feed(folder / "feed.txt")
        (path := folder / "site.toml").write_text('indicators = ["feed.txt"]')
        for each in ("domain", "large"):
            (folder / each).mkdir()
        stories.ransomware(folder / "domain", SEEDS[0])
        write_large_log(folder / "large/conn.log", 10**6)
        for title, logs in (("the domain, all eight", "domain"), ("a million connections", "large")):
            events = events_in(folder / logs)
            runs = [
                (
                    seconds(hunted, events, SiteFile()),
                    seconds(hunted, events, read_site_file(path)),
                    seconds(read_site_file, path),
                )
                for _ in range(5)
            ]
            without, with_them, reading = np.median(runs, axis=0)
            table.add(
                title,
                f"{without:.2f}",
                f"{with_them:.2f}",
                f"{with_them / without - 1:.0%}",
                f"{reading:.2f}",
            )
    return table
