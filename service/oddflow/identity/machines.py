"""The site's machines: which one had an address when, its name and users, and what it serves as.

A machine is known by a key. That is its address's own, unless DHCP shows that another had the address before.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from math import inf
from typing import Literal, NamedTuple, TypeAlias

import msgspec
import numpy as np

from oddflow.data.addresses import Addresses, from_texts, to_texts
from oddflow.data.arrays import Floats, Mask
from oddflow.data.incidents import Incident, Tenancy, moment
from oddflow.data.keyed import ABSENT, Keys, address_keys, text_key
from oddflow.data.recency import Chronicle
from oddflow.data.times import DAY
from oddflow.events.protocols.dhcp import Dhcp

Role: TypeAlias = Literal["domain-controller", "proxy", "resolver"]

MOST_MACHINES = 100_000
MOST_USERS = 16  # of one machine
MOST_TENANCIES = 64  # of one address
LOGON_LASTS = DAY


class Machine(msgspec.Struct, omit_defaults=True):
    mac: str | None = None
    name: str | None = None
    address: str | None = None  # of its latest lease
    users: dict[str, tuple[float, float]] = {}  # the first and the last logon of each
    roles: set[Role] = set()

    def users_between(self, since: float, until: float) -> list[str]:
        return sorted(
            user
            for user, (first, last) in self.users.items()
            if first <= until and since <= last + LOGON_LASTS
        )


class Holder(NamedTuple):
    since: float
    machine: int


class Stay(NamedTuple):
    address: str
    since: float
    until: float


class SavedMachines(msgspec.Struct):
    known: dict[int, Machine] = {}
    holders: dict[str, list[Holder]] = {}


class Machines:
    def __init__(self, saved: SavedMachines | None = None) -> None:
        saved = saved or SavedMachines()
        self._known, self._holders = (
            saved.known,
            saved.holders,
        )  # an address that never changed hands has none
        self._by_mac = {each.mac: key for key, each in self._known.items() if each.mac}
        self._index: tuple[Chronicle, Keys] | None = None
        self._stays: dict[int, list[Stay]] | None = None
        self._serving: dict[Role, set[int]] = defaultdict(set)
        self.declared: dict[str, set[int]] = {}  # by role: the machines that the site file gives it
        for key, machine in self._known.items():
            for role in machine.roles:
                self._serving[role].add(key)

    def __getitem__(self, key: int) -> Machine:
        return self._known.get(key) or Machine()

    def saved(self) -> SavedMachines:
        return SavedMachines(self._known, self._holders)

    def keys(self, addresses: Addresses, times: Floats) -> Keys:
        """Of the machines that had these addresses at these times."""
        keys = address_keys(addresses)
        if self._holders:
            changes, machines = self._indexed()
            at = changes.latest(keys, times)
            keys[at != ABSENT] = machines[at[at != ABSENT]]
        return keys

    def key(self, address: str, time: float = inf) -> int:
        holders = self._holders.get(address, [])
        at = bisect_right(holders, time, key=lambda holder: holder.since)
        return holders[at - 1].machine if at else own_key(address)

    def stays(self, key: int, address: str, since: float = 0, until: float = inf) -> list[Stay]:
        """Where a machine was in this time, given an address that it has had."""
        if self._stays is None:
            self._stays = defaultdict(list)
            for machine, stay in self._all_stays():
                self._stays[machine].append(stay)
        stays = sorted(self._stays.get(key, ()), key=lambda stay: stay.since)
        within = [Stay(each.address, max(each.since, since), min(each.until, until)) for each in stays]
        return [each for each in within if each.since <= each.until] or [Stay(address, since, until)]

    def tenancies(self, key: int, address: str) -> list[Tenancy]:
        return [
            Tenancy(
                each.address,
                moment(each.since) if each.since else None,
                moment(each.until) if each.until < inf else None,
            )
            for each in self.stays(key, address)
        ]

    def serve_as(self, role: Role, keys: Keys) -> Mask:
        serving = self._serving[role].union(self.declared.get(role, ()))
        return np.fromiter(map(serving.__contains__, keys.tolist()), bool, len(keys))

    def note_role(self, role: Role, keys: Keys) -> None:
        for key in set(keys.tolist()) - self._serving[role]:
            self._entry(key).roles.add(role)
            self._serving[role].add(key)

    def note_logons(self, keys: Keys, accounts: Iterable[str], times: Floats) -> None:
        """A machine's own account gives its name."""
        for key, account, time in zip(keys.tolist(), accounts, times.tolist(), strict=True):
            machine = self._entry(key)
            if account.endswith("$"):
                machine.name = machine.name or account[:-1].upper()
            elif account:
                first, last = machine.users.pop(user := account.lower().partition("@")[0], (time, time))
                machine.users[user] = min(first, time), max(last, time)
                if len(machine.users) > MOST_USERS:
                    del machine.users[next(iter(machine.users))]

    def note_leases(self, leases: Dhcp) -> None:
        columns = (
            leases.mac.tolist(),
            leases.host_name.tolist(),
            (leases.start - leases.lead_seconds).tolist(),
        )
        for address, mac, name, time in zip(to_texts(leases.src_ip), *columns, strict=True):
            key = self._by_mac.get(mac) if address == "::" else self._lease(address, mac, time)
            if key and name:
                self._entry(key).name = name

    def _lease(self, address: str, mac: str, time: float) -> int:
        """With no earlier lease on record, the machine is taken to have had the address all along."""
        holder = self.key(address, time)
        key = self._by_mac.setdefault(
            mac, text_key(mac) if self[holder].mac or address in self._holders else holder
        )
        machine = self._entry(key)
        if machine.address not in (None, address) and self.key(machine.address or "", time) == key:
            self._hand_over(machine.address or "", time, text_key(f"{machine.address} {time}"))
        if holder != key:
            self._hand_over(address, time, key)
        machine.mac, machine.address = mac, address
        return key

    def _hand_over(self, address: str, time: float, key: int) -> None:
        self._holders[address] = sorted([*self._holders.get(address, ()), Holder(time, key)])[
            -MOST_TENANCIES:
        ]
        self._index = self._stays = None

    def _entry(self, key: int) -> Machine:
        """The machine that was heard of longest ago makes room."""
        machine = self._known[key] = self._known.pop(key) if key in self._known else Machine()
        if len(self._known) > MOST_MACHINES:
            self._by_mac.pop(self._known.pop(next(iter(self._known))).mac or "", None)
        return machine

    def _all_stays(self) -> Iterator[tuple[int, Stay]]:
        for address, holders in self._holders.items():
            ends = [*(each.since for each in holders), inf]
            for (since, machine), until in zip([Holder(0, own_key(address)), *holders], ends, strict=True):
                yield machine, Stay(address, since, until)

    def _indexed(self) -> tuple[Chronicle, Keys]:
        if self._index is None:
            changes = [(own_key(address), *each) for address, some in self._holders.items() for each in some]
            rows = np.array(changes, "u8,f8,u8")
            self._index = Chronicle(rows["f0"], rows["f1"]), rows["f2"]
        return self._index


@lru_cache(maxsize=1 << 16)
def own_key(address: str) -> int:
    return int(address_keys(from_texts([address])).item())


def machine_id(key: int) -> str:
    return f"m-{key:016x}"


def is_machine_id(text: str) -> bool:
    return bool(re.fullmatch(r"m-[0-9a-f]{16}", text))


def key_of_id(machine: str) -> int:
    return int(machine[2:], 16)


def machine_of(incident: Incident) -> str | None:
    """An incident that names none is about the first machine to have its address."""
    return incident.machine or (incident.host and machine_id(own_key(incident.host)))
