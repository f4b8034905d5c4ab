"""Joining one-way records, and the slices of a long flow, into connections.

Records of the same two ends are one connection until a silence parts them. Those of a connection that
may go on wait here, added up for each direction and observer, so a long flow takes no more room than
a short one.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from oddflow.data import addresses
from oddflow.data.arrays import Column, Floats, Ints, Mask
from oddflow.data.keyed import rows_from_bytes, rows_to_bytes
from oddflow.data.times import DAY
from oddflow.events import nat
from oddflow.events.events import Events
from oddflow.events.flows import ICMP, STATES, TCP, Flows
from oddflow.events.one_way import CLIENT, OPENS, SAMPLED, UNKNOWN_ICMP_TYPE, OneWayRecords
from oddflow.events.tcp import ACK, FIN, OTH, REJ, RST, S0, SF, SYN, state_of

SILENCE = 60.0  # seconds that end a connection, as in Zeek
OPEN_TCP_SILENCE = 900.0  # longer than AWS's longest interval and than most keep-alives
SILENCE_BEFORE_SYN = 5.0
EXPORT_DELAY = 120.0  # how much later than its other half a record may arrive
LONGEST_SLICE = 3600.0
LONGEST_WAIT = 86400.0  # a connection that never ends is still reported
SOURCE_SILENCE = 1200.0  # by the clock; its records then stop waiting for their other half
MOST_WAITING = 200_000
CUT_SHORT = "waits for the rest of a connection, to bound memory"
REPEATS = "second copies of one-way records"
_SAME_MOMENT = 0.005  # seconds between a packet's way in and its way out
_ANOTHER_CLOCK = 35 * DAY
_STRAYS = 8  # so many of the latest records may have a wrong time
# Of a waiting record: its conversation, when that is over in the traffic's time, and when its source was
# heard.
_WAIT = np.dtype([("key", "u8"), ("due", "f8"), ("heard", "f8")])


class Stitcher:
    def __init__(self, skipped: Counter[str], most_waiting: int = MOST_WAITING) -> None:
        self._skipped, self._most_waiting = skipped, most_waiting
        self._waiting, self._waits = OneWayRecords.of([]), np.zeros(0, _WAIT)

    def __len__(self) -> int:
        return len(self._waits)

    @property
    def gives_up_at(self) -> float:
        """When, by the clock, the next source will have been silent for too long."""
        return float(self._waits["heard"].min(initial=np.inf)) + SOURCE_SILENCE

    def add(self, records: OneWayRecords, now: float) -> Flows:
        """Records in start order, heard at this time by the clock. Gives the connections that are over."""
        over = []
        # A source with a wrong clock must not end the waits of the others.
        edges = np.flatnonzero(np.diff(records.start, prepend=-np.inf, append=np.inf) > _ANOTHER_CLOCK)
        for first, last in pairwise(edges.tolist()):
            self._take_in(run := records[first:last])
            due, clock = self._waits["due"], run.start[-1 - min(len(run) // 2, _STRAYS)]
            is_near = (due > run.start[0] - _ANOTHER_CLOCK) & (due < run.start[-1] + _ANOTHER_CLOCK)
            self._waits["heard"][is_near] = now
            over.append(self._release(is_near & (due < clock)))
        return Flows.joined([*over, self._release(self._waits["heard"] <= now - SOURCE_SILENCE)])

    def saved(self) -> list[bytes]:
        from oddflow.events import arrow

        return [arrow.to_bytes(Events(self._waiting)), rows_to_bytes(self._waits)] if len(self) else []

    def restore(self, saved: Sequence[bytes]) -> None:
        from oddflow.events import arrow

        if saved:
            self._waiting, self._waits = (
                arrow.from_bytes(saved[0])[OneWayRecords],
                rows_from_bytes(saved[1], _WAIT),
            )

    def _take_in(self, records: OneWayRecords) -> None:
        is_touched = np.isin(self._waits["key"], records.conversations())
        records, connection, repeats = _added_up(
            *_by_connection(OneWayRecords.joined([self._waiting[is_touched], records]))
        )
        if repeats:
            self._skipped[REPEATS] += repeats
        # An exporter holds the next slice for as long as it held this one.
        due = (
            _open_until(records) + EXPORT_DELAY + np.minimum(2 * (records.end - records.start), LONGEST_SLICE)
        )
        first, waits = _firsts(connection), np.zeros(len(records), _WAIT)
        due = np.minimum(
            np.maximum.reduceat(due, first), np.minimum.reduceat(records.start, first) + LONGEST_WAIT
        )
        waits["key"], waits["due"] = records.conversations(), due[connection]
        self._waiting = OneWayRecords.joined([self._waiting[~is_touched], records])
        self._waits = np.concatenate([self._waits[~is_touched], waits])

    def _release(self, is_over: Mask) -> Flows:
        if not is_over.any() and len(self) <= self._most_waiting:
            return Flows.of([])
        # The records of a connection are due together, and its two halves must wait for each other.
        connection = self._waits["key"] + addresses.scrambled(self._waits["due"].view(np.uint64))
        halves = nat.halves_of(self._waiting, connection)
        pairs = np.stack([halves.inner, halves.outer])
        is_over = is_over & ~np.isin(connection, connection[pairs[:, ~is_over[pairs].all(axis=0)]])
        if (excess := len(self) - int(is_over.sum()) - self._most_waiting) > 0:
            due = self._waits["due"]
            is_over = is_over | (due <= np.partition(due[~is_over], excess - 1)[excess - 1])
            self._skipped[CUT_SHORT] += excess
        if not is_over.any():
            return Flows.of([])
        over, self._waiting, self._waits = (
            nat.with_hosts(self._waiting, connection, halves)[is_over],
            self._waiting[~is_over],
            self._waits[~is_over],
        )
        over, connection = _by_connection(_without_false_types(over))
        return _connections(over, connection, _is_backward(over))


def _without_false_types(records: OneWayRecords) -> OneWayRecords:
    """Exporters that know no ICMP type write 0, which is a reply to a ping only if there was a ping."""
    icmp = np.flatnonzero(records.protocol == ICMP)
    keys, kind = records[icmp].conversations(), records.src_port[icmp]
    asked = keys[(kind != 0) & (records.flags[icmp] & CLIENT > 0)]
    unknown = icmp[np.isin(keys, keys[kind == 0]) & ~np.isin(keys, asked)]
    records.src_port[unknown] = records.dst_port[unknown] = UNKNOWN_ICMP_TYPE
    return records


def _is_backward(records: OneWayRecords) -> Mask:
    """True for one of the two directions, whichever is the client's."""
    source, destination = addresses.keys(records.src_ip), addresses.keys(records.dst_ip)
    return np.where(source == destination, records.src_port > records.dst_port, source > destination)


