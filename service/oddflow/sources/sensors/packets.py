"""Flags and payload sizes, from sensors that count whole packets."""

from typing import Any

import numpy as np

from oddflow.data import addresses
from oddflow.data.addresses import Addresses
from oddflow.data.arrays import Column
from oddflow.events.flows import TCP
from oddflow.events.tcp import ACK, FIN, PSH, RST, SYN
from oddflow.sources.sensors.values import Kind, array_of, port

ETHERNET = 14
_TCP_EXTRA = 24  # a TCP header with timestamps, beyond the 8 bytes of a UDP one
_SYN_EXTRA = 8  # the options of a SYN
_LETTERS = {"F": FIN, "S": SYN, "R": RST, "P": PSH, "A": ACK, **dict.fromkeys("UECN.78", 0)}


def flags_of_letters(text: str) -> int:
    if not set(text) <= set(_LETTERS):
        raise ValueError
    return sum(_LETTERS[letter] for letter in set(text))


def _flags(cell: Any) -> int:
    text = str(cell)
    return port(text) & 0xFF if text[0].isdigit() else flags_of_letters(text.upper())


FLAGS = Kind("TCP flags", _flags, 0, array_of(np.uint16))
HEX_FLAGS = FLAGS._replace(expected="hexadecimal flags", read=lambda cell: port(f"0x{cell}") & 0xFF)


def header_bytes(address: Addresses, protocol: Column) -> Column:
    """What a packet usually carries besides its payload, from the IP header on."""
    return np.asarray(np.where(addresses.is_ipv4(address), 28.0, 48.0) + _TCP_EXTRA * (protocol == TCP))


def payload_of(
    ip_bytes: Column, packets: Column, address: Addresses, protocol: Column, flags: Any = 0
) -> Column:
    """An estimate. Without a count of packets, the headers cannot be taken off."""
    beyond = ip_bytes - np.nan_to_num(packets) * header_bytes(address, protocol)
    is_pushed = (flags & PSH > 0) & (protocol == TCP)
    options = (protocol == TCP) * _SYN_EXTRA * np.fmin(np.nan_to_num(packets), 3)  # a SYN may be sent again
    return np.asarray(np.where(is_pushed, np.maximum(beyond, 1), np.maximum(beyond - options, 0)))
