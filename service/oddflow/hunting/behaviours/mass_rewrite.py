"""Very many of a share's files written anew or renamed, as ransomware does."""

import numpy as np

from oddflow.data.arrays import Mask, are_among
from oddflow.data.incidents import Technique
from oddflow.data.keyed import Rows
from oddflow.data.words import count, duration, size
from oddflow.events.home import INTERNAL
from oddflow.features.ports import SMB_PORTS
from oddflow.hunting.behaviours.base import (
    Behaviour,
    BySize,
    Subjects,
    Terms,
    against_past,
    log_ramp,
)
from oddflow.hunting.behaviours.phrases import Phrases

LEAST_FILES = 100
LEAST_BYTES = 2e8


class MassRewrite(Behaviour):
    """Its weakness: copying a folder to a share writes as many, so only new endings make it sure."""

    name = "mass-rewrite"
    does = "rewrites a share's files"
    technique = Technique("T1486", "Data Encrypted for Impact")
    tactic = "impact"
    theme = "taking"
    reads = "rewrites"

    def may_show(self, rows: Rows) -> Mask:
        return np.asarray(rows["members"] >= LEAST_FILES)

    def measure(self, subjects: Subjects) -> tuple[Mask | bool, Terms]:
        rows = subjects.rows
        terms = {
            "rewrite": True,
            "many files": log_ramp(rows["members"], LEAST_FILES, 3000),
            "new endings": log_ramp(rows["marked"], 10, LEAST_FILES),
            **against_past(subjects, "members"),
        }
        return True, terms

    def describe(self, subject: Subjects) -> str:
        row = (said := Phrases(subject)).row
        endings = f" {row['marked']:,} got a new ending." if row["marked"] else ""
        return (
            f"{said.source} wrote, renamed or deleted {count(row['members'], 'file')} on {said.address} "
            f"{said.span}, such as {said.example}.{endings}"
        )


class ReadAndWrite(MassRewrite, BySize):
    """In flows alone: as much is written back as was read."""

    reads = "conversations"

    def may_show(self, rows: Rows) -> Mask:
        less, more = (each(rows["src_bytes"], rows["dst_bytes"]) for each in (np.minimum, np.maximum))
        is_share = (rows["direction"] == INTERNAL) & are_among(rows["port"], SMB_PORTS)
        return np.asarray(is_share & (less >= LEAST_BYTES) & (more <= 1.3 * less))

    def measure(self, subjects: Subjects) -> tuple[Mask | bool, Terms]:
        terms = {
            "rewrite": True,
            "large": log_ramp(subjects.rows["src_bytes"], LEAST_BYTES, 1e10),
            **against_past(subjects, "src_bytes"),
        }
        return True, terms

    def describe(self, subject: Subjects) -> str:
        row = (said := Phrases(subject)).row
        return (
            f"{said.source} read {size(row['dst_bytes'])} from {said.endpoint} and wrote "
            f"{size(row['src_bytes'])} "
            f"back, over {duration(row['end'] - row['first'])} {said.since}."
        )
