"""Guessing a site's networks from flows between public addresses."""

import ipaddress
from typing import NamedTuple

import numpy as np

from oddflow.data import addresses
from oddflow.data.addresses import Addresses, Block
from oddflow.data.arrays import Column, Mask

_PREFIXES = {4: range(24, 15, -1), 6: range(64, 47, -1)}  # from the narrowest to the widest
_NEARLY_ALL = 0.99
_MOST_BLOCKS = 4
_WORTH_A_BLOCK = 0.05  # of the flows


class Guess(NamedTuple):
    blocks: list[Block]
    is_clear: bool


def guess_networks(source: Addresses, destination: Addresses) -> Guess:
    """The network that talks to the most others, and further ones that stand out among what is left."""
    ends = np.stack([source, destination], axis=1)
    block, is_clear = _busiest(ends)
    blocks, left = [block], ends[~_touch(ends, block)]
    while len(left) > _WORTH_A_BLOCK * len(ends) and len(blocks) < _MOST_BLOCKS:
        block, stands_out = _busiest(left)
        is_its = _touch(left, block)
        if not stands_out or is_its.sum() <= _WORTH_A_BLOCK * len(ends):
            break
        blocks, left = [*blocks, block], left[~is_its]
    return Guess(blocks, is_clear)


def _busiest(ends: Column) -> tuple[Block, bool]:
    """As narrow as it can be. And whether it has over twice the peers of the next."""
    each = ends.reshape(-1, 2)
    hosts = addresses.keys(each)
    widest = np.where(addresses.is_ipv4(each), each[:, 1], each[:, 0]) >> np.uint64(16)
    _, first, network = np.unique(widest, return_index=True, return_inverse=True)

    def peers(names: Column) -> Column:
        facing = addresses.scrambled(names.reshape(-1, 2)[:, ::-1].ravel())
        return np.bincount(network[np.unique(facing + widest, return_index=True)[1]], minlength=len(first))

    counts = peers(hosts), peers(widest)
    ranks = np.lexsort((-first, *counts))
    is_clear = any(count[ranks[-1]] > 2 * count[ranks[:-1]].max(initial=1) for count in counts)
    is_inside = network == ranks[-1]
    _, at, flows = np.unique(hosts[is_inside], return_index=True, return_counts=True)
    host = ipaddress.ip_address(addresses.to_texts(each[is_inside][at[[flows.argmax()]]])[0])
    wanted = _NEARLY_ALL * is_inside.reshape(-1, 2).any(axis=1).sum()
    blocks = (ipaddress.ip_network((host, prefix), strict=False) for prefix in _PREFIXES[host.version])
    return next(block for block in blocks if _touch(ends, block).sum() >= wanted), is_clear


def _touch(ends: Column, block: Block) -> Mask:
    return addresses.within(ends[:, 0], [block]) | addresses.within(ends[:, 1], [block])
