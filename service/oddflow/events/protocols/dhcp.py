"""DHCP leases. The source is the address that was leased."""

import re
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from oddflow.data import addresses
from oddflow.data.arrays import Column
from oddflow.events.protocols.base import Log, ProtocolEvents
from oddflow.events.table import Amounts, Texts, Words, mapped


@dataclass(slots=True)
class Dhcp(ProtocolEvents):
    kind = "dhcp"
    lead_seconds = 10  # a machine's first flows, and their names, must find it there
    told_by = ("mac",)
    has_ends = False
    helps = "machines that change their address"
    logs: ClassVar = {
        "zeek": Log(
            "dhcp",
            {
                "mac": ("mac",),
                "src_ip": ("assigned_addr", "assigned_ip", "client_addr"),
                "dst_ip": ("server_addr", "id.resp_h"),
                "host_name": ("host_name", "client_fqdn"),
                "lease_seconds": ("lease_time",),
                "messages": ("msg_types",),
            },
        ),
        "suricata": Log(
            "dhcp",
            {
                "mac": ("dhcp.client_mac",),
                "src_ip": ("dhcp.assigned_ip",),
                "dst_ip": ("src_ip",),
                "host_name": ("dhcp.hostname",),
                "lease_seconds": ("dhcp.lease_time",),
                "messages": ("dhcp.dhcp_type",),
            },
        ),
        "ecs": Log(
            "dhcp",
            {
                "src_ip": ("zeek.dhcp.address.assigned", "dhcpv4.assigned_ip", "dhcp.assigned_ip"),
                "mac": ("zeek.dhcp.address.mac", "dhcpv4.client_mac", "host.mac"),
                "dst_ip": ("zeek.dhcp.address.server", "server.ip"),
                "host_name": ("zeek.dhcp.hostname", "dhcpv4.option.hostname"),
                "lease_seconds": ("zeek.dhcp.lease_time", "dhcp.lease_time"),
                "messages": ("zeek.dhcp.msg.types", "dhcpv4.option.message_type", "dhcp.message_types"),
            },
        ),
    }

    mac: Words
    host_name: Texts
    lease_seconds: Amounts

    @classmethod
    def from_log(cls, columns: dict[str, Column]) -> Self:
        """An offer, or a request that was refused, leases nothing. It may still name its machine."""
        columns["mac"] = mapped(_spelled, columns["mac"])
        is_leased = mapped(_is_lease, columns["messages"], bool) & ~addresses.among(
            columns["src_ip"], ["0.0.0.0"]
        )
        columns["src_ip"] = np.where(is_leased[:, None], columns["src_ip"], np.uint64(0))
        return cls.filled(**columns)[columns["mac"] != ""]


def _is_lease(messages: str) -> bool:
    return not messages or "ack" in messages or "inform" in messages


def _spelled(mac: str) -> str:
    digits = re.sub(r"[^0-9a-f]", "", mac)
    return ":".join(re.findall("..", digits)) if len(digits) == 12 and int(digits, 16) else ""
