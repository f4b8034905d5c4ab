"""What notifies on real logs and in the made-up domain."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import msgspec

from benchmarks.hunting.detection import span
from benchmarks.intrusions import stories
from benchmarks.intrusions.hunts import HOMES, LOGS, events_in, hunted, real_events, real_folder, real_sets
from benchmarks.intrusions.scoring import on_domain, on_real_set, truth_of
from oddflow.data.incidents import Incident
from oddflow.evaluation.markdown import MarkdownTable
from oddflow.events.flows import Flows
from tests.support import ways

SEEDS = range(101, 104)  # the weights were chosen on others
ALONE = "connections alone"


def real_outcomes(logs="all"):
    truth = truth_of(real_folder())
    return {
        name: on_real_set(hunted(real_events(name), logs, HOMES.get(name, ())).incidents, truth[name])
        for name in real_sets()
    }


def real_logs():
    outcomes = {logs: real_outcomes(logs) for logs in LOGS}
    table = MarkdownTable(
        *("Set", "Attacks", "Notify", "In cases", "Of incidents", "False incidents"),
        *("Without alerts: notify, false", "Connections alone: notify, false"),
    )

    def add(name, chosen):
        full, *others = ([outcomes[logs][each] for each in chosen] for logs in LOGS)
        table.add(
            name,
            sum(len(each.found) + len(each.missed) for each in full),
            *(
                sum(column)
                for column in zip(
                    *((len(o.found), o.cases, o.incidents, len(o.false)) for o in full), strict=True
                )
            ),
            *(f"{sum(len(o.found) for o in some)}, {sum(len(o.false) for o in some)}" for some in others),
        )

    for name in real_sets():
        add(name, [name])
    add("**All**", real_sets())
    return table


def _followed(logs, flows):
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        server = ways.follow(logs, Path(scratch), stack)
        ways.eventually(lambda: server.get("/v1/status")["flows"]["count"] >= flows, 600)
        ways.served(server, flows)
        items = server.get("/v1/incidents", limit=5000, notify=True)["items"]
    return msgspec.convert(items, list[Incident])


def domain():
    table = MarkdownTable(
        *("Intrusion", "Way and logs", "Steps that notify", "In cases", "Benign incidents in those"),
        *("Benign cases in ten days", "On the worst day"),
    )
    for story in (stories.ransomware, stories.espionage):
        outcomes = {"`hunt`, all": [], "`--follow`, all": [], f"`hunt`, {ALONE}": []}
        for seed in SEEDS:
            with tempfile.TemporaryDirectory() as folder:
                truth, events = story(folder, seed), events_in(Path(folder))
                followed = _followed(folder, sum(len(part[Flows]) for part in events))
            found = hunted(events).incidents, followed, hunted(events, ALONE).incidents
            for some, incidents in zip(outcomes.values(), found, strict=True):
                some.append(on_domain(incidents, truth))
        for way, some in outcomes.items():
            figures = ((len(o.found), o.cases, len(o.bystanders), len(o.benign), o.worst_day) for o in some)
            steps, *rest = map(span, zip(*figures, strict=True))
            table.add(story.__name__, way, f"{steps} of {len(some[0].found | some[0].missed)}", *rest)
    return table


def large_sites():
    table = MarkdownTable("Site", "Days", "Cases that notify", "On the worst day")
    with tempfile.TemporaryDirectory() as folder:
        stories.nothing(folder, SEEDS[0], size=17, days=7)
        for name, logs in (
            ("5,100 made-up seats", Path(folder)),
            ("`company`, about 860 clients", real_folder() / "company"),
        ):
            outcome = hunted(events_in(logs))
            days = {case.last_seen.date() for case in outcome.cases}
            first = min(case.first_seen for case in outcome.cases).date()
            benign = on_domain(outcome.incidents, [])
            table.add(name, (max(days) - first).days + 1, len(benign.benign), benign.worst_day)
    return table