def _open_until(records: OneWayRecords) -> Floats:
    is_attempt = (records.flags & (OPENS | ACK) == OPENS) & ~(records.payload > 0)
    is_open = (records.protocol == TCP) & (records.flags & (FIN | RST) == 0) & ~is_attempt
    return np.asarray(records.end + np.where(is_open, OPEN_TCP_SILENCE, SILENCE))


def _by_connection(records: OneWayRecords) -> tuple[OneWayRecords, Ints]:
    """In order of connection, and the number of each record's."""
    keys = records.conversations()
    order = np.lexsort((records.flags & SYN == 0, records.start, keys))
    records, keys = records[order], keys[order]
    begins = np.concatenate([[True], keys[1:] != keys[:-1]])
    ends = np.cumsum(begins)
    later, has_syn = records.start[1:], records.flags[1:] & SYN > 0
    begins[1:] |= later > _running_maximum(_open_until(records), ends)[:-1]
    begins[1:] |= has_syn & (later > _running_maximum(records.end, ends)[:-1] + SILENCE_BEFORE_SYN)
    return records, np.cumsum(begins) - 1


def _added_up(records: OneWayRecords, connection: Ints) -> tuple[OneWayRecords, Ints, int]:
    """One record for each connection, direction and observer; and how many only repeated another."""
    stream = (2 * connection + _is_backward(records)).astype(np.int64) << 32 | records.observer
    order = np.argsort(stream, kind="stable")
    records, first = records[order], _firsts(stream[order])
    # Not every format says where a record was counted. Two samples may be alike by chance.
    is_repeat = records.flags & SAMPLED == 0
    for column, most in ((records.start, _SAME_MOMENT), (records.end, _SAME_MOMENT), (records.payload, 0)):
        is_repeat[1:] &= abs(np.diff(column)) <= most
    is_repeat[1:] &= ~(abs(np.diff(records.packets)) > 0)
    is_repeat[first] = False

    def total(counts: Floats) -> Column:
        """Missing only if all are."""
        known = np.add.reduceat(np.where(is_repeat, 0, np.nan_to_num(counts)), first)
        return np.where(np.logical_and.reduceat(np.isnan(counts), first), np.nan, known)

    totals = replace(
        records[first],
        end=np.maximum.reduceat(records.end, first),
        flags=np.bitwise_or.reduceat(records.flags, first),
        packets=total(records.packets),
        payload=total(records.payload),
        truth=np.maximum.reduceat(records.truth, first),
    )
    return totals, connection[order][first], int(is_repeat.sum())


def _firsts(groups: Ints) -> Ints:
    return np.flatnonzero(np.diff(groups, prepend=-1))


def _running_maximum(values: Floats, groups: Ints) -> Floats:
    """Within each of the rising groups. NumPy orders complex numbers by their real part first."""
    return np.asarray(np.maximum.accumulate(groups + 1j * values).imag)


_FIRST_UNPRIVILEGED, _FIRST_EPHEMERAL = 1024, 32768
_RSTO, _S1 = STATES.index("RSTO"), STATES.index("S1")
_MOST_TRIES = 3  # of a SYN that is refused


@dataclass
class _Side:
    start: Column  # infinite if it sent nothing
    flags: Column
    packets: Column
    payload: Column
    port: Column
    address: Column

    @property
    def is_seen(self) -> Mask:
        return np.asarray(np.isfinite(self.start))


