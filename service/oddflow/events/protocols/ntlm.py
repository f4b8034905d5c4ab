"""Logons by NTLM."""

from dataclasses import dataclass
from typing import ClassVar, Self

from oddflow.data.arrays import Column
from oddflow.events.protocols.base import Log, Outcomes, ProtocolEvents, outcomes
from oddflow.events.table import Texts, mapped


@dataclass(slots=True)
class Ntlm(ProtocolEvents):
    kind = "ntlm"
    told_by = ("user",)
    logs: ClassVar = {
        "zeek": Log(
            "ntlm",
            {
                "host_name": ("hostname",),
                "user": ("username",),
                "realm": ("domainname",),
                "result": ("success",),
            },
            signs=("domainname",),
        ),
        "suricata": Log(
            "smb",
            {
                "user": ("smb.ntlmssp.user",),
                "host_name": ("smb.ntlmssp.host",),
                "realm": ("smb.ntlmssp.domain",),
                "result": ("smb.status",),
            },
        ),
        "ecs": Log(
            "ntlm",
            {
                "user": ("zeek.ntlm.username", "ntlm.username"),
                "host_name": ("zeek.ntlm.hostname", "ntlm.hostname"),
                "realm": ("zeek.ntlm.domain", "ntlm.domainname"),
                "result": ("zeek.ntlm.success", "ntlm.success"),
            },
        ),
    }

    user: Texts
    host_name: Texts  # as the client gives it
    realm: Texts
    success: Outcomes

    @classmethod
    def from_log(cls, columns: dict[str, Column]) -> Self:
        results = mapped(lambda text: text.removeprefix("status_"), columns["result"])
        return cls.filled(**columns, success=outcomes(results))
