"""Which addresses are the site's own, and which flows say something about one of them."""

import ipaddress
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oddflow.data.addresses import Addresses, Block, block_of, is_ipv4, within
from oddflow.data.arrays import Ints, Mask, are_among
from oddflow.data.errors import OddflowError
from oddflow.data.incidents import Direction
from oddflow.events.flows import HOME, ICMP, OUTSIDE, UDP, Flows
from oddflow.events.networks import guess_networks

OUTBOUND, INBOUND, INTERNAL = range(3)
DIRECTIONS: tuple[Direction, ...] = ("outbound", "inbound", "internal")

NO_HOME = "flows with no home address at either end; --home names the site's own"
CHATTER = "multicast, broadcast or link-local flows, or ICMP notices"


def _blocks(texts: Sequence[str]) -> list[Block]:
    try:
        return list(map(block_of, texts))
    except ValueError as error:
        raise OddflowError(f"--home: {error}") from None


PRIVATE = _blocks(["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7"])
NOT_ONE_HOST = _blocks(["224.0.0.0/4", "255.255.255.255", "169.254.0.0/16", "ff00::/8", "fe80::/10"])
# ICMP's errors, its messages of routers and neighbours, and its replies. Type 0 is not among them, since
# sensors also write it where they know no type.
_NOTICES = (3, 4, 5, 9, 10, 11, 12, 14, 16, 18)
_NOTICES6 = (1, 2, 3, 4, *range(129, 138), 143)
_LARGEST_NOTICE, _LARGEST_NOTICE6 = 576, 1280  # bytes of a packet, by RFC 1812 and RFC 4443

_ENOUGH_TO_GUESS, _ENOUGH_TO_SETTLE = 64, 16_384  # flows


class Sides(NamedTuple):
    """Only a flow between two hosts, one of them home, says something about the site."""

    directions: Ints
    is_chatter: Mask
    is_foreign: Mask


class Home:
    def __init__(self, blocks: Sequence[str] = ()) -> None:
        self.blocks = _blocks([part for block in blocks for part in block.split(",")])
        self._defaults = PRIVATE
        self.is_settled = bool(self.blocks)
        self.guess: str | None = None  # blocks, with commas between them
        self._seen = Flows.of([])  # until it is settled

    def holds(self, addresses: Addresses) -> Mask:
        """For addresses that no sensor has marked."""
        return within(addresses, self.blocks or self._defaults)

    def holds_one(self, address: str, marks: Mapping[str, bool]) -> bool:
        """Unless blocks were given, a sensor's marks decide."""
        if address in marks and not self.blocks:
            return marks[address]
        parsed = ipaddress.ip_address(address)
        return any(parsed in block for block in self.blocks or self._defaults)

    def sides(self, flows: Flows) -> tuple[Mask, Mask]:
        """Whether each source is home, and each destination.

        A sensor that marks neither end as home has not been told its networks, so its marks are passed over.
        """
        if self.blocks:
            return self.holds(flows.src_ip), self.holds(flows.dst_ip)
        return _marked_or_within(flows, self._defaults)

    def settle(self, flows: Flows, must: bool) -> bool:
        """Whether these flows can be told apart. If not, give them again with those that follow.

        Where most flows have no private or marked end, the site's networks are guessed. The first flows
        settle that, however they come. Until there are enough, it goes by those so far, and waits only while
        they are few and unclear.
        """
        if self.is_settled:
            return True
        flows = flows[~within(flows.dst_ip, NOT_ONE_HOST)]
        seen = Flows.joined([self._seen, flows[: _ENOUGH_TO_SETTLE - len(self._seen)]])
        if not (len(flows) or (must and len(seen))):
            return True
        foreign, guess = seen[~np.any(_marked_or_within(seen, PRIVATE), axis=0)], None
        if 2 * len(foreign) > len(seen):
            blocks, is_clear = guess_networks(foreign.src_ip, foreign.dst_ip)
            if not (must or is_clear or self.guess or len(seen) >= _ENOUGH_TO_GUESS):
                return False
            guess = ", ".join(map(str, blocks))
        self.assume(guess, must or len(seen) == _ENOUGH_TO_SETTLE)
        self._seen = Flows.of([]) if self.is_settled else seen
        return True

    def saved(self) -> tuple[bool, str | None]:
        """Whether it is settled, and the guess. Given blocks may not be given again."""
        return self.is_settled and not self.blocks, self.guess

    def assume(self, guess: str | None, is_settled: bool = True) -> None:
        """Home is then the private ranges and these blocks, unless blocks were given."""
        self.is_settled, self.guess = is_settled or bool(self.blocks), None if self.blocks else guess
        self._defaults = PRIVATE + _blocks(guess.split(",") if guess else [])

    def mark(self, flows: Flows) -> Flows:
        """So that whoever gets them knows the given blocks."""
        if not self.blocks:
            return flows
        src_mark, dst_mark = (np.where(side, np.int8(HOME), np.int8(OUTSIDE)) for side in self.sides(flows))
        return replace(flows, src_mark=src_mark, dst_mark=dst_mark)

    def classify(self, flows: Flows) -> Sides:
        from_home, to_home = self.sides(flows)
        ends_in_255 = is_ipv4(flows.dst_ip) & (flows.dst_ip[:, 1] & np.uint64(255) == 255)
        is_chatter = (
            within(flows.dst_ip, NOT_ONE_HOST)
            | (to_home & ends_in_255 & (flows.protocol == UDP) & ~(flows.dst_bytes > 0))
            | _is_notice(flows)
        )
        is_foreign = ~(from_home | to_home | is_chatter)
        directions = np.where(from_home, np.where(to_home, INTERNAL, OUTBOUND), INBOUND)
        return Sides(directions.astype(np.uint8), is_chatter, is_foreign)


def _marked_or_within(flows: Flows, blocks: Sequence[Block]) -> tuple[Mask, Mask]:
    marked_source, marked_destination = flows.src_mark == HOME, flows.dst_mark == HOME
    is_marked = marked_source | marked_destination
    return (
        np.where(is_marked, marked_source, within(flows.src_ip, blocks)),
        np.where(is_marked, marked_destination, within(flows.dst_ip, blocks)),
    )


def _is_notice(flows: Flows) -> Mask:
    """A flood or a tunnel may have any type, but its packets are larger than a notice can be."""
    is_notice = np.asarray(flows.protocol == ICMP)
    icmp = np.flatnonzero(is_notice)
    kind, is_old = flows.src_port[icmp], is_ipv4(flows.dst_ip[icmp])
    largest = np.where(is_old, _LARGEST_NOTICE, _LARGEST_NOTICE6) * flows.src_packets[icmp]
    is_notice[icmp] = np.where(is_old, are_among(kind, _NOTICES), are_among(kind, _NOTICES6))
    is_notice[icmp] &= ~(flows.src_bytes[icmp] > largest)
    return is_notice


def hosts_of(src_ip: Addresses, dst_ip: Addresses, directions: Ints) -> Addresses:
    """The home address that each flow is about: between two of them, the one that acted."""
    return np.where((directions == INBOUND)[:, None], dst_ip, src_ip)
