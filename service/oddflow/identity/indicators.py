"""Addresses, blocks and domains that are known to be bad, and finding them among many peers at once."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from oddflow.data import addresses
from oddflow.data.addresses import Addresses, from_texts, is_address, to_texts
from oddflow.data.arrays import Column, Ints, Mask
from oddflow.data.keyed import Keys, key_of
from oddflow.events.table import mapped
from oddflow.identity.peers import POPULAR, standing_of

BITS, IPV4_BITS = 128, 32
_MASKS = np.array(
    [divmod((1 << BITS) - (1 << BITS - length), 1 << 64) for length in range(BITS + 1)], np.uint64
)


class Feed(NamedTuple):
    """The indicators of one file, or of one ruling."""

    id: str  # it changes with them
    why: str  # completes "It is ..."
    addresses: Addresses
    lengths: Ints  # of their blocks' prefixes, in 128 bits
    names: Sequence[str]  # each stands for all under it too
    spared: Collection[str] = ()  # machines
    best_standing: int = POPULAR  # an address is no hit where it is called by a name of better standing

    @classmethod
    def of(cls, name: str, why: str, peers: Sequence[str]) -> Self:
        singles, names = list(filter(is_address, peers)), [each for each in peers if not is_address(each)]
        return cls(name, why, from_texts(singles), np.full(len(singles), BITS), names)

    @property
    def size(self) -> int:
        return len(self.addresses) + len(self.names)


class Hit(NamedTuple):
    indicator: str
    feed: Feed


class Indicators:
    """It never changes. An indicator that is in several feeds counts as the first one's."""

    def __init__(self, feeds: Sequence[Feed] = ()) -> None:
        self.feeds, self.size = feeds, sum(each.size for each in feeds)
        lengths = np.concatenate([np.empty(0, int), *(each.lengths for each in feeds)])
        starts = np.concatenate([from_texts([]), *(each.addresses for each in feeds)])
        keys, self._touched = _keys(starts, lengths), _touched_networks(starts, lengths)
        self._lengths, self._keys = np.flatnonzero(np.bincount(lengths))[::-1], np.sort(keys)
        self._of_feeds = np.split(keys, np.cumsum([len(each.addresses) for each in feeds[:-1]], dtype=int))
        self._names: dict[str, Feed] = {}
        for feed in reversed(feeds):
            self._names.update(dict.fromkeys(feed.names, feed))
        self._of_name = lru_cache(maxsize=1 << 16)(self._find_name)
        self._feed_of = lru_cache(maxsize=1 << 16)(self._find_feed)

    def find(self, peers: Addresses, has_address: Mask, names: Column) -> dict[int, Hit]:
        """By row. A name comes before an address, and a narrow block before a wide one."""
        found: dict[int, Hit] = {}
        is_near = len(self._keys) > 0 and (self._touched[_networks(peers)] | ~addresses.is_ipv4(peers))
        if len(rows := np.flatnonzero(has_address & is_near)):
            _, first, at = np.unique(addresses.keys(peers[rows]), return_index=True, return_inverse=True)
            hits = self._of_addresses(peers[rows[first]])
            for index in np.flatnonzero(np.isin(at, list(hits))).tolist() if hits else ():
                row, hit = rows.item(index), hits[at.item(index)]
                if not names[row] or standing_of(names[row]) <= hit.feed.best_standing:
                    found[row] = hit
        if self._names and len(rows := np.flatnonzero(names)):
            for row in rows[mapped(self._of_name, names[rows], bool)].tolist():
                name = self._of_name(names[row])
                found[row] = Hit(name, self._names[name])
        return found

    def _of_addresses(self, peers: Addresses) -> dict[int, Hit]:
        lengths = np.tile(self._lengths, len(peers))
        keys = _keys(peers.repeat(len(self._lengths), axis=0), lengths)
        is_listed = self._keys[np.minimum(self._keys.searchsorted(keys), len(self._keys) - 1)] == keys
        hits = {}
        for at in reversed(np.flatnonzero(is_listed).tolist()):
            row, length = at // len(self._lengths), lengths.item(at)
            [start] = to_texts(peers[[row]] & _MASKS[length])
            prefix = length if ":" in start else length - BITS + IPV4_BITS
            hits[row] = Hit(start if length == BITS else f"{start}/{prefix}", self._feed_of(keys[at]))
        return hits

    def _find_feed(self, key: np.uint64) -> Feed:
        return next(feed for feed, keys in zip(self.feeds, self._of_feeds, strict=True) if key in keys)

    def _find_name(self, name: str) -> str:
        while name and name not in self._names:
            name = name.partition(".")[2]
        return name


def _networks(peers: Addresses) -> Ints:
    """The /24 of each, if it is IPv4."""
    return np.asarray(peers[:, 1] >> np.uint64(8) & np.uint64(0xFFFFFF), np.intp)


def _touched_networks(starts: Addresses, lengths: Ints) -> Mask:
    """Which /24s hold any of the blocks. That spares most peers the search."""
    touched, is_ipv4 = np.zeros(1 << 24, bool), addresses.is_ipv4(starts)
    touched[_networks(starts[is_ipv4])] = True
    is_wide = is_ipv4 & (lengths < BITS - 8)
    for first, length in zip(_networks(starts[is_wide]).tolist(), lengths[is_wide].tolist(), strict=True):
        touched[first : first + (1 << BITS - 8 - length)] = True
    return touched


def _keys(starts: Addresses, lengths: Ints) -> Keys:
    masked = starts & _MASKS[lengths]
    return key_of(masked[:, 0], lengths, masked[:, 1])
