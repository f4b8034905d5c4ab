"""Far more read from a home server than its host usually reads."""

from typing import ClassVar

import numpy as np

from oddflow.data.arrays import Mask, are_among
from oddflow.data.cases import Tactic
from oddflow.data.incidents import Technique
from oddflow.data.keyed import Rows
from oddflow.data.words import duration, size
from oddflow.events.flows import TCP
from oddflow.events.home import INTERNAL
from oddflow.features.ports import DATA_PORTS, DIRECTORY_PORTS, FIRST_RPC_PORT
from oddflow.hunting.behaviours.base import (
    BySize,
    Subjects,
    Terms,
    against_past,
    log_ramp,
    others_of_host,
)
from oddflow.hunting.behaviours.phrases import Phrases


class BulkRead(BySize):
    """Its weakness: a restore, or a first backup that pulls, is the same thing."""

    name = "bulk-read"
    does = "reads in bulk from a server"
    technique = Technique("T1039", "Data from Network Shared Drive")
    tactic: ClassVar[Tactic] = "collection"
    theme = "taking"
    least, much = 5e8, 1e10  # bytes

    def may_show(self, rows: Rows) -> Mask:
        is_large = rows["dst_bytes"] >= np.maximum(self.least, 3 * rows["src_bytes"])
        return np.asarray(is_large & (rows["direction"] == INTERNAL) & (rows["protocol"] == TCP))

    def measure(self, subjects: Subjects) -> tuple[Mask | bool, Terms]:
        read = subjects.rows["dst_bytes"]
        terms = {
            "read": True,
            "large": log_ramp(read, self.least, self.much),
            "more than this host reads": log_ramp(read / (others_of_host(subjects, "dst_bytes") + 1), 1, 30),
            **against_past(subjects, "dst_bytes"),
        }
        return self.is_from_source(subjects), terms

    def is_from_source(self, subjects: Subjects) -> Mask:
        return are_among(subjects.rows["port"], DATA_PORTS)

    def describe(self, subject: Subjects) -> str:
        row = (said := Phrases(subject)).row
        return (
            f"{said.source} read {size(row['dst_bytes'])} from {said.endpoint} over "
            f"{duration(row['end'] - row['first'])} {said.since}. "
            + said.against_past("dst_bytes", size, "It had read nothing from there before.")
        )


class DirectoryDump(BulkRead):
    """Through LDAP, or a controller's remote procedures. A member of a domain reads some kilobytes."""

    name = "directory-dump"
    does = "dumps the directory"
    technique = Technique("T1087.002", "Account Discovery: Domain Account")
    tactic = "discovery"
    least, much = 2e6, 3e7

    def may_show(self, rows: Rows) -> Mask:
        return np.asarray(super().may_show(rows) & (rows["largest"] >= self.least / 10))

    def is_from_source(self, subjects: Subjects) -> Mask:
        rows, machines = subjects.rows, subjects.site.machines
        is_procedure = subjects.are_to_controllers & (rows["port"] >= FIRST_RPC_PORT)
        is_directory = is_procedure | are_among(rows["port"], DIRECTORY_PORTS)
        return np.asarray(is_directory & ~machines.serve_as("domain-controller", rows["source"]))
