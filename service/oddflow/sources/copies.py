"""Dropping the second copy of a connection that two files both hold."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from oddflow.data import addresses
from oddflow.data.arrays import Mask
from oddflow.data.flows import Flows

SAME_MOMENT = 0.0011  # seconds; a copy in JSON may keep only milliseconds
_MOST_REMEMBERED = 1 << 16


def without_copies(parts: Iterable[Flows], count: Callable[[int], None]) -> Iterator[Flows]:
    """The parts are in start order. `count` is told how many were dropped, if any."""
    recent, dropped = Flows.of([]), 0
    for part in parts:
        flows = Flows.joined([recent, part])
        is_copy = _is_copy(flows)[len(recent) :]
        recent = flows[int(np.searchsorted(flows.start, flows.start[-1] - SAME_MOMENT)) :][-_MOST_REMEMBERED:]
        dropped += int(is_copy.sum())
        if not is_copy.all():
            yield part[~is_copy] if is_copy.any() else part
    if dropped:
        count(dropped)


def _is_copy(flows: Flows) -> Mask:
    """A copy has the ends and the start of an earlier flow, and either its id or another sensor."""
    is_close = np.diff(flows.start) <= SAME_MOMENT
    rows = np.flatnonzero(np.append(is_close, False) | np.append(False, is_close))
    keys = addresses.conversation_keys(
        flows.src_ip[rows], flows.src_port[rows], flows.dst_ip[rows], flows.dst_port[rows]
    )
    order = np.argsort(keys := keys + flows.protocol[rows], kind="stable")
    is_same = keys[order[1:]] == keys[order[:-1]]
    earlier, later = rows[order[:-1][is_same]], rows[order[1:][is_same]]
    is_alike = (flows.id[earlier] == flows.id[later]) | (flows.sensor[earlier] != flows.sensor[later])
    is_copy = np.zeros(len(flows), bool)
    is_copy[later[is_alike & (flows.start[later] - flows.start[earlier] <= SAME_MOMENT)]] = True
    return is_copy
