"""Far more pings to one address than anyone needs to know that it is there."""

import numpy as np

from oddflow.data.arrays import Floats, Mask
from oddflow.data.incidents import Technique
from oddflow.data.keyed import Rows
from oddflow.data.words import count, duration, size
from oddflow.events.flows import ICMP
from oddflow.hunting.behaviours.base import (
    Behaviour,
    Subjects,
    Terms,
    against_past,
    log_ramp,
)
from oddflow.hunting.behaviours.phrases import Phrases

LEAST_PACKETS, LEAST_FLOWS = 10_000, 1000  # a sampling router makes a thousand packets of one ping
LEAST_RATE = 5  # packets a second


class IcmpFlood(Behaviour):
    """Its weakness: an administrator's `ping -f` is the same thing."""

    name = "icmp-flood"
    does, suffers = "floods an address with ICMP", "is flooded with ICMP"
    technique = Technique("T1498.001", "Network Denial of Service: Direct Network Flood")
    tactic = "impact"
    theme = "flood"

    def may_show(self, rows: Rows) -> Mask:
        is_many = (rows["src_packets"] >= LEAST_PACKETS) | (rows["records"] >= LEAST_FLOWS)
        return np.asarray((rows["protocol"] == ICMP) & is_many & (_rate(rows) >= LEAST_RATE))

    def measure(self, subjects: Subjects) -> tuple[Mask | bool, Terms]:
        rows = subjects.rows
        terms = {
            "flood": True,
            "fast": log_ramp(_rate(rows), LEAST_RATE, 200),
            **against_past(subjects, "src_bytes"),
        }
        return True, terms

    def describe(self, subject: Subjects) -> str:
        row = (said := Phrases(subject)).row
        return (
            f"{said.source} sent {count(row['src_packets'], 'ICMP packet')}, {size(row['src_bytes'])} in "
            "all, to "
            f"{said.address} over {duration(row['end'] - row['first'])} {said.since}."
        )


def _rate(rows: Rows) -> Floats:
    """On the whole, or in its busiest minute."""
    return np.asarray(
        np.maximum(rows["src_packets"] / np.maximum(rows["end"] - rows["first"], 1), rows["peak"] / 60)
    )
