"""Much more data sent out than received, at once or little by little."""

import numpy as np

from oddflow.data.arrays import Floats, Mask
from oddflow.data.incidents import Technique
from oddflow.data.keyed import Rows, address_keys
from oddflow.data.words import count, duration, size
from oddflow.events.home import OUTBOUND
from oddflow.hunting.behaviours.base import Behaviour, Scores, Subjects, growth, log_ramp
from oddflow.hunting.behaviours.phrases import Phrases

LEAST_BYTES = 2e6
LEAST_RATIO = 3


class Upload(Behaviour):
    """Its weakness: a first backup to a new provider is the same thing."""

    name = "upload"
    also = "uploads"
    technique = Technique("T1048", "Exfiltration Over Alternative Protocol")
    theme = "contact"
    weighs_peer = True

    def may_show(self, rows: Rows) -> Mask:
        is_large = rows["src_bytes"] >= np.maximum(LEAST_BYTES, LEAST_RATIO * rows["dst_bytes"])
        return np.asarray(is_large & (rows["direction"] == OUTBOUND))

    def score(self, subjects: Subjects) -> tuple[Mask, Scores]:
        rows, sent = subjects.rows, subjects.rows["src_bytes"]
        scores = {
            "large": 1 + 2.5 * log_ramp(sent, LEAST_BYTES, 1e9),
            "one-sided": log_ramp(sent / (rows["dst_bytes"] + 1), LEAST_RATIO, 30),
            "more than this host sends": 2.5 * log_ramp(sent / (_usual(subjects) + LEAST_BYTES), 0.5, 100),
            "as before": -1.5 * (1 - growth(rows, "src_bytes")),
        }
        return np.ones(len(rows), bool), scores

    def describe(self, subject: Subjects) -> str:
        said, [usual] = Phrases(subject), _usual(subject)
        row = said.row
        return (
            f"{said.source} sent {size(row['src_bytes'])} to {said.endpoint} in "
            f"{count(row['records'], 'connection')} over {duration(row['end'] - row['first'])} {said.since}, "
            f"and received {size(row['dst_bytes'])}. It otherwise sends out about {size(usual)} a day."
        )


def _usual(subjects: Subjects) -> Floats:
    """What each row's host sends out apart from it: now, or in earlier stretches if that was more."""
    fans = subjects.site.fans.rows
    fans = fans[["src_ip", "src_bytes", "past_src_bytes"]][fans["direction"] == OUTBOUND]
    hosts, host_of = np.unique(
        address_keys(np.vstack([subjects.rows["src_ip"], fans["src_ip"]])), return_inverse=True
    )
    own, of_fans = np.split(host_of, [len(subjects.rows)])
    now, before = (
        np.bincount(of_fans, fans[name], len(hosts))[own] for name in ("src_bytes", "past_src_bytes")
    )
    return np.asarray(np.maximum(now - subjects.rows["src_bytes"], before))
