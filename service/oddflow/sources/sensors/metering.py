"""Prints the flows of a packet capture, in the columns of `mappings.capture`.

It runs as a program of its own, because NFStream forks, and pins the process that calls it to one core.
"""

import sys
from typing import Any

_FLAG_NAMES = ("fin", "syn", "rst", "psh", "ack")  # from the lowest bit up
_PAYLOAD_ONLY = 3  # NFStream's accounting mode
_IDLE_SECONDS = 15  # stitching joins the slices, and parts connections that use the same ports again


def _sent(flow: Any, way: str) -> tuple[int, int, int]:
    flags = sum(bool(getattr(flow, f"{way}_{name}_packets")) << bit for bit, name in enumerate(_FLAG_NAMES))
    return getattr(flow, f"{way}_packets"), getattr(flow, f"{way}_bytes"), flags


def main(path: str) -> None:
    from nfstream import NFStreamer

    flows = NFStreamer(
        [path],  # as a list, it is never taken for an interface
        idle_timeout=_IDLE_SECONDS,
        accounting_mode=_PAYLOAD_ONLY,
        n_dissections=0,
        statistical_analysis=True,
        n_meters=1,
    )
    for flow in flows:
        times = flow.bidirectional_first_seen_ms / 1000, flow.bidirectional_last_seen_ms / 1000
        ends = flow.src_ip, flow.src_port, flow.dst_ip, flow.dst_port, flow.protocol
        print(",".join(map(str, (*times, *ends, *_sent(flow, "src2dst"), *_sent(flow, "dst2src")))))


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except ValueError as error:
        sys.exit(str(error))
