"""The kinds of protocol event, one a file. Those listed here are read, shipped, kept and searched."""

from oddflow.events.protocols.base import ProtocolEvents
from oddflow.events.protocols.dns import Dns
from oddflow.events.protocols.tls import Tls

PROTOCOLS: tuple[type[ProtocolEvents], ...] = (Dns, Tls)
