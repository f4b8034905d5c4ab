"""TLS handshakes that name their server."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from oddflow.data import addresses
from oddflow.data.arrays import Column
from oddflow.events.protocols.base import EARLY_SECONDS, Log, ProtocolEvents
from oddflow.events.table import Names


@dataclass(slots=True)
class Tls(ProtocolEvents):
    kind = "tls"
    lead_seconds = EARLY_SECONDS
    logs: ClassVar = {
        "zeek": Log("ssl", {"name": ("server_name",)}),
        "suricata": Log("tls", {"name": ("tls.sni",)}),
        "ecs": Log("tls", {"name": ("tls.client.server_name", "zeek.ssl.server.name", "ssl.server_name")}),
    }

    name: Names

    def namings(self) -> tuple[Column, Column]:
        return self.name, np.fromiter(zip(addresses.to_texts(self.dst_ip), strict=True), object, len(self))
