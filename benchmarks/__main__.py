"""Runs the named measurements, or all of them, and puts each table between its marks in docs/results.md."""

import re
import sys

from benchmarks import (
    detection,
    evidence,
    http_speed,
    logs,
    operations,
    peers,
    sources,
    speed,
    tables,
    transports,
    unattended,
    unlabelled,
    validation,
)
from benchmarks.common import ROOT
from benchmarks.hunting.detection import hunt_detection, hunt_second_day, hunt_server
from benchmarks.hunting.escape import hunt_escape
from benchmarks.hunting.speed import hunt_scale, hunt_speed
from benchmarks.incidents import incident_search, ruling_speed
from benchmarks.intrusions import tables as intrusions
from benchmarks.intrusions.terms import terms
from benchmarks.labels import label_limits
from benchmarks.partitions import partitions
from benchmarks.site_file import indicator_cost, site_declared

PAGE = ROOT / "docs/results.md"
TABLES = {
    measure.__name__: measure
    for measure in (
        *(intrusions.real_logs, intrusions.domain, intrusions.large_sites, terms),
        *(site_declared, indicator_cost),
        *(hunt_second_day, hunt_detection, hunt_server, hunt_escape, hunt_speed, hunt_scale),
        *(
            unattended.follow_killed,
            unattended.follow_delay,
            unattended.follow_speed,
            unattended.follow_month,
            unattended.follow_scale,
        ),
        *(
            detection.regimes,
            peers.peers,
            tables.any_table,
            unlabelled.rulings,
            detection.detectors,
            detection.budgets,
            detection.floods,
            detection.analyst,
        ),
        *(logs.log_detection, logs.live_order, validation.detector_settings, validation.review_settings),
        *(http_speed.http, http_speed.http_batches, speed.library, speed.commands, speed.detector_speed),
        *(sources.one_way_site, sources.reading_speed),
        *(label_limits, incident_search, ruling_speed, evidence.every_way, evidence.event_search),
        *(transports.watch_speed, transports.consume_speed, partitions),
        *(logs.log_speed, operations.service, operations.failure_drills),
    )
}

if unknown := set(sys.argv[1:]) - set(TABLES):
    sys.exit(f"no table named {', '.join(unknown)}; there are: {', '.join(TABLES)}")
for name in sys.argv[1:] or TABLES:
    table = str(TABLES[name]())
    print(f"{name}\n{table}\n", flush=True)
    before, _, after = re.split(f"<!-- /?{name} -->", PAGE.read_text())
    PAGE.write_text(f"{before}<!-- {name} -->\n{table}\n<!-- /{name} -->{after}")
