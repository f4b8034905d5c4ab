"""Prints the flows of a packet capture, and a row for each name, in the columns of `mappings.capture`.

It runs as a program of its own, because NFStream forks, and pins the process that calls it to one core.
"""

import re
import sys
from typing import Any

_FLAG_NAMES = ("fin", "syn", "rst", "psh", "ack")  # from the lowest bit up
_PAYLOAD_ONLY = 3  # NFStream's accounting mode
_IDLE_SECONDS = 15  # stitching joins the slices, and parts connections that use the same ports again
_DISSECTED = 20  # packets of a flow, as is NFStream's default
_ICMP, _ICMP6, _DNS_PORT = 1, 58, 53
_UNKNOWN_TYPE = 255, 255
_NAME = re.compile(r"([\w.*+=/-]*[a-z][\w-]*)\.?(?::\d+)?", re.ASCII)  # not an address, as HTTP's Host may be
_NAMING = {"TLS", "DTLS", "QUIC", "HTTP"}


def _flows(path: str, **options: Any) -> Any:
    from nfstream import NFStreamer

    # As a list, the path is never taken for an interface.
    return NFStreamer([path], idle_timeout=_IDLE_SECONDS, n_meters=1, **options)


def _sent(flow: Any, way: str) -> tuple[int, int, int]:
    flags = sum(bool(getattr(flow, f"{way}_{name}_packets")) << bit for bit, name in enumerate(_FLAG_NAMES))
    return getattr(flow, f"{way}_packets"), getattr(flow, f"{way}_bytes"), flags


def _beginning(flow: Any) -> tuple[float, str, str]:
    return flow.bidirectional_first_seen_ms / 1000, flow.src_ip, flow.dst_ip


def _icmp_types(path: str) -> dict[tuple[float, str, str], tuple[int, int]]:
    """Of each flow's first packet. That takes a plugin, which is too slow to run on all the traffic."""
    from nfstream import NFPlugin

    class Typing(NFPlugin):  # type: ignore[misc]
        def on_init(self, packet: Any, flow: Any) -> None:
            header = 4 * (packet.ip_packet[0] & 15) if packet.ip_version == 4 else 40
            is_next = packet.ip_version == 4 or packet.ip_packet[6] == _ICMP6
            flow.udps.icmp = tuple(packet.ip_packet[header : header + 2]) if is_next else ()

    for chosen in ("icmp or icmp6 or (vlan and (icmp or icmp6))", "icmp or icmp6"):
        try:
            flows = _flows(path, n_dissections=0, bpf_filter=chosen, udps=Typing())
            return {_beginning(flow): flow.udps.icmp for flow in flows if len(flow.udps.icmp) == 2}
        except ValueError:  # not every kind of link can have VLANs
            continue
    return {}


def _print(*cells: Any) -> None:
    print(",".join(map(str, cells)))


def _print_name(flow: Any) -> None:
    if not (name := _NAME.fullmatch(flow.requested_server_name.lower())):
        return
    ends, start = [(flow.src_ip, flow.src_port), (flow.dst_ip, flow.dst_port)], _beginning(flow)[0]
    application = flow.application_name.partition(".")[0]
    if application == "DNS":
        client, server = ends[::-1] if flow.src_port == _DNS_PORT != flow.dst_port else ends
        _print(start, *client, *server, *[""] * 8, name[1], "")
    elif application in _NAMING:
        _print(start, *ends[0], *ends[1], *[""] * 8, "", name[1])


def main(path: str, has_names: bool) -> None:
    icmp = []
    for flow in _flows(
        path, accounting_mode=_PAYLOAD_ONLY, n_dissections=_DISSECTED * has_names, statistical_analysis=True
    ):
        start, source, destination = _beginning(flow)
        end = flow.bidirectional_last_seen_ms / 1000
        rest = end, flow.protocol, *_sent(flow, "src2dst"), *_sent(flow, "dst2src"), "", ""
        if flow.protocol in (_ICMP, _ICMP6):
            icmp.append((start, source, destination, rest))
            continue
        _print(start, source, flow.src_port, destination, flow.dst_port, *rest)
        if has_names:
            _print_name(flow)
    types = _icmp_types(path) if icmp else {}
    for start, source, destination, rest in icmp:
        kind, code = types.get((start, source, destination), _UNKNOWN_TYPE)
        _print(start, source, kind, destination, code, *rest)


if __name__ == "__main__":
    try:
        main(sys.argv[1], "--names" in sys.argv[2:])
    except ValueError as error:
        sys.exit(str(error))
