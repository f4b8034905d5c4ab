"""Benign traffic: real hosts' logs, moved to one day and one address plan."""

from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from benchmarks.site.recordings import flows_of, names_of
from oddflow.data import addresses
from oddflow.data.truth import ATTACK, UNLABELLED
from oddflow.events.flows import UNMARKED, Flows
from oddflow.events.protocols.dns import Query

HOUR = 3600.0
START = 1_798_761_600.0  # 2027-01-01, midnight UTC
DAY_START, DAY_END = START + 12 * HOUR, START + 24 * HOUR
HOME = ["10.1.0.0/16"]
RESOLVER, SERVER = "10.1.0.1", "10.1.9.201"


class Part(NamedTuple):
    """24 hours of one log. Addresses that begin with `was` move into 10.1.`subnet`.0/24."""

    log: str
    was: str
    subnet: int
    hosts: tuple[int, ...]  # the last octets of those that can be infected
    from_hour: float = 0
    exchanged: bool = False  # whether its second half comes first
    dns_log: str | None = None


_WEEKDAY = Part(
    "office/m57-2009-11-18.conn.log.gz",
    "192.168.1.",
    0,
    (102, 103, 104, 105),
    dns_log="office/m57-2009-11-18.dns.log.gz",
)
_SATURDAY = Part("office/m57-2009-11-21.conn.log.gz", "192.168.1.", 0, (103, 104, 105, 106))
_DESKTOP = Part("labelled/ctu-normal-40.conn.log.gz", "147.32.81.", 1, (167,), from_hour=4)
_LAPTOP = Part("labelled/ctu-normal-43.conn.log.gz", "147.32.83.", 2, (165,))
_LINUX = Part("labelled/ctu-sme-11-2023-02-20.conn.log.gz", "192.168.1.", 3, (109,))
_DEVICE = Part("attacks/iot23-20-1.csv.gz", "192.168.100.", 4, (103,))
_OTHER_DEVICE = Part("labelled/iot23-34-1.conn.log.gz", "192.168.1.", 5, (195,))
_SERVER = Part("rita-server-3days.conn.log.gz", "64.225.56.", 9, ())

BACKGROUNDS = {
    "choosing": (_WEEKDAY, _DESKTOP, _LINUX, _DEVICE, _SERVER),
    # No row of "choosing" is in this one.
    "reporting": (_SATURDAY, _LAPTOP, _OTHER_DEVICE, _SERVER._replace(from_hour=24)),
    # Every workstation, each with its halves the other way round, and the server's third day.
    "reporting-busy": (
        *(part._replace(exchanged=True) for part in (_WEEKDAY, _DESKTOP, _LAPTOP, _LINUX, _DEVICE)),
        _SERVER._replace(from_hour=48),
    ),
}
CHOOSING, REPORTING = ("choosing",), ("reporting", "reporting-busy")


@dataclass(frozen=True)
class Background:
    flows: Flows
    names: list[Query]
    office: list[str]  # the hosts that use the resolver
    hosts: list[str]  # those, the workstations and the device


@cache
def background(name):
    parts = BACKGROUNDS[name]
    hosts = [[f"10.1.{part.subnet}.{octet}" for octet in part.hosts] for part in parts]
    return Background(
        Flows.joined([_flows(part) for part in parts]).by_start(),
        sorted(event for part in parts for event in _names(part)),
        hosts[0],
        [host for some in hosts for host in some],
    )


def readdressed(flows, move):
    """With `move(address)` in place of each address, and without the marks and labels of its old site."""
    moved = cache(move)
    return replace(
        flows,
        src_ip=addresses.from_texts(map(moved, addresses.to_texts(flows.src_ip))),
        dst_ip=addresses.from_texts(map(moved, addresses.to_texts(flows.dst_ip))),
        src_mark=np.full_like(flows.src_mark, UNMARKED),
        dst_mark=np.full_like(flows.dst_mark, UNMARKED),
        truth=np.full_like(flows.truth, UNLABELLED),
    )


def _flows(part):
    flows = flows_of(part.log)
    flows = replace(flows, start=_times(part, flows.start))
    return readdressed(
        flows[~np.isnan(flows.start) & (flows.truth != ATTACK)], lambda old: _address(part, old)
    )


def _names(part):
    events = names_of(part.dns_log) if part.dns_log else []
    times = _times(part, np.array([event.start for event in events])).tolist()
    return [
        event._replace(start=time, src_ip=_address(part, event.src_ip), dst_ip=_address(part, event.dst_ip))
        for event, time in zip(events, times, strict=True)
        if not np.isnan(time)
    ]


def _times(part, times):
    """NaN outside the part's 24 hours."""
    since = times - flows_of(part.log).start[0] - part.from_hour * HOUR
    moved = START + (since + part.exchanged * 12 * HOUR) % (24 * HOUR)
    return np.where((since >= 0) & (since < 24 * HOUR), moved, np.nan)


def _address(part, old):
    return f"10.1.{part.subnet}.{old.removeprefix(part.was)}" if old.startswith(part.was) else old
