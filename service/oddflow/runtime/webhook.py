"""New incidents, posted in Alertmanager's format."""

import asyncio
from collections.abc import Callable, Iterable
from typing import Any

import httpx
import tenacity

from oddflow.data.errors import OddflowError
from oddflow.data.records import to_json
from oddflow.runtime.logging import log
from oddflow.triage.views import IncidentView

MOST_WAITING = 1000
ALERTS_PER_POST = 100
RETRY_SECONDS = 600


def check_url(url: str) -> None:
    try:
        valid = httpx.URL(url).scheme in ("http", "https")
    except httpx.InvalidURL:
        valid = False
    if not valid:
        raise OddflowError("--webhook takes an http:// or https:// URL")


class Webhook:
    """Alertmanager's own API gets a list of alerts. Any other URL gets what Alertmanager would send it."""

    def __init__(self, url: str, on_loss: Callable[[int], None]) -> None:
        self._url, self._on_loss = url, on_loss
        self._waiting: asyncio.Queue[dict[str, Any]] = asyncio.Queue(MOST_WAITING)

    def announce(self, incidents: Iterable[IncidentView]) -> None:
        for incident in incidents:
            if self._waiting.full():
                self._on_loss(1)
            else:
                self._waiting.put_nowait(_alert(incident))

    async def run(self) -> None:
        async with httpx.AsyncClient(timeout=10, headers={"content-type": "application/json"}) as client:
            while True:
                alerts = [await self._waiting.get()]
                alerts += [
                    self._waiting.get_nowait() for _ in range(min(self._waiting.qsize(), ALERTS_PER_POST - 1))
                ]
                try:
                    await self._post(client, alerts)
                except httpx.HTTPError as error:
                    status = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else None
                    log.error(
                        "webhook failed", incidents=len(alerts), cause=type(error).__name__, status=status
                    )
                    self._on_loss(len(alerts))
                for _ in alerts:
                    self._waiting.task_done()

    async def drain(self) -> None:
        await self._waiting.join()

    @tenacity.retry(
        retry=tenacity.retry_if_exception(lambda error: _may_pass(error)),
        wait=tenacity.wait_exponential(0.25, max=30),
        stop=tenacity.stop_after_delay(RETRY_SECONDS),
        reraise=True,
    )
    async def _post(self, client: httpx.AsyncClient, alerts: list[dict[str, Any]]) -> None:
        to_alertmanager = httpx.URL(self._url).path.endswith("/api/v2/alerts")
        response = await client.post(
            self._url, content=to_json(alerts if to_alertmanager else _notification(alerts))
        )
        response.raise_for_status()


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.is_server_error or error.response.status_code in (408, 429)
    return isinstance(error, httpx.TransportError)


def _alert(incident: IncidentView) -> dict[str, Any]:
    family = incident.family or "unknown"
    why = "; ".join(
        f"{each.feature} is {each.value}, expected {each.expected}" for each in incident.reasons or ()
    )
    return {
        "labels": {
            "alertname": "OddflowIncident",
            "incident": incident.id,
            "family": family,
            "severity": "info" if incident.synthetic else "warning",
            "synthetic": str(incident.synthetic).lower(),
        },
        "annotations": {
            "summary": f"New incident, family {family}; alerts so far: {incident.alerts}",
            "description": why,
            "addresses": ", ".join(each.address for each in incident.addresses),
        },
        "startsAt": incident.first_seen,
    }


def _notification(alerts: list[dict[str, Any]]) -> dict[str, Any]:
    group = {"alertname": "OddflowIncident"}
    firing = {"status": "firing", "endsAt": "0001-01-01T00:00:00Z", "generatorURL": ""}
    return {
        "version": "4",
        "groupKey": '{}:{alertname="OddflowIncident"}',
        "truncatedAlerts": 0,
        "status": "firing",
        "receiver": "oddflow",
        "groupLabels": group,
        "commonLabels": group,
        "commonAnnotations": {},
        "externalURL": "",
        "alerts": [{**alert, **firing, "fingerprint": alert["labels"]["incident"][2:]} for alert in alerts],
    }
