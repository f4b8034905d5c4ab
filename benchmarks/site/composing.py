"""Puts a background and 15 seeded attacks together."""

import ipaddress
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.site import backgrounds, generated, real
from benchmarks.site.attack import Attack
from benchmarks.site.backgrounds import DAY_END, DAY_START, HOME, HOUR, RESOLVER, SERVER
from oddflow.data import addresses
from oddflow.events.flows import Flows
from oddflow.events.protocols.dns import Query


@dataclass(frozen=True)
class Site:
    """Twelve hours of baseline, and the next twelve with and without the attacks. All is in start order."""

    baseline: Flows
    clean_day: Flows
    baseline_names: list[Query]  # empty where the background has no DNS log
    clean_day_names: list[Query]
    home: list[str]
    hosts: list[str]  # those that can be infected
    attacks: list[Attack]

    @property
    def day(self):
        return Flows.joined([self.clean_day, *(attack.flows for attack in self.attacks)]).by_start()

    @property
    def day_names(self):
        planted = [event for attack in self.attacks for event in attack.names if self.clean_day_names]
        return sorted(self.clean_day_names + planted)

    def planted(self, attacks):
        """The same site with these attacks in place of its own, cut off where the day ends."""
        return replace(self, attacks=[_within_day(attack) for attack in attacks])


def compose(seed, background="choosing"):
    benign = backgrounds.background(background)
    early = benign.flows.start < DAY_START
    site = Site(
        benign.flows[early],
        benign.flows[~early],
        [event for event in benign.names if event.start < DAY_START],
        [event for event in benign.names if event.start >= DAY_START],
        HOME,
        benign.hosts,
        [],
    )
    draw = _Draws(np.random.default_rng([seed, *background.encode()]), benign)
    return site.planted([*_real(draw), *_beacons(draw), *_leaks(draw), *_probes(draw)])


class _Draws:
    def __init__(self, rng, benign):
        self.rng, self.benign, self._turns = rng, benign, []

    def host(self):
        """Each host has its turn before any has another."""
        self._turns = self._turns or self.rng.permutation(self.benign.hosts).tolist()
        return self._turns.pop()

    def neighbour(self, host):
        return self.one_of(*(other for other in self.benign.hosts if other != host))

    def outsider(self):
        """Half of them are in a /16 that the site uses, as a rented cloud server would be."""
        while True:
            octets = self.rng.integers(1, 255, 4).tolist()
            if self.rng.random() < 0.5:
                web = self.benign.flows.dst_ip[self.benign.flows.dst_port == 443]
                octets[:2] = addresses.to_texts(self.rng.choice(web, 1))[0].split(".")[:2]
            text = ".".join(map(str, octets))
            if ":" not in text and (found := ipaddress.ip_address(text)).is_global and not found.is_multicast:
                return text

    def start(self, hours):
        """A moment that leaves this many hours of the day."""
        return self.rng.uniform(DAY_START, DAY_END - hours * HOUR)

    def between(self, low, high):
        """Evenly on a log scale."""
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def count(self, low, high):
        return round(self.between(low, high))

    def one_of(self, *choices):
        return choices[self.rng.integers(len(choices))]


def _real(draw):
    rng = draw.rng
    yield real.njrat(rng, draw.host(), draw.start(1))
    yield real.mirai(rng, draw.host(), draw.start(6), from_hour=rng.uniform(0, 12))
    yield real.torii(rng, draw.host(), draw.start(11.6))
    yield real.bot(rng, draw.host(), draw.start(2))
    host = draw.host()
    if rng.random() < 0.5:
        yield real.apt29_calls(rng, host, draw.start(1), draw.outsider())
    else:
        yield real.apt29_movement(rng, host, draw.start(1), draw.neighbour(host))


