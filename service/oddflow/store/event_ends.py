"""Who is at each end of an event: which machine had the address then, and which end is the host."""

import math
from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from oddflow.data import addresses
from oddflow.data.addresses import Addresses, block_of, from_texts, is_address
from oddflow.data.arrays import Floats, Ints, Mask
from oddflow.data.incidents import HostProfile, Tenancy
from oddflow.events.home import Home
from oddflow.hunting.profiles import machine_in
from oddflow.store.event_files import ENDS
from oddflow.store.event_search import Event, EventFilters

NOBODY = -1
NAMING_FIELDS = ("src_machine", "src_host_name", "dst_machine", "dst_host_name")


class Holders:
    """The site's machines, by address and time."""

    def __init__(self, profiles: Sequence[HostProfile]) -> None:
        self.profiles = profiles
        stays = [
            (at, stay)
            for at, each in enumerate(profiles)
            for stay in each.addresses or [Tenancy(each.address)]
        ]
        keys = addresses.keys(from_texts(stay.address for _, stay in stays))
        self.keys, places = np.unique(keys, return_inverse=True)
        # Complex numbers sort by their real part first, so one search finds the address and then the time.
        starts = places + 1j * np.array([stay.since.timestamp() if stay.since else 0 for _, stay in stays])
        order = np.argsort(starts, kind="stable")
        self._starts, self._holders = starts[order], np.array([at for at, _ in stays], int)[order]
        self._ends = np.array([stay.until.timestamp() if stay.until else math.inf for _, stay in stays])[
            order
        ]

    def at(self, ends: Addresses, times: Floats) -> Ints:
        """Places in `profiles`, or NOBODY."""
        if not len(self.keys):
            return np.full(len(ends), NOBODY)
        places = self.keys.searchsorted(keys := addresses.keys(ends)).clip(max=len(self.keys) - 1)
        stays = self._starts.searchsorted(places + 1j * times, "right") - 1
        has_begun = (stays >= 0) & (self.keys[places] == keys) & (self._starts[stays].real == places)
        return np.where(has_begun & (times < self._ends[stays]), self._holders[stays], NOBODY)

    def of(self, texts: Sequence[str | None], times: Sequence[float]) -> list[HostProfile | None]:
        found = self.at(from_texts(each or "::" for each in texts), np.array(times))
        return [None if at == NOBODY else self.profiles[at] for at in found.tolist()]

    def named(self, events: list[Event]) -> list[Event]:
        """Adds the id and the name of the machine at each end."""
        times = [each["time"].timestamp() for each in events]
        for end, machine, name in zip(ENDS, NAMING_FIELDS[::2], NAMING_FIELDS[1::2], strict=True):
            for event, holder in zip(events, self.of([each[end] for each in events], times), strict=True):
                event[machine], event[name] = (machine_in(holder), holder.name) if holder else (None, None)
        return events


class EventEnds:
    """The host is the end that was asked about, or else the one at home, or else the source."""

    def __init__(
        self, holders: Holders, home: Home, filters: EventFilters, hosts: Collection[str] = ()
    ) -> None:
        """`hosts` are those that were asked about: the ids of machines, or else their addresses."""
        self.holders, self._home, self._filters = holders, home, filters
        self._machines = [
            at for at, each in enumerate(holders.profiles) if hosts and machine_in(each) in hosts
        ]
        self._addresses = list(filter(is_address, hosts))

    def is_inbound(self, sources: Addresses, destinations: Addresses, times: Floats) -> Mask:
        return np.asarray(self._claim(destinations, times) > self._claim(sources, times))

    def is_home(self, ends: Addresses) -> Mask:
        found = self._home.holds(ends)
        return found if self._are_all_home else found | np.isin(addresses.keys(ends), self.holders.keys)

    def _claim(self, ends: Addresses, times: Floats) -> Ints:
        """How strongly each is the host."""
        filters, claims = self._filters, self.is_home(ends).astype(np.int8)
        if filters.address:
            claims += 2 * addresses.within(ends, [block_of(filters.address)])
        if self._machines:
            claims += 4 * np.isin(self.holders.at(ends, times), self._machines)
        if self._addresses:
            claims += 4 * addresses.among(ends, self._addresses)
        if filters.peer and filters.peer in filters.blocks:
            claims -= 16 * addresses.within(ends, [block_of(filters.peer)])
        return np.asarray(claims)

    @cached_property
    def _are_all_home(self) -> bool:
        """Not so where the site's networks were guessed, or a sensor marks them."""
        return bool(self._home.holds(from_texts(each.address for each in self.holders.profiles)).all())
