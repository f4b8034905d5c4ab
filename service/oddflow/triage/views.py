"""Incidents, cases, hosts and labels as the API shows them."""

import datetime
import time
from collections import Counter
from collections.abc import Sequence
from typing import Literal, TypeAlias

import msgspec

from oddflow.data.addresses import is_address
from oddflow.data.cases import Case
from oddflow.data.context import address_fields
from oddflow.data.examples import Example
from oddflow.data.incidents import Behaviour, Incident, moment
from oddflow.data.verdicts import Explanation, Reason, Ruling
from oddflow.triage.findings import SHOWN
from oddflow.triage.groups import GroupUpdate, Kind
from oddflow.triage.labels import Cover, Label, about_label
from oddflow.triage.reasons import reasons_in_words

_MOST_REASONS = 2  # in a summary

LabelState: TypeAlias = Literal["in-force", "undone", "expired", "lapsed", "replaced"]


class Address(msgspec.Struct):
    address: str
    field: str
    records: int


class Covers(msgspec.Struct):
    """What is empty or null is not limited."""

    hosts: tuple[str, ...]
    peers: tuple[str, ...]
    ports: tuple[int, ...]
    protocol: str | None
    service: str | None
    behaviours: tuple[Behaviour, ...]


class LabelView(msgspec.Struct):
    """It has silenced `suppressed` alerts and caused `raised` ones, and now rules `incidents`.

    The first label of a ruling on a case counts for those that are `part_of` it, and is undone with them.
    """

    id: str
    label: Ruling
    incident: str | None
    case: str | None
    peer: str | None
    part_of: str | None
    indicators: tuple[str, ...]
    author: str | None
    note: str | None
    scope: tuple[str, ...]
    covers: Covers
    summary: str
    audit: bool
    created: datetime.datetime
    expires: datetime.datetime | None
    undone: datetime.datetime | None
    lapsed: datetime.datetime | None
    state: LabelState
    in_force: bool
    suppressed: int
    raised: int
    incidents: int
    example: Example | None


class IncidentView(Incident, kw_only=True):
    """One host doing one thing, or alike records. An audit sample is shown without its verdict."""

    incident: str  # the id, under the name that verdicts and feedback use
    kind: Kind = "alert"
    feedback: str | None = None
    synthetic: bool = False
    alerts: int = 0
    suppressed: int = 0
    addresses: Sequence[Address] = ()
    example: Example | None = None
    score: float | None = None
    p_value: float | None = None
    family: str | None = None
    reasons: list[Reason] | None = None
    reopened: str | None = None
    rulings: Sequence[LabelView] = ()


class IncidentPage(msgspec.Struct):
    items: list[IncidentView]
    total: int


class CasePage(msgspec.Struct):
    items: list[Case]
    total: int


class LabelPage(msgspec.Struct):
    items: list[LabelView]
    total: int


class Preview(IncidentPage):
    """The stored incidents that a label would rule, the most severe first. `partial`: there may be more.

    Of them, `reversed` are ruled otherwise now. Beside them, `kept` are covered but stay ruled otherwise, and
    `reopened` would lose the label that this one replaces.
    """

    covers: Covers
    summary: str
    indicators: list[str]
    open: int
    records: int
    reversed: int
    kept: int
    reopened: int
    partial: bool


def incident_view(
    incident: Incident, total: GroupUpdate | None, explanation: Explanation | None
) -> IncidentView:
    view = IncidentView(**msgspec.structs.asdict(incident), incident=incident.id)
    if total is None:
        sides = ("dst_ip", "src_ip") if incident.direction == "inbound" else ("src_ip", "dst_ip")
        ends = (
            incident.host,
            incident.peers[0] if max(incident.peer_count, len(incident.peers)) == 1 else None,
        )
        view.addresses = [
            Address(end, side, incident.records)
            for end, side in zip(ends, sides, strict=True)
            if end and is_address(end)
        ]
        return view
    group, tally = total.group, total.tally
    view.kind, view.synthetic, view.example = total.kind, group.example.synthetic, group.example
    view.alerts, view.suppressed, view.addresses = tally.alerts, tally.suppressed, _addresses(total)
    if explanation and not group.draw:
        view.score, view.p_value, view.family, view.reasons = explanation
        view.summary = " ".join(
            [view.summary, *reasons_in_words(explanation.reasons[:_MOST_REASONS], group.example)]
        )
    return view


def label_view(label: Label, is_in_force: bool, overturned: int, incidents: int) -> LabelView:
    return LabelView(
        id=label.id,
        label=label.label,
        incident=label.incident,
        case=label.case,
        peer=label.peer,
        part_of=label.part_of,
        indicators=label.indicators,
        author=label.author,
        note=label.note,
        scope=label.scope,
        covers=covers_view(label.cover),
        summary=about_label(label),
        audit=bool(label.draw),
        created=moment(label.created),
        expires=moment(label.expires) if label.expires else None,
        undone=moment(label.undone) if label.undone else None,
        lapsed=moment(label.lapsed) if label.lapsed else None,
        state="in-force" if is_in_force else _why_not_in_force(label),
        in_force=is_in_force,
        suppressed=overturned * (label.label == "normal"),
        raised=overturned * (label.label == "attack"),
        incidents=incidents,
        example=label.example,
    )


def covers_view(cover: Cover) -> Covers:
    hosts = cover.hosts or cover.either
    return Covers(hosts, cover.peers, cover.ports, cover.protocol, cover.service, cover.behaviours)


def _why_not_in_force(label: Label) -> LabelState:
    if label.undone or label.lapsed:
        return "undone" if label.undone else "lapsed"
    return "expired" if label.expires and label.expires <= time.time() else "replaced"


def _addresses(total: GroupUpdate) -> list[Address]:
    sides = total.tally.sources, total.tally.destinations
    if not any(sides):
        return []
    fields = address_fields(total.group.example.context or {})
    addresses = [
        Address(address, field or usual, records)
        for side, field, usual in zip(sides, fields, ("src_ip", "dst_ip"), strict=True)
        for address, records in Counter(side).most_common(SHOWN)
    ]
    return sorted(addresses, key=lambda each: -each.records)[:SHOWN]