def _beacons(draw):
    rng = draw.rng
    manners = [
        {"period": draw.between(30, 300), "jitter": rng.uniform(0.2, 0.5)},
        {"period": draw.between(900, 1800), "jitter": rng.uniform(0.05, 0.25)},
        {"period": draw.between(180, 600), "jitter": rng.uniform(0.05, 0.3), "burst": draw.count(3, 8)},
        {
            "period": draw.between(45, 400),
            "jitter": rng.uniform(0.05, 0.3),
            "burst": draw.count(1, 3),
            "failing": True,
        },
    ]
    for at in rng.choice(len(manners), 2, replace=False):
        start = draw.start(9 if manners[at]["period"] >= 900 else 5)
        port, size = draw.one_of(443, 443, 443, 80, 8080), draw.count(300, 2000)
        call = generated.beacon(
            rng, draw.host(), draw.outsider(), start, DAY_END, port=port, size=size, **manners[at]
        )
        yield _looked_up(draw, call)


def _leaks(draw):
    rng = draw.rng
    hours = rng.uniform(4, 9)
    slow = {"total": draw.between(30e6, 200e6), "pieces": draw.count(40, 300), "seconds": hours * HOUR}
    yield _looked_up(draw, generated.upload(rng, draw.host(), draw.outsider(), draw.start(hours), **slow))
    sudden = {
        "total": draw.between(80e6, 900e6),
        "pieces": draw.count(1, 4),
        "port": draw.one_of(443, 443, 22),
    }
    yield _looked_up(draw, generated.upload(rng, draw.host(), draw.outsider(), draw.start(1), **sudden))
    hours = rng.uniform(1, 5)
    start, host = draw.start(hours), draw.one_of(*draw.benign.office)
    queries = {"period": draw.between(2, 20), "letters": draw.count(50, 180), "domain": _domain(draw)}
    yield generated.dns_tunnel(rng, host, RESOLVER, start, start + hours * HOUR, **queries)


def _probes(draw):
    rng = draw.rng

    def others(host, count):
        block = [address for octet in range(2, 255) if (address := f"10.1.0.{octet}") != host]
        return [block[at] for at in np.sort(rng.choice(len(block), count, replace=False))]

    host, count, period = draw.host(), draw.count(60, 250), draw.between(20, 120)
    targets = draw.one_of(list, rng.permutation)(others(host, count))
    pace = {"port": draw.one_of(445, 22, 3389, 80), "period": period, "alive": draw.benign.hosts}
    yield generated.sweep(rng, host, targets, draw.start(count * period / HOUR), **pace)

    host = draw.host()
    pace = {
        "ports": draw.count(80, 1000),
        "period": draw.between(0.2, 15),
        "filtered": draw.one_of(True, False),
    }
    yield generated.port_scan(rng, host, draw.neighbour(host), draw.start(4), **pace)

    inbound = draw.one_of(True, False)
    source = draw.outsider() if inbound else draw.host()
    pace = {
        "port": draw.one_of(902, 2222, 2022, 22222),
        "tries": draw.count(100, 800),
        "period": draw.between(2, 20),
    }
    target = SERVER if inbound else draw.neighbour(source)
    yield generated.guessing(rng, source, target, draw.start(4), inbound=inbound, **pace)

    host = draw.host()
    pace = {
        "port": draw.one_of(445, 22, 3389, 5985),
        "rounds": draw.count(2, 5),
        "period": draw.between(3, 40),
    }
    yield generated.spraying(rng, host, others(host, draw.count(12, 40)), draw.start(4), **pace)

    host = draw.host()
    use = {
        "port": draw.one_of(3389, 22, 5985, 5900),
        "sessions": draw.count(1, 4),
        "seconds": draw.between(60, 900),
    }
    yield generated.administration(rng, host, draw.neighbour(host), draw.start(2), **use)


def _domain(draw):
    first, second = (
        draw.one_of("cdn", "api", "edge", "sync"),
        draw.one_of("metrics", "assets", "relay", "hub"),
    )
    return f"{first}-{second}{draw.count(2, 99)}.{draw.one_of('net', 'com', 'co.uk', 'io')}"


def _looked_up(draw, attack):
    """An office host finds its server by name, so that having no name gives no attack away."""
    if attack.host not in draw.benign.office:
        return attack
    time = max(DAY_START, float(attack.flows.start.min()) - 0.1)
    return replace(attack, names=[Query(time, attack.host, RESOLVER, _domain(draw), (*attack.peers,))])


def _within_day(attack):
    names = [event for event in attack.names if event.start < DAY_END]
    return replace(attack, flows=attack.flows[attack.flows.start < DAY_END].by_start(), names=names)
