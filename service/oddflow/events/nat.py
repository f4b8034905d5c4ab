"""Finding the two halves of a connection that a router saw on different sides of its NAT.

One half names the host, and the other the router's own address. They share only the far end and the time.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oddflow.data import addresses
from oddflow.data.addresses import Addresses
from oddflow.data.arrays import Column, Floats, Ints, Mask
from oddflow.events.home import NOT_ONE_HOST, PRIVATE
from oddflow.events.one_way import SAMPLED, OneWayRecords

SAME_START = 2.0  # seconds between the starts of two halves
SAME_TIME = 60.0  # seconds between two halves that kept their port, whenever each began
_NEIGHBOURS = np.arange(-8, 8)  # the halves that are tried, in order of start
_ROUNDS = 16


class Halves(NamedTuple):
    """A record of each half, pair by pair."""

    inner: Ints
    outer: Ints
    is_outward: Mask  # the inner one is what the host sent


def halves_of(records: OneWayRecords, connection: Ints) -> Halves:
    """`connection` has a number for each record's. No connection is in two pairs."""
    _, first, own = np.unique(connection, return_index=True, return_inverse=True)
    is_two_way = np.zeros(len(first), bool)
    lead = first[own]
    is_two_way[own[(records.src_ip != records.src_ip[lead]).any(axis=1)]] = True
    is_lone, is_free = ~is_two_way[own], np.ones(len(first), bool)
    found = [Halves(first[:0], first[:0], is_free[:0])]
    if not is_lone.any():
        return found[0]
    sides = _End(records.src_ip, records.src_port), _End(records.dst_ip, records.dst_port)
    is_whole = records.flags & SAMPLED == 0  # in a sample, most halves are lone
    for keeps_port in (True, False):
        for is_outward in (True, False):
            # As the inner half has them. The outer one runs the other way.
            near, far = sides if is_outward else sides[::-1]
            is_inner, is_outer = is_lone & near.is_private, far.is_one_host & ~far.is_private
            if not keeps_port:
                is_inner, is_outer = is_inner & is_whole & ~far.is_private, is_outer & is_lone
            elif is_outward:  # the router's own address may be private too
                is_outer |= is_lone & far.is_private & ~near.is_private
            inner, outer = (np.flatnonzero(each & is_free[own]) for each in (is_inner, is_outer))
            inner_keys, outer_keys = (
                addresses.scrambled(shared.keys[rows] + records.protocol[rows])
                + other.port[rows] * keeps_port
                for rows, shared, other in ((inner, far, near), (outer, near, far))
            )
            inner, outer = _candidates(inner, outer, inner_keys, outer_keys, records.start)
            (a, a_end), (b, b_end) = ((records.start[rows], records.end[rows]) for rows in (inner, outer))
            is_together = np.maximum(a - b_end, b - a_end) <= SAME_TIME
            fits = (abs(a - b) <= SAME_START) | (keeps_port & is_lone[outer] & is_together)
            fits &= (near.address[inner] != far.address[outer]).any(axis=1)
            distance = abs(a - b) + np.minimum(abs(a_end - b_end), SAME_START)
            order = np.flatnonzero(fits)[np.argsort(distance[fits], kind="stable")]
            order = order[_first_choices(own[inner[order]], own[outer[order]], is_free)]
            found.append(Halves(inner[order], outer[order], np.full(len(order), is_outward)))
    return Halves(*map(np.concatenate, zip(*found, strict=True)))


def with_hosts(records: OneWayRecords, connection: Ints, halves: Halves) -> OneWayRecords:
    """With the host's address and port in place of the router's."""
    if not len(halves.outer):
        return records
    order = np.argsort(connection[halves.outer])
    rows = np.flatnonzero(np.isin(connection, connection[halves.outer]))
    pair = order[np.searchsorted(connection[halves.outer], connection[rows], sorter=order)]
    inner, outer, is_outward = (each[pair] for each in halves)
    is_to_router = (records.src_ip[rows] == records.src_ip[outer]).all(axis=1) == is_outward
    changed: dict[str, Column] = {}
    for part in ("ip", "port"):
        source, destination = (getattr(records, f"{side}_{part}").copy() for side in ("src", "dst"))
        host = np.where(is_outward, source[inner].T, destination[inner].T).T
        destination[rows[is_to_router]], source[rows[~is_to_router]] = host[is_to_router], host[~is_to_router]
        changed |= {f"src_{part}": source, f"dst_{part}": destination}
    return replace(records, **changed)


class _End:
    def __init__(self, address: Addresses, port: Column) -> None:
        self.address, self.port = address, port.astype(np.uint64)
        self.keys = addresses.scrambled(addresses.scrambled(addresses.keys(address)) + self.port)
        self.is_private = addresses.within(address, PRIVATE)
        self.is_one_host = ~addresses.within(address, NOT_ONE_HOST)


def _candidates(
    inner: Ints, outer: Ints, inner_keys: Column, outer_keys: Column, starts: Floats
) -> tuple[Column, Column]:
    """Pairs of rows that have one key, and are near each other in order of start."""
    known, groups = np.unique(inner_keys, return_inverse=True)
    if not len(known):
        return inner, outer[:0]
    wanted = np.searchsorted(known, outer_keys) % len(known)
    is_known = known[wanted] == outer_keys
    outer, wanted = outer[is_known], wanted[is_known]
    places = groups + 1j * starts[inner]  # NumPy orders complex numbers by their real part first
    order = np.argsort(places, kind="stable")
    tried = np.searchsorted(places[order], wanted + 1j * starts[outer])[:, None] + _NEIGHBOURS
    is_alike = (
        (tried >= 0) & (tried < len(inner)) & (groups[order].take(tried, mode="clip") == wanted[:, None])
    )
    return inner[order[tried[is_alike]]], outer[np.nonzero(is_alike)[0]]


def _first_choices(one: Ints, other: Ints, is_free: Mask) -> Mask:
    """Of pairs of connections, the best first: those where each is the best left for the other."""
    is_chosen = np.zeros(len(one), bool)
    for _ in range(_ROUNDS):
        if not len(left := np.flatnonzero(is_free[one] & is_free[other])):
            break
        best = np.full(len(is_free), len(one))
        for side in (one, other):
            np.minimum.at(best, side[left], left)
        chosen = left[(best[one[left]] == left) & (best[other[left]] == left)]
        is_chosen[chosen], is_free[one[chosen]], is_free[other[chosen]] = True, False, False
    return is_chosen
