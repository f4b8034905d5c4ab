"""What NetFlow's and IPFIX's fields mean, whichever collector printed them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from oddflow.data import addresses
from oddflow.data.arrays import Column, Mask
from oddflow.events.flows import ICMP, LONGEST_FLOW
from oddflow.events.home import PRIVATE
from oddflow.events.one_way import SAMPLED, Sent
from oddflow.sources.sensors.rows import Row
from oddflow.sources.sensors.values import Kind, array_of

NO_EVENT, CREATED, DELETED, DENIED, UPDATED = 0, 1, 2, 3, 5  # IPFIX's firewallEvent
UNNAMED = 255  # nfdump 1.7.1 has one word for an update and a denial
OPENINGS = "firewall events that only announce a connection, which is reported again with its counts"
_EVENTS = {
    **{str(number): number for number in (CREATED, DELETED, DENIED, UPDATED)},
    "create": CREATED,
    "add": CREATED,
    "delete": DELETED,
    "denied": DENIED,
    "update": UPDATED,
    "unknow": UNNAMED,
}


def _event(cell: Any) -> int:
    return _EVENTS.get(str(cell).lower(), NO_EVENT)


EVENT = Kind("a firewall's event", _event, NO_EVENT, array_of(np.uint8))


def icmp_of(row: Row) -> Row:
    """An exporter that has no fields for ICMP's type and code packs both into the destination port."""
    both = np.maximum(row["dst_port"], row.get("icmp_both", 0))
    is_stated = row["icmp_type"] | row["icmp_code"] > 0
    return {
        "icmp_type": np.where(is_stated, row["icmp_type"], both >> 8),
        "icmp_code": np.where(is_stated, row["icmp_code"], both & 0xFF),
    }


def receiver_of(row: Row) -> Row:
    """The real sender is the source before NAT, and the real receiver is the destination after it.

    Some firewalls name a reply's ends as in the request, with the public address as the translated one.
    """
    before, after = row["dst_ip"], row["nat_ip"]
    is_given = after[:, 1] & np.uint64(0xFFFFFFFF) > 0
    if not is_given.any():
        return {}
    is_given &= addresses.is_ipv4(before) == addresses.is_ipv4(after)
    is_given &= addresses.within(after, PRIVATE) | ~addresses.within(before, PRIVATE)
    has_port = is_given & (row["nat_port"] > 0) & (row["protocol"] != ICMP)
    return {
        "dst_ip": np.where(is_given[:, None], after, before),
        "dst_port": np.where(has_port, row["nat_port"], row["dst_port"]),
    }


def observer_of(*parts: Column) -> Column:
    """One number for where a record was counted: the exporter, the interface, the direction and so on."""
    observer = np.zeros(len(parts[0]), np.uint32)
    for at, part in enumerate(parts):
        observer ^= part.astype(np.uint32) * np.uint32(2 * at + 1)
    return observer


def unless_denied(sent: Sent, event: Column) -> Sent:
    """What a firewall denied is one attempt, even if it was not counted."""
    is_uncounted = (event == DENIED) & ~(sent.packets > 0)
    return Sent(np.where(is_uncounted, 1, sent.packets), np.where(is_uncounted, 0, sent.payload), sent.flags)


def scaled(sent: Sent, sampling_rate: Column) -> Sent:
    rate = np.fmax(sampling_rate, 1)
    return Sent(sent.packets * rate, sent.payload * rate, sent.flags | np.uint16(SAMPLED) * (rate > 1))


def without_times(row: Row) -> Iterator[tuple[str, str, Mask]]:
    """A check of rows, for a template that has no times."""
    known = [row[name] > 0 for name in ("start", "end", "event_time", "received") if name in row]
    known += [row["duration"] > LONGEST_FLOW] if "duration" in row else []  # from 0 to a real end
    yield "start", "the time is 0; have the exporter send each flow's start and end", ~np.any(known, axis=0)
