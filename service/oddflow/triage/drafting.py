"""Making a label. It covers what was ruled and no more, unless the analyst widens it."""

import secrets
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from oddflow.data.context import ends_of
from oddflow.data.incidents import Incident
from oddflow.data.records import Record
from oddflow.data.verdicts import Ruling
from oddflow.triage.encoded import EncodedSpace
from oddflow.triage.groups import MOST_KEPT, GroupUpdate, Tally, commonest
from oddflow.triage.labels import AddressSet, Cover, Label, Size, Widening, block, protocol_and_service
from oddflow.triage.outline import HomeAddresses, is_inbound
from oddflow.triage.rulings import size_of

# A label reaches as far as its group's members did, and at least this share of the group's reach.
LEAST_LABEL_SHARE = 0.5


@dataclass(frozen=True)
class Terms:
    """What the analyst says."""

    ruling: Ruling
    author: str | None = None
    expires: float | None = None
    scope: Sequence[str] = ()
    widen: Collection[Widening] = ()
    note: str | None = None


def label_reach(ruling: Ruling, group_reach: float, spread: float) -> float:
    """A squared distance. Distances are float32, so allow the furthest member a little rounding."""
    return max(1.01 * spread, LEAST_LABEL_SHARE * group_reach)


def label_on_record(record: Record, terms: Terms, space: EncodedSpace, home: HomeAddresses) -> Label:
    space.bundle.check_sources([record.source])
    reach = label_reach(terms.ruling, space.reach(record), 0)
    label = replace(_blank(terms), example=replace(record, label=None), reach=reach, scales=space.scales)
    return replace(label, cover=cover_of_example(label, terms.widen, home))


def label_on_group(total: GroupUpdate, terms: Terms, space: EncodedSpace, home: HomeAddresses) -> Label:
    group, tally = total.group, total.tally
    label = replace(
        _blank(terms),
        example=group.example,
        reach=label_reach(terms.ruling, group.reach, tally.spread),
        scales=space.scales if space.holds(group.example) else {},
        incident=group.id,
        alerts=tally.alerts,
        draw=group.draw,
        size=Size(tally.records, tally.last_seen - tally.first_seen),
    )
    return replace(label, cover=_cover_of_records(label, tally, terms.widen, home))


def label_on_story(
    story: Sequence[GroupUpdate | Incident], terms: Terms, space: EncodedSpace, home: HomeAddresses
) -> Label:
    """On the first of these. The rest tell the same story: an incident of the hunter's, and its groups."""
    whole = next((each for each in story if isinstance(each, Incident)), None)
    totals = [each for each in story if isinstance(each, GroupUpdate)]
    if whole is story[0]:
        totals.sort(key=lambda total: -total.tally.records)
    if whole and (not totals or (whole is story[0] and terms.ruling == "attack")):
        label = _label_on_host_incident(whole, terms)
    else:
        label = label_on_group(_as_one(totals, space), terms, space, home)
    if whole is None:
        return label
    size, behaviours = size_of(whole), [*whole.behaviours, *label.cover.behaviours]
    ids = [each.id if isinstance(each, Incident) else each.group.id for each in story]
    return replace(
        label,
        incident=ids[0],
        also_rules=tuple(ids[1:]),
        cover=replace(label.cover, behaviours=tuple(dict.fromkeys(behaviours))),
        size=replace(size, records=max(size.records, label.size.records)),
        names=tuple(sorted(set(whole.names.values()))),
    )


def cover_of_example(label: Label, widen: Collection[Widening], home: HomeAddresses) -> Cover:
    assert label.example
    alone = Tally.of([(0, 1, None, ends_of(label.example.context), False, False)], 0)
    return _cover_of_records(label, alone, widen, home)


def _label_on_host_incident(incident: Incident, terms: Terms) -> Label:
    label = _blank(terms)
    cover = Cover(
        hosts=(incident.host,) if incident.host else (),
        peers=tuple(incident.peers),
        inbound=incident.direction == "inbound",
        ports=tuple(incident.ports),
        protocol=incident.protocol,
        behaviours=(),
    )
    return replace(label, cover=_as_chosen(cover, label.scope, terms.widen))


def _as_one(totals: Sequence[GroupUpdate], space: EncodedSpace) -> GroupUpdate:
    """The first group, as if the others' records had joined it."""
    first, comparable = totals[0], [total for total in totals if space.holds(total.group.example)]
    tally = sum((total.tally for total in totals[1:]), first.tally)
    if len(comparable) > 1 and comparable[0] is first:
        rows = space.encode([total.group.example for total in comparable])
        furthest = np.linalg.norm(rows - rows[0], axis=1) + np.sqrt(
            [each.tally.spread for each in comparable]
        )
        tally = replace(tally, spread=float(furthest.max()) ** 2)
    return replace(first, tally=tally)


def _cover_of_records(label: Label, tally: Tally, widen: Collection[Widening], home: HomeAddresses) -> Cover:
    """An "attack" with no addresses may reach other services, since attacks move between them."""
    assert label.example
    sources, destinations = tuple(commonest(tally.sources)), tuple(commonest(tally.destinations))
    inbound = is_inbound(sources, destinations, home.given(label.example.context))
    hosts, peers = (destinations, sources) if inbound else (sources, destinations)
    ports = tuple(commonest(tally.ports)) if len(tally.ports) < MOST_KEPT else ()
    protocol, service = protocol_and_service(label.example) if label.label == "normal" else (None, None)
    return _as_chosen(Cover(hosts, peers, (), inbound, ports, protocol, service), label.scope, widen)


def _as_chosen(cover: Cover, scope: tuple[str, ...], widen: Collection[Widening]) -> Cover:
    """A scope stands for the side that it holds, the sources first. So a block that holds an insider and
    the victim does not take in an outsider who attacks that victim."""
    if "port" in widen:
        cover = replace(cover, ports=())
    if not scope:
        hosts, peers = () if "host" in widen else cover.hosts, () if "peer" in widen else cover.peers
        return replace(cover, hosts=hosts, peers=peers)
    blocks, anywhere = AddressSet(scope), replace(cover, hosts=(), peers=())
    for side in ("peers", "hosts") if cover.inbound else ("hosts", "peers"):
        if any(address in blocks for address in getattr(cover, side)):
            return replace(anywhere, **{side: scope})
    return replace(anywhere, either=scope)


def _blank(terms: Terms) -> Label:
    scope = tuple(sorted({block(text, "scope") for text in terms.scope}))
    said = {"author": terms.author, "expires": terms.expires, "scope": scope, "note": terms.note}
    return replace(Label(f"f-{secrets.token_hex(6)}", terms.ruling, None, 0, time.time()), **said)
