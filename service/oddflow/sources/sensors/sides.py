"""The two directions of a connection to one flow: which side is the client, and how it went."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from oddflow.data import addresses
from oddflow.data.arrays import Ints, Mask
from oddflow.data.flows import STATES, TCP, UNMARKED, Flows
from oddflow.sources.sensors.halves import CLIENT, OPENS, SAMPLED, Halves
from oddflow.sources.sensors.tcp import ACK, FIN, OTH, REJ, RST, S0, SF, SYN, state_of
from oddflow.sources.sensors.values import Column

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
