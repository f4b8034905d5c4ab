"""Calls of Windows's remote procedures, in Zeek's names."""

import re
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from oddflow.data.arrays import Column
from oddflow.events.protocols.base import Log, ProtocolEvents
from oddflow.events.table import Texts, mapped

# Suricata gives an interface's UUID, or its pipe, and the number of the operation.
_ENDPOINTS = {
    "367abb81-9844-35f1-ad32-98f038001003": "svcctl",
    "1ff70682-0a51-30e8-076d-740be8cee98b": "atsvc",
    "86d35949-83c9-4044-b424-db363231fd0c": "ITaskSchedulerService",
    "9556dc99-828c-11cf-a37e-00aa003240c7": "IWbemServices",
    "e3514235-4b06-11d1-ab04-00c04fc2dcd2": "drsuapi",
}
_OPERATIONS = {
    "svcctl": {
        11: "ChangeServiceConfigW", 12: "CreateServiceW", 19: "StartServiceW", 23: "ChangeServiceConfigA",
        24: "CreateServiceA", 31: "StartServiceA", 44: "CreateServiceWOW64A", 45: "CreateServiceWOW64W",
    },
    "atsvc": {0: "NetrJobAdd"},
    "ITaskSchedulerService": {1: "SchRpcRegisterTask", 12: "SchRpcRun"},
    "IWbemServices": {24: "ExecMethod", 25: "ExecMethodAsync"},
    "drsuapi": {0: "DRSBind", 1: "DRSUnbind", 3: "DRSGetNCChanges", 12: "DRSCrackNames"},
}  # fmt: skip
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@dataclass(slots=True)
class DceRpc(ProtocolEvents):
    kind = "dce_rpc"
    told_by = ("endpoint", "operation")
    helps = "programs started on other hosts, and DCSync"
    logs: ClassVar = {
        "zeek": Log("dce_rpc", {"endpoint": ("endpoint",), "operation": ("operation",)}),
        "suricata": Log(
            "dcerpc",
            {
                "number": ("dcerpc.req.opnum", "smb.dcerpc.opnum"),
                "interface": ("dcerpc.interfaces", "smb.dcerpc.interfaces", "smb.filename"),
            },
            other_names=("smb",),
        ),
        "ecs": Log(
            "dce_rpc",
            {
                "endpoint": ("zeek.dce_rpc.endpoint", "dce_rpc.endpoint"),
                "operation": ("zeek.dce_rpc.operation", "dce_rpc.operation"),
            },
        ),
    }

    endpoint: Texts
    operation: Texts

    @classmethod
    def from_log(cls, columns: dict[str, Column]) -> Self:
        if "number" in columns:
            columns["endpoint"] = endpoints = mapped(_endpoint, columns["interface"])
            calls = zip(endpoints.tolist(), columns["number"].tolist(), strict=True)
            columns["operation"] = np.array([_operation(*call) for call in calls], object)
        return cls.filled(**columns)


def _endpoint(interface: str) -> str:
    named = uuid[0] if (uuid := _UUID.search(interface)) else interface.rpartition("\\")[2]
    return _ENDPOINTS.get(named, named)


def _operation(endpoint: str, number: str) -> str:
    return _OPERATIONS.get(endpoint, {}).get(int(number), number) if number.isdecimal() else number
