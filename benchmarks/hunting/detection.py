"""`hunt` on the benchmark site and on a real server, beside RITA's beacon score."""

import numpy as np
import pandas as pd

from benchmarks.baselines.beacon_score import beacon_scores
from benchmarks.site import CHOOSING, REPORTING, compose, on_top
from benchmarks.site.recordings import flows_of
from benchmarks.site.scoring import MOST_ABOVE
from oddflow.data.addresses import to_texts
from oddflow.data.times import DAY
from oddflow.evaluation.markdown import MarkdownTable
from oddflow.events.events import Events
from oddflow.events.home import Home
from oddflow.events.protocols.dns import Dns
from oddflow.hunting.hunter import Rules
from oddflow.pipeline.hunt import hunt_through
from oddflow.pipeline.pipeline import Pipeline

SEEDS = {**dict.fromkeys(CHOOSING, range(10)), **dict.fromkeys(REPORTING, range(200, 210))}
SERVER = "64.225.56.201"


def hunted(site, with_baseline=True):
    baseline = [Events(site.baseline, Dns.of(site.baseline_names))] if with_baseline else None
    return hunt_through(Pipeline(Rules()), [Events(site.day, Dns.of(site.day_names))], baseline).incidents


def on_top_by_beacon_score(site):
    from_home, to_home = Home().sides(site.day)
    flows = site.day[from_home & ~to_home]
    ends = {"source": to_texts(flows.src_ip), "peer": to_texts(flows.dst_ip)}
    sizes = np.nan_to_num(flows.src_bytes + 40 * flows.src_packets)
    found, benign = set(), 0
    for source, peer, _ in beacon_scores(pd.DataFrame({"ts": flows.start, "size": sizes, **ends})).to_numpy():
        matches = {attack.name for attack in site.attacks if attack.host == source and peer in attack.peers}
        found, benign = found | matches, benign + (not matches)
        if benign > MOST_ABOVE:
            break
    return len(found)


def span(numbers):
    low, high = min(numbers), max(numbers)
    return str(low) if low == high else f"{np.mean(numbers):.1f} ({low} to {high})"


def hunt_detection():
    table = MarkdownTable(
        *("Background", "Baseline", "On top, of 15", "Notify, of 15", "Notifications in all"),
        *("Notifications with nothing planted", "On top by RITA's beacon score"),
    )
    for background, seeds in SEEDS.items():
        sites = [compose(seed, background) for seed in seeds]
        for with_baseline in (True, False):
            outcomes = [on_top(hunted(site, with_baseline), site.attacks) for site in sites]
            table.add(
                background,
                "12 hours" if with_baseline else "none",
                span([len(each.on_top) for each in outcomes]),
                span([len(each.notifying) for each in outcomes]),
                span([each.notifications for each in outcomes]),
                sum(incident.notify for incident in hunted(sites[0].planted([]), with_baseline)),
                "-" if with_baseline else span(list(map(on_top_by_beacon_score, sites))),
            )
    return table


def hunt_server():
    """As the service would see it: asked every ten minutes, so that a severity counts at its peak."""
    flows, pipeline, first_told = (
        flows_of("rita-server-3days.conn.log.gz"),
        Pipeline(Rules(Home([SERVER]))),
        {},
    )
    steps = (flows.start - flows.start[0]) // 600
    for step in np.unique(steps):
        pipeline.step(Events(flows[steps == step]))
        pipeline.pause()
        for incident, *_ in pipeline.changes({}).reports:
            first_told.setdefault((incident.id, incident.notify), int(step * 600 // DAY))
    at_once = hunt_through(Pipeline(Rules(Home([SERVER]))), [Events(flows)]).incidents
    table = MarkdownTable("Day", "Notifications, live", "Notifications, `hunt` on all three days")
    for day in range(3):
        live = sum(notify and told == day for (_, notify), told in first_told.items())
        days = [(each.first_seen.timestamp() - flows.start[0]) // DAY for each in at_once if each.notify]
        table.add(day + 1, live, days.count(day))
    return table
