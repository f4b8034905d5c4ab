"""Which addresses are the site's own, and which flows say something about one of them."""

import ipaddress
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oddflow.data.addresses import Addresses, Block, is_ipv4, to_texts, within
from oddflow.data.arrays import Ints, Mask
from oddflow.data.errors import OddflowError
from oddflow.data.incidents import Direction
from oddflow.events.flows import HOME, ICMP, OUTSIDE, UDP, Flows

OUTBOUND, INBOUND, INTERNAL = range(3)
DIRECTIONS: tuple[Direction, ...] = ("outbound", "inbound", "internal")

NO_HOME = "flows with no home address at either end; --home names the site's own"
CHATTER = "multicast, broadcast or link-local flows, or ICMP notices"


def _blocks(texts: Sequence[str]) -> list[Block]:
    try:
        return [ipaddress.ip_network(text.strip(), strict=False) for text in texts]
    except ValueError as error:
        raise OddflowError(f"--home takes an address or a CIDR block: {error}") from None


_PRIVATE = _blocks(["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7"])
_NOT_ONE_HOST = _blocks(["224.0.0.0/4", "255.255.255.255", "169.254.0.0/16", "ff00::/8", "fe80::/10"])
_ECHO_REQUESTS = (8, 128)


_ENOUGH_TO_GUESS = 64  # flows


class Sides(NamedTuple):
    """Only a flow between two hosts, one of them home, says something about the site."""

    directions: Ints
    is_chatter: Mask
    is_foreign: Mask


class Home:
    def __init__(self, blocks: Sequence[str] = ()) -> None:
        self._blocks = _blocks([part for block in blocks for part in block.split(",")])
        self._defaults = _PRIVATE
        self.is_settled = bool(self._blocks)
        self.guess: str | None = None

    def holds(self, addresses: Addresses) -> Mask:
        """For addresses that no sensor has marked."""
        return within(addresses, self._blocks or self._defaults)

    def holds_one(self, address: str, marks: Mapping[str, bool]) -> bool:
        """Unless blocks were given, a sensor's marks decide."""
        if address in marks and not self._blocks:
            return marks[address]
        parsed = ipaddress.ip_address(address)
        return any(parsed in block for block in self._blocks or self._defaults)

    def sides(self, flows: Flows) -> tuple[Mask, Mask]:
        """Whether each source is home, and each destination.

        A sensor that marks neither end as home has not been told its networks, so its marks are passed over.
        """
        source, destination = self.holds(flows.src_ip), self.holds(flows.dst_ip)
        if self._blocks:
            return source, destination
        marked_source, marked_destination = flows.src_mark == HOME, flows.dst_mark == HOME
        is_marked = marked_source | marked_destination
        return np.where(is_marked, marked_source, source), np.where(
            is_marked, marked_destination, destination
        )

    def settle(self, flows: Flows, must: bool) -> bool:
        """Whether these flows can be told apart, with a guess if nothing says what is home.

        The guess is the network of the address with the most peers. Unless it `must`, it waits for a clear
        one.
        """
        self.is_settled |= bool(np.any(self.sides(flows)))
        flows = flows[~within(flows.dst_ip, _NOT_ONE_HOST)] if not self.is_settled else flows[:0]
        pairs = dict.fromkeys(zip(to_texts(flows.src_ip), to_texts(flows.dst_ip), strict=True))
        if busiest := Counter(address for pair in pairs for address in pair).most_common(2):
            address, peers = busiest[0]
            if must or len(flows) >= _ENOUGH_TO_GUESS or peers > 2 * busiest[-1][1]:
                self.assume(str(ipaddress.ip_network((address, 64 if ":" in address else 24), strict=False)))
        return self.is_settled or not busiest

    def assume(self, guess: str | None) -> None:
        """Home is then the private ranges and this block, unless blocks were given."""
        self.is_settled, self.guess = True, None if self._blocks else guess
        self._defaults = _PRIVATE + _blocks([guess] if guess else [])

    def mark(self, flows: Flows) -> Flows:
        """So that whoever gets them knows the given blocks."""
        if not self._blocks:
            return flows
        src_mark, dst_mark = (np.where(side, np.int8(HOME), np.int8(OUTSIDE)) for side in self.sides(flows))
        return replace(flows, src_mark=src_mark, dst_mark=dst_mark)

    def classify(self, flows: Flows) -> Sides:
        from_home, to_home = self.sides(flows)
        ends_in_255 = is_ipv4(flows.dst_ip) & (flows.dst_ip[:, 1] & np.uint64(255) == 255)
        is_chatter = (
            within(flows.dst_ip, _NOT_ONE_HOST)
            | (to_home & ends_in_255 & (flows.protocol == UDP) & ~(flows.dst_bytes > 0))
            | ((flows.protocol == ICMP) & ~np.isin(flows.src_port, _ECHO_REQUESTS))
        )
        is_foreign = ~(from_home | to_home | is_chatter)
        directions = np.where(from_home, np.where(to_home, INTERNAL, OUTBOUND), INBOUND)
        return Sides(directions.astype(np.uint8), is_chatter, is_foreign)


def hosts_of(src_ip: Addresses, dst_ip: Addresses, directions: Ints) -> Addresses:
    """The home address that each flow is about: between two of them, the one that acted."""
    return np.where((directions == INBOUND)[:, None], dst_ip, src_ip)