def _connections(records: OneWayRecords, connection: Ints, is_backward: Mask) -> Flows:
    """The records are in order of connection. Where several observers saw a side, the fullest counts."""
    first = np.flatnonzero(np.diff(connection, prepend=-1))
    lead, is_reply = records[first], is_backward != is_backward[first][connection]

    def side(is_own: Mask, port: Column, address: Column) -> _Side:
        def total(combine: np.ufunc, column: Column, nothing: Any) -> Column:
            return np.asarray(combine.reduceat(np.where(is_own, column, nothing), first))

        start, flags = total(np.minimum, records.start, np.inf), total(np.bitwise_or, records.flags, 0)
        packets, payload = (
            np.where(np.isfinite(start), total(np.fmax, counts, np.nan), 0)
            for counts in (records.packets, records.payload)
        )
        return _Side(start, flags, packets, payload, port, address)

    one, other = side(~is_reply, lead.src_port, lead.src_ip), side(is_reply, lead.dst_port, lead.dst_ip)
    is_tcp = lead.protocol == TCP
    is_client = _is_client(one, other, is_tcp)
    client, server = _either(is_client, one, other), _either(is_client, other, one)
    state = np.where(is_tcp, _state(client, server), SF).astype(np.uint8)
    for seen, unseen in ((client, server), (server, client)):
        # What was acknowledged was sent, even if it did not pass this exporter.
        is_acknowledged = (seen.flags & (ACK | SYN) == ACK | SYN) | (
            (seen.flags & ACK > 0) & (seen.payload > 0)
        )
        is_uncounted = (seen.flags & SAMPLED > 0) | np.isnan(seen.payload)
        is_unknown = ~unseen.is_seen & ((unseen is client) | is_acknowledged | is_uncounted)
        unseen.packets[is_unknown] = unseen.payload[is_unknown] = np.nan
    return Flows.filled(
        start=lead.start,
        duration=np.maximum.reduceat(records.end, first) - lead.start,
        src_ip=client.address,
        src_port=client.port,
        dst_ip=server.address,
        dst_port=server.port,
        protocol=lead.protocol,
        state=state,
        src_bytes=client.payload,
        dst_bytes=server.payload,
        src_packets=client.packets,
        dst_packets=server.packets,
        id=_ids(lead),
        sensor=lead.sensor,
        truth=np.maximum.reduceat(records.truth, first),
    )


def _ids(lead: OneWayRecords) -> Column:
    """16 hex digits that follow from the ends, the protocol and the millisecond of the start."""
    keys = addresses.scrambled(lead.conversations()) + np.rint(lead.start * 1000).astype(np.uint64)
    return np.frombuffer(addresses.scrambled(keys).astype(">u8").tobytes().hex().encode(), "S16").copy()


def _is_client(one: _Side, other: _Side, is_tcp: Mask) -> Mask:
    """The first sign on which the two differ decides."""
    has_handshake = one.flags & other.flags & SYN > 0
    is_two_way = one.is_seen & other.is_seen
    # A lone empty packet from a server's port is backscatter or a probe; nobody here asked for it.
    is_exchange = is_two_way | ~is_tcp | (one.payload > 0)

    def signs(side: _Side, facing: _Side) -> list[Column]:
        is_earlier = side.start < facing.start
        return [
            side.flags & CLIENT > 0,
            side.flags & OPENS > 0,
            has_handshake & is_earlier,
            is_exchange & (side.port >= _FIRST_UNPRIVILEGED),
            is_tcp & is_two_way & (side.port >= _FIRST_EPHEMERAL),
            is_earlier,
            side.port > facing.port,
        ]

    ours, theirs = signs(one, other), signs(other, one)
    return np.select([a != b for a, b in zip(ours, theirs, strict=True)], ours, True)


def _either(takes_first: Mask, first: _Side, second: _Side) -> _Side:
    pairs = zip(vars(first).values(), vars(second).values(), strict=True)
    return _Side(*(np.where(takes_first, a.T, b.T).T.copy() for a, b in pairs))


def _state(client: _Side, server: _Side) -> Column:
    has_flags = (client.flags | server.flags) & 0xFF > 0
    has_payload = (client.payload > 0) | (server.payload > 0)
    # A client that sends an ACK was answered, even if the answer was not seen.
    is_one_sided = ~server.is_seen & (client.flags & (SYN | ACK) == SYN | ACK)
    as_seen = np.select(
        [client.flags & FIN > 0, client.flags & RST > 0, client.payload > 0], [SF, _RSTO, _S1], OTH
    )
    is_refused = (client.packets == server.packets) & (client.packets <= _MOST_TRIES)
    return np.select(
        [
            (client.flags | server.flags) & SAMPLED > 0,
            is_one_sided,
            has_flags,
            np.isnan(client.payload),  # nothing says that it failed
            has_payload,
            ~server.is_seen,
            is_refused,
        ],
        [
            OTH,
            as_seen,
            state_of(client.flags, server.flags),
            SF,
            np.where(client.is_seen & server.is_seen, SF, OTH),
            S0,
            REJ,
        ],
        OTH,
    )
