"""What other sources cost: attacks found from one-way and sampled records, and the speed of reading."""

import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import text_of
from benchmarks.hunting.detection import span
from benchmarks.site import REPORTING, compose, on_top
from benchmarks.site.scoring import notifying_cases
from oddflow.evaluation.markdown import MarkdownTable
from oddflow.events.events import Events
from oddflow.events.order import in_order
from oddflow.hunting.hunter import Rules
from oddflow.pipeline.hunt import hunt_through
from oddflow.pipeline.pipeline import Pipeline
from oddflow.sources.inputs import Inputs
from tests.support import exporters
from tests.support.logs import read_flows, saved

SEEDS = range(200, 202)


def sampled(records, rate):
    """As goflow2 reports one packet in `rate`. A record keeps its flags and times."""
    kept = np.random.default_rng(0).binomial([record.packets for record in records], 1 / rate).tolist()
    samples = [
        record._replace(packets=count, bytes=record.bytes * count // record.packets)
        for record, count in zip(records, kept, strict=True)
        if count
    ]
    return exporters.goflow2_json(samples, rate)


WRITERS = {
    "nfdump's CSV, with TCP flags": exporters.nfdump_csv,
    "AWS's default format: no flags, whole seconds": exporters.aws_default,
    **{f"goflow2, 1 packet in {rate:,}": partial(sampled, rate=rate) for rate in (10, 100, 1000)},
}


def one_way_site():
    outcomes = {name: [] for name in ("Zeek's connections", *WRITERS)}
    with tempfile.TemporaryDirectory() as folder:
        for site in (compose(seed, background) for background in REPORTING for seed in SEEDS):
            periods = {"Zeek's connections": (site.baseline, site.day)}
            records = [exporters.one_way(flows) for flows in (site.baseline, site.day)]
            for name, write in WRITERS.items():
                periods[name] = [read_flows(saved(Path(folder, "log"), write(each)))[0] for each in records]
            for name, (baseline, day) in periods.items():
                incidents = hunt_through(Pipeline(Rules()), [Events(day)], [Events(baseline)]).incidents
                outcomes[name].append(on_top(incidents, site.attacks))
    table = MarkdownTable(
        "The site as", "On top, of 15", "Notify, of 15", "Cases with a benign incident that notifies"
    )
    for name, runs in outcomes.items():
        counts = ((len(run.on_top), len(run.notifying), len(notifying_cases(run.benign))) for run in runs)
        table.add(name, *map(span, zip(*counts, strict=True)))
    return table


def reading_speed():
    table = MarkdownTable("Log", "Lines", "CPU seconds", "Lines a second")
    records = exporters.one_way(compose(0).day)
    logs = {
        "Zeek conn.log": text_of("rita-server-3days.conn.log") * 5,
        "Zeek JSON": text_of("nmap-scans.conn.json") * 40,
        "Zeek dns.log": text_of("m57-2009-11-18.dns.log") * 30,
        "Suricata EVE": text_of("slips-test6.eve.json") * 40,
        "nfdump CSV": exporters.nfdump_csv(records).encode(),
        "goflow2 JSON": exporters.goflow2_json(records).encode(),
        "AWS VPC flow log": exporters.aws_default(records).encode(),
        "ECS JSON": exporters.filebeat_netflow(records).encode(),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, text in logs.items():
            path, lines = saved(Path(folder, "log"), text), text.count(b"\n")
            seconds = min(_cpu_seconds(path, "dns" in name) for _ in range(3))
            table.add(name, f"{lines:,}", f"{seconds:.2f}", f"{lines / seconds:,.0f}")
    return table


def _cpu_seconds(path, has_names):
    inputs, start = Inputs([path], lambda _: None), time.process_time()
    assert sum(map(len, in_order(inputs.events(), Counter())))
    return time.process_time() - start
