"""Making a label. It covers what was ruled and no more, unless the analyst widens it."""

import dataclasses
import secrets
import time
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import astuple, replace

from oddflow.cases.joining import CROWD
from oddflow.data.addresses import is_address
from oddflow.data.context import ends_of
from oddflow.data.errors import RecordError
from oddflow.data.incidents import Incident, Peak
from oddflow.data.records import Record
from oddflow.data.verdicts import Ruling
from oddflow.events.home import Home
from oddflow.hunting.behaviours import BY_NAME, behaviour_of
from oddflow.identity.peers import is_shared, own_name
from oddflow.triage.encoded import EncodedSpace
from oddflow.triage.findings import sides_of
from oddflow.triage.groups import MOST_KEPT, GroupUpdate, Tally, commonest
from oddflow.triage.labels import (
    AddressSet,
    Cover,
    Label,
    Size,
    Widening,
    block,
    peak_of,
    protocol_and_service,
)
from oddflow.triage.rulings import Rulings, Subject, objection, size_of

# A label reaches as far as its group's members did, and at least this share of the group's reach.
LEAST_LABEL_SHARE = 0.5
_CALLING_HOME = {"contact", "signature", "alerts", "listed"}  # in the other themes, the peer is a victim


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


def label_on_incident(subject: Subject, terms: Terms, space: EncodedSpace, home: Home) -> Label:
    incident, total, _ = subject
    label = label_on_group(total, terms, space, home) if total else _label_on_host_incident(incident, terms)
    if label.cover.hosts == (incident.host,):
        label = replace(label, cover=replace(label.cover, machine=incident.machine, mac=incident.mac))
    if not subject.is_only_records:
        domains = None if "peer" in terms.widen else tuple(incident.domains)
        label = replace(
            label,
            incident=incident.id,
            cover=replace(label.cover, behaviours=tuple(incident.behaviours), domains=domains),
            size=size_of(incident),
            names=tuple(sorted(set(incident.names.values()))),
        )
    if label.scope and not Rulings([label], space).on([subject])[0]:
        raise RecordError("it holds neither the incident's host nor all its peers", "scope")
    is_real_attack = label.label == "attack" and not (label.is_synthetic or label.draw)
    return replace(label, indicators=rare_peers_of(incident)) if is_real_attack else label


def labels_on_case(
    case: str, subjects: Sequence[Subject], terms: Terms, space: EncodedSpace, home: Home
) -> list[Label]:
    """One for each incident. What a crowd of hosts does alike gets one "normal", for any host."""
    alike, labels = defaultdict(list), []
    for subject in subjects:
        alike[
            _likeness(subject.incident)
            if terms.ruling == "normal" and not subject.total
            else subject.incident.id
        ].append(subject)
    for some in alike.values():
        if len({each.incident.machine or each.incident.host for each in some}) >= CROWD and not terms.scope:
            largest = max(some, key=lambda each: each.incident.records)
            label = label_on_incident(
                largest, dataclasses.replace(terms, widen={"host", *terms.widen}), space, home
            )
            ruled = {each.incident.id for each in some if not objection(label, each.incident)}
            labels.append(replace(label, also_rules=tuple(sorted(ruled - {label.incident}))))
            some = [each for each in some if each.incident.id not in ruled]
        labels += [label_on_incident(each, terms, space, home) for each in some]
    first = replace(labels[0], case=case)
    return [
        first,
        *(replace(each, case=case, part_of=first.id, created=first.created) for each in labels[1:]),
    ]


def label_on_peer(peer: str, known: Sequence[Incident], terms: Terms, home: Home) -> Label:
    """For any host, port and behaviour. A "normal" is as large as the largest of its `known` incidents."""
    if terms.scope or terms.widen:
        raise RecordError(
            "a ruling on a peer is for every host and port", "scope" if terms.scope else "widen"
        )
    if is_address(peer) and home.holds_one(peer, {}):
        raise RecordError(
            "it is a home address; rule its incidents, or give it a role in the site file", "peer"
        )
    is_attack, names = terms.ruling == "attack", () if is_address(peer) else (peer,)
    if is_attack and (not own_name(peer) if names else is_shared(peer, is_named=False)):
        raise RecordError("others use it too, so rule its incidents, or list it as an indicator", "peer")
    peaks = [astuple(peak_of(size_of(each))) for each in known]
    return replace(
        _blank(terms),
        peer=peer,
        cover=Cover(peers=names, either=() if names else (peer,), behaviours=tuple(BY_NAME)),
        names=names,
        size=Size(peak=Peak(*map(max, zip((0, 0, 0), *peaks, strict=True))) if peaks else Peak(0, 0, 0)),
        indicators=(peer,) * is_attack,
    )


def rare_peers_of(incident: Incident) -> tuple[str, ...]:
    """The names and addresses by which the attacker can be known again.

    They are never a victim's, nor those of a service that the site or the world has other uses for.
    """
    themes = {behaviour_of(each).theme for each in incident.evidence}
    if any("common peer" in each.scores for each in incident.evidence) or incident.direction == "internal":
        return ()
    peers = [] if incident.domains or size_of(incident).peers > len(incident.peers) else incident.peers
    if incident.direction != "inbound" and not (incident.direction and themes <= _CALLING_HOME):
        peers = []
    found = [own_name(domain) for domain in incident.domains]
    for peer in peers:
        name = incident.names.get(peer)
        found.append(name and own_name(name))
        if is_address(peer) and (found[-1] or not name) and not is_shared(peer, is_named=bool(name)):
            found.append(peer)
    return tuple(dict.fromkeys(filter(None, found)))


def _likeness(incident: Incident) -> Hashable:
    peers = frozenset(incident.names.get(peer, peer) for peer in incident.peers)
    doings = frozenset([*incident.behaviours, *incident.ports, *incident.domains])
    return incident.direction, incident.protocol, peers, doings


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
    return replace(label, cover=_as_chosen(cover, incident.peers, label.scope, terms.widen))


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
    cover = Cover(tuple(hosts), tuple(peers), (), inbound, ports, protocol, service)
    return _as_chosen(cover, peers, label.scope, widen)


def _as_chosen(
    cover: Cover, peers: Sequence[str], scope: tuple[str, ...], widen: Collection[Widening]
) -> Cover:
    """A scope replaces the side that it holds, the sources first. `peers` are the addresses behind names."""
    blocks, sides = AddressSet(scope), [("hosts", cover.hosts), ("peers", peers)]
    held = [
        side for side, some in sides[:: -1 if cover.inbound else 1] if any(each in blocks for each in some)
    ]
    changes: dict[str, Any] = {f"{part}s": () for part in widen}
    if scope:
        changes |= {held[0]: scope} if held else {"hosts": (), "peers": (), "either": scope}
    return replace(cover, **changes)


def _blank(terms: Terms) -> Label:
    scope = tuple(sorted({block(text, "scope") for text in terms.scope}))
    said = {"author": terms.author, "expires": terms.expires, "scope": scope, "note": terms.note}
    return replace(Label(f"f-{secrets.token_hex(6)}", terms.ruling, None, 0, time.time()), **said)
