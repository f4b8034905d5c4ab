"""Incidents and labels as the API shows them."""

import datetime
from collections import Counter
from collections.abc import Sequence
from typing import Literal

import msgspec

from oddflow.data.examples import Example
from oddflow.data.incidents import Status
from oddflow.data.verdicts import Explanation, Reason, Ruling
from oddflow.triage.groups import HeldGroup
from oddflow.triage.items import Label

SHOWN_ADDRESSES = 10


class Address(msgspec.Struct):
    address: str
    field: str
    records: int


class IncidentView(msgspec.Struct):
    """Similar suspicious records. An audit sample is one random record, shown without its verdict."""

    id: str
    incident: str  # the same, under the name that verdicts and feedback use
    kind: Literal["alert", "near-miss", "audit"]
    status: Status
    feedback: str | None
    synthetic: bool
    records: int
    alerts: int
    suppressed: int
    first_seen: datetime.datetime
    last_seen: datetime.datetime
    addresses: list[Address]
    example: Example
    score: float | None = None
    p_value: float | None = None
    family: str | None = None
    reasons: list[Reason] | None = None


class LabelView(msgspec.Struct):
    """`suppressed` counts the alerts that the label silenced, in the incidents still held."""

    id: str
    label: Ruling
    incident: str | None
    author: str | None
    scope: tuple[str, ...]
    created: datetime.datetime
    expires: datetime.datetime | None
    undone: datetime.datetime | None
    in_force: bool
    suppressed: int
    example: Example


class IncidentPage(msgspec.Struct):
    items: list[IncidentView]
    total: int


class LabelPage(msgspec.Struct):
    items: list[LabelView]
    total: int


def incident_view(live: HeldGroup, explanation: Explanation | None) -> IncidentView:
    incident, tally = live.incident, live.tally
    commonest = Counter(tally.addresses).most_common(SHOWN_ADDRESSES)
    return IncidentView(
        incident.id,
        incident.id,
        "audit" if incident.draw else "alert" if live.has_alerted else "near-miss",
        live.status,
        live.label.id if live.label else None,
        incident.example.synthetic,
        tally.records,
        tally.alerts,
        tally.suppressed,
        _moment(tally.first_seen),
        _moment(tally.last_seen),
        [Address(*key.partition(" ")[::2], records) for key, records in commonest],
        incident.example,
        *(explanation if explanation and not incident.draw else ()),
    )


def label_views(
    labels: Sequence[Label], in_force: Sequence[Label], lives: Sequence[HeldGroup]
) -> list[LabelView]:
    current, suppressed = {label.id for label in in_force}, Counter[str]()
    for live in lives:
        if live.label:
            suppressed[live.label.id] += live.tally.suppressed
    return [
        LabelView(
            label.id,
            label.label,
            label.incident,
            label.author,
            label.scope,
            _moment(label.created),
            _moment(label.expires) if label.expires else None,
            _moment(label.undone) if label.undone else None,
            label.id in current,
            suppressed[label.id],
            label.example,
        )
        for label in labels
    ]


def _moment(seconds: float) -> datetime.datetime:
    return datetime.datetime.fromtimestamp(seconds, datetime.UTC)
