"""A connection that stays open for hours and carries little."""

import numpy as np

from oddflow.data.arrays import Mask
from oddflow.data.incidents import Technique
from oddflow.data.keyed import Rows
from oddflow.data.times import HOUR
from oddflow.data.words import count, duration, size
from oddflow.events.home import INBOUND
from oddflow.hunting.behaviours.base import Behaviour, Scores, Subjects, is_housekeeping, log_ramp
from oddflow.hunting.behaviours.phrases import Phrases

MOST_BYTES_A_SECOND = 1000


class LongConnection(Behaviour):
    """Its weakness: sensors log a connection when it ends, and chat programs look the same."""

    name = "long-connection"
    also = "holds a long, quiet connection"
    technique = Technique("T1071", "Application Layer Protocol")
    theme = "contact"
    weighs_peer = True

    def may_show(self, rows: Rows) -> Mask:
        return np.asarray((rows["longest"] >= HOUR) & (rows["direction"] != INBOUND))

    def score(self, subjects: Subjects) -> tuple[Mask, Scores]:
        rows = subjects.rows
        rate = (rows["src_bytes"] + rows["dst_bytes"]) / rows["open_seconds"]
        scores = {
            "long": 1 + 3.2 * log_ramp(rows["longest"], HOUR, 8 * HOUR),
            "quiet": 1.3 - 1.3 * log_ramp(rate, 1, MOST_BYTES_A_SECOND),
            "routine for this service": -4.5 * is_housekeeping(rows),
            "began amid browsing": -1.0 * log_ramp(rows["company"], 3, 15),
        }
        return rate <= MOST_BYTES_A_SECOND, scores

    def describe(self, subject: Subjects) -> str:
        said = Phrases(subject)
        row = said.row
        carried = "It" if row["records"] == 1 else f"All {count(row['records'], 'connection')}"
        return (
            f"{said.source} held a connection to {said.endpoint} open for {duration(row['longest'])} "
            f"{said.since}. {carried} carried only {size(row['src_bytes'] + row['dst_bytes'])}."
        )
