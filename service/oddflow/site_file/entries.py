"""The entries of a site file, and what each role is for."""

import datetime
import re
from typing import NamedTuple

import msgspec

from oddflow.data.incidents import Behaviour, Direction
from oddflow.data.words import count
from oddflow.features.ports import DNS_PORT, FILE_SHARING_PORTS, WEB_PORTS

DOMAIN = r"(?:[a-z0-9_-]+\.)+[a-z][a-z0-9-]*"
NAME = re.compile(rf"(?:\*\.)?{DOMAIN}")  # of a peer


class Excuse(NamedTuple):
    doings: tuple[str, ...]  # behaviours, or techniques where only some of a behaviour is meant
    directions: tuple[Direction, ...] = ("internal",)
    ports: tuple[int, ...] = ()  # none: any
    term: str | None = None  # that the evidence must have


_SCANNING, POLLING = ("sweep", "port-scan"), ("beacon", "long-connection")
_SESSIONS, _SPRAYING = ("lateral-movement", "many-sessions"), "T1110.003"
_OF_PROBES = "many-sessions", _SPRAYING, "sensor-alert", "odd-connections", "background-scanning"
_BROWSING = Excuse(("sweep",), ("outbound",), WEB_PORTS)
# Inbound, the role is that of the outside peer.
ROLES: dict[str, tuple[Excuse, ...]] = {
    "scanner": (
        Excuse(_SCANNING, ("outbound",)),
        Excuse((*_SCANNING, *_OF_PROBES), ("internal", "inbound")),
        Excuse(_SESSIONS, ports=FILE_SHARING_PORTS),
        Excuse(_SESSIONS, term="it visits many"),
    ),
    "backup": (Excuse(("bulk-read", "long-connection")), Excuse(_SESSIONS, ports=FILE_SHARING_PORTS)),
    "monitor": (Excuse(("sweep", "icmp-flood", *POLLING), ("internal", "inbound")),),
    "admin": (Excuse((*_SESSIONS, "remote-execution"), ("internal", "inbound")),),
    "proxy": (_BROWSING,),
    "nat": (_BROWSING,),
    "resolver": (Excuse(("sweep", *POLLING), ("internal", "outbound"), (DNS_PORT, 853)),),
    "domain-controller": (Excuse(("dcsync", "directory-dump", *POLLING)),),
    "server": (Excuse(POLLING),),
}


class Host(msgspec.Struct, frozen=True, omit_defaults=True):
    address: str  # or a block
    name: str | None = None
    roles: tuple[str, ...] = ()


class Allow(msgspec.Struct, frozen=True, omit_defaults=True):
    """What is left empty is not limited."""

    host: tuple[str, ...] = ()  # addresses or blocks
    peer: tuple[str, ...] = ()  # these, names, or `*.` and a domain
    port: tuple[int, ...] = ()
    behaviours: tuple[Behaviour, ...] = ()
    note: str | None = None
    expires: datetime.datetime | None = None


class Entries(msgspec.Struct, frozen=True):
    home: tuple[str, ...] = ()
    indicators: tuple[str, ...] = ()  # files
    hosts: tuple[Host, ...] = ()
    allow: tuple[Allow, ...] = ()

    def in_force(self, now: float) -> "Entries":
        allow = tuple(each for each in self.allow if not each.expires or now < each.expires.timestamp())
        return msgspec.structs.replace(self, allow=allow)

    def notes(self, now: float) -> list[str]:
        expired = len(self.allow) - len(self.in_force(now).allow)
        return [f"{count(expired, 'allow entry has', 'allow entries have')} expired."] * bool(expired)
