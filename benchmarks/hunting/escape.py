"""How slow, small or irregular an attack must be to escape. Each is planted alone in 12 real hours."""

import numpy as np

from benchmarks.site import DAY_END, DAY_START, REPORTING, compose, generated, on_top
from oddflow.evaluation.markdown import MarkdownTable
from oddflow.events.events import Events
from oddflow.hunting.hunter import Rules
from oddflow.pipeline.hunt import concluded
from oddflow.pipeline.pipeline import Pipeline

TRIALS = 6
START, MINUTE, HOUR = DAY_START + 900, 60, 3600
NEIGHBOURS = [f"10.1.0.{octet}" for octet in range(130, 250)]


def _outsider(rng):
    return f"{rng.integers(100, 120)}.{rng.integers(256)}.{rng.integers(256)}.9"


def _beacon(**settings):
    return lambda rng, host: generated.beacon(rng, host, _outsider(rng), START, DAY_END, **settings)


def _random_beacon(period, spread):
    """Gaps drawn from a log-normal law, which has long silences."""

    def make(rng, host):
        attack = _beacon(period=period)(rng, host)
        gaps = period * rng.lognormal(-(spread**2) / 2, spread, len(attack.flows))
        attack.flows.start[:] = START + np.cumsum(gaps) - gaps[0]
        return attack

    return make


def _upload(megabytes):
    settings = {"total": megabytes * 1e6, "pieces": 12, "seconds": 11 * HOUR}
    return lambda rng, host: generated.upload(rng, host, _outsider(rng), START, **settings)


def _tunnel(period, letters):
    settings = {"period": period, "letters": letters}
    return lambda rng, host: generated.dns_tunnel(rng, host, "10.1.0.1", START, DAY_END, **settings)


def _sweep(count):
    return lambda rng, host: generated.sweep(rng, host, NEIGHBOURS[:count], START, period=10 * HOUR / count)


def _scan(ports):
    settings = {"ports": ports, "period": 10 * HOUR / ports}
    return lambda rng, host: generated.port_scan(rng, host, NEIGHBOURS[0], START, **settings)


def _guessing(tries):
    settings = {"port": 22, "tries": tries, "period": 10 * HOUR / tries}
    return lambda rng, host: generated.guessing(rng, host, NEIGHBOURS[0], START, **settings)


LADDERS = {
    "Beacon with 30% jitter, every": {
        f"{n} min": _beacon(period=n * MINUTE, jitter=0.3) for n in (10, 30, 60, 90, 120)
    },
    "Beacon every 5 min, with jitter of": {
        f"{n}%": _beacon(period=300, jitter=n / 100) for n in (50, 75, 100)
    },
    "Beacon every 5 min on average, gaps spread by a factor of": {
        f"{n}": _random_beacon(300, np.log(n)) for n in (2, 4, 8)
    },
    "Upload over 11 hours, in all": {f"{n} MB": _upload(n) for n in (100, 20, 5, 2.5, 1)},
    "DNS tunnel of 110-letter names, a query every": {
        f"{n} min": _tunnel(n * MINUTE, 110) for n in (1, 5, 10, 20)
    },
    "DNS tunnel with a query every 10 s, names of": {
        f"{n} letters": _tunnel(10, n) for n in (60, 45, 30, 15)
    },
    "Sweep over 10 hours, of": {f"{n} addresses": _sweep(n) for n in (100, 30, 12, 8)},
    "Port scan over 10 hours, of": {f"{n} ports": _scan(n) for n in (200, 50, 20, 12)},
    "SSH guessing over 10 hours, of": {f"{n} tries": _guessing(n) for n in (200, 50, 20, 10)},
}


def hunt_escape():
    site, past = compose(0, REPORTING[0]), Pipeline(Rules())
    past.step(Events(site.baseline, is_last=True))
    saved, table = (
        past.to_bytes(),
        MarkdownTable("Attack", f"Notifies, in {TRIALS} trials; in brackets, is listed"),
    )
    for title, ladder in LADDERS.items():
        cells = []
        for step, make in ladder.items():
            findings = []
            for trial in range(TRIALS):
                attack = make(np.random.default_rng(trial), site.hosts[trial % len(site.hosts)])
                planted, pipeline = site.planted([attack]), Pipeline(Rules())
                pipeline.restore(saved)
                pipeline.end_baseline()
                pipeline.step(Events(planted.day, is_last=True))
                findings += on_top(concluded(pipeline).incidents, planted.attacks).findings
            listed = sum(each.incident is not None for each in findings)
            cells.append(f"{step}: {sum(each.notifies for each in findings)} ({listed})")
        table.add(title, "; ".join(cells))
    return table
