"""Asking a domain controller for what passwords can be won from."""

import numpy as np

from oddflow.data.arrays import Mask
from oddflow.data.incidents import Technique
from oddflow.data.keyed import Rows
from oddflow.data.times import HOUR
from oddflow.data.words import count
from oddflow.hunting.behaviours.base import (
    Behaviour,
    Subjects,
    Terms,
    against_past,
    log_ramp,
    ramp,
)
from oddflow.hunting.behaviours.phrases import Phrases

LEAST_SERVICES = 6


class Replication(Behaviour):
    """DCSync: a host that is no controller asks for the directory's secrets.

    Its weakness: a server that copies passwords to a cloud does so too, until it has a past.
    """

    name = "dcsync"
    does = "asks a controller to replicate"
    technique = Technique("T1003.006", "OS Credential Dumping: DCSync")
    tactic = "credential-access"
    theme = "intrusion"
    reads = "replications"

    def may_show(self, rows: Rows) -> Mask:
        return np.asarray(rows["records"] > 0)

    def measure(self, subjects: Subjects) -> tuple[Mask | bool, Terms]:
        rows, machines = subjects.rows, subjects.site.machines
        has_users = np.fromiter((bool(machines[key].users) for key in rows["source"].tolist()), bool)
        terms = {
            "from no controller": True,
            "may be a controller not yet seen as one": (1 - ramp(subjects.site.history, HOUR, 3 * HOUR))
            * ~has_users,
            **against_past(subjects, "records"),
        }
        return ~machines.serve_as("domain-controller", rows["source"]), terms

    def describe(self, subject: Subjects) -> str:
        said = Phrases(subject)
        return (
            f"{said.source}, which is not known as a domain controller, asked {said.address} to replicate "
            "the "
            f"directory {count(said.row['records'], 'time')} {said.since}. That hands over password hashes."
        )


class Kerberoasting(Behaviour):
    """Tickets for many services at once. Its weakness: a thief who asks for one or two is not seen."""

    name = "kerberoasting"
    does = "asks for a burst of service tickets"
    technique = Technique("T1558.003", "Steal or Forge Kerberos Tickets: Kerberoasting")
    tactic = "credential-access"
    theme = "intrusion"
    reads = "tickets"

    def may_show(self, rows: Rows) -> Mask:
        return np.asarray(np.minimum(rows["new_members"], rows["rush"]) >= LEAST_SERVICES)

    def measure(self, subjects: Subjects) -> tuple[Mask | bool, Terms]:
        rows = subjects.rows
        terms = {
            "tickets": True,
            "many services at once": log_ramp(
                np.minimum(rows["new_members"], rows["peak"]), LEAST_SERVICES / 2, 20
            ),
            "weak cipher": ramp(rows["marked"] / rows["records"], 0.3, 0.7),
            **against_past(subjects, "members", 5),
        }
        return True, terms

    def describe(self, subject: Subjects) -> str:
        row = (said := Phrases(subject)).row
        return (
            f"{said.source} asked for tickets to {count(row['members'], 'service')} {said.span}, up to "
            f"{row['peak']:,} a minute, such as {said.example}. {row['marked']:,} had a weak cipher."
        )
