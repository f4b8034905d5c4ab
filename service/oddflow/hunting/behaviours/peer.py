"""What a conversation's peer is, and how new and rare. Regular, long or large alone finds only updaters."""

from typing import NamedTuple

import numpy as np

from oddflow.data.arrays import Floats, Mask, are_among
from oddflow.data.times import HOUR
from oddflow.data.words import listed
from oddflow.events.flows import ICMP, TCP
from oddflow.events.home import INTERNAL, OUTBOUND
from oddflow.features.ports import DNS_PORT, KNOWN_TCP_PORTS
from oddflow.hunting.behaviours.base import SURELY_NEW, Subjects, Terms, log_ramp, once, ramp
from oddflow.hunting.behaviours.phrases import other_hosts
from oddflow.hunting.summaries import signs
from oddflow.hunting.summaries.usage import NETWORK, PEER, SERVICE, WIDE_NETWORK
from oddflow.identity import peers
from oddflow.identity.lists import has_addresses

FEW_HOSTS = 5  # a peer of no more hosts is rare
_SAID = {
    "obscure name": "has an obscure name",
    "dynamic DNS": "is under dynamic DNS",
    "never looked up": "was never looked up",
    "borrowed name": "claims a name that never led to it",
    "no server name": "is called by no name",
    "stock certificate": "has a stock certificate",
    "self-signed": "signs its own certificate",
    "wrong port": "speaks on the wrong port",
    "rare client": "is called by a program that is rare here",
}
AGAINST_PEER = frozenset(_SAID)
_SAID |= {"popular name": "is where a popular name leads", "vendor's address": "is in a vendor's network"}


@once
def peer_terms(subjects: Subjects) -> Terms:
    terms = _of_site(subjects) | _of_peer(subjects)
    return terms | {"obscure name": terms["obscure name"] * (1 - terms["common peer"])}


def are_rare(subjects: Subjects) -> Mask:
    """Outside peers that nobody vouches for, and that few hosts use."""
    is_outside, sharing = subjects.rows["direction"] == OUTBOUND, subjects.familiarity.hosts[:, PEER]
    return np.asarray(is_outside & (sharing <= FEW_HOSTS) & ~_repute(subjects).is_vouched)


def are_unexplained(subjects: Subjects) -> Mask:
    """Peers under dynamic DNS, and addresses that nobody looked up."""
    terms = _of_peer(subjects)
    return np.asarray((terms["never looked up"] > 0.5) | terms["dynamic DNS"])


@once
def has_lookups(subjects: Subjects) -> Floats:
    """How surely a look-up would have been logged: its host's are, and it was not before the log began."""
    hosts, is_in_time = (
        subjects.hosts,
        np.maximum(ramp(subjects.watched, 60, 900), ramp(subjects.rows["records"], 2, 8)),
    )
    return ramp(hosts["explained"] / (hosts["named"] + 1), 0.4, 0.7) * is_in_time


def describe_peer(subject: Subjects) -> str:
    [newness], [hosts], [is_recent] = subject.familiarity
    rarity, terms = other_hosts(hosts[PEER] - 1, "talk"), peer_terms(subject)
    if not is_recent[PEER]:
        age = "the site has used it before"
    elif newness[PEER] >= SURELY_NEW:
        age = "it is new to this site"
    else:
        age = "the site's history is too short to say if it is new"
    facts = [words for term, words in _SAID.items() if terms[term][0] >= 0.5]
    return f"{rarity} to it, and {age}." + f" It {listed(facts, len(facts))}." * bool(facts)


