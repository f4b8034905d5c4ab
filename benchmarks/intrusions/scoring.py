"""Which attacks of a set notify, and what else does."""

import csv
import ipaddress
from collections import Counter, defaultdict
from typing import NamedTuple

from oddflow.data.addresses import is_address


class RealOutcome(NamedTuple):
    found: list[str]
    missed: list[str]
    false: list  # notifying incidents that are no part of the infection
    cases: int  # that notify of the infection
    incidents: int


class DomainOutcome(NamedTuple):
    found: set[str]
    missed: set[str]
    cases: int  # that notify of the intrusion
    bystanders: list  # benign incidents that those put forward
    benign: list  # the other notifying cases, each as its incidents

    @property
    def worst_day(self):
        days = Counter(min(each.first_seen for each in case).date() for case in self.benign)
        return max(days.values(), default=0)


def truth_of(folder):
    """The rows of TRUTH.tsv, by set."""
    rows = defaultdict(list)
    with (folder / "TRUTH.tsv").open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            rows[row["set"]].append(row)
    return rows


def on_real_set(incidents, truth):
    notifying, attacks = (
        [each for each in incidents if each.notify],
        [row for row in truth if row["role"] == "attack"],
    )
    found = [row["what"] for row in attacks if any(_matches(each, row) for each in notifying)]
    true = [each for each in notifying if any(_matches(each, row) for row in truth)]
    return RealOutcome(
        found,
        [row["what"] for row in attacks if row["what"] not in found],
        [each for each in notifying if each not in true],
        len({each.case for each in true}),
        len(true),
    )


def on_domain(incidents, truth):
    step_of, cases = {uid: step for step, uid in truth}, defaultdict(list)
    for incident in (each for each in incidents if each.notify):
        cases[incident.case].append(incident)

    def steps(*some):
        return {step_of[uid] for each in some for uid in each.record_ids if uid in step_of}

    true = [case for case in cases.values() if steps(*case)]
    found = steps(*(each for case in true for each in case))
    return DomainOutcome(
        found,
        set(step_of.values()) - found,
        len(true),
        [each for case in true for each in case if not steps(each)],
        [case for case in cases.values() if not steps(*case)],
    )


def _matches(incident, row):
    ports, peers = set(map(str, incident.ports)), {*incident.peers, *incident.names.values()}
    return (
        incident.host in row["hosts"].split()
        and any(_is_peer(peer, wanted) for peer in peers or [""] for wanted in row["peers"].split())
        and (row["ports"] == "*" or not ports.isdisjoint(row["ports"].split()))
        and row["record id"] in ("*", *incident.record_ids)
    )


def _is_peer(peer, wanted):
    if wanted == "outside":
        return not (is_address(peer) and ipaddress.ip_address(peer).is_private)
    return wanted in ("*", peer) or peer.endswith(f".{wanted}")
