"""A case in Alertmanager's formats. It comes with its most severe incident."""

from typing import Any, NamedTuple

import msgspec

from oddflow.data.cases import Case
from oddflow.data.incidents import moment
from oddflow.triage.views import IncidentView

_NAME = {"alertname": "OddflowIncident"}


class Alert(NamedTuple):
    case: Case
    incident: IncidentView
    stage: int  # it grows with each notification of the case


def identity(alert: Alert) -> dict[str, str]:
    """The labels. Alertmanager tells alerts apart by them, so they are kept as they were sent."""
    incident = alert.incident
    return {
        **_NAME,
        "case": alert.case.id,
        "stage": str(alert.stage),
        "incident": incident.id,
        "family": incident.family or "unknown",
        "severity": "info" if incident.synthetic else "warning",
        "synthetic": str(incident.synthetic).lower(),
        "behaviour": incident.behaviours[0],
        **({"host": incident.host} if incident.host else {}),
    }


def for_alertmanager(
    alert: Alert, labels: dict[str, str], console: str | None, queued: float, ends: float
) -> dict[str, Any]:
    """It refuses an alert that ends before it starts, as one from a log with a fast clock would."""
    starts = min(alert.case.first_seen, moment(queued))
    return {"labels": labels, **_details(alert, console), "startsAt": starts, "endsAt": moment(ends)}


def notification(alerts: list[Alert], console: str | None) -> dict[str, Any]:
    """What Alertmanager would send to a webhook, with each case and its incident in full."""
    bodies = [
        {
            "status": "firing",
            "labels": identity(alert),
            **_details(alert, console),
            "startsAt": alert.case.first_seen,
            "endsAt": "0001-01-01T00:00:00Z",
            "fingerprint": f"{alert.case.id[2:]}{alert.stage:04x}",
            "incident": msgspec.structs.replace(alert.incident, example=None),
            "case": alert.case,
        }
        for alert in alerts
    ]
    return {
        "version": "4",
        "groupKey": '{}:{alertname="OddflowIncident"}',
        "truncatedAlerts": 0,
        "status": "firing",
        "receiver": "oddflow",
        "groupLabels": _NAME,
        "commonLabels": _NAME,
        "commonAnnotations": {},
        "externalURL": console or "",
        "alerts": bodies,
    }


def _details(alert: Alert, console: str | None) -> dict[str, Any]:
    case, incident, _ = alert
    link = f"{console.rstrip('/')}/#/incidents/{incident.id}" if console else ""
    reasons = (f"{each.feature} is {each.value}, expected {each.expected}" for each in incident.reasons or ())
    addresses = [
        *(each.address for each in incident.addresses),
        *(each.address for each in case.hosts),
        *incident.peers,
    ]
    annotations = {
        "title": case.title,
        "summary": incident.summary if case.incident_count == 1 else case.summary,
        "description": "; ".join(reasons) or " ".join(each.sentence for each in incident.evidence),
        "addresses": ", ".join(dict.fromkeys(addresses)),
        "score": f"{case.severity:.1f}",
        "link": link,
    }
    return {"annotations": annotations, "generatorURL": link}
