"""A home host's first use of an administration service on another."""

import numpy as np

from oddflow.data.arrays import Mask, are_among
from oddflow.data.incidents import Technique
from oddflow.data.keyed import Rows
from oddflow.data.words import count, size
from oddflow.events.flows import TCP
from oddflow.events.home import INTERNAL
from oddflow.features.ports import ADMINISTRATION_PORTS, FILE_SHARING_PORTS
from oddflow.hunting.behaviours.base import (
    SURELY_NEW,
    Behaviour,
    Subjects,
    Terms,
    against_past,
    fellows,
    log_ramp,
)
from oddflow.hunting.behaviours.phrases import Phrases, other_hosts
from oddflow.hunting.summaries.usage import OWN_PEER, OWN_PORT, SERVICE

LEAST_BYTES = 3000  # more than a greeting
LOGIN_BYTES = 4500
LEAST_HOSTS = 8


class LateralMovement(Behaviour):
    """Probes do not count as use, so a sweep of the same port hides nothing.

    Its weakness: it needs history, and an administrator's first visit is the same thing.
    """

    name = "lateral-movement"
    does = "logs in to a host for the first time"
    technique = Technique("T1021", "Remote Services")
    tactic = "lateral-movement"
    theme = "intrusion"

    def may_show(self, rows: Rows) -> Mask:
        is_used = (rows["probes"] < rows["records"]) & (rows["src_bytes"] + rows["dst_bytes"] >= LEAST_BYTES)
        is_first = is_used & ~rows["had_exchanges"] & (rows["direction"] == INTERNAL)
        return np.asarray(
            is_first & (rows["protocol"] == TCP) & are_among(rows["port"], ADMINISTRATION_PORTS)
        )

    def measure(self, subjects: Subjects) -> tuple[Mask | bool, Terms]:
        rows, (newness, hosts, _) = subjects.rows, subjects.familiarity
        is_control = ~are_among(rows["port"], FILE_SHARING_PORTS)
        fans, machines = subjects.site.fans_of(rows, probes=False), subjects.site.machines
        newness = newness * (0.5 + 0.5 * subjects.experience[:, None])  # these services are seldom used
        visited = np.maximum(fans["members"], fans["past_members"])
        exchanges = rows["records"].astype(float) - rows["probes"]
        terms = {
            "first use": True,
            "remote control": is_control,
            "new service": newness[:, SERVICE],
            "no other host uses it": 1 - log_ramp(hosts[:, SERVICE], 1, 3),
            "many hosts use it": log_ramp(hosts[:, SERVICE], 2, 8),
            "new port for this host": newness[:, OWN_PORT] * (1 + 0.8 * is_control) / 1.8,
            "new peer for this host": newness[:, OWN_PEER],
            "to a workstation": ~is_control
            & np.fromiter((bool(machines[key].users) for key in rows["destination"].tolist()), bool),
            "no more than a login": rows["src_bytes"] + rows["dst_bytes"] < LOGIN_BYTES * exchanges,
            "there from the start": subjects.watched < 60,
            "much sent": log_ramp(rows["src_bytes"], 1e4, 1e6),
            "it visits many": log_ramp(np.where(is_control, visited, fans["past_members"] / 4), 2, 5),
            "routine with a controller": subjects.are_to_controllers & ~is_control,
        }
        is_one_of_many = _is_spreading(fans) & (rows["first"] >= fans["rush_at"])
        is_one_of_many &= rows["src_bytes"] / exchanges < 5 * fans["src_bytes"] / np.maximum(
            fans["records"], 1
        )
        return ~is_one_of_many, terms

    def describe(self, subject: Subjects) -> str:
        said, [[newness], [hosts], _] = Phrases(subject), subject.familiarity
        row, sharing = said.row, other_hosts(hosts[SERVICE] - 1, "use")
        own = ", and this host had never used that port" if newness[OWN_PORT] >= SURELY_NEW else ""
        return (
            f"{said.source} used {said.endpoint} for the first time on record, {said.since}: "
            f"{count(row['records'], 'connection')}, {size(row['src_bytes'])} sent and "
            f"{size(row['dst_bytes'])} received. {sharing} that service{own}."
        )


class ManySessions(Behaviour):
    """One host's sessions on many others at once, as when shares are listed or a program is pushed.

    Its weakness: a backup server's first night is the same thing.
    """

    name = "many-sessions"
    does = "opens sessions on many hosts"
    technique = Technique("T1135", "Network Share Discovery")
    tactic = "discovery"
    theme = "intrusion"
    reads = "fans"

    def may_show(self, rows: Rows) -> Mask:
        is_used = (rows["direction"] == INTERNAL) & (rows["probes"] == 0) & (rows["protocol"] == TCP)
        is_used &= rows["src_bytes"] + rows["dst_bytes"] >= LEAST_BYTES / 3 * rows["records"]
        return np.asarray(is_used & are_among(rows["port"], ADMINISTRATION_PORTS) & _is_spreading(rows))

    def measure(self, subjects: Subjects) -> tuple[Mask | bool, Terms]:
        rows = subjects.rows
        terms = {
            "sessions": True,
            "many hosts": log_ramp(rows["new_members"], LEAST_HOSTS, 60),
            "many hosts do it": fellows(subjects, self.reads),
            **against_past(subjects, "members", 5),
        }
        return True, terms

    def describe(self, subject: Subjects) -> str:
        said = Phrases(subject)
        return (
            f"{said.source} opened sessions to {said.port} on {count(said.row['members'], 'host')} "
            f"{said.span}, "
            f"{said.row['new_members']:,} of them for the first time, and sent "
            f"{size(said.row['src_bytes'])}. "
            + said.against_past("members", lambda past: count(past, "host"), "It had never done so.")
        )


def _is_spreading(fans: Rows) -> Mask:
    """Many first visits, which were not a few each day."""
    return np.asarray(np.minimum(fans["new_members"], fans["rush"]) >= LEAST_HOSTS)
