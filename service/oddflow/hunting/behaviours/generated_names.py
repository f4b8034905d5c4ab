"""Queries for many domains that do not exist, as malware makes when it generates its server's name."""

import numpy as np

from oddflow.data.arrays import Mask
from oddflow.data.incidents import Technique
from oddflow.data.keyed import Rows
from oddflow.data.words import count
from oddflow.hunting.behaviours.base import (
    Behaviour,
    Subjects,
    Terms,
    against_past,
    log_ramp,
)
from oddflow.hunting.behaviours.phrases import Phrases

LEAST_DOMAINS = 15


class GeneratedNames(Behaviour):
    """Its weakness: a generator that finds its server within a few tries makes too few failures."""

    name = "generated-names"
    does = "asks for generated names"
    technique = Technique("T1568.002", "Dynamic Resolution: Domain Generation Algorithms")
    tactic = "command-and-control"
    theme = "names"
    reads = "failures"

    def may_show(self, rows: Rows) -> Mask:
        return np.asarray(rows["members"] >= LEAST_DOMAINS)

    def measure(self, subjects: Subjects) -> tuple[Mask | bool, Terms]:
        rows = subjects.rows
        terms = {
            "failing names": True,
            "many domains": log_ramp(rows["members"], LEAST_DOMAINS, 200),
            **against_past(subjects, "members", 6),
        }
        return True, terms

    def describe(self, subject: Subjects) -> str:
        said = Phrases(subject)
        return (
            f"{said.source} asked {said.endpoint} for {count(said.row['members'], 'domain')} "
            f"that do not exist {said.span}, such as {said.text('domain')}. "
            + said.against_past(
                "members", lambda past: count(past, "domain"), "It had asked for none before."
            )
        )
