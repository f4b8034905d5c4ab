"""Made-up attacks, as log rows. Times are in seconds, and sizes in bytes.

A `jitter` of 0.3 draws each gap evenly from 70% to 130% of the period.
"""

import string

import numpy as np

from benchmarks.site.attack import Attack, random_texts, zeek_ids
from oddflow.events.flows import STATES, TCP, UDP, Flow, Flows
from oddflow.events.protocols.dns import Query

# The usual bytes sent and received, and seconds, of a refused login. Any other port is taken to hide SSH.
_LOGINS = {22: (1300, 2100, 3.0), 445: (720, 610, 0.05), 3389: (1250, 1650, 0.6), 5985: (1400, 900, 0.1)}


def beacon(
    rng, host, peer, start, end, *, port=443, period=60.0, jitter=0.0, size=900, burst=1, failing=False
):
    """`burst` is the most connections in one call. A failing beacon's server never answers."""
    calls = _times(rng, start, end, period, jitter)
    counts = rng.integers((burst + 1) // 2, burst + 1, len(calls))
    times = np.concatenate(
        [at + np.cumsum(rng.uniform(0.3, 4, n)) for at, n in zip(calls, counts, strict=True)]
    )
    n = len(times)
    tasks = (rng.random(n) < 0.04) * rng.lognormal(9, 1.2, (2, n))  # now and then, an order and its result
    sent, received = _near(rng, size, n, 0.08) + tasks[0], _near(rng, 3.5 * size, n, 0.08) + tasks[1]
    states = "S0" if failing else rng.choice(["SF", "RSTO", "S0"], n, p=[0.92, 0.06, 0.02])
    flows = _rows(rng, times, host, peer, port, _near(rng, 0.5, n, 0.6), sent, received, states)
    manner = "failing" if failing else "bursty" if burst > 1 else "slow" if period >= 600 else "jittered"
    return Attack(
        f"{manner} beacon", "beacon", host, flows, {"period": period, "jitter": jitter, "burst": burst}
    )


def upload(rng, host, peer, start, *, total, pieces=1, seconds=600.0, port=443):
    """The pieces leave at random moments, so that their timing makes no beacon."""
    times = start + np.sort(np.append(0, rng.uniform(0, seconds, pieces - 1)))
    sent = _near(rng, 1, pieces, 0.5)
    sent *= total / sent.sum()
    durations = 0.4 + sent / _near(rng, 1e6, pieces, 0.3)
    flows = _rows(rng, times, host, peer, port, durations, sent, _near(rng, 4500, pieces, 0.1) + sent / 2000)
    name = "slow upload" if seconds > 3600 else "sudden upload"
    return Attack(name, "upload", host, flows, {"total": total, "pieces": pieces, "seconds": seconds})


def dns_tunnel(rng, host, resolver, start, end, *, period=5.0, letters=110, domain="cdn-metrics.net"):
    """Each query carries about `letters` of base32, and leaves from a port of its own."""
    times = start + np.cumsum(rng.exponential(period, int((end - start) / period)))
    n = len(times)
    lengths = rng.integers(letters * 3 // 4, letters + 1, n)
    texts = random_texts(rng, n, letters, string.ascii_lowercase + "234567")
    names = [
        ".".join([*(text.decode()[:length][at : at + 60] for at in range(0, length, 60)), "t", domain])
        for text, length in zip(texts, lengths, strict=True)
    ]
    sent = np.array([len(name) + 18 for name in names])
    received = sent + rng.integers(16, 120, n)
    flows = _rows(rng, times, host, resolver, 53, _near(rng, 0.12, n, 0.4), sent, received, protocol=UDP)
    events = [
        Query(time, host, resolver, name, (), id=uid.decode())
        for time, name, uid in zip(times.tolist(), names, flows.id, strict=True)
    ]
    return Attack("DNS tunnel", "dns-tunnel", host, flows, {"period": period, "letters": letters}, events)


def sweep(rng, host, targets, start, *, port=445, period=60.0, jitter=0.3, alive=()):
    times = _times(rng, start, np.inf, period, jitter, len(targets))
    states = [rng.choice(["REJ", "RSTO"]) if target in alive else "S0" for target in targets]
    flows = _rows(rng, times, host, targets, port, 0.002, 0, 0, states)
    return Attack(
        "slow sweep", "sweep", host, flows, {"targets": len(targets), "port": port, "period": period}
    )


def port_scan(rng, host, target, start, *, ports=200, period=5.0, jitter=0.5, filtered=False):
    """A filtered port does not answer, where a closed one refuses."""
    likely = 1 / (np.arange(1, 10_001) + 300.0)
    tried = 1 + rng.choice(len(likely), ports, replace=False, p=likely / likely.sum())
    states = np.where(rng.random(ports) < 0.02, "RSTO", "S0" if filtered else "REJ")
    flows = _rows(
        rng, _times(rng, start, np.inf, period, jitter, ports), host, target, tried, 0.001, 0, 0, states
    )
    return Attack("port scan", "port-scan", host, flows, {"ports": ports, "period": period})


def guessing(rng, source, target, start, *, port=2222, tries=200, period=10.0, jitter=0.6, inbound=False):
    flows = _logins(rng, _times(rng, start, np.inf, period, jitter, tries), source, target, port)
    settings = {"tries": tries, "port": port, "period": period, "inbound": inbound}
    return Attack("password guessing", "guessing", target if inbound else source, flows, settings)


def spraying(rng, host, targets, start, *, port=445, rounds=3, period=20.0, pause=1800.0):
    """One password on every target, then a pause that avoids a lock-out, then the next."""
    times = _times(rng, start, np.inf, period, 0.5, rounds * len(targets))
    times += pause * np.repeat(np.arange(rounds), len(targets))
    flows = _logins(rng, times, host, list(targets) * rounds, port)
    settings = {"targets": len(targets), "port": port, "rounds": rounds, "period": period}
    return Attack("password spraying", "guessing", host, flows, settings)


def administration(rng, host, target, start, *, port=3389, sessions=2, seconds=600.0):
    durations = _near(rng, seconds, sessions, 0.5)
    times = start + np.append(0, np.cumsum(durations + rng.uniform(20, 600, sessions))[:-1])
    sent, received = durations * _near(rng, 300, sessions, 0.6), durations * _near(rng, 2500, sessions, 0.8)
    flows = _rows(rng, times, host, target, port, durations, sent, received)
    return Attack(
        "first administration", "lateral-movement", host, flows, {"port": port, "sessions": sessions}
    )


def _times(rng, start, end, period, jitter, count=None):
    count = count or int(2 * (end - start) / period) + 2
    gaps = period * rng.uniform(1 - jitter, 1 + jitter, count - 1) + rng.exponential(0.01, count - 1)
    times = start + np.append(0, np.cumsum(gaps))
    return times[times < end]


def _near(rng, middle, count, spread):
    return middle * rng.lognormal(0, spread, count)


def _logins(rng, times, source, targets, port):
    sent, received, seconds = _LOGINS.get(port, _LOGINS[22])
    n = len(times)
    sizes = _near(rng, sent, n, 0.03), _near(rng, received, n, 0.02)
    states = rng.choice(["SF", "RSTO", "RSTR"], n, p=[0.8, 0.1, 0.1])
    return _rows(rng, times, source, targets, port, _near(rng, seconds, n, 0.3), *sizes, states)


def _rows(rng, times, source, targets, ports, durations, sent, received, states="SF", protocol=TCP):
    """Every argument after the source is one value, or one for each time."""
    n = len(times)
    columns = [
        np.broadcast_to(each, n).tolist()
        for each in (times, targets, ports, durations, sent, received, states)
    ]
    source_ports, ids = rng.integers(49152, 65536, n).tolist(), zeek_ids(rng, n)
    rows = []
    for at, (time, target, port, duration, out, back, state) in enumerate(zip(*columns, strict=True)):
        if state in ("S0", "REJ"):
            duration, out, back, packets = (0.0 if state == "S0" else 0.001), 0, 0, (1, int(state == "REJ"))
        elif protocol == UDP:
            packets = (1, 1)
        else:
            packets = (4 + out // 1400 + back // 2800, 3 + back // 1400 + out // 2800) if out else (2, 1)
        ends = (source, source_ports[at], target, port, protocol, STATES.index(state))
        rows.append(Flow(time, duration, *ends, round(out), round(back), *packets, ids[at].decode()))
    return Flows.of(rows)