def _of_site(subjects: Subjects) -> Terms:
    rows, (newness, hosts, is_recent) = subjects.rows, subjects.familiarity
    is_internal = rows["direction"] == INTERNAL
    # A network that came only hours earlier is little comfort about a new peer in it.
    of_networks = np.maximum(newness, 0.5 * newness[:, [PEER]] * is_recent)
    outside = (newness[:, PEER] + of_networks[:, NETWORK] + of_networks[:, WIDE_NETWORK]) / 3
    # At home every network is known, and it is the peer's service that may be new.
    inside = 0.4 * (newness[:, PEER] + newness[:, SERVICE])
    sharing = np.where(is_internal, hosts[:, SERVICE], hosts[:, PEER] ** 0.75 * hosts[:, NETWORK] ** 0.25)
    return {
        "new peer": np.where(is_internal, inside, outside),
        "rare peer": 1 - log_ramp(sharing, 2, 5),
        "common peer": log_ramp(sharing, 5, 32),
    }


class _Repute(NamedTuple):
    popularity: Floats
    is_vendor: Mask
    is_vouched: Mask
    is_false: Mask  # its name is popular, but the peer is not who it claims to be
    is_hosted: Mask


@once
def _repute(subjects: Subjects) -> _Repute:
    rows, addresses = subjects.rows, subjects.rows["dst_ip"]
    is_hosted, is_unnamed = has_addresses("hosted", addresses), ~rows["is_named"]
    is_shared = has_addresses("fronted", addresses)
    outlasts_caches = subjects.watched + rows["latest"] - rows["first"] > HOUR
    is_unexplained = ~rows["is_looked_up"] & (has_lookups(subjects) == 1) & ~is_shared & outlasts_caches
    is_false = (rows["standing"] >= peers.KNOWN) & (
        is_unexplained | (rows["signs"] & signs.STOCK_CERTIFICATE > 0)
    )
    popularity = (
        (rows["standing"] == peers.POPULAR) + 0.7 * (rows["standing"] == peers.BORROWED)
    ) * ~is_false
    is_vendor = (rows["port"] == DNS_PORT) | (rows["port"] == 853) | (rows["protocol"] == ICMP)
    is_vendor &= has_addresses("resolvers", addresses)
    is_vendor |= is_unnamed & is_shared
    return _Repute(popularity, is_vendor, is_vendor | (popularity > 0), is_false, is_hosted)


@once
def _of_peer(subjects: Subjects) -> Terms:
    """These need no history. Logs that are absent are no evidence."""
    rows, repute, clients = subjects.rows, _repute(subjects), subjects.site.clients
    standing, is_open = rows["standing"], (rows["direction"] == OUTBOUND) & ~repute.is_vouched
    shown, client = rows["signs"] * is_open, clients.find(rows["client"])
    is_unknown = is_open & ~rows["is_named"] & (rows["port"] != DNS_PORT)
    never_looked_up = is_unknown * ~rows["is_looked_up"] * has_lookups(subjects)
    is_odd_port = (rows["protocol"] == TCP) & ~are_among(rows["port"], KNOWN_TCP_PORTS)
    # A browser's fingerprint may change with each connection, so one must have come a few times.
    is_rare_client = (
        (client["count"] >= 3)
        & (signs.count_of(client["hosts"]) <= 2)
        & (signs.count_of(client["peers"]) <= 2)
    )
    return {
        "popular name": repute.popularity,
        "known name": (standing == peers.KNOWN) & ~repute.is_false,
        "obscure name": (standing > peers.UNNAMED) & (standing < peers.KNOWN),
        "dynamic DNS": standing == peers.DYNAMIC,
        "borrowed name": repute.is_false,
        "vendor's address": repute.is_vendor,
        "cloud's address": is_unknown * repute.is_hosted * (1 - never_looked_up) * (shown == 0),
        "never looked up": never_looked_up,
        "no server name": shown & signs.NO_NAME > 0,
        "self-signed": (shown & (signs.SELF_SIGNED | signs.STOCK_CERTIFICATE)) == signs.SELF_SIGNED,
        "stock certificate": shown & signs.STOCK_CERTIFICATE > 0,
        "wrong port": shown & signs.WRONG_PORT > 0,
        "unknown port": is_open & is_odd_port & (shown & signs.WRONG_PORT == 0),
        "rare client": is_open & is_rare_client & (clients.size >= 3),
    }
