"""What home hosts usually do, read from the summaries."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from oddflow.data.addresses import to_texts
from oddflow.data.arrays import Mask
from oddflow.data.incidents import Habit, HostProfile, moment
from oddflow.data.keyed import Rows
from oddflow.events.flows import PROTOCOL_NAMES
from oddflow.events.home import INBOUND
from oddflow.hunting.summaries.site import Site
from oddflow.identity.machines import Machines, is_machine_id, key_of_id, machine_id, own_key

MOST_HABITS = 10


class _Use(NamedTuple):
    """Fields of one activity."""

    address: str
    earliest: float
    latest: float
    lifetime: list[float]
    protocol: int
    port: int
    members: int
    past_members: float


def profiles(site: Site, address: str | None = None) -> list[HostProfile]:
    """Of every home machine, or of the one that has this address or id."""
    fans, services = site.fans.rows, site.services.rows
    wanted = (
        None if not address else key_of_id(address) if is_machine_id(address) else site.machines.key(address)
    )
    uses = _by_machine(fans, ("source", "src_ip"), fans["direction"] != INBOUND, wanted)
    has_answered = services["lifetime"][:, 2] > 0
    serves = _by_machine(services, ("destination", "dst_ip"), has_answered, wanted)
    found = (_profile(site.machines, key, uses.get(key, []), serves.get(key, [])) for key in uses | serves)
    return sorted(found, key=lambda each: each.address)


def _by_machine(rows: Rows, end: tuple[str, str], chosen: Mask, wanted: int | None) -> dict[int, list[_Use]]:
    machines, addresses = rows[end[0]], rows[end[1]]
    at, found = np.flatnonzero(chosen if wanted is None else chosen & (machines == wanted)), defaultdict(list)
    columns = (rows[field][at].tolist() for field in _Use._fields[1:])
    for machine, *values in zip(machines[at].tolist(), to_texts(addresses[at]), *columns, strict=True):
        found[machine].append(_Use(*values))
    return found


def _profile(machines: Machines, key: int, uses: list[_Use], serves: list[_Use]) -> HostProfile:
    both = uses + serves
    machine, address = machines[key], max(both, key=lambda each: each.latest).address
    return HostProfile(
        machine.address or address,
        moment(min(each.earliest for each in both)),
        moment(max(each.latest for each in both)),
        int(sum(each.lifetime[0] for each in both)),
        sum(each.lifetime[1] for each in uses) + sum(each.lifetime[2] for each in serves),
        sum(each.lifetime[2] for each in uses) + sum(each.lifetime[1] for each in serves),
        _habits(uses),
        _habits(serves),
        machine_id(key),
        machine.mac,
        machine.name,
        sorted(machine.users),
        sorted(machine.roles),
        machines.tenancies(key, address),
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


def machine_in(profile: HostProfile) -> str:
    """One that release 0.2.0 stored names none."""
    return profile.machine or machine_id(own_key(profile.address))


def is_called(profile: HostProfile, text: str, in_part: bool = False) -> bool:
    """By its id, its name, a user, its MAC address, or any address that it has had."""
    text, words = text.lower(), [each.lower() for each in (profile.name, *profile.users) if each]
    exact = (
        profile.machine,
        profile.mac,
        profile.address,
        *(each.address for each in profile.addresses),
        *words,
    )
    return text in exact or (in_part and any(text in word for word in words))
