"""DNS queries and TLS server names, from Zeek's rows and Suricata's events."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from oddflow.data.addresses import pack
from oddflow.data.flows import NameEvent
from oddflow.sources.sensors.parser import epoch_seconds


def zeek_name(row: Mapping[str, Any]) -> NameEvent | None:
    with suppress(KeyError, ValueError):
        time = epoch_seconds(row["ts"]) if ":" in str(row["ts"]) else float(row["ts"])
        client, server, uid = row["orig_h"], row["resp_h"], row.get("uid", "")
        if "server_name" in row:
            return NameEvent(time, "tls", client, server, row["server_name"].lower(), (server,), id=uid)
        answers = row.get("answers", ())
        answers = _addresses(answers.split(",") if isinstance(answers, str) else answers)
        return NameEvent(
            time,
            "dns",
            client,
            server,
            row["query"].lower(),
            answers,
            row.get("rcode_name") == "NXDOMAIN",
            uid,
        )
    return None


def suricata_name(line: str) -> NameEvent | None:
    event = msgspec.json.decode(line)
    with suppress(KeyError, ValueError):
        time, client, server = epoch_seconds(event["timestamp"]), event["src_ip"], event["dest_ip"]
        if event["event_type"] == "tls":
            return NameEvent(time, "tls", client, server, event["tls"]["sni"].lower(), (server,))
        dns = event["dns"]
        if dns["type"] in ("answer", "response"):
            if event["src_port"] == 53:
                client, server = server, client
            name = dns.get("queries", [dns])[0]["rrname"].lower()
            answers = _addresses(str(answer.get("rdata")) for answer in dns.get("answers", ()))
            return NameEvent(time, "dns", client, server, name, answers, dns["rcode"] == "NXDOMAIN")
    return None


def _addresses(answers: Iterable[str]) -> tuple[str, ...]:
    found = []
    for answer in answers:
        with suppress(ValueError):
            pack(answer)
            found.append(answer)
    return tuple(found)
