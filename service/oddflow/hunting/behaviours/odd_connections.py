"""Connections that are odd one by one, to the record detector, or by their sheer rate."""

from typing import Any

import numpy as np

from oddflow.data.arrays import Mask
from oddflow.data.incidents import MOST_SEVERITY, Technique
from oddflow.data.keyed import Rows
from oddflow.data.words import count
from oddflow.events.flows import ICMP
from oddflow.events.home import INBOUND
from oddflow.hunting.behaviours.base import (
    Behaviour,
    Subjects,
    Terms,
    against_past,
    log_ramp,
    ramp,
)
from oddflow.hunting.behaviours.phrases import Phrases
from oddflow.hunting.summaries.conversations import ODD_P_VALUE

LEAST_PEAK = 300  # connections in one minute
CROWD = 16  # among so many like it, a conversation is part of a scan or a flood


def odd_severity(alerts: Any, least_p_value: Any) -> Any:
    """A group of alerts on the common scale: a stray one is about 3, and a flood of hundreds about 8."""
    oddness = np.minimum(-np.log10(np.maximum(least_p_value, 1e-9)), 4)
    return np.minimum(1 + 0.6 * oddness + 1.8 * np.log10(np.maximum(alerts, 1)), MOST_SEVERITY - 1)


class OddConnections(Behaviour):
    """Whatever is new is odd, and a service has no model on its first day.

    So it never decides what notifies.
    """

    name = "odd-connections"
    does = "makes odd connections"
    theme = "contact"
    notifies = False
    weighs_peer = True

    def may_show(self, rows: Rows) -> Mask:
        is_alone = (rows["crowd"] < CROWD) | (rows["probes"] < rows["records"]) | (rows["records"] >= CROWD)
        return np.asarray((2 * rows["odd"] >= rows["records"]) & is_alone & (rows["direction"] != INBOUND))

    def measure(self, subjects: Subjects) -> tuple[Mask | bool, Terms]:
        rows = subjects.rows
        return True, {"odd": ramp(odd_severity(rows["odd"], rows["least_p_value"]), 2, 9)}

    def describe(self, subject: Subjects) -> str:
        said = Phrases(subject)
        return (
            f"{said.source} made {count(said.row['odd'], 'connection')} to {said.endpoint} {said.span}, "
            f"odder than {1 - ODD_P_VALUE:.1%} of the traffic that the model was trained on."
        )


class Flood(Behaviour):
    """One source's connections to one port, at a rate far above that conversation's past."""

    name = "odd-connections"
    does, suffers = "floods a service with connections", "is flooded with connections"
    technique = Technique("T1499", "Endpoint Denial of Service")
    tactic = "impact"
    theme = "flood"

    def may_show(self, rows: Rows) -> Mask:
        return np.asarray((rows["peak"] >= LEAST_PEAK) & (rows["protocol"] != ICMP))

    def measure(self, subjects: Subjects) -> tuple[Mask | bool, Terms]:
        rows = subjects.rows
        failing = rows["probes"] / rows["records"]
        terms = {
            "flood": True,
            "fast": log_ramp(rows["peak"], LEAST_PEAK, 10_000),
            "never completed": ramp(failing, 0.3, 0.9),
            **against_past(subjects, "peak"),
        }
        return (failing >= 0.5) | (rows["peak"] >= 10 * LEAST_PEAK), terms

    def describe(self, subject: Subjects) -> str:
        said = Phrases(subject)
        row = said.row
        sources = count(row["members"], "address", "addresses") if row["members"] > 1 else said.source
        past = said.against_past("peak", lambda past: f"{past:,.0f}", "That is new.", "a minute")
        return (
            f"{sources} flooded {said.endpoint} with {count(row['records'], 'connection')} {said.span}, "
            f"up to {row['peak']:,} a minute; {row['probes'] / row['records']:.0%} were never completed. "
            + past
        )


class FloodFromMany(Flood):
    """The same at one port of a home host, from however many sources."""

    reads = "rushes"

    def may_show(self, rows: Rows) -> Mask:
        return np.asarray(super().may_show(rows) & (rows["members"] >= CROWD))
