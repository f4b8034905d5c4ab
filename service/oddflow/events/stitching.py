"""Joining one-way records, and the slices of a long flow, into connections.

Records of the same two ends are one connection until a silence parts them. Those of a connection that
may go on wait here, added up for each direction and observer, so a long flow takes no more room than
a short one.
"""

import io
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddflow.data import addresses
from oddflow.data.arrays import Column, Floats, Ints, Mask
from oddflow.events.flows import STATES, TCP, UNMARKED, Flows
from oddflow.events.halves import CLIENT, OPENS, SAMPLED, Halves
from oddflow.events.tcp import ACK, FIN, OTH, REJ, RST, S0, SF, SYN, state_of

SILENCE = 60.0  # seconds that end a connection, as in Zeek
OPEN_TCP_SILENCE = 900.0  # longer than AWS's longest interval and than most keep-alives
SILENCE_BEFORE_SYN = 5.0
EXPORT_DELAY = 120.0  # how much later than its other half a record may arrive
LONGEST_SLICE = 3600.0
LONGEST_WAIT = 86400.0  # a connection that never ends is still reported
MOST_WAITING = 200_000
CUT_SHORT = "waits for the rest of a connection, to bound memory"


class Stitcher:
    def __init__(self, skipped: Counter[str], most_waiting: int = MOST_WAITING) -> None:
        self._skipped, self._most_waiting = skipped, most_waiting
        self._waiting: Halves | None = None
        self._keys: NDArray[np.uint64] = np.zeros(0, np.uint64)  # of each waiting record
        self._due: Floats = np.zeros(0)  # when its connection counts as over

    def __len__(self) -> int:
        return len(self._due)

    def add_sorted(self, halves: Halves) -> Flows:
        """No later record starts before the last of these. Gives the connections that are over."""
        self._take_in(halves, has_delays=False)
        return self._release(halves.start.item(-1))

    def add_arrived(self, halves: Halves) -> Flows:
        """Records in the order of export. The median keeps one wrong clock from ending every wait."""
        self._take_in(halves, has_delays=True)
        return self._release(float(np.median(halves.end)))

    def flush(self) -> Flows:
        return self._release(np.inf)

    def to_bytes(self) -> bytes:
        if not self._waiting:
            return b""
        np.savez(file := io.BytesIO(), due=self._due, **self._waiting.columns())
        return file.getvalue()

    def restore(self, content: bytes) -> None:
        self._waiting, self._keys, self._due = None, self._keys[:0], self._due[:0]
        if content:
            columns = dict(np.load(io.BytesIO(content)))
            self._due, self._waiting = columns.pop("due"), Halves(**columns)
            self._keys = self._waiting.conversations()

    def _take_in(self, halves: Halves, has_delays: bool) -> None:
        kept = None
        if self._waiting:
            is_touched = np.isin(self._keys, halves.conversations())
            halves, kept = Halves.joined([self._waiting[is_touched], halves]), ~is_touched
        halves, connection = _added_up(*_by_connection(halves))
        first = _firsts(connection)
        due = _open_until(halves)
        if has_delays:  # an exporter holds the next slice for as long as it held this one
            due += EXPORT_DELAY + np.minimum(2 * (halves.end - halves.start), LONGEST_SLICE)
        due = np.minimum(
            np.maximum.reduceat(due, first), np.minimum.reduceat(halves.start, first) + LONGEST_WAIT
        )
        keys, due = halves.conversations(), due[connection]
        if self._waiting and kept is not None:
            halves = Halves.joined([self._waiting[kept], halves])
            keys, due = np.concatenate([self._keys[kept], keys]), np.concatenate([self._due[kept], due])
        self._waiting, self._keys, self._due = halves, keys, due

    def _release(self, clock: float) -> Flows:
        is_over = self._due < clock
        if (excess := len(self) - int(is_over.sum()) - self._most_waiting) > 0:
            last = len(self) - self._most_waiting - 1
            is_over = self._due <= np.partition(self._due, last)[last]
            self._skipped[CUT_SHORT] += excess
        if not self._waiting or not is_over.any():
            return Flows.of([])
        over, self._waiting = self._waiting[is_over], self._waiting[~is_over]
        self._keys, self._due = self._keys[~is_over], self._due[~is_over]
        over, connection = _by_connection(over)
        return connections_of(over, connection, _is_backward(over))


def _is_backward(halves: Halves) -> Mask:
    """True for one of the two directions, whichever is the client's."""
    source, destination = addresses.keys(halves.src_ip), addresses.keys(halves.dst_ip)
    return np.where(source == destination, halves.src_port > halves.dst_port, source > destination)


def _open_until(halves: Halves) -> Floats:
    is_attempt = (halves.flags & (OPENS | ACK) == OPENS) & ~(halves.payload > 0)
    is_open = (halves.protocol == TCP) & (halves.flags & (FIN | RST) == 0) & ~is_attempt
    return np.asarray(halves.end + np.where(is_open, OPEN_TCP_SILENCE, SILENCE))


def _by_connection(halves: Halves) -> tuple[Halves, Ints]:
    """In order of connection, and the number of each record's."""
    keys = halves.conversations()
    order = np.lexsort((halves.flags & SYN == 0, halves.start, keys))
    halves, keys = halves[order], keys[order]
    begins = np.concatenate([[True], keys[1:] != keys[:-1]])
    ends = np.cumsum(begins)
    later, has_syn = halves.start[1:], halves.flags[1:] & SYN > 0
    begins[1:] |= later > _running_maximum(_open_until(halves), ends)[:-1]
    begins[1:] |= has_syn & (later > _running_maximum(halves.end, ends)[:-1] + SILENCE_BEFORE_SYN)
    return halves, np.cumsum(begins) - 1


def _added_up(halves: Halves, connection: Ints) -> tuple[Halves, Ints]:
    """One record for each connection, direction and observer."""
    stream = (2 * connection + _is_backward(halves)).astype(np.int64) << 32 | halves.observer
    order = np.argsort(stream, kind="stable")
    halves, first = halves[order], _firsts(stream[order])
    totals = replace(
        halves[first],
        end=np.maximum.reduceat(halves.end, first),
        flags=np.bitwise_or.reduceat(halves.flags, first),
        packets=np.add.reduceat(halves.packets, first),
        payload=np.add.reduceat(halves.payload, first),
        truth=np.maximum.reduceat(halves.truth, first),
    )
    return totals, connection[order][first]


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


def connections_of(halves: Halves, connection: Ints, is_backward: Mask) -> Flows:
    """The records are in order of connection. Where several observers saw a side, the fullest counts."""
    first = np.flatnonzero(np.diff(connection, prepend=-1))
    lead, is_reply = halves[first], is_backward != is_backward[first][connection]

    def side(is_own: Mask, port: Column, address: Column) -> _Side:
        def total(combine: np.ufunc, column: Column, nothing: Any) -> Column:
            return np.asarray(combine.reduceat(np.where(is_own, column, nothing), first))

        start, flags = total(np.minimum, halves.start, np.inf), total(np.bitwise_or, halves.flags, 0)
        packets, payload = total(np.maximum, halves.packets, 0), total(np.maximum, halves.payload, 0)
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
    return Flows(
        start=lead.start,
        duration=np.maximum.reduceat(halves.end, first) - lead.start,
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
        src_mark=np.full(len(lead), UNMARKED, np.int8),
        dst_mark=np.full(len(lead), UNMARKED, np.int8),
        truth=np.maximum.reduceat(halves.truth, first),
    )


def _ids(lead: Halves) -> Column:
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
