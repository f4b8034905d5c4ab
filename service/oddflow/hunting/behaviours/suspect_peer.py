"""Contact with a peer that gives itself away, however seldom: by how it is called, or what it hands out."""

import numpy as np

from oddflow.data.arrays import Mask
from oddflow.data.incidents import Technique
from oddflow.data.keyed import Rows
from oddflow.data.words import count, size
from oddflow.events.home import OUTBOUND
from oddflow.events.table import mapped
from oddflow.hunting.behaviours.base import (
    Behaviour,
    Subjects,
    Terms,
    growth,
)
from oddflow.hunting.behaviours.phrases import Phrases
from oddflow.hunting.summaries import signs

_TELLING = signs.SELF_SIGNED | signs.POSTS


class SuspectPeer(Behaviour):
    """A certificate that nobody else signed, or data posted to a bare address.

    Its weakness: gadgets call their makers in the same way.
    """

    name = "suspect-peer"
    does = "talks to a suspect peer"
    technique = Technique("T1071.001", "Application Layer Protocol: Web Protocols")
    tactic = "command-and-control"
    theme = "contact"
    weighs_peer = True

    def may_show(self, rows: Rows) -> Mask:
        return np.asarray(
            (rows["signs"] & _TELLING > 0) & (rows["records"] > 0) & (rows["direction"] == OUTBOUND)
        )

    def measure(self, subjects: Subjects) -> tuple[Mask | bool, Terms]:
        rows = subjects.rows
        terms = {
            "contact": True,
            "posts to an address": rows["signs"] & signs.POSTS > 0,
            "as before": 1 - growth(rows, "records"),
        }
        return True, terms

    def describe(self, subject: Subjects) -> str:
        row = (said := Phrases(subject)).row
        verb = "posted to" if row["signs"] & signs.POSTS else "talked to"
        return (
            f"{said.source} {verb} {said.endpoint} in {count(row['records'], 'connection')} {said.since}, "
            f"sending {size(row['src_bytes'])} and receiving {size(row['dst_bytes'])}."
        )


class Download(Behaviour):
    """Its weakness: it sees only plain HTTP, and Suricata tells the type from the header, not the content."""

    name = "program-download"
    does = "fetches a program"
    technique = Technique("T1105", "Ingress Tool Transfer")
    tactic = "initial-access"
    theme = "contact"
    reads = "downloads"
    weighs_peer = True

    def may_show(self, rows: Rows) -> Mask:
        return np.asarray(rows["records"] > 0)

    def measure(self, subjects: Subjects) -> tuple[Mask | bool, Terms]:
        paths = subjects.site.names.texts_of(subjects.rows["example"])
        terms = {
            "program": True,
            "disguised": mapped(signs.is_named_as_document, paths, bool),
            "as before": 1 - growth(subjects.rows, "records"),
        }
        return True, terms

    def describe(self, subject: Subjects) -> str:
        said = Phrases(subject)
        disguise = "disguised " * signs.is_named_as_document(said.text("example"))
        return (
            f"{said.source} fetched {count(said.row['records'], 'program')} from {said.endpoint} "
            f"{said.since}, "
            f"{disguise}as {said.example}."
        )
