"""A made-up log of a large site: 5,000 hosts over a day, with a scan in its middle and beacons throughout."""

import numpy as np
import pyarrow as pa
from pyarrow import compute, csv

from benchmarks.site.attack import zeek_ids
from benchmarks.site.writing import conn_header

HOSTS, SERVERS, BEACONS = 5000, 200_000, 20
START, DAY, STEPS = 1_800_000_000, 86_400, 96
SCANNER = (10 << 24) + 7


def beacon_peers():
    return _texts((203 << 24) + (np.arange(BEACONS) << 16) + 9).to_pylist()


def write_large_log(path, connections):
    """A quarter of the connections are the scan. The scanning host has the slowest beacon."""
    rng, scanned = np.random.default_rng(0), 0
    with path.open("wb") as log:
        log.write(conn_header().encode())
        for step in range(STEPS):
            ordinary, probes = connections * 3 // 4 // STEPS, connections // 4 // 16 * (40 <= step < 56)
            sources = (10 << 24) + rng.integers(HOSTS, size=ordinary)
            ranks = np.minimum(rng.zipf(1.4, ordinary), SERVERS)
            calling = np.flatnonzero((step % 2 == 0) | (np.arange(BEACONS) > 0))
            parts = (
                (
                    sources,
                    (32 << 24) + ranks * 2_654_435_761 % (1 << 26),
                    rng.choice([80, 443], ordinary, p=[0.1, 0.9]),
                ),
                (np.full(probes, SCANNER), (64 << 24) + scanned + np.arange(probes), np.full(probes, 443)),
                (SCANNER + 100 * calling, (203 << 24) + (calling << 16) + 9, np.full(len(calling), 443)),
            )
            moments = np.concatenate([rng.random(ordinary + probes), 0.5 + 0.1 * rng.random(len(calling))])
            sent = np.concatenate(
                [rng.lognormal(7, 1, ordinary), np.zeros(probes), np.full(len(calling), 700)]
            )
            times = START + (step + moments) * DAY / STEPS
            _write(log, rng, times, *map(np.concatenate, zip(*parts, strict=True)), sent.astype(int))
            scanned += probes
    return path


def _write(log, rng, times, sources, peers, ports, sent):
    count, received = len(times), (sent * rng.lognormal(2, 1, len(times))).astype(int)
    packets = [(size > 0) * (5 + size // 1400) for size in (sent, received)]
    packets[0] = np.maximum(packets[0], 1)
    columns = (
        *(
            times.round(6),
            zeek_ids(rng, count).astype(str),
            _texts(sources),
            rng.integers(49152, 65536, count),
        ),
        *(
            _texts(peers),
            ports,
            np.full(count, "tcp"),
            np.full(count, "-"),
            rng.exponential(2, count).round(6),
        ),
        *(sent, received, np.where(sent > 0, "SF", "S0")),
        *(packets[0], sent + 40 * packets[0], packets[1], received + 40 * packets[1]),
    )
    table = pa.table(list(columns), names=list(map(str, range(len(columns))))).take(np.argsort(times))
    csv.write_csv(table, log, csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none"))


def _texts(addresses):
    octets = (pa.array(addresses >> shift & 255).cast(pa.string()) for shift in (24, 16, 8, 0))
    return compute.binary_join_element_wise(*octets, ".")
