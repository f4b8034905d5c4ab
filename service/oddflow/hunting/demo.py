"""A made-up site with a few made-up attacks. Its outside addresses and names are those kept for examples."""

import base64
import random
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from oddflow.data.addresses import from_texts
from oddflow.data.times import DAY, HOUR
from oddflow.events.events import Events
from oddflow.events.flows import STATES, TCP, UDP, Flow, Flows
from oddflow.events.protocols.dhcp import Dhcp
from oddflow.events.protocols.dns import Dns, Query
from oddflow.events.protocols.kerberos import LOGON, Kerberos

WORKSTATIONS = [f"10.1.0.{number}" for number in range(101, 113)]
RESOLVER, FILE_SERVER, WEB_SERVER = "10.1.0.1", "10.1.0.10", "10.1.0.80"
_SITES = [f"198.51.100.{number}" for number in range(10, 90)]
_REJECTED, _UNANSWERED = STATES.index("REJ"), STATES.index("S0")


class DemoSite(NamedTuple):
    baseline: Flows  # a day with no attack
    flows: Flows  # the next day
    queries: list[Query]  # of the next day

    def as_logs(self) -> tuple[list[Events], list[Events]]:
        """The day with attacks, and the baseline."""
        return [Events(self.flows, Dns.of(self.queries), *_who_is_who(self.flows.start[0]))], [
            Events(self.baseline)
        ]


def demo_site(start: float | None = None, seed: int = 0) -> DemoSite:
    """`start` is when the day with attacks begins: yesterday's midnight in UTC if not given."""
    start = (time.time() // DAY - 1) * DAY if start is None else start
    chance, names = random.Random(seed), list[Query]()
    days = (
        list(_ordinary_day(chance, start - DAY)),
        [*_ordinary_day(chance, start), *_attacks(chance, start, names)],
    )
    baseline, flows = (
        Flows.of([flow._replace(id=f"demo-{day}-{at}") for at, flow in enumerate(sorted(rows))])
        for day, rows in enumerate(days)
    )
    return DemoSite(baseline, flows, names)


def _who_is_who(start: float) -> tuple[Dhcp, Kerberos]:
    hosts, numbers = from_texts(WORKSTATIONS), range(1, len(WORKSTATIONS) + 1)
    ends: Any = {
        "start": np.full(len(hosts), start),
        "src_ip": hosts,
        "dst_ip": from_texts([RESOLVER] * len(hosts)),
    }
    macs, names, users = (
        np.array([form.format(number) for number in numbers], object)
        for form in ("00:00:5e:00:53:{:02x}", "WS-{:02d}", "user{}")
    )
    return Dhcp.filled(**ends, mac=macs, host_name=names), Kerberos.filled(
        **ends, dst_port=88, type=LOGON, user=users, success=1
    )


def _flow(
    chance: random.Random, start: float, source: str, peer: str, port: int, sent: float, received: float
) -> Flow:
    protocol = UDP if port in (53, 123) else TCP
    packets = (1, 1) if protocol == UDP else (6 + sent // 1400, 5 + received // 1400)
    ends = source, chance.randrange(49152, 65536), peer, port
    return Flow(start, chance.uniform(0.05, 3), *ends, protocol, 1, round(sent), round(received), *packets)


def _every(
    chance: random.Random, start: float, seconds: float, period: float, jitter: float
) -> Iterator[float]:
    moment = start
    while moment < start + seconds:
        yield moment
        moment += period * chance.uniform(1 - jitter, 1 + jitter)


def _ordinary_day(chance: random.Random, start: float) -> Iterator[Flow]:
    for host in WORKSTATIONS:
        for moment in _every(chance, start + chance.random() * 1024, DAY - 1024, 1024, 0.01):
            yield _flow(chance, moment, host, "192.0.2.123", 123, 48, 48)
        for moment in _every(chance, start + chance.random() * HOUR, DAY - HOUR, HOUR, 0.1):
            yield _flow(chance, moment, host, "192.0.2.44", 443, 900, 4200)  # an updater
        for _ in range(120):
            moment = start + chance.triangular(7, 19) * HOUR
            peer = _SITES[min(int(chance.expovariate(1 / 15)), len(_SITES) - 1)]
            yield _flow(chance, moment, host, RESOLVER, 53, chance.randint(30, 50), chance.randint(60, 200))
            sizes = chance.lognormvariate(7, 0.8), chance.lognormvariate(10, 1.5)
            yield _flow(
                chance,
                moment + 0.1,
                host,
                *((peer, 443) if chance.random() < 0.9 else (FILE_SERVER, 445)),
                *sizes,
            )
    for _ in range(900):
        stranger, port = f"192.0.2.{chance.randint(130, 250)}", chance.choice((22, 23, 445, 3389, 5060, 8080))
        yield _flow(chance, start + chance.random() * DAY, stranger, WEB_SERVER, port, 0, 0)._replace(
            state=_REJECTED
        )


def _attacks(chance: random.Random, start: float, names: list[Query]) -> Iterator[Flow]:
    """One workstation is taken over, looks around and moves to a second, which sends data out."""
    first, second, third = WORKSTATIONS[3], WORKSTATIONS[8], WORKSTATIONS[10]
    for moment in _every(chance, start + 12.7 * HOUR, 11 * HOUR, 70, 0.4):
        yield _flow(chance, moment, first, "203.0.113.50", 443, chance.randint(610, 660), 340)
    for number, moment in enumerate(_every(chance, start + 14.2 * HOUR, 0.6 * HOUR, 10, 0.1), 2):
        yield _flow(chance, moment, first, f"10.1.1.{number}", 445, 0, 0)._replace(state=_UNANSWERED)
    for moment in _every(chance, start + 15.5 * HOUR, 300, 90, 0.5):
        yield _flow(chance, moment, first, second, 5985, 48_000, 21_000)
    for moment in _every(chance, start + 21 * HOUR, 2 * HOUR, 900, 0.8):
        yield _flow(chance, moment, second, "203.0.113.77", 8443, 6e7, 9e4)._replace(duration=400)
    for moment in _every(chance, start + 3.1 * HOUR, 0.4 * HOUR, 4, 0.3):
        yield _flow(chance, moment, "203.0.113.140", WEB_SERVER, 22, 1240, 1830)
    for moment in _every(chance, start + 9 * HOUR, 3 * HOUR, 12, 0.9):
        name = f"{base64.b32encode(chance.randbytes(35)).decode().lower()}.t.cdn-sync.example"
        names.append(Query(moment, third, RESOLVER, name))
        yield _flow(chance, moment, third, RESOLVER, 53, len(name) + 29, 160)
