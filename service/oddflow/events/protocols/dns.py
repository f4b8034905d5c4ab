"""DNS queries, each with its answer."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from oddflow.data.arrays import Column
from oddflow.events.protocols.base import EARLY_SECONDS, Log, ProtocolEvents, turn_round
from oddflow.events.table import NAME, TRAITS, AddressLists, Names, Words

NO_SUCH_NAME = "nxdomain"
_PORTS = (53, 5353, 5355)


class Query(NamedTuple):
    """One row, in plain values."""

    start: float
    src_ip: str
    dst_ip: str
    name: str
    answers: tuple[str, ...] = ()
    rcode: str = "noerror"
    id: str = ""
    dst_port: int = 53


@dataclass(slots=True)
class Dns(ProtocolEvents):
    kind = "dns"
    lead_seconds = EARLY_SECONDS
    told_by = ("name", "type", "rcode")
    helps = "peers' names, tunnels and generated names"
    annotations: ClassVar = {"traits": TRAITS, "domain": NAME}  # the registered one, of a home host's query
    logs: ClassVar = {
        "zeek": Log(
            "dns",
            {
                "name": ("query",),
                "type": ("qtype_name",),
                "rcode": ("rcode_name", "rcode"),
                "answers": ("answers",),
            },
        ),
        # A query is read from its answer, which repeats the name.
        "suricata": Log(
            "dns",
            {
                "name": ("dns.rrname", "dns.queries"),
                "type": ("dns.rrtype",),
                "rcode": ("dns.rcode",),
                "answers": ("dns.answers", "dns.grouped", "dns.rdata"),
                "message": ("dns.type",),
            },
            {"dns.type": ("answer", "response")},
        ),
        "ecs": Log(
            "dns",
            {
                "name": ("dns.question.name", "dns.query.name", "zeek.dns.query"),
                "type": ("dns.question.type",),
                "rcode": ("dns.response_code", "dns.response.code_name"),
                "answers": ("dns.resolved_ip", "zeek.dns.answers"),
                "message": ("dns.type",),
            },
        ),
    }

    name: Names
    type: Words
    rcode: Words
    answers: AddressLists

    @classmethod
    def from_log(cls, columns: dict[str, Column]) -> Self:
        """Suricata's version 2 logs an answer from the client's side, and version 3 from the resolver's."""
        columns["rcode"] = np.where(columns["rcode"] == "3", NO_SUCH_NAME, columns["rcode"])
        if "message" in columns:
            from_server, to_server = (np.isin(columns[port], _PORTS) for port in ("src_port", "dst_port"))
            turned = np.where(from_server == to_server, columns["message"] == "response", from_server)
            turn_round(columns, turned)
        return cls.filled(**columns)[columns["name"] != ""]
