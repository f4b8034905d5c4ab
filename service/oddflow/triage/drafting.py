"""Making a label. It covers what was ruled and no more, unless the analyst widens it."""

import secrets
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from oddflow.data.context import ends_of
from oddflow.data.incidents import Incident
from oddflow.data.records import Record
from oddflow.data.verdicts import Ruling
from oddflow.events.home import Home
from oddflow.triage.encoded import EncodedSpace
from oddflow.triage.findings import sides_of
from oddflow.triage.groups import MOST_KEPT, GroupUpdate, Tally, commonest
from oddflow.triage.labels import AddressSet, Cover, Label, Size, Widening, block, protocol_and_service
from oddflow.triage.rulings import is_only_records, size_of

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


def label_reach(group_reach: float, spread: float) -> float:
    """A squared distance. Distances are float32, so allow the furthest member a little rounding."""
    return max(1.01 * spread, LEAST_LABEL_SHARE * group_reach)


def label_on_record(record: Record, terms: Terms, space: EncodedSpace, home: Home) -> Label:
    space.bundle.check_sources([record.source])
    reach = label_reach(space.reach(record), 0)
    label = replace(_blank(terms), example=replace(record, label=None), reach=reach, scales=space.scales)
    return replace(label, cover=cover_of_example(label, terms.widen, home))


def label_on_group(total: GroupUpdate, terms: Terms, space: EncodedSpace, home: Home) -> Label:
    group, tally = total.group, total.tally
    # The alerts of one pair need not be alike. Beyond that pair, a label covers only those like its example.
    spread = min(tally.spread, group.reach) if terms.widen or terms.scope else tally.spread
    label = replace(
        _blank(terms),
        example=group.example,
        reach=label_reach(group.reach, spread),
        scales=space.scales if space.holds(group.example) else {},
        incident=group.id,
        alerts=tally.alerts,
        draw=group.draw,
        size=Size(tally.records, tally.last_seen - tally.first_seen),
    )
    return replace(label, cover=_cover_of_records(label, tally, terms.widen, home))


def label_on_incident(
    incident: Incident, total: GroupUpdate | None, terms: Terms, space: EncodedSpace, home: Home
) -> Label:
    """`total` is the group of records that has its id, if there is one."""
    label = label_on_group(total, terms, space, home) if total else _label_on_host_incident(incident, terms)
    if label.cover.hosts == (incident.host,) and not label.scope:
        label = replace(label, cover=replace(label.cover, machine=incident.machine, mac=incident.mac))
    if is_only_records(incident, total):
        return label
    return replace(
        label,
        incident=incident.id,
        cover=replace(label.cover, behaviours=tuple(incident.behaviours)),
        size=size_of(incident),
        names=tuple(sorted(set(incident.names.values()))),
    )


def cover_of_example(label: Label, widen: Collection[Widening], home: Home) -> Cover:
    assert label.example
    alone = Tally.of([(0, 1, None, ends_of(label.example.context), False, False)], 0)
    return _cover_of_records(label, alone, widen, home)


def _label_on_host_incident(incident: Incident, terms: Terms) -> Label:
    label = _blank(terms)
    cover = Cover(
        hosts=(incident.host,) if incident.host else (),
        peers=tuple(dict.fromkeys(_as_covered(incident, peer) for peer in incident.peers)),
        inbound=incident.direction == "inbound",
        ports=tuple(incident.ports),
        protocol=incident.protocol,
        behaviours=(),
    )
    if label.scope:  # it is of addresses
        cover = replace(cover, peers=tuple(incident.peers))
    return replace(label, cover=_as_chosen(cover, label.scope, terms.widen))


def _as_covered(incident: Incident, peer: str) -> str:
    """An address in a cloud or at a shared host serves other names too, so only its name is ruled."""
    facts = incident.peer_facts.get(peer)
    return incident.names.get(peer, peer) if facts and (facts.cloud or facts.hosting == "shared") else peer


def _cover_of_records(label: Label, tally: Tally, widen: Collection[Widening], home: Home) -> Cover:
    """An "attack" with no addresses may reach other services, since attacks move between them."""
    assert label.example
    hosts, peers, inbound, _ = sides_of(tally, label.example.context, home)
    ports = tuple(commonest(tally.ports)) if len(tally.ports) < MOST_KEPT else ()
    protocol, service = protocol_and_service(label.example) if label.label == "normal" else (None, None)
    return _as_chosen(
        Cover(tuple(hosts), tuple(peers), (), inbound, ports, protocol, service), label.scope, widen
    )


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
