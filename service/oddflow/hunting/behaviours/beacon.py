"""Calls that keep coming at about the same interval."""

from typing import NamedTuple

import numpy as np

from oddflow.data.arrays import Floats, Mask, are_among
from oddflow.data.incidents import Technique
from oddflow.data.keyed import ABSENT, Rows
from oddflow.data.words import count, duration
from oddflow.events.flows import ICMP
from oddflow.events.home import INBOUND, INTERNAL, OUTBOUND
from oddflow.features.ports import DNS_PORT, LOGIN_PORTS
from oddflow.hunting.behaviours.base import (
    Behaviour,
    Subjects,
    Terms,
    growth,
    is_housekeeping,
    is_polled,
    log_ramp,
    once,
    ramp,
)
from oddflow.hunting.behaviours.peer import has_lookups
from oddflow.hunting.behaviours.phrases import Phrases
from oddflow.hunting.summaries.conversations import GAP_BINS, GAP_EDGES
from oddflow.hunting.summaries.site import fan_keys, port_codes
from oddflow.identity.lists import has_addresses

LEAST_CALLS = 7
LEAST_SECONDS = 60
LEAST_PEERS = 3
BAND = 5  # half octaves: from a gap to 5.7 times that gap
BURST = 2  # gaps this many half octaves below the band, or less, are inside a burst
TIGHT_WORTH, TIGHT_SECONDS = 3, 300
MOST_PRESENCE = 0.7  # of the strength of a perfect rhythm
CROWD = 16  # a peer that is one of so many, all probed alike, is a scan's target

_MIDDLES = np.sqrt(GAP_EDGES[:-1] * GAP_EDGES[1:])
_BELOW = np.arange(GAP_BINS)[:, None] - np.arange(GAP_BINS)  # bin x band: how far above the band's first bin
_IN_BAND, _BETWEEN_BURSTS = ((_BELOW >= 0) & (_BELOW < BAND)).astype(float), (_BELOW >= -BURST).astype(float)


class Rhythm(NamedTuple):
    gaps: Floats  # how many lie in the band
    share: Floats  # of all gaps between bursts
    period: Floats
    strength: Floats


class Beacon(Behaviour):
    """Finds the band of gaps that best explains a conversation, passing over the short gaps inside bursts.

    Its weakness: calls that come at random, with long silences, keep neither a rhythm nor a presence.
    """

    name = "beacon"
    does = "calls at regular intervals"
    technique = Technique("T1071", "Application Layer Protocol")
    tactic = "command-and-control"
    theme = "contact"
    weighs_peer = True

    def may_show(self, rows: Rows) -> Mask:
        is_long_enough = (rows["records"] >= LEAST_CALLS) & (rows["latest"] - rows["first"] >= LEAST_SECONDS)
        is_login = (rows["direction"] == INTERNAL) & are_among(rows["port"], LOGIN_PORTS)  # that is guessing
        return np.asarray(is_long_enough & (rows["direction"] != INBOUND) & ~is_login)

    def measure(self, subjects: Subjects) -> tuple[Mask | bool, Terms]:
        rows, rhythm = subjects.rows, rhythm_of(subjects)
        presence = self.presence(rows)
        sameness = ramp(rows["alike"] / (rows["records"] - 1), 0.2, 0.8)
        own_dns = _is_own_dns(subjects) * sameness
        terms = {
            "regular": rhythm.strength,
            "never far away": np.maximum(presence - rhythm.strength, 0),
            "persistent": log_ramp(rhythm.gaps * rhythm.period, 600, 3 * 3600),
            "alike in size": sameness,
            "frequent": rhythm.strength * (1 - log_ramp(rhythm.period, 75, 300)),
            "as before": 1 - growth(rows, "records"),
            "inside the site": rows["direction"] == INTERNAL,
            "routine for this service": np.maximum(
                is_housekeeping(rows) * (1 - own_dns), is_polled(subjects)
            ),
            "past its resolver": own_dns,
            "began amid browsing": log_ramp(rows["company"], 3, 15),
        }
        is_regular = (np.maximum(rhythm.strength, presence) >= 0.12) & (
            rhythm.gaps * rhythm.period >= LEAST_SECONDS
        )
        return is_regular & ~_is_scanned(subjects), terms

    def presence(self, rows: Rows) -> Floats:
        return _presence(rows)

    def target(self, said: Phrases) -> str:
        return f"called {said.endpoint}"

    def describe(self, subject: Subjects) -> str:
        said, [[gaps], [share], [period], _] = Phrases(subject), rhythm_of(subject)
        records, [unanswered] = said.row["records"], _unanswered(subject.rows)
        manner = (
            "irregularly, " if share < 0.7 else "in bursts " if records > 1.5 * (gaps / share + 1) else ""
        )
        failing = f" {unanswered:.0%} of the calls got no answer." if unanswered >= 0.5 else ""
        return (
            f"{said.source} {self.target(said)} {count(records, 'time')} {said.span}, "
            f"{manner}about every {duration(period)}.{failing}"
        )


class RequestBeacon(Beacon):
    """The same in HTTP requests, where many share one connection."""

    reads = "requests"

    def measure(self, subjects: Subjects) -> tuple[Mask | bool, Terms]:
        shows, terms = super().measure(subjects)
        flows = subjects.site.conversations.find(subjects.rows["key"])["records"]
        return shows & (subjects.rows["records"] >= 2.0 * flows), terms

    def target(self, said: Phrases) -> str:
        return f"sent a request to {said.endpoint}"


