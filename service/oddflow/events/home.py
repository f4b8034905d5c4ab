"""Which addresses are the site's own, and which flows say something about one of them."""

import ipaddress
from collections import Counter
from collections.abc import Sequence

import numpy as np

from oddflow.data.addresses import Addresses, Block, is_ipv4, to_texts, within
from oddflow.data.arrays import Ints, Mask
from oddflow.data.errors import OddflowError
from oddflow.data.keyed import address_keys
from oddflow.events.flows import HOME, ICMP, UDP, Flows

OUTBOUND, INBOUND, INTERNAL = range(3)
DIRECTIONS = ("outbound", "inbound", "internal")

NO_HOME = "flows with no home address at either end; --home names the site's own"
NO_TIME = "flows whose time is before 1970 or past the year 5000"
LAST_TIME = 1e11
CHATTER = "multicast, broadcast or link-local flows, or ICMP notices"


def _blocks(texts: Sequence[str]) -> list[Block]:
    try:
        return [ipaddress.ip_network(text.strip(), strict=False) for text in texts]
    except ValueError as error:
        raise OddflowError(f"--home takes an address or a CIDR block: {error}") from None


_PRIVATE = _blocks(["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7"])
_NOT_ONE_HOST = _blocks(["224.0.0.0/4", "255.255.255.255", "169.254.0.0/16", "ff00::/8", "fe80::/10"])
_ECHO_REQUESTS = (8, 128)


class Home:
    def __init__(self, blocks: Sequence[str] = ()) -> None:
        self._blocks = _blocks([part for block in blocks for part in block.split(",")])
        self._defaults = _PRIVATE

    def holds(self, addresses: Addresses) -> Mask:
        """For addresses that no sensor has marked."""
        return within(addresses, self._blocks or self._defaults)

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

    def guess(self, flows: Flows) -> Block | None:
        """If nothing says what is home, take and return the network of the address with the most peers."""
        if self._blocks or self._defaults is not _PRIVATE or np.any(self.sides(flows)):
            return None
        flows = flows[~within(flows.dst_ip, _NOT_ONE_HOST)]
        pairs = dict.fromkeys(zip(to_texts(flows.src_ip), to_texts(flows.dst_ip), strict=True))
        for address, _ in Counter(address for pair in pairs for address in pair).most_common(1):
            block = ipaddress.ip_network((address, 64 if ":" in address else 24), strict=False)
            self._defaults = [*_PRIVATE, block]
            return block
        return None

    def select(self, flows: Flows, left_out: Counter[str]) -> tuple[Mask, Ints]:
        """Which flows are between two hosts, one of them home; and the direction of every flow."""
        from_home, to_home = self.sides(flows)
        ends_in_255 = is_ipv4(flows.dst_ip) & (flows.dst_ip[:, 1] & np.uint64(255) == 255)
        is_chatter = (
            within(flows.dst_ip, _NOT_ONE_HOST)
            | (to_home & ends_in_255 & (flows.protocol == UDP) & ~(flows.dst_bytes > 0))
            | ((flows.protocol == ICMP) & ~np.isin(flows.src_port, _ECHO_REQUESTS))
        )
        is_foreign, has_time = (
            ~(from_home | to_home | is_chatter),
            (flows.start >= 0) & (flows.start < LAST_TIME),
        )
        reasons = {CHATTER: is_chatter, NO_HOME: is_foreign, NO_TIME: ~(has_time | is_chatter | is_foreign)}
        left_out.update({reason: int(rows.sum()) for reason, rows in reasons.items()})
        directions = np.where(from_home, np.where(to_home, INTERNAL, OUTBOUND), INBOUND)
        return has_time & ~(is_chatter | is_foreign), directions.astype(np.uint8)

    @staticmethod
    def partitions(addresses: Addresses, count: int) -> Ints:
        """Which of so many partitions owns each host."""
        return (address_keys(addresses) % np.uint64(count)).astype(np.int64)


def hosts_of(src_ip: Addresses, dst_ip: Addresses, directions: Ints) -> Addresses:
    """The home address that each flow is about: between two of them, the one that acted."""
    return np.where((directions == INBOUND)[:, None], dst_ip, src_ip)
