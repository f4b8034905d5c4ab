"""The sensor's own alerts: Suricata's signatures, and Zeek's notices."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from oddflow.data.arrays import Column
from oddflow.events.protocols.base import Log, ProtocolEvents, turn_round
from oddflow.events.table import Ports, Texts, mapped

HIGH, MEDIUM, LOW = 1, 2, 3
# Zeek gives no priority. These of its notices say that something was attacked or matched, and the rest
# inform.
_ACCUSING = (
    "Intel::",
    "Signatures::",
    "TeamCymru",
    "ATTACK::",
    "Heartbleed::",
    "CVE",
    "SSH::Password",
    "HTTP::SQL",
)
_FIRST_CLIENT_PORT = 32768


@dataclass(slots=True)
class Alerts(ProtocolEvents):
    kind = "alert"
    told_by = ("signature",)
    logs: ClassVar = {
        "zeek": Log(
            "notice",
            {
                "signature": ("note",),
                "category": ("msg",),
                "src_ip": ("id.orig_h", "src"),
                "dst_ip": ("id.resp_h", "dst", "src"),
            },
        ),
        "suricata": Log(
            "alert",
            {
                "signature": ("alert.signature",),
                "category": ("alert.category",),
                "priority": ("alert.severity",),
                "direction": ("direction",),
            },
        ),
        "ecs": Log(
            "alert",
            {
                "signature": ("suricata.eve.alert.signature", "zeek.notice.note", "notice.note", "rule.name"),
                "category": ("rule.category", "zeek.notice.msg", "notice.message"),
                "priority": ("rule.severity", "event.severity"),
            },
        ),
    }

    signature: Texts
    category: Texts
    priority: Ports  # 1 is the highest

    @classmethod
    def from_log(cls, columns: dict[str, Column]) -> Self:
        """Suricata gives the ends of the packet that matched, which may be an answer."""
        signatures, given = columns["signature"], columns.get("priority", np.uint16(0))
        said = columns.get("direction", np.full(len(signatures), ""))
        seems_answer = (columns["src_port"] < _FIRST_CLIENT_PORT) & (
            columns["dst_port"] >= _FIRST_CLIENT_PORT
        )
        seems_answer |= (columns["src_port"] < 1024) & (columns["dst_port"] >= 1024)
        turn_round(columns, np.where(said == "", seems_answer & (given > 0), said == "to_client"))
        of_notices = mapped(lambda note: MEDIUM if note.startswith(_ACCUSING) else LOW, signatures, np.uint16)
        return cls.filled(**columns | {"priority": np.where(given, given, of_notices)})
