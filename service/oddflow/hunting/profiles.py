"""What home hosts usually do, read from the summaries."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from oddflow.data.addresses import from_texts, to_texts
from oddflow.data.arrays import Mask
from oddflow.data.incidents import Habit, HostProfile, moment
from oddflow.data.keyed import Rows
from oddflow.events.flows import PROTOCOL_NAMES
from oddflow.events.home import INBOUND
from oddflow.hunting.summaries.site import Site

MOST_HABITS = 10


class _Use(NamedTuple):
    """Fields of one activity."""

    earliest: float
    latest: float
    lifetime: list[float]
    protocol: int
    port: int
    members: int
    past_members: float


def profiles(site: Site, address: str | None = None) -> list[HostProfile]:
    """Of every home host, or of one."""
    fans, services = site.fans.rows, site.services.rows
    uses = _by_host(fans, "src_ip", fans["direction"] != INBOUND, address)
    serves = _by_host(services, "dst_ip", services["lifetime"][:, 2] > 0, address)  # those that answered
    return [_profile(host, uses.get(host, []), serves.get(host, [])) for host in sorted(uses | serves)]


def _by_host(rows: Rows, end: str, chosen: Mask, address: str | None) -> dict[str, list[_Use]]:
    if address:
        chosen &= (rows[end] == from_texts([address])).all(axis=1)
    at, found = np.flatnonzero(chosen), defaultdict(list)
    columns = (rows[field][at].tolist() for field in _Use._fields)
    for host, *values in zip(to_texts(rows[end][at]), *columns, strict=True):
        found[host].append(_Use(*values))
    return found


def _profile(host: str, uses: list[_Use], serves: list[_Use]) -> HostProfile:
    both = uses + serves
    return HostProfile(
        host,
        moment(min(each.earliest for each in both)),
        moment(max(each.latest for each in both)),
        int(sum(each.lifetime[0] for each in both)),
        sum(each.lifetime[1] for each in uses) + sum(each.lifetime[2] for each in serves),
        sum(each.lifetime[2] for each in uses) + sum(each.lifetime[1] for each in serves),
        _habits(uses),
        _habits(serves),
    )


def _habits(uses: list[_Use]) -> list[Habit]:
    connections, peers = Counter[tuple[int, int]](), Counter[tuple[int, int]]()
    for each in uses:
        connections[each.protocol, each.port] += int(each.lifetime[0])
        peers[each.protocol, each.port] += round(max(each.members, each.past_members))
    return [
        Habit(PROTOCOL_NAMES.get(protocol, "other"), port, total, peers[protocol, port])
        for (protocol, port), total in connections.most_common(MOST_HABITS)
    ]
