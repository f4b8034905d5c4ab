"""KDD's service names, from the port or the ICMP type. Sensors name a service only if they decoded it."""

from functools import cache, lru_cache

import numpy as np

from oddflow.data import addresses
from oddflow.data.arrays import Ints
from oddflow.events.flows import ICMP, TCP, UDP, Flows

_TCP = {
    5: "rje", 7: "echo", 9: "discard", 11: "systat", 13: "daytime", 15: "netstat", 20: "ftp_data",
    21: "ftp", 22: "ssh", 23: "telnet", 25: "smtp", 37: "time", 42: "name", 43: "whois", 53: "domain",
    57: "mtp", 66: "sql_net", 70: "gopher", 77: "rje", 79: "finger", 80: "http", 84: "ctf", 95: "supdup",
    101: "hostnames", 102: "iso_tsap", 105: "csnet_ns", 109: "pop_2", 110: "pop_3", 111: "sunrpc",
    113: "auth", 117: "uucp_path", 119: "nntp", 137: "netbios_ns", 138: "netbios_dgm", 139: "netbios_ssn",
    143: "imap4", 150: "sql_net", 175: "vmnet", 179: "bgp", 194: "irc", 210: "z39_50", 245: "link",
    389: "ldap", 433: "nnsp", 443: "http_443", 512: "exec", 513: "login", 514: "shell", 515: "printer",
    520: "efs", 530: "courier", 540: "uucp", 543: "klogin", 544: "kshell", 2784: "http_2784", 5190: "aol",
    6667: "irc", 8001: "http_8001",
    **dict.fromkeys(range(71, 75), "remote_job"),
    **dict.fromkeys(range(6000, 6064), "x11"),
}  # fmt: skip
_UDP = {53: "domain_u", 69: "tftp_u", 123: "ntp_u"}
_ICMP = {0: "ecr_i", 5: "red_i", 8: "eco_i", 11: "tim_i"}
_ICMP6 = {3: "tim_i", 128: "eco_i", 129: "ecr_i", 137: "red_i"}
_UNREACHABLE = {(3, 1): "urh_i", (3, 3): "urp_i"}
_UNREACHABLE6 = {(1, 3): "urh_i", (1, 4): "urp_i"}
_FIRST_PRIVATE_PORT = 49152


SERVICES = tuple(
    sorted(
        {"other", "private", "oth_i"}.union(*(names.values() for names in (_TCP, _UDP, _ICMP, _UNREACHABLE)))
    )
)


def services_of(flows: Flows) -> Ints:
    """Each flow's index into SERVICES."""
    protocol, port = flows.protocol, flows.dst_port
    services: Ints = _by_port()[(protocol == TCP) + 2 * (protocol == UDP), port]
    services[(protocol == TCP) & (flows.src_port == 20)] = SERVICES.index("ftp_data")
    icmp = np.flatnonzero(protocol == ICMP)
    is_ipv4 = addresses.is_ipv4(flows.dst_ip[icmp])
    services[icmp] = list(
        map(_icmp_service, is_ipv4.tolist(), flows.src_port[icmp].tolist(), port[icmp].tolist())
    )
    return services


@cache
def _by_port() -> Ints:
    """A row each for other protocols, TCP and UDP."""
    table = np.full((3, 1 << 16), SERVICES.index("other"), np.int64)
    table[1:, _FIRST_PRIVATE_PORT:] = SERVICES.index("private")
    for row, names in zip(table[1:], (_TCP, _UDP), strict=True):
        row[list(names)] = list(map(SERVICES.index, names.values()))
    return table


@lru_cache(maxsize=1024)
def _icmp_service(is_ipv4: bool, kind: int, code: int) -> int:
    types, unreachable = (_ICMP, _UNREACHABLE) if is_ipv4 else (_ICMP6, _UNREACHABLE6)
    return SERVICES.index(types.get(kind) or unreachable.get((kind, code), "oth_i"))
