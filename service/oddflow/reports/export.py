"""Incidents for other programs: CSV that is safe in a spreadsheet, and Elastic Common Schema."""

import csv
import io
from collections.abc import Iterable
from typing import Any

import msgspec

from oddflow.data.addresses import is_address
from oddflow.data.incidents import Incident
from oddflow.data.words import visible

COLUMNS = (
    *("id", "severity", "notify", "status", "host", "behaviours", "peers", "ports"),
    *("first_seen", "last_seen", "records", "summary", "record_ids"),
    *("case", "host_name", "users", "quieted"),
)
ECS_VERSION = "8.11.0"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def inert(text: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return visible(f"'{text}" if text.lstrip(" ").startswith(_FORMULA_STARTS) else text)


def as_json_lines(incidents: Iterable[Incident]) -> bytes:
    return msgspec.json.Encoder().encode_lines(incidents)


def as_csv(incidents: Iterable[Incident], header: bool = True) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)  # so that no other separator splits a cell
    writer.writerows([COLUMNS] * header)
    for incident in incidents:
        writer.writerow(_cell(msgspec.to_builtins(getattr(incident, column))) for column in COLUMNS)
    return text.getvalue().encode(errors="replace")


def as_ecs(incidents: Iterable[Incident]) -> bytes:
    """JSON Lines. What ECS has no field for is under `oddflow`."""
    return msgspec.json.Encoder().encode_lines(map(_event, incidents))


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        return inert(" ".join(map(str, value)))
    if isinstance(value, bool):
        return str(value).lower()
    return inert(value) if isinstance(value, str) else value


def _event(incident: Incident) -> dict[str, Any]:
    hosts, is_inbound = [incident.host] if incident.host else [], incident.direction == "inbound"
    peers = list(filter(is_address, incident.peers))
    techniques = list(dict.fromkeys(each.technique for each in incident.evidence if each.technique))
    event = {
        "@timestamp": incident.first_seen,
        "ecs": {"version": ECS_VERSION},
        "message": incident.summary,
        "event": {
            "id": incident.id,
            "kind": "alert",
            "category": ["intrusion_detection", "network"],
            "type": ["info"],
            "module": "oddflow",
            "dataset": "oddflow.incident",
            "start": incident.first_seen,
            "end": incident.last_seen,
            "severity": round(10 * incident.severity),
            "risk_score": incident.severity,
        },
        "rule": {"name": incident.behaviours},
        "host": {"ip": hosts, "name": incident.host_name},
        "source": {"ip": peers if is_inbound else hosts},
        "destination": {"ip": hosts if is_inbound else peers, "port": incident.ports},
        "network": {"transport": incident.protocol, "direction": incident.direction},
        "related": {
            "ip": hosts + peers,
            "hosts": sorted(set(incident.names.values())),
            "user": incident.users,
        },
        "oddflow": {
            name: getattr(incident, name)
            for name in ("case", "status", "notify", "quieted", "records", "record_ids")
        },
    }
    if techniques:
        ids, names = [each.id for each in techniques], [each.name for each in techniques]
        event["threat"] = {"framework": "MITRE ATT&CK", "technique": {"id": ids, "name": names}}
    return event
