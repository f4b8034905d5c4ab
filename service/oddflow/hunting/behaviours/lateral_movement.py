"""A home host's first use of an administration service on another."""

import numpy as np

from oddflow.data.arrays import Mask
from oddflow.data.incidents import Technique
from oddflow.data.keyed import Rows
from oddflow.data.words import count, size
from oddflow.events.flows import TCP
from oddflow.events.home import INTERNAL
from oddflow.features.ports import ADMINISTRATION_PORTS
from oddflow.hunting.behaviours.base import SURELY_NEW, Behaviour, Scores, Subjects, log_ramp
from oddflow.hunting.behaviours.phrases import Phrases, other_hosts
from oddflow.hunting.summaries.usage import OWN_PEER, OWN_PORT, SERVICE

LEAST_BYTES = 3000  # more than a greeting
LOGIN_BYTES = 4500
_FILE_SHARING_PORTS = (135, 139, 445)


class LateralMovement(Behaviour):
    """Probes do not count as use, so a sweep of the same port hides nothing.

    Its weakness: it needs history, and an administrator's first visit is the same thing.
    """

    name = "lateral-movement"
    also = "uses an administration service for the first time"
    technique = Technique("T1021", "Remote Services")
    theme = "intrusion"

    def may_show(self, rows: Rows) -> Mask:
        is_used = (rows["probes"] < rows["records"]) & (rows["src_bytes"] + rows["dst_bytes"] >= LEAST_BYTES)
        is_first = is_used & ~rows["had_exchanges"] & (rows["direction"] == INTERNAL)
        return np.asarray(is_first & (rows["protocol"] == TCP) & np.isin(rows["port"], ADMINISTRATION_PORTS))

    def score(self, subjects: Subjects) -> tuple[Mask, Scores]:
        rows, (newness, hosts, *_) = subjects.rows, subjects.familiarity
        is_control = ~np.isin(rows["port"], _FILE_SHARING_PORTS)
        exchanges = rows["records"].astype(float) - rows["probes"]
        scores = {
            "first use": 2.2,
            "remote control": 1.0 * is_control,
            "new service": 2.0 * newness[:, SERVICE],
            "no other host uses it": 1.2 - 1.2 * log_ramp(hosts[:, SERVICE], 1, 3),
            "many hosts use it": -2.0 * log_ramp(hosts[:, SERVICE], 2, 8),
            "new port for this host": (1 + 0.8 * is_control) * newness[:, OWN_PORT],
            "new peer for this host": 1.0 * newness[:, OWN_PEER],
            "no more than a login": -1.5 * (rows["src_bytes"] + rows["dst_bytes"] < LOGIN_BYTES * exchanges),
            "much sent": 1.3 * log_ramp(rows["src_bytes"], 1e4, 1e6),
        }
        return np.ones(len(rows), bool), scores

    def describe(self, subject: Subjects) -> str:
        said, [[newness], [hosts], *_] = Phrases(subject), subject.familiarity
        row, sharing = said.row, other_hosts(hosts[SERVICE] - 1, "use")
        own = ", and this host had never used that port" if newness[OWN_PORT] >= SURELY_NEW else ""
        return (
            f"{said.source} used {said.endpoint} for the first time on record, {said.since}: "
            f"{count(row['records'], 'connection')}, {size(row['src_bytes'])} sent and "
            f"{size(row['dst_bytes'])} received. {sharing} that service{own}."
        )
