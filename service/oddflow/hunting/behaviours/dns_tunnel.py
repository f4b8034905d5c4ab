"""Data carried in DNS queries: seen in their sizes, or with a DNS log, in their names."""

import numpy as np

from oddflow.data.arrays import Mask
from oddflow.data.incidents import Technique
from oddflow.data.keyed import Rows
from oddflow.data.words import count, size
from oddflow.events.flows import UDP
from oddflow.events.home import INBOUND
from oddflow.events.table import mapped
from oddflow.features.ports import DNS_PORT
from oddflow.hunting.behaviours.base import (
    Behaviour,
    Subjects,
    Terms,
    against_past,
    count_alike,
    log_ramp,
    ramp,
)
from oddflow.hunting.behaviours.phrases import Phrases
from oddflow.hunting.summaries.flow_intake import LONG_QUERY_BYTES
from oddflow.identity.peers import POPULAR, standing_of

LEAST_LONG_QUERIES = 50
LEAST_SHORT_QUERIES = 3000
LEAST_NAMES = 40
LEAST_CHARACTERS = 12  # before the domain, on average

_TECHNIQUE = Technique("T1071.004", "Application Layer Protocol: DNS")


class DnsTunnel(Behaviour):
    """Many long queries, or far more short ones than before.

    Its weakness: without names, it cannot tell a tunnel from a virus scanner that looks up hashes.
    """

    name = "dns-tunnel"
    does = "seems to tunnel through DNS"
    technique = _TECHNIQUE
    tactic = "command-and-control"
    theme = "names"

    def may_show(self, rows: Rows) -> Mask:
        is_dns = (rows["port"] == DNS_PORT) & (rows["protocol"] == UDP) & (rows["direction"] != INBOUND)
        has_grown = (rows["past_records"] > 0) & (rows["src_bytes"] > 8 * rows["past_src_bytes"])
        is_many = rows["src_packets"] >= np.where(
            rows["has_long_queries"], LEAST_LONG_QUERIES, LEAST_SHORT_QUERIES
        )
        return np.asarray(is_dns & is_many & (rows["has_long_queries"] | has_grown))

    def measure(self, subjects: Subjects) -> tuple[Mask | bool, Terms]:
        rows, fans = subjects.rows, subjects.site.fans_of(subjects.rows, probes=False)
        share = rows["src_bytes"] / np.maximum(fans["src_bytes"], rows["src_bytes"])
        terms = {
            "tunnel": True,
            "many queries": log_ramp(rows["src_packets"], LEAST_LONG_QUERIES, 2000),
            "long queries": ramp(rows["src_bytes"] / rows["src_packets"], LONG_QUERY_BYTES - 10, 130),
            "much of this host's DNS": ramp(share, 0.03, 0.4) * rows["has_long_queries"],
            "from a resolver": subjects.site.machines.serve_as("resolver", rows["source"]),
            **against_past(subjects, "src_bytes"),
        }
        return True, terms

    def describe(self, subject: Subjects) -> str:
        said = Phrases(subject)
        sent, queries = said.row["src_bytes"], said.row["src_packets"]
        return (
            f"{said.source} sent {count(queries, 'DNS query', 'DNS queries')} of about "
            f"{size(sent / queries)} each to {said.endpoint} {said.span}, {size(sent)} in all. "
            "An ordinary one has 30 to 60 bytes. "
            + said.against_past("src_bytes", size, "It had sent none so long before.")
        )


class TunnelDomain(Behaviour):
    """Many different long names under one registered domain."""

    name = "dns-tunnel"
    does = "seems to tunnel through DNS"
    technique = _TECHNIQUE
    tactic = "command-and-control"
    theme = "names"
    reads = "domains"

    def may_show(self, rows: Rows) -> Mask:
        is_long = rows["src_bytes"] >= LEAST_CHARACTERS * rows["records"].astype(float)
        return np.asarray(is_long & (rows["members"] >= LEAST_NAMES))

    def measure(self, subjects: Subjects) -> tuple[Mask | bool, Terms]:
        rows, everyone = subjects.rows, subjects.site.domains.rows
        terms = {
            "tunnel": True,
            "many names": log_ramp(rows["members"], LEAST_NAMES, 1000),
            "long names": ramp(rows["src_bytes"] / rows["records"], LEAST_CHARACTERS, 50),
            "rare domain": 1 - log_ramp(count_alike(rows["domain"], everyone["domain"]), 1, 4),
            "popular name": mapped(standing_of, subjects.site.names.texts_of(rows["domain"]), int) == POPULAR,
            **against_past(subjects, "members"),
        }
        return True, terms

    def describe(self, subject: Subjects) -> str:
        said = Phrases(subject)
        return (
            f"{said.source} asked {said.endpoint} for {count(said.row['members'], 'different name')} under "
            f"{said.text('domain')} {said.span}, such as {said.example}. "
            + said.against_past(
                "members", lambda past: count(past, "name"), "It had never asked about that domain."
            )
        )
