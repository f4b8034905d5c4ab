"""Many ports tried on one address."""

import numpy as np

from oddflow.data.arrays import Mask
from oddflow.data.incidents import Technique
from oddflow.data.keyed import Rows
from oddflow.data.words import count
from oddflow.events.flows import PROTOCOL_NAMES, TCP
from oddflow.events.home import INBOUND, INTERNAL
from oddflow.hunting.behaviours.background_scanning import OPEN_SOURCES
from oddflow.hunting.behaviours.base import (
    ByMembers,
    Subjects,
    Terms,
    against_past,
    log_ramp,
)
from oddflow.hunting.behaviours.phrases import Phrases

LEAST_PORTS = 15


class PortScan(ByMembers):
    """Its weakness: a few chosen ports are too few to tell from a program that looks for its server."""

    name = "port-scan"
    does, suffers = "scans ports", "has its ports scanned"
    technique = Technique("T1046", "Network Service Discovery")
    tactic = "discovery"
    theme = "probing"
    reads = "pairs"

    def may_show(self, rows: Rows) -> Mask:
        return np.asarray(rows["members"] >= LEAST_PORTS)

    def measure(self, subjects: Subjects) -> tuple[Mask | bool, Terms]:
        rows, exposure = subjects.rows, subjects.site.exposures_of(subjects.rows)
        is_inbound = rows["direction"] == INBOUND
        terms = {
            "scan": True,
            "many ports": log_ramp(rows["members"], LEAST_PORTS, 500),
            "from a home host": ~is_inbound,
            "inside the site": rows["direction"] == INTERNAL,
            "one-way UDP is common": rows["protocol"] != TCP,
            **against_past(subjects, "members", 5),
        }
        is_open = np.maximum(exposure["members"], exposure["past_members"]) >= OPEN_SOURCES
        return ~(is_inbound & is_open), terms

    def describe(self, subject: Subjects) -> str:
        said = Phrases(subject)
        protocol = PROTOCOL_NAMES.get(int(said.row["protocol"]), "").upper()
        return (
            f"{said.source} probed {count(said.row['members'], f'{protocol} port')} "
            f"of {said.address} {said.span}. "
            + said.against_past(
                "members", lambda past: count(past, "port"), "It had never probed that address."
            )
        )
