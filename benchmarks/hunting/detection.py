"""`hunt` on the benchmark site and on a real server, beside RITA's beacon score."""

import numpy as np
import pandas as pd

from benchmarks.baselines.beacon_score import beacon_scores
from benchmarks.site import CHOOSING, REPORTING, compose, on_top
from benchmarks.site.recordings import flows_of
from benchmarks.site.scoring import MOST_ABOVE, notifying_cases
from oddflow.cases.book import Casebook
from oddflow.data.addresses import to_texts
from oddflow.data.times import DAY
from oddflow.evaluation.markdown import MarkdownTable
from oddflow.events.events import Events
from oddflow.events.flows import Flows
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
        *("Background", "Baseline", "On top, of 15", "Notify, of 15", "Cases that notify"),
        *("With nothing planted", "On top by RITA's beacon score"),
    )
    for background, seeds in SEEDS.items():
        sites = [compose(seed, background) for seed in seeds]
        for with_baseline in (True, False):
            hunts = [hunted(site, with_baseline) for site in sites]
            outcomes = [on_top(incidents, site.attacks) for incidents, site in zip(hunts, sites, strict=True)]
            table.add(
                background,
                "12 hours" if with_baseline else "none",
                span([len(each.on_top) for each in outcomes]),
                span([len(each.notifying) for each in outcomes]),
                span([len(notifying_cases(incidents)) for incidents in hunts]),
                len(notifying_cases(hunted(sites[0].planted([]), with_baseline))),
                "-" if with_baseline else span(list(map(on_top_by_beacon_score, sites))),
            )
    return table


def hunt_second_day():
    """The attacks are planted in a second day, after a first that nobody ruled on."""
    table = MarkdownTable("Background", "The day before", "Notify, of 15")
    for background in REPORTING:
        sites, clean = (
            [compose(seed, background) for seed in SEEDS[background]],
            compose(0, background).planted([]),
        )
        for name, days_before in (
            ("clean", [clean] * len(sites)),
            ("with 15 other attacks", sites[1:] + sites[:1]),
        ):
            counts = []
            for site, before in zip(sites, days_before, strict=True):
                first = Flows.joined([before.baseline, before.day])
                first.start -= DAY
                logs = Events(first), Events(site.baseline, site.day)
                counts.append(
                    len(on_top(hunt_through(Pipeline(Rules()), logs).incidents, site.attacks).notifying)
                )
            table.add(background, name, span(counts))
    return table


def hunt_server():
    """As the service would see it: asked every ten minutes, so that a severity counts at its peak."""
    flows, pipeline = flows_of("rita-server-3days.conn.log.gz"), Pipeline(Rules(Home([SERVER])))
    steps, book, live = (flows.start - flows.start[0]) // 600, Casebook(10), [0] * 4
    for step in np.unique(steps):
        pipeline.step(Events(flows[steps == step]))
        pipeline.pause()
        book.add((each.lead, "open") for each in pipeline.changes({}).reports)
        live[int(step * 600 // DAY)] += len(book.news)
        book.news.clear()
    at_once = hunt_through(Pipeline(Rules(Home([SERVER]))), [Events(flows)]).cases
    days = [(each.first_seen.timestamp() - flows.start[0]) // DAY for each in at_once if each.notify]
    table = MarkdownTable("Day", "Notifications, live", "Cases, by `hunt` on all three days")
    for day in range(3):
        table.add(day + 1, live[day], days.count(day))
    return table
