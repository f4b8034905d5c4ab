"""Many days of the site. The recordings hold only a few, so each day is one of them, varied."""

import zlib
from dataclasses import replace

import numpy as np

from benchmarks.site.attack import zeek_ids
from benchmarks.site.backgrounds import HOUR, START, background, readdressed
from oddflow.data import addresses

DAY = 24 * HOUR
KEPT_SHARE, MOVED_SHARE = 0.8, 0.15
_WEEK = "choosing", "reporting-busy", "choosing", "reporting-busy", "choosing", "reporting", "reporting"


def benign_day(number, seed=0):
    """Some outside peers are not called that day, some have an address never seen before, and sizes vary."""
    rng, flows = np.random.default_rng([seed, number]), background(_WEEK[number % 7]).flows

    def chance(purpose, address):
        return zlib.crc32(f"{purpose} {seed} {number} {address}".encode()) / 2**32

    def is_outside(address):
        return "." in address and not address.startswith(("10.1.", "169.254.", "224.", "239.", "255.", "0."))

    def moved(address):
        if not is_outside(address) or chance("moved", address) > MOVED_SHARE:
            return address
        third, fourth = divmod(int(chance("to", address) * 254 * 254), 254)
        return f"{address.rsplit('.', 2)[0]}.{third}.{fourth + 1}"

    called = [
        not is_outside(peer) or chance("kept", peer) < KEPT_SHARE for peer in addresses.to_texts(flows.dst_ip)
    ]
    flows = readdressed(flows[np.array(called)], moved)
    varied = np.where(flows.dst_port == 123, 1, rng.lognormal(0, 0.1, (2, len(flows))))
    return replace(
        flows,
        start=START + number * DAY + (flows.start - START + rng.uniform(-HOUR, HOUR)) % DAY,
        src_bytes=np.rint(flows.src_bytes * varied[0]),
        dst_bytes=np.rint(flows.dst_bytes * varied[1]),
        id=zeek_ids(rng, len(flows)),
    ).by_start()
