"""An incident in Alertmanager's formats."""

from typing import Any

import msgspec

from oddflow.data.incidents import moment
from oddflow.triage.views import IncidentView

_NAME = {"alertname": "OddflowIncident"}


def identity(incident: IncidentView) -> dict[str, str]:
    """The labels. Alertmanager tells alerts apart by them, so they are kept as they were first sent."""
    return {
        **_NAME,
        "incident": incident.id,
        "family": incident.family or "unknown",
        "severity": "info" if incident.synthetic else "warning",
        "synthetic": str(incident.synthetic).lower(),
        "behaviour": incident.behaviours[0],
        **({"host": incident.host} if incident.host else {}),
    }


def for_alertmanager(
    incident: IncidentView, labels: dict[str, str], console: str | None, queued: float, ends: float
) -> dict[str, Any]:
    """It refuses an alert that ends before it starts, as one from a log with a fast clock would."""
    starts = min(incident.first_seen, moment(queued))
    return {"labels": labels, **_details(incident, console), "startsAt": starts, "endsAt": moment(ends)}


def notification(incidents: list[IncidentView], console: str | None) -> dict[str, Any]:
    """What Alertmanager would send to a webhook, with each incident in full."""
    alerts = [
        {
            "status": "firing",
            "labels": identity(incident),
            **_details(incident, console),
            "startsAt": incident.first_seen,
            "endsAt": "0001-01-01T00:00:00Z",
            "fingerprint": incident.id[2:],
            "incident": msgspec.structs.replace(incident, example=None),
        }
        for incident in incidents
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
        "alerts": alerts,
    }


def _details(incident: IncidentView, console: str | None) -> dict[str, Any]:
    link = f"{console.rstrip('/')}/#/incidents/{incident.id}" if console else ""
    reasons = (f"{each.feature} is {each.value}, expected {each.expected}" for each in incident.reasons or ())
    addresses = [*(each.address for each in incident.addresses), *incident.peers]
    annotations = {
        "summary": incident.summary,
        "description": "; ".join(reasons) or " ".join(each.sentence for each in incident.evidence),
        "addresses": ", ".join(dict.fromkeys(addresses)),
        "score": f"{incident.severity:.1f}",
        "link": link,
    }
    return {"annotations": annotations, "generatorURL": link}
