"""What home hosts usually do, read from the summaries."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from oddflow.data.addresses import to_texts
from oddflow.data.arrays import Mask
from oddflow.data.incidents import Habit, HostProfile, moment
from oddflow.data.keyed import Rows, key_of
from oddflow.data.times import DAY, HOUR
from oddflow.events.flows import PROTOCOL_NAMES, TCP
from oddflow.events.home import INBOUND, OUTBOUND
from oddflow.hunting.summaries.site import Site, fan_keys, port_codes
from oddflow.identity.machines import Machines, is_machine_id, key_of_id, machine_id, own_key

MOST_HABITS = 10


class _Use(NamedTuple):
    """Fields of one activity."""

    address: str
    earliest: float
    latest: float
    lifetime: list[float]


def profiles(site: Site, address: str | None = None) -> list[HostProfile]:
    """Of every home machine, or of the one that has this address or id."""
    fans, services = site.fans.rows, site.services.rows
    wanted = (
        None if not address else key_of_id(address) if is_machine_id(address) else site.machines.key(address)
    )
    uses = _by_machine(fans, ("source", "src_ip"), fans["direction"] != INBOUND, wanted)
    has_answered = services["lifetime"][:, 2] > 0
    serves = _by_machine(services, ("destination", "dst_ip"), has_answered, wanted)
    used, served = _usual(site, wanted)
    found = (
        _profile(site.machines, key, uses.get(key, []), serves.get(key, []), used[key], served[key])
        for key in uses | serves
    )
    return sorted(found, key=lambda each: each.address)


def _by_machine(rows: Rows, end: tuple[str, str], chosen: Mask, wanted: int | None) -> dict[int, list[_Use]]:
    machines, addresses = rows[end[0]], rows[end[1]]
    at, found = np.flatnonzero(chosen if wanted is None else chosen & (machines == wanted)), defaultdict(list)
    columns = (rows[field][at].tolist() for field in _Use._fields[1:])
    for machine, *values in zip(machines[at].tolist(), to_texts(addresses[at]), *columns, strict=True):
        found[machine].append(_Use(*values))
    return found


def _profile(
    machines: Machines, key: int, uses: list[_Use], serves: list[_Use], used: list[Habit], served: list[Habit]
) -> HostProfile:
    both = uses + serves
    machine, address = machines[key], max(both, key=lambda each: each.latest).address
    return HostProfile(
        machine.address or address,
        moment(min(each.earliest for each in both)),
        moment(max(each.latest for each in both)),
        int(sum(each.lifetime[0] for each in both)),
        sum(each.lifetime[1] for each in uses) + sum(each.lifetime[2] for each in serves),
        sum(each.lifetime[2] for each in uses) + sum(each.lifetime[1] for each in serves),
        used[:MOST_HABITS],
        served[:MOST_HABITS],
        machine_id(key),
        machine.mac,
        machine.name,
        sorted(machine.users),
        sorted(machine.roles),
        machines.tenancies(key, address),
    )


def _usual(site: Site, wanted: int | None) -> tuple[dict[int, list[Habit]], dict[int, list[Habit]]]:
    """What each machine uses, and what it serves.

    A conversation counts if it went on for an hour and was in no telling finding. So a scan or a push to many
    hosts does not, even before it is found. On a port that its host has sprayed, it must go on for a day.
    A visitor from outside need not come back.
    """
    talks = site.conversations.rows
    sent, received, direction = talks["lifetime"][:, 1], talks["lifetime"][:, 2], talks["direction"]
    sprays = np.concatenate([each.rows["key"][each.rows["was_telling"]] for each in (site.fans, site.logins)])
    fans = fan_keys(talks["source"], port_codes(talks["port"], talks["protocol"]), direction, False)
    least = np.where(np.isin(fans, sprays), DAY, HOUR * (direction != INBOUND))
    is_regular = talks["latest"] - talks["earliest"] >= least
    is_usual = is_regular & ~talks["was_telling"]
    is_used = (direction != INBOUND) & ((talks["protocol"] != TCP) | (sent + received > 0))
    is_served = (direction != OUTBOUND) & (received > 0)
    return (
        _habits(talks, "source", is_usual & is_used, wanted),
        _habits(talks, "destination", is_usual & is_served, wanted),
    )


def _habits(talks: Rows, end: str, chosen: Mask, wanted: int | None) -> dict[int, list[Habit]]:
    """By machine, the busiest first."""
    at, found = (
        np.flatnonzero(chosen if wanted is None else chosen & (talks[end] == wanted)),
        defaultdict(list),
    )
    services = [talks[field][at] for field in (end, "protocol", "port")]
    _, firsts, service_of = np.unique(key_of(*services), return_index=True, return_inverse=True)
    connections = np.bincount(service_of, talks["lifetime"][at, 0]).astype(int)
    # A resolver's long queries are a second conversation with it.
    peers = np.bincount(service_of, ~talks["has_long_queries"][at]).clip(1).astype(int)
    columns, order = (
        (*(each[firsts] for each in services), connections, peers),
        np.lexsort((firsts, -connections)),
    )
    for machine, protocol, *rest in zip(*(each[order].tolist() for each in columns), strict=True):
        found[machine].append(Habit(PROTOCOL_NAMES.get(protocol, "other"), *rest))
    return found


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
