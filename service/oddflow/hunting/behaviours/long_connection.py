"""A connection that stays open for hours and carries little."""

import numpy as np

from oddflow.data.arrays import Mask
from oddflow.data.incidents import Technique
from oddflow.data.keyed import Rows
from oddflow.data.times import HOUR
from oddflow.data.words import count, duration, size
from oddflow.events.home import INBOUND, INTERNAL
from oddflow.hunting.behaviours.base import (
    Behaviour,
    Subjects,
    Terms,
    growth,
    is_housekeeping,
    log_ramp,
)
from oddflow.hunting.behaviours.phrases import Phrases

MOST_BYTES_A_SECOND = 1000


class LongConnection(Behaviour):
    """Its weakness: sensors log a connection when it ends, and chat programs look the same."""

    name = "long-connection"
    does = "holds a long, quiet connection"
    technique = Technique("T1071", "Application Layer Protocol")
    tactic = "command-and-control"
    theme = "contact"
    weighs_peer = True

    def may_show(self, rows: Rows) -> Mask:
        return np.asarray((rows["longest"] >= HOUR) & (rows["direction"] != INBOUND))

    def measure(self, subjects: Subjects) -> tuple[Mask | bool, Terms]:
        rows = subjects.rows
        rate = (rows["src_bytes"] + rows["dst_bytes"]) / rows["open_seconds"]
        terms = {
            "long connection": True,
            "long": log_ramp(rows["longest"], HOUR, 8 * HOUR),
            "quiet": 1 - log_ramp(rate, 1, MOST_BYTES_A_SECOND),
            "as before": 1 - growth(rows, "records"),
            "inside the site": rows["direction"] == INTERNAL,
            "routine for this service": is_housekeeping(rows),
            "began amid browsing": log_ramp(rows["company"], 3, 15),
        }
        return rate <= MOST_BYTES_A_SECOND, terms

    def describe(self, subject: Subjects) -> str:
        said = Phrases(subject)
        row = said.row
        carried = "It" if row["records"] == 1 else f"All {count(row['records'], 'connection')}"
        return (
            f"{said.source} held a connection to {said.endpoint} open for {duration(row['longest'])} "
            f"{said.since}. {carried} carried only {size(row['src_bytes'] + row['dst_bytes'])}."
        )
