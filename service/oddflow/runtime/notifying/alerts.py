"""Notifications in Alertmanager's two formats: what it takes in, and what it sends to a webhook."""

import time
import zlib
from typing import Any

import msgspec

from oddflow.data.incidents import moment
from oddflow.runtime.notifying.messages import message_of
from oddflow.runtime.notifying.notifications import News, Notice, Notification

LIFETIME_SECONDS = 900  # of an alert that is not repeated; a restart must fit into it


def labels_of(news: News) -> dict[str, str]:
    """Alertmanager tells alerts apart by them."""
    if isinstance(news, Notice):
        return {
            "alertname": f"Oddflow{news.kind.title()}",
            "source": news.source,
            "since": news.since.isoformat(timespec="seconds"),
            "severity": "info" if news.kind == "test" else "warning",
        }
    case, incident, stage = news
    return {
        "alertname": "OddflowIncident",
        "case": case.id,
        "stage": str(stage),
        "incident": incident.id,
        "family": incident.family or "unknown",
        "severity": "info" if incident.synthetic else "warning",
        "synthetic": str(incident.synthetic).lower(),
        "behaviour": incident.behaviours[0],
        **({"host": incident.host} if incident.host else {}),
    }


def for_alertmanager(notification: Notification) -> dict[str, Any]:
    """It refuses an alert that ends before it starts, as one from a log with a fast clock would."""
    alert = _alert(notification)
    return alert | {
        "startsAt": min(alert["startsAt"], moment(notification.queued)),
        "endsAt": moment(time.time() + LIFETIME_SECONDS * (not notification.is_over)),
    }


def for_webhook(notifications: list[Notification]) -> dict[str, Any]:
    """Of some cases, each with its incident in full, or of one notice."""
    alerts = list(map(_webhook_alert, notifications))
    name = alerts[0]["labels"]["alertname"]
    return {
        "version": "4",
        "groupKey": f'{{}}:{{alertname="{name}"}}',
        "truncatedAlerts": 0,
        "status": alerts[0]["status"],
        "receiver": "oddflow",
        "groupLabels": {"alertname": name},
        "commonLabels": {"alertname": name},
        "commonAnnotations": {},
        "externalURL": notifications[0].console or "",
        "alerts": alerts,
    }


def _webhook_alert(notification: Notification) -> dict[str, Any]:
    alert = {"status": "firing", **_alert(notification), "endsAt": "0001-01-01T00:00:00Z"}
    if isinstance(news := notification.news, Notice):
        end = {"status": "resolved", "endsAt": moment(notification.queued)} if news.is_over else {}
        source = zlib.crc32(f"{news.kind} {news.source}".encode())
        return alert | end | {"fingerprint": f"{source:08x}{int(news.since.timestamp()):08x}"}
    return alert | {
        "fingerprint": f"{news.case.id[2:]}{news.stage:04x}",
        "incident": msgspec.structs.replace(news.incident, example=None),
        "case": news.case,
    }


def _alert(notification: Notification) -> dict[str, Any]:
    news, link, message = notification.news, notification.link, message_of(notification)
    return {
        "labels": notification.labels or labels_of(news),
        "annotations": _annotations(news)
        | {"message": "\n".join([message.title, *message.lines]), "link": link},
        "generatorURL": link,
        "startsAt": news.since if isinstance(news, Notice) else news.case.first_seen,
    }


def _annotations(news: News) -> dict[str, str]:
    if isinstance(news, Notice):
        return {"title": news.title, "summary": news.text}
    case, incident, _ = news
    reasons = (f"{each.feature} is {each.value}, expected {each.expected}" for each in incident.reasons or ())
    addresses = [
        *(each.address for each in incident.addresses),
        *(each.address for each in case.hosts),
        *incident.peers,
    ]
    return {
        "title": case.title,
        "summary": incident.summary if case.incident_count == 1 else case.summary,
        "description": "; ".join(reasons) or " ".join(each.sentence for each in incident.evidence),
        "addresses": ", ".join(dict.fromkeys(addresses)),
        "score": f"{case.severity:.1f}",
    }
