"""Data carried in DNS queries: seen in their sizes, or with a DNS log, in their names."""

import numpy as np

from oddflow.data.arrays import Mask
from oddflow.data.incidents import Technique
from oddflow.data.keyed import Rows
from oddflow.data.words import count, size
from oddflow.events.flows import UDP
from oddflow.events.home import INBOUND
from oddflow.features.ports import DNS_PORT
from oddflow.hunting.behaviours.base import Behaviour, Scores, Subjects, growth, log_ramp, ramp
from oddflow.hunting.behaviours.phrases import Phrases
from oddflow.hunting.summaries.intake import LONG_QUERY_BYTES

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
    also = "looks like a DNS tunnel"
    technique = _TECHNIQUE
    theme = "names"

    def may_show(self, rows: Rows) -> Mask:
        is_dns = (rows["port"] == DNS_PORT) & (rows["protocol"] == UDP) & (rows["direction"] != INBOUND)
        has_grown = (rows["past_records"] > 0) & (rows["src_bytes"] > 8 * rows["past_src_bytes"])
        is_many = rows["src_packets"] >= np.where(
            rows["has_long_queries"], LEAST_LONG_QUERIES, LEAST_SHORT_QUERIES
        )
        return np.asarray(is_dns & is_many & (rows["has_long_queries"] | has_grown))

    def score(self, subjects: Subjects) -> tuple[Mask, Scores]:
        rows, fans = subjects.rows, subjects.site.fans_of(subjects.rows, probes=False)
        share = rows["src_bytes"] / np.maximum(fans["src_bytes"], rows["src_bytes"])
        scores = {
            "many queries": 1.5 + 2.5 * log_ramp(rows["src_packets"], LEAST_LONG_QUERIES, 2000),
            "long queries": 2 * ramp(rows["src_bytes"] / rows["src_packets"], LONG_QUERY_BYTES - 10, 130),
            "much of this host's DNS": 1.5 * ramp(share, 0.03, 0.4) * rows["has_long_queries"],
            "more than before": 2.2 * growth(rows, "src_bytes"),
        }
        return np.ones(len(rows), bool), scores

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
    also = "looks like a DNS tunnel"
    technique = _TECHNIQUE
    theme = "names"
    reads = "domains"

    def may_show(self, rows: Rows) -> Mask:
        is_long = rows["src_bytes"] >= LEAST_CHARACTERS * rows["records"].astype(float)
        return np.asarray(is_long & (rows["members"] >= LEAST_NAMES))

    def score(self, subjects: Subjects) -> tuple[Mask, Scores]:
        rows, everyone = subjects.rows, subjects.site.domains.rows
        asked = everyone["domain"][np.isin(everyone["domain"], rows["domain"])]  # a row for each host
        domains, hosts = np.unique(asked, return_counts=True)
        scores = {
            "many names": 1 + 2.5 * log_ramp(rows["members"], LEAST_NAMES, 1000),
            "long names": 2 * ramp(rows["src_bytes"] / rows["records"], LEAST_CHARACTERS, 50),
            "never the same twice": ramp(rows["members"] / rows["records"], 0.3, 0.9),
            "rare domain": 1.5 - 1.5 * log_ramp(hosts[np.searchsorted(domains, rows["domain"])], 1, 4),
            "more than before": 1.8 * growth(rows, "members"),
        }
        return np.ones(len(rows), bool), scores

    def describe(self, subject: Subjects) -> str:
        said = Phrases(subject)
        return (
            f"{said.source} asked {said.endpoint} for {count(said.row['members'], 'different name')} under "
            f"{said.text('domain')} {said.span}, such as {_shortened(said.text('example'))}. "
            + said.against_past(
                "members", lambda past: count(past, "name"), "It had never asked about that domain."
            )
        )


def _shortened(name: str) -> str:
    return name if len(name) <= 60 else f"{name[:20]}...{name[-35:]}"