class RotatingBeacon(Beacon):
    """The same where each call may go to another peer, and none gets enough to show it.

    Its weakness: where peers have no names, browsing of the same size drowns it.
    """

    reads = "rounds"
    technique = Technique("T1008", "Fallback Channels")

    def may_show(self, rows: Rows) -> Mask:
        is_shared_out = (rows["members"] >= LEAST_PEERS) & (
            rows["most_to_one"] < np.maximum(LEAST_CALLS, rows["records"] / 4)
        )
        return np.asarray(super().may_show(rows) & is_shared_out)

    def measure(self, subjects: Subjects) -> tuple[Mask | bool, Terms]:
        latest = subjects.site.conversations.find(subjects.rows["example"])
        subjects.rows["signs"], subjects.rows["client"] = latest["signs"], latest["client"]  # it is a copy
        shows, terms = super().measure(subjects)
        is_unknown = ~subjects.rows["is_named"] & (subjects.rows["signs"] == 0)
        terms["may be one service's addresses"] = is_unknown * (1 - has_lookups(subjects))
        is_steady = subjects.rows["records"] <= 1.5 * rhythm_of(subjects).gaps  # browsing comes in bursts
        return shows & is_steady & (terms["regular"] >= 0.3), terms

    def presence(self, rows: Rows) -> Floats:
        """Anyone who browses is never far from some peer."""
        return np.zeros(len(rows))

    def target(self, said: Phrases) -> str:
        return f"called {count(said.row['members'], 'peer')} in turn, last {said.endpoint},"


@once
def rhythm_of(subjects: Subjects) -> Rhythm:
    rows = subjects.rows
    gaps, each = rows["gaps"].astype(float), np.arange(len(rows))
    in_band, seconds = gaps @ _IN_BAND, (gaps * _MIDDLES) @ _IN_BAND
    share = in_band / (gaps @ _BETWEEN_BURSTS + 1)  # the added gap keeps a handful from looking perfect
    # A few short gaps that are nearly the same say as much as many in one band. Updaters keep long ones.
    short = gaps[:, _MIDDLES < TIGHT_SECONDS]
    tight = ramp((short[:, 1:] + short[:, :-1]).max(axis=1) / (gaps.sum(axis=1) + 1), 0.85, 0.9)
    evidence = in_band * (1 + (TIGHT_WORTH - 1) * tight)[:, None]
    strength = (
        ramp(share, 0.5, 0.9) * log_ramp(evidence, 2.5, 30) * (0.7 + 0.3 * log_ramp(seconds, 120, 1200))
    )
    best = each, strength.argmax(axis=1)
    # Bins are too coarse to name the period, so what the other gaps leave of the whole span is shared out.
    rough = np.maximum(seconds[best], 1) / np.maximum(in_band[best], 1)
    exact = (rows["latest"] - rows["first"] - (gaps @ _MIDDLES - seconds[best])) / np.maximum(
        in_band[best], 1
    )
    return Rhythm(in_band[best], share[best], np.clip(exact, rough / 1.19, rough * 1.19), strength[best])


def _unanswered(rows: Rows) -> Floats:
    """The share of the calls. A ping counts as a probe even when it is answered."""
    shares = rows["probes"] / rows["records"]
    return np.asarray(np.where(rows["protocol"] == ICMP, rows["dst_bytes"] == 0, shares))


def _presence(rows: Rows) -> Floats:
    """An untidy implant keeps no rhythm, but calls in every part of its time, as people do not."""
    steps = (rows["latest"] - rows["opened"]) // rows["step"] + 1
    covered = np.count_nonzero(rows["timeline"], axis=1) / steps
    is_lasting = log_ramp(rows["latest"] - rows["first"], 600, 3600) * log_ramp(
        rows["gaps"].sum(axis=1), 15, 60
    )
    return np.asarray(MOST_PRESENCE * ramp(covered, 0.7, 0.95) * is_lasting)


def _is_own_dns(subjects: Subjects) -> Mask:
    """A host that has a resolver, and is none, has no business with one more server of its own."""
    rows, site = subjects.rows, subjects.site
    is_outward = (rows["port"] == DNS_PORT) & (rows["direction"] == OUTBOUND) & (rows["crowd"] < 5)
    is_outward &= ~has_addresses("resolvers", rows["dst_ip"]) & ~site.machines.serve_as(
        "resolver", rows["source"]
    )
    at_home = fan_keys(
        rows["source"], port_codes(rows["port"], rows["protocol"]), np.full(len(rows), INTERNAL), False
    )
    return np.asarray(is_outward & ((rows["crowd"] > 1) | (site.fans.locate(at_home) != ABSENT)))


def _is_scanned(subjects: Subjects) -> Mask:
    """One of many ports probed on its address, or of many addresses that were probed about as often."""
    rows, sweep = subjects.rows, subjects.site.fans_of(subjects.rows, probes=True)
    others = (sweep["records"].astype(float) - rows["probes"]) / np.maximum(sweep["members"] - 1.0, 1)
    is_swept = (sweep["members"] >= CROWD) & (rows["records"] <= 3 * others)
    is_target = is_swept | (subjects.site.pairs_of(rows)["members"] >= CROWD)
    return np.asarray(is_target & (rows["probes"] == rows["records"]))
