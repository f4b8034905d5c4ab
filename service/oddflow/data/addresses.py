"""IP addresses in columns: two 64-bit halves each, with IPv4 mapped into IPv6."""

import ipaddress
import socket
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from oddflow.data.arrays import Ints, Mask, kernel

Addresses: TypeAlias = NDArray[np.uint64]  # rows x 2, the high half first
Block: TypeAlias = ipaddress.IPv4Network | ipaddress.IPv6Network

_IPV4_PREFIX = bytes(10) + b"\xff\xff"
_ALL_BITS = (1 << 128) - 1


def pack(text: str) -> bytes:
    """An address as 16 bytes. Raises ValueError if it is none."""
    try:
        if ":" in text:
            return socket.inet_pton(socket.AF_INET6, text)
        return _IPV4_PREFIX + socket.inet_pton(socket.AF_INET, text)
    except (OSError, ValueError):
        raise ValueError(f"{text[:64]!r} is not an IP address") from None


def is_address(text: str) -> bool:
    try:
        return bool(pack(text))
    except ValueError:
        return False


def is_block(text: str) -> bool:
    """Or an address. A peer may be a name instead."""
    address, _, length = text.partition("/")
    return is_address(address) and (length.isdecimal() or not length)


def block_of(text: str) -> Block:
    """Or an address, as a block of one. Raises ValueError if it is neither."""
    try:
        return ipaddress.ip_network(text.strip(), strict=False)
    except ValueError:
        raise ValueError(f"{text[:64]!r} is not an address or a CIDR block") from None


def from_packed(packed: Iterable[bytes]) -> Addresses:
    return np.frombuffer(b"".join(packed), ">u8").astype(np.uint64).reshape(-1, 2)


def from_texts(texts: Iterable[str]) -> Addresses:
    return from_packed(map(pack, texts))


def to_texts(addresses: Addresses) -> list[str]:
    """Each address in its shortest spelling."""
    packed = np.ascontiguousarray(addresses, ">u8").view("V16").ravel().tolist()
    spelled = {each: spell(each) for each in set(packed)}
    return list(map(spelled.__getitem__, packed))


def is_ipv4(addresses: Addresses) -> Mask:
    return np.asarray((addresses[:, 0] == 0) & (addresses[:, 1] >> np.uint64(32) == 0xFFFF))


def keys(addresses: Addresses) -> NDArray[np.uint64]:
    """One number for each address, the same in every process. No two IPv4 addresses share one."""
    return scrambled(addresses[:, 0]) ^ addresses[:, 1]


def conversation_keys(
    source: Addresses, source_port: Ints, destination: Addresses, destination_port: Ints
) -> NDArray[np.uint64]:
    """One number for each pair of ends, the same in both directions."""
    one, other = (
        scrambled(scrambled(keys(address)) + port.astype(np.uint64))
        for address, port in ((source, source_port), (destination, destination_port))
    )
    return one + other


def scrambled(numbers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Each bit of a number comes to depend on all the others."""
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        numbers = (numbers ^ numbers >> np.uint64(31)) * np.uint64(multiplier)
    return numbers ^ numbers >> np.uint64(31)


def among(addresses: Addresses, texts: Iterable[str]) -> Mask:
    return (
        np.isin(keys(addresses), keys(wanted))
        if len(wanted := from_texts(texts)) != 1
        else _is(addresses, wanted[0])
    )


def _is(addresses: Addresses, one: NDArray[np.uint64]) -> Mask:
    return np.asarray((addresses[:, 1] == one[1]) & (addresses[:, 0] == one[0]))


def within(addresses: Addresses, blocks: Sequence[Block]) -> Mask:
    found = np.empty(len(addresses), bool)
    _within(np.require(addresses, requirements=["C", "W"]), _masks(tuple(blocks)), found)
    return found


@lru_cache(maxsize=256)
def _masks(blocks: tuple[Block, ...]) -> NDArray[np.uint64]:
    """For each: the halves of its first address and of its mask, and whether it is IPv4."""
    rows = [
        (
            *from_texts([str(each.network_address)])[0],
            *divmod(_ALL_BITS ^ int(each.hostmask), 1 << 64),
            each.version == 4,
        )
        for each in blocks
    ]
    return np.array(rows, np.uint64).reshape(-1, 5)


@kernel
def _within(addresses: Addresses, masks: NDArray[np.uint64], found: Mask) -> None:
    for row in range(len(addresses)):
        high, low, is_found = addresses[row, 0], addresses[row, 1], False
        is_old = (high == 0) & (low >> np.uint64(32) == 0xFFFF)
        for at in range(len(masks)):
            matches = (high & masks[at, 2] == masks[at, 0]) & (low & masks[at, 3] == masks[at, 1])
            is_found |= matches & ((masks[at, 4] == 1) | ~is_old)
        found[row] = is_found


def spell(packed: bytes) -> str:
    if packed.startswith(_IPV4_PREFIX):
        return socket.inet_ntoa(packed[12:])
    return socket.inet_ntop(socket.AF_INET6, packed)
