"""What labels do to the traffic that they were not given on, on the benchmark site."""

import numpy as np

from benchmarks.common import fit
from benchmarks.site import REPORTING, compose
from oddflow.engine import Engine, Policy
from oddflow.evaluation.markdown import MarkdownTable, percent
from oddflow.features.derive import Deriver

ANYWHERE = ["host", "peer", "port"]
CASES = {
    "No labels": (None, []),
    "Every benign group ruled normal": ("normal", []),
    "The same, widened to any host, peer and port": ("normal", ANYWHERE),
    "Every group whose example is an attack ruled so": ("attack", []),
    "The same, widened": ("attack", ANYWHERE),
}


def replayed(bundle, day, planted, ruling, widen):
    """Rule the day's groups, and judge the day again. Returns the labels and the alerts."""
    engine = Engine(bundle, Policy(frozen=True))
    engine.judge(day)
    triage, is_attack = engine.triage, ruling == "attack"
    groups = [held for held in triage.groups.all() if ruling and not held.group.draw]
    if is_attack:
        chosen = [held for held in groups if held.group.example.id in planted]
    else:
        chosen = [held for held in groups if planted.isdisjoint(held.tally.record_ids.values())]
    triage.apply([triage.draft(held, ruling, widen=widen) for held in chosen])
    return len(chosen), np.array([verdict.anomaly for verdict in engine.judge(day)])


def label_limits():
    table = MarkdownTable("Labels", "Given", "Benign connections that alert", "Attack connections that alert")
    totals = {name: np.zeros(5) for name in CASES}
    for background in REPORTING:
        site, deriver = compose(200, background), Deriver()
        bundle = fit(deriver.derive(site.baseline), ignore_labels=True)
        day, planted = deriver.derive(site.day), set().union(*(attack.ids for attack in site.attacks))
        is_attack = np.array([each in planted for each in day.ids])
        for name, (ruling, widen) in CASES.items():
            labels, alerts = replayed(bundle, day, planted, ruling, widen)
            counts = alerts[~is_attack].sum(), (~is_attack).sum(), alerts[is_attack].sum(), is_attack.sum()
            totals[name] += labels, *counts
    for name, (labels, false, benign, found, attacks) in totals.items():
        table.add(name, f"{labels:,.0f}", percent(false / benign), f"{found:,.0f} of {attacks:,.0f}")
    return table
