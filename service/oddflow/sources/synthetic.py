"""Made-up traffic for demonstrations and tests. Addresses are from the ranges kept for documentation."""

import math
import random
from collections.abc import Callable, Iterator
from itertools import count, islice
from typing import Any

from oddflow.data.batch import Batch
from oddflow.data.kdd import EXAMPLE, NUMERIC_NAMES
from oddflow.data.records import convert_record

Fields = dict[str, Any]

_QUIET = {**EXAMPLE, **dict.fromkeys(NUMERIC_NAMES, 0), "count": 1, "srv_count": 1, "same_srv_rate": 1}


def _around(draw: random.Random, middle: float, spread: float) -> int:
    return round(draw.lognormvariate(math.log(middle), spread))


def _error_rates(kind: str, rate: float) -> Fields:
    return {name: rate for name in NUMERIC_NAMES if kind in name}


def _web(draw: random.Random) -> Fields:
    recent, hosts = _around(draw, 5, 0.8) + 1, min(_around(draw, 70, 1) + 2, 255)
    return {
        "src_bytes": _around(draw, 255, 0.17),
        "dst_bytes": _around(draw, 1800, 1),
        "logged_in": 1,
        "count": recent,
        "srv_count": recent + draw.randrange(3),
        "dst_host_count": hosts,
        "dst_host_srv_count": 255,
        "dst_host_same_srv_rate": 1,
        "dst_host_same_src_port_rate": round(1 / hosts, 2),
        "dst_host_srv_diff_host_rate": draw.randrange(5) / 100,
    }


def _dns(draw: random.Random) -> Fields:
    size, recent = draw.randint(42, 47), draw.randint(40, 160)
    return {
        "protocol_type": "udp",
        "service": "domain_u",
        "src_bytes": size,
        "dst_bytes": size * draw.randint(1, 3),
        "count": recent,
        "srv_count": recent + draw.randrange(40),
        "dst_host_count": 255,
        "dst_host_srv_count": draw.randint(245, 255),
        "dst_host_same_srv_rate": 0.98,
        "dst_host_diff_srv_rate": 0.01,
    }


def _mail(draw: random.Random) -> Fields:
    return {
        "service": "smtp",
        "src_bytes": _around(draw, 1100, 0.4),
        "dst_bytes": draw.randint(325, 370),
        "logged_in": 1,
        "dst_host_count": draw.randint(60, 220),
        "dst_host_srv_count": draw.randint(90, 190),
        "dst_host_same_srv_rate": draw.randint(55, 80) / 100,
        "dst_host_diff_srv_rate": 0.03,
    }


def _backup(draw: random.Random) -> Fields:
    """Benign, but unlike anything in NSL-KDD: the false positive that a label puts right."""
    return {
        "service": "ssh",
        "duration": _around(draw, 600, 0.1),
        "src_bytes": _around(draw, 4e8, 0.1),
        "dst_bytes": _around(draw, 90_000, 0.1),
        "dst_host_count": 12,
        "dst_host_srv_count": 12,
        "dst_host_same_srv_rate": 1,
    }


def _syn_flood(draw: random.Random) -> Fields:
    return {
        "service": "private",
        "flag": "S0",
        "count": draw.randint(150, 300),
        "srv_count": draw.randint(5, 20),
        "same_srv_rate": 0.05,
        "diff_srv_rate": 0.06,
        "dst_host_count": 255,
        "dst_host_srv_count": 14,
        "dst_host_same_srv_rate": 0.05,
        "dst_host_diff_srv_rate": 0.07,
        **_error_rates("serror", 1),
    }


def _port_scan(draw: random.Random) -> Fields:
    return {
        "service": "other",
        "flag": "REJ",
        "count": draw.randint(350, 500),
        "same_srv_rate": 0,
        "diff_srv_rate": 1,
        "dst_host_count": 255,
        "dst_host_srv_count": 1,
        "dst_host_diff_srv_rate": 1,
        **_error_rates("rerror", 1),
    }


def _password_guessing(draw: random.Random) -> Fields:
    tries = draw.randint(20, 60)
    return {
        "service": "telnet",
        "flag": "RSTO",
        "src_bytes": draw.randint(120, 130),
        "dst_bytes": 175,
        "hot": 1,
        "num_failed_logins": 1,
        "dst_host_count": tries,
        "dst_host_srv_count": tries,
        "dst_host_same_srv_rate": 1,
        **_error_rates("rerror", 0.95),
    }


# What each kind is, its share of the traffic, its label, its sender (None: any local host), and its port.
KINDS: dict[Callable[[random.Random], Fields], tuple[float, str, str | None, int]] = {
    _web: (0.65, "normal", None, 80),
    _dns: (0.18, "normal", None, 53),
    _mail: (0.11, "normal", None, 25),
    _backup: (0.01, "normal", "192.0.2.200", 22),
    _syn_flood: (0.03, "dos", "203.0.113.66", 50000),
    _port_scan: (0.015, "probe", "203.0.113.9", 4444),
    _password_guessing: (0.005, "r2l", "203.0.113.140", 23),
}


def synthetic_records(seed: int | None = None) -> Iterator[Fields]:
    draw, kinds, shares = random.Random(seed), list(KINDS), [share for share, *_ in KINDS.values()]
    for number in count(1):
        kind = draw.choices(kinds, shares)[0]
        _, label, sender, port = KINDS[kind]
        source, target = (
            sender or f"192.0.2.{draw.randint(2, 60)}",
            f"198.51.100.{port % 200 + draw.randrange(2)}",
        )
        context = {"src_ip": source, "dst_ip": target, "dst_port": port}
        yield {
            **_QUIET,
            **kind(draw),
            "id": f"demo-{number}",
            "label": label,
            "context": context,
            "synthetic": True,
        }


def synthetic_batches(records: int) -> Iterator[Batch]:
    """So many records; 0 never stops."""
    stream = map(convert_record, islice(synthetic_records(), records or None))
    while piece := list(islice(stream, 1000)):
        yield Batch.of(piece)
