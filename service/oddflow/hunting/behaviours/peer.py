"""How new and how rare a conversation's peer is. Regular, long or large alone finds only updaters."""

import numpy as np

from oddflow.events.home import INTERNAL
from oddflow.hunting.behaviours.base import SURELY_NEW, Scores, Subjects, log_ramp
from oddflow.hunting.behaviours.phrases import other_hosts
from oddflow.hunting.summaries.usage import NETWORK, PEER, PORT, SERVICE, WIDE_NETWORK


def peer_scores(subjects: Subjects) -> Scores:
    newness, hosts, is_recent, _ = subjects.familiarity
    is_internal = subjects.rows["direction"] == INTERNAL
    # A network that came only hours earlier is little comfort about a new peer in it.
    of_networks = np.maximum(newness, 0.5 * newness[:, [PEER]] * is_recent)
    outside = 0.8 * newness[:, PEER] + 0.9 * of_networks[:, NETWORK] + 0.8 * of_networks[:, WIDE_NETWORK]
    # At home every network is known, and it is the peer's service that may be new.
    inside = 1.0 * newness[:, PEER] + 1.0 * newness[:, SERVICE]
    sharing = np.where(is_internal, hosts[:, SERVICE], hosts[:, PEER] ** 0.75 * hosts[:, NETWORK] ** 0.25)
    return {
        "new peer": np.where(is_internal, inside, outside),
        "rare peer": 1 - log_ramp(sharing, 1, 4),
        "common peer": -1.5 * log_ramp(sharing, 4, 32),
        "unusual port": 0.8 * newness[:, PORT] + 0.2 * (1 - log_ramp(hosts[:, PORT], 1, 3)),
    }


def describe_peer(subject: Subjects) -> str:
    [newness], [hosts], [is_recent], _ = subject.familiarity
    rarity = other_hosts(hosts[PEER] - 1, "talk")
    if not is_recent[PEER]:
        age = "the site has used it before"
    elif newness[PEER] >= SURELY_NEW:
        age = "it is new to this site"
    else:
        age = "the site's history is too short to say if it is new"
    port = " Its port is new here." if is_recent[PORT] and newness[PORT] >= SURELY_NEW else ""
    return f"{rarity} to it, and {age}.{port}"
