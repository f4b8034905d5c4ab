"""A connection that stays open for hours, or to an unexplained peer for most of a short log."""

from typing import Any

import numpy as np

from oddflow.data.arrays import Mask, are_among
from oddflow.data.incidents import Technique
from oddflow.data.keyed import Rows
from oddflow.data.times import HOUR
from oddflow.data.words import count, duration, size
from oddflow.events.home import INBOUND, INTERNAL
from oddflow.features.ports import MAIL_PORTS, PUSH_PORTS
from oddflow.hunting.behaviours.base import (
    Behaviour,
    Subjects,
    Terms,
    growth,
    is_housekeeping,
    log_ramp,
    ramp,
)
from oddflow.hunting.behaviours.peer import are_unexplained
from oddflow.hunting.behaviours.phrases import Phrases

MOST_BYTES_A_SECOND = 1000
LEAST_SECONDS = 600


class LongConnection(Behaviour):
    """Its weakness: sensors log a connection when it ends, and chat programs look the same."""

    name = "long-connection"
    does = "holds a long, quiet connection"
    technique = Technique("T1071", "Application Layer Protocol")
    tactic = "command-and-control"
    theme = "contact"
    weighs_peer = True

    def may_show(self, rows: Rows) -> Mask:
        return np.asarray((rows["longest"] >= LEAST_SECONDS) & (rows["direction"] != INBOUND))

    def measure(self, subjects: Subjects) -> tuple[Mask | bool, Terms]:
        rows = subjects.rows
        rate = (rows["src_bytes"] + rows["dst_bytes"]) / rows["open_seconds"]
        share = ramp(rows["longest"] / (subjects.site.history + 1), 0.3, 0.7) * are_unexplained(subjects)
        terms = {
            "long connection": True,
            "long": np.maximum(log_ramp(rows["longest"], HOUR, 8 * HOUR), 0.7 * share),
            "quiet": 1 - log_ramp(rate, 1, MOST_BYTES_A_SECOND),
            "as before": 1 - growth(rows, "records"),
            "inside the site": rows["direction"] == INTERNAL,
            "routine for this service": is_housekeeping(rows)
            | are_among(rows["port"], (*PUSH_PORTS, *MAIL_PORTS)),
            "began amid browsing": log_ramp(rows["company"], 3, 15),
        }
        return (rate <= MOST_BYTES_A_SECOND) & ((rows["longest"] >= HOUR) | (share > 0)), terms

    def began(self, row: Any) -> float:
        return float(row["longest_at"] or row["first"])

    def describe(self, subject: Subjects) -> str:
        said = Phrases(subject)
        row = said.row
        carried = "It" if row["records"] == 1 else f"All {count(row['records'], 'connection')}"
        return (
            f"{said.source} held a connection to {said.endpoint} open for {duration(row['longest'])} "
            f"{said.since}. {carried} carried only {size(row['src_bytes'] + row['dst_bytes'])}."
        )
