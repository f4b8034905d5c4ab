"""Requests for Kerberos tickets, each with its answer."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from oddflow.data.arrays import Column
from oddflow.events.protocols.base import Log, Outcomes, ProtocolEvents, outcomes, turn_round
from oddflow.events.table import Texts, Words, mapped

LOGON, SERVICE_TICKET = "as", "tgs"
PORT = 88


@dataclass(slots=True)
class Kerberos(ProtocolEvents):
    kind = "kerberos"
    told_by = ("type", "user", "service")
    helps = "users, and Kerberoasting"
    logs: ClassVar = {
        "zeek": Log(
            "kerberos",
            {
                "type": ("request_type",),
                "user": ("client",),
                "service": ("service",),
                "cipher": ("cipher",),
                "result": ("success",),
            },
        ),
        "suricata": Log(
            "krb5",
            {
                "type": ("krb5.failed_request", "krb5.msg_type"),
                "user": ("krb5.cname",),
                "service": ("krb5.sname",),
                "cipher": ("krb5.ticket_encryption", "krb5.encryption"),
                "message": ("krb5.msg_type",),
            },
            {"krb5.msg_type": ("krb_as_rep", "krb_tgs_rep", "krb_error")},
        ),
        "ecs": Log(
            "kerberos",
            {
                "type": ("zeek.kerberos.request_type", "kerberos.request_type"),
                "user": ("zeek.kerberos.client", "kerberos.client"),
                "service": ("zeek.kerberos.service", "kerberos.service"),
                "cipher": ("zeek.kerberos.cipher", "kerberos.ticket.cipher"),
                "result": ("zeek.kerberos.success", "kerberos.success"),
            },
        ),
    }

    type: Words
    user: Texts  # without its realm; a machine's own account ends in $
    service: Texts
    cipher: Words
    success: Outcomes

    @classmethod
    def from_log(cls, columns: dict[str, Column]) -> Self:
        turn_round(columns, columns["src_port"] == PORT)
        is_suricata = "message" in columns
        read = {
            "type": mapped(lambda text: SERVICE_TICKET if "tgs" in text else LOGON, columns["type"]),
            "user": mapped(lambda text: text.partition("/")[0].removeprefix("<empty>"), columns["user"]),
            "success": (columns["message"] != "krb_error").astype(np.int8)
            if is_suricata
            else outcomes(columns["result"]),
        }
        return cls.filled(**columns | read)
