"""Sliding windows over the connections that share a key, at constant cost and in bounded memory.

Connections sit in a ring, linked by key. A dictionary holds each key's running totals, and another the
count of each (key, value) pair. A connection leaves its window when that is full, when it is too old,
or when the ring comes round, so a scan of millions of addresses needs no more than the ring.
"""

from typing import Any

import numpy as np
from numba import types
from numba.typed import Dict

from oddflow.data.arrays import Floats, Ints, kernel

HORIZON = 1 << 17  # connections
SYN_ERROR, REJ_ERROR = 1, 2
SIZE, SAME, DISTINCT, SYN_ERRORS, REJ_ERRORS = range(5)

_KEY, _VALUE, _ERROR, _NEXT = range(4)
GONE = -1  # in place of an error code, once the connection has left its window
_TOTALS = types.UniTuple(types.int32, 6)  # oldest, newest, size, distinct values, SYN errors, REJ errors
_PAIR = types.UniTuple(types.int64, 2)


class Window:
    def __init__(self, most: int, seconds: float = np.inf, horizon: int = HORIZON) -> None:
        self._most, self._seconds = most, seconds
        self._ring, self._times = np.full((horizon, 4), GONE), np.zeros(horizon)
        self._totals, self._pairs = _dictionaries()
        self._seen = 0

    def advance(self, times: Floats, keys: Ints, values: Ints, errors: Ints) -> Floats:
        """Add connections. For each, five counts over its key's window, itself included."""
        out = np.empty((5, len(keys)))
        state = self._ring, self._times, self._totals, self._pairs
        _advance(times, keys, values, errors, self._most, self._seconds, self._seen, *state, out)
        self._seen += len(keys)
        return out

    def held(self) -> tuple[Floats, Ints, Ints, Ints]:
        """The time, key, value and error code of each place in the ring, oldest first."""
        order = np.arange(max(self._seen - len(self._ring), 0), self._seen) % len(self._ring)
        ring = self._ring.take(order, axis=0)
        return self._times[order], ring[:, _KEY], ring[:, _VALUE], ring[:, _ERROR]

    def refill(self, times: Floats, keys: Ints, values: Ints, errors: Ints) -> None:
        """Make a new window what another was when it gave these from `held`."""
        seconds, self._seconds = self._seconds, np.inf
        self.advance(times, *(np.ascontiguousarray(column, np.int64) for column in (keys, values, errors)))
        self._seconds = seconds


@kernel
def _dictionaries() -> tuple[Any, Any]:
    return Dict.empty(types.int64, _TOTALS), Dict.empty(_PAIR, types.int64)


@kernel
def _advance(
    times: Floats,
    keys: Ints,
    values: Ints,
    errors: Ints,
    most: int,
    seconds: float,
    seen: int,
    ring: Ints,
    ring_times: Floats,
    totals: Any,
    pairs: Any,
    out: Floats,
) -> None:
    nothing = _packed(0, 0, 0, 0, 0, 0)
    for index in range(len(keys)):
        at = (seen + index) % len(ring)
        if ring[at, _ERROR] != GONE:  # the oldest connection of all, so the oldest of its key
            rest = _without_oldest(totals[ring[at, _KEY]], ring, pairs)
            if rest[2]:
                totals[ring[at, _KEY]] = rest
            else:
                del totals[ring[at, _KEY]]

        key, value, error = keys[index], values[index], errors[index]
        if error == GONE:
            continue
        window = totals[key] if key in totals else nothing  # noqa: SIM401  # Numba mistypes get() of a tuple
        # In a live log a row can start long before the ones ahead of it, hence the absolute value.
        while window[2] and (window[2] >= most or abs(times[index] - ring_times[window[0]]) > seconds):
            window = _without_oldest(window, ring, pairs)
        oldest, newest, size, distinct, syn, rej = window
        if size:
            ring[newest, _NEXT] = at
        ring[at, _KEY], ring[at, _VALUE], ring[at, _ERROR], ring_times[at] = key, value, error, times[index]
        same = pairs.get((key, value), 0) + 1
        pairs[key, value] = same
        window = _packed(
            oldest if size else at,
            at,
            size + 1,
            distinct + (same == 1),
            syn + (error == SYN_ERROR),
            rej + (error == REJ_ERROR),
        )
        totals[key] = window
        out[SIZE, index], out[SAME, index], out[DISTINCT, index] = window[2], same, window[3]
        out[SYN_ERRORS, index], out[REJ_ERRORS, index] = window[4], window[5]


@kernel
def _without_oldest(window: Any, ring: Ints, pairs: Any) -> Any:
    oldest, newest, size, distinct, syn, rej = window
    pair, error = (ring[oldest, _KEY], ring[oldest, _VALUE]), ring[oldest, _ERROR]
    ring[oldest, _ERROR] = GONE
    left = pairs[pair] - 1
    if left:
        pairs[pair] = left
    else:
        del pairs[pair]
    syn, rej = syn - (error == SYN_ERROR), rej - (error == REJ_ERROR)
    return _packed(ring[oldest, _NEXT], newest, size - 1, distinct - (left == 0), syn, rej)


@kernel
def _packed(oldest: int, newest: int, size: int, distinct: int, syn: int, rej: int) -> Any:
    return (
        np.int32(oldest),
        np.int32(newest),
        np.int32(size),
        np.int32(distinct),
        np.int32(syn),
        np.int32(rej),
    )
