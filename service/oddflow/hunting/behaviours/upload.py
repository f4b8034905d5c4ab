"""Much more data sent out than received, at once or little by little."""

import numpy as np

from oddflow.data.arrays import Mask, are_among
from oddflow.data.incidents import Technique
from oddflow.data.keyed import Rows
from oddflow.data.words import count, duration, size
from oddflow.events.flows import UDP
from oddflow.events.home import OUTBOUND
from oddflow.features.ports import DNS_PORT, WEB_PORTS
from oddflow.hunting.behaviours.base import (
    BySize,
    Subjects,
    Terms,
    growth,
    log_ramp,
    others_of_host,
)
from oddflow.hunting.behaviours.peer import are_rare
from oddflow.hunting.behaviours.phrases import Phrases

LEAST_BYTES = 2e6
LEAST_RATIO = 3
MOST_VIDEO_RATE = 1e6  # bytes a second


class Upload(BySize):
    """Its weakness: a first backup to a new provider is the same thing."""

    name = "upload"
    does = "uploads"
    technique = Technique("T1048", "Exfiltration Over Alternative Protocol")
    tactic = "exfiltration"
    theme = "contact"
    weighs_peer = True

    def may_show(self, rows: Rows) -> Mask:
        is_large = rows["src_bytes"] >= np.maximum(LEAST_BYTES, LEAST_RATIO * rows["dst_bytes"])
        return np.asarray(is_large & (rows["direction"] == OUTBOUND))

    def measure(self, subjects: Subjects) -> tuple[Mask | bool, Terms]:
        rows, sent = subjects.rows, subjects.rows["src_bytes"]
        unlike = log_ramp(sent / (others_of_host(subjects, "src_bytes") + LEAST_BYTES), 0.5, 100)
        terms = {
            "upload": True,
            "large": log_ramp(sent, LEAST_BYTES, 1e9),
            "one-sided": log_ramp(sent / (rows["dst_bytes"] + 1), LEAST_RATIO, 30),
            "more than this host sends": unlike,
            "too much for any peer": unlike
            * log_ramp(sent, 1e8, 5e8)
            * subjects.experience
            * ~are_rare(subjects),
            "as before": 1 - growth(rows, "src_bytes"),
            "like a video call": _is_call(rows),
        }
        return True, terms

    def describe(self, subject: Subjects) -> str:
        said, [usual] = Phrases(subject), others_of_host(subject, "src_bytes")
        row = said.row
        return (
            f"{said.source} sent {size(row['src_bytes'])} to {said.endpoint} in "
            f"{count(row['records'], 'connection')} over {duration(row['end'] - row['first'])} {said.since}, "
            f"and received {size(row['dst_bytes'])}. It otherwise sends out about {size(usual)} a day."
        )


def _is_call(rows: Rows) -> Mask:
    """UDP other than QUIC and DNS, answered all along, at no more than a camera's rate."""
    is_media = (rows["protocol"] == UDP) & ~are_among(rows["port"], (DNS_PORT, *WEB_PORTS))
    is_steady = rows["src_bytes"] <= MOST_VIDEO_RATE * rows["open_seconds"].astype(float)
    return np.asarray(is_media & is_steady & (rows["dst_bytes"] >= 0.03 * rows["src_bytes"]))
