"""Every label, and which of them rules an incident.

An incident's own label comes first. Of the others, the one that reached it first stands, so that no ruling
reverses another on an incident that it was not given on. It all follows from the labels in force and from
when each incident was listed, so undoing a label restores what was before.
"""

import math
import time
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from oddflow.data.batch import Batch
from oddflow.data.examples import under
from oddflow.data.incidents import Incident, Status
from oddflow.identity.machines import machine_id, machine_of, own_key
from oddflow.triage.coverage import Coverage
from oddflow.triage.encoded import EncodedSpace
from oddflow.triage.groups import GroupUpdate
from oddflow.triage.labels import Label, Size, has_outgrown, in_force

GROWN = "It has grown well beyond what was ruled normal."
_OUT_OF_SCOPE = "The ruling's scope does not hold all of it."


class Subject(NamedTuple):
    """What can be ruled."""

    incident: Incident
    total: GroupUpdate | None  # of the group of records that has its id
    listed: float  # by the clock

    @property
    def is_only_records(self) -> bool:
        """Whether it says no more than its group does. It is then ruled by what those records look like."""
        return self.total is not None and self.incident.behaviours == ["odd-connections"]


class Rulings:
    """It never changes, so threads can share it."""

    def __init__(self, labels: Iterable[Label], space: EncodedSpace) -> None:
        self.space = space
        self.history = {label.id: label for label in labels}  # undone, lapsed and expired ones too
        self.in_force = in_force(self.history.values(), time.time())
        self.next_expiry = min((label.expires for label in self.in_force if label.expires), default=math.inf)
        self._own: dict[str, list[Label]] = {}
        for label in self.in_force:
            for incident_id in label.incidents:
                self._own.setdefault(incident_id, []).append(label)

    def plus(self, labels: Iterable[Label]) -> "Rulings":
        return Rulings([*self.history.values(), *labels], self.space)

    @cached_property
    def coverage(self) -> Coverage:
        return Coverage(self.in_force, self.space)

    def on(self, subjects: Sequence[Subject]) -> list[Label | None]:
        groups = [each for each in subjects if each.is_only_records]
        totals = [each.total for each in groups if each.total]
        of_groups = iter(self.on_groups(totals, [each.listed for each in groups]))
        return [next(of_groups) if each.is_only_records else self._on_behaviour(each) for each in subjects]

    def own_labels(self, incident_id: str | None) -> list[Label]:
        """Those in force that were given on it, newest first."""
        return self._own.get(incident_id or "", [])

    def on_groups(
        self, totals: Sequence[GroupUpdate], listed: Sequence[float] | None = None
    ) -> list[Label | None]:
        """With no times of listing, the nearest label decides, as it does for a record."""
        found = [
            next((label for label in self.own_labels(total.group.id) if _in_scope(total, label)), None)
            for total in totals
        ]
        before = {at: math.inf for at, total in enumerate(totals) if not (found[at] or total.group.draw)}
        while before:  # each round looks among the labels that are older than the last one found
            nearest = self._covering([totals[at] for at in before], list(before.values()))
            asked, before = before, {}
            for at, label in ((at, each) for at, each in zip(asked, nearest, strict=True) if each):
                if _settles(label, totals[at]) and not (listed and _is_next_victim(label, listed[at])):
                    found[at] = label
                if listed and label.created > listed[at]:
                    before[at] = label.created
        return found

    def outgrown_by(self, incident: Incident) -> list[Label]:
        """A label on records lapses as workers count them, and one on many incidents goes on for the rest."""
        own = (
            each
            for each in self.own_labels(incident.id)
            if not (each.example and incident.behaviours == ["odd-connections"])
        )
        return [each for each in own if each.incident == incident.id and objection(each, incident) == GROWN]

    def given_on(self, incident_id: str) -> list[Label]:
        """Newest first, whether in force or not."""
        return self._given.get(incident_id, [])

    def given_with(self, label_id: str) -> list[Label]:
        """It, and then the others that were given with it on a case."""
        return [each for each in (self.history.get(label_id), *self._parts.get(label_id, ())) if each]

    def undoing(self, label_id: str) -> list[Label]:
        """Those labels, as they would be once undone."""
        return [replace(each, undone=time.time()) for each in self.given_with(label_id) if not each.undone]

    def beyond(self, other: "Rulings") -> list[Label]:
        """The labels that are in force here, and not there."""
        known = {label.id for label in other.in_force}
        return [label for label in self.in_force if label.id not in known]

    def why_reopened(self, incident_id: str, incident: Incident | None) -> str | None:
        """Of an open incident: why the last ruling on it does not hold."""
        label = next((label for label in self.given_on(incident_id) if not label.undone), None)
        if label is None:
            return None
        if label.lapsed:
            return GROWN
        if label.expires and label.expires <= time.time():
            return "The ruling on it has expired."
        return objection(label, incident) if incident else _OUT_OF_SCOPE

    def _on_behaviour(self, subject: Subject) -> Label | None:
        """Of labels that were there before it, an "attack" comes first."""
        incident, _, listed = subject
        if own := self.own_labels(incident.id):
            return next((label for label in own if not objection(label, incident)), None)
        size, keys = size_of(incident), dict.fromkeys((machine_of(incident), incident.mac, None))
        naming = [
            label
            for key in keys
            for label in self._naming.get(key, ())
            if _names_all_of(incident, size, label) and not has_outgrown(size, label)
        ]
        first = min(
            naming, key=lambda each: (max(each.created, listed), each.label, each.created), default=None
        )
        return None if first and _is_next_victim(first, listed) else first

    def _covering(self, totals: Sequence[GroupUpdate], before: Sequence[float]) -> list[Label | None]:
        examples = (under(self.space.bundle.schema, total.group.example) for total in totals)
        readable = {at: each for at, each in enumerate(examples) if each} if self.coverage.labels else {}
        labels: list[Label | None] = [None] * len(totals)
        if readable:
            batch = Batch.of(list(readable.values()))
            kinds = (
                np.array(batch.synthetic, bool),
                np.array([not totals[at].group.near_miss for at in readable]),
            )
            if min(before) < math.inf:
                found = self.coverage.find_earlier(batch, *kinds, [before[at] for at in readable])
            else:
                found = self.coverage.find(batch, *kinds)
            for at, index in zip(readable, found.tolist(), strict=True):
                labels[at] = self.coverage.labels[index] if index >= 0 else None
        return labels

    @cached_property
    def _naming(self) -> dict[str | None, list[Label]]:
        """The labels that could name a host's incident. Those under None could name any host's."""
        by_host: dict[str | None, list[Label]] = {}
        for label in self.in_force:
            # A label that knows only what records look like says nothing about what a host is doing.
            if (label.cover.names_ends or not label.example) and not (label.draw or label.is_synthetic):
                for host in _machines(label) or (None,):
                    by_host.setdefault(host, []).append(label)
        return by_host

    @cached_property
    def _parts(self) -> dict[str | None, list[Label]]:
        parts: dict[str | None, list[Label]] = {}
        for label in self.history.values():
            parts.setdefault(label.part_of, []).append(label)
        return parts

    @cached_property
    def _given(self) -> dict[str, list[Label]]:
        given: dict[str, list[Label]] = {}
        for label in sorted(self.history.values(), key=lambda label: label.created, reverse=True):
            for incident_id in label.incidents:
                given.setdefault(incident_id, []).append(label)
        return given


def status_under(label: Label | None, incident: Incident | None = None) -> Status:
    return label.label if label else "normal" if incident and incident.quieted else "open"


def size_of(incident: Incident) -> Size:
    seconds = (incident.last_seen - incident.first_seen).total_seconds()
    peers, ports = (
        max(incident.peer_count, len(incident.peers)),
        max(incident.port_count, len(incident.ports)),
    )
    return Size(incident.records, seconds, incident.bytes_sent, peers, ports, incident.peak)


def objection(label: Label, incident: Incident) -> str | None:
    """Why a label that was given on one of the hunter's incidents does not hold for what it is now."""
    cover, size = label.cover, size_of(incident)
    if label.scope and not _holds_scope(label, incident):
        return _OUT_OF_SCOPE
    if incident.behaviours == ["background-scanning"] and "background-scanning" in cover.behaviours:
        return None
    # A name may move between addresses. Unlisted peers are taken to have it only if all listed ones do.
    unnamed = {peer for peer in incident.peers if incident.names.get(peer) not in label.names}
    is_known_by_name = unnamed <= set(cover.peers) and not (unnamed and size.peers > len(incident.peers))
    has_more_peers = size.peers > max(label.size.peers, len(cover.peers)) and not is_known_by_name
    if (label.lists_peers and has_more_peers) or not _holds_domains(label, incident):
        return "It has a new peer since it was ruled."
    if label.label == "attack":
        return None
    if cover.ports and size.ports > max(label.size.ports, len(cover.ports)):
        return "It has a new port since it was ruled normal."
    if new := [each for each in incident.behaviours if each not in cover.behaviours]:
        return f"It has shown a new behaviour since it was ruled normal: {', '.join(new)}."
    return GROWN if has_outgrown(size, label) else None


def _is_next_victim(label: Label, listed: float) -> bool:
    """An attack on a host that the label does not name is news, and must not be filed away unseen."""
    is_by_address = label.cover.names_ends or not label.example
    return label.label == "attack" and is_by_address and not label.is_for_one_host and label.created < listed


def _names_all_of(incident: Incident, size: Size, label: Label) -> bool:
    """An incident lists only its main peers and ports, so a label that limits them cannot name the rest."""
    cover = label.cover
    is_same_behaviour = set(incident.behaviours) <= set(cover.behaviours)
    is_same_conversation = bool(cover.hosts and cover.peers and cover.ports)
    return (
        (is_same_behaviour or (label.label == "attack" and is_same_conversation))
        and cover.protocol in (None, incident.protocol)
        and not (cover.peers and size.peers > len(incident.peers) and not _is_known_by_name(incident, label))
        and not (cover.ports and size.ports > len(incident.ports))
        and _holds_domains(label, incident)
        and _holds_ends(label, incident)
    )


def _machines(label: Label) -> list[str]:
    """Those that it is limited to. An address stands for the first machine that had it."""
    if not label.is_for_one_host:
        return []
    known = label.cover.mac or label.cover.machine
    return [known] if known else [machine_id(own_key(each)) for each in label.cover.hosts]


def _is_known_by_name(incident: Incident, label: Label) -> bool:
    return all(incident.names.get(peer) in label.names for peer in incident.peers)


def _holds_domains(label: Label, incident: Incident) -> bool:
    return label.cover.domains is None or set(incident.domains) <= set(label.cover.domains)


def _holds_ends(label: Label, incident: Incident) -> bool:
    """A machine counts wherever it is. So does a named peer, whose address says nothing."""
    cover, hosts, peers = label.cover, [incident.host] if incident.host else [], incident.peers
    if machines := _machines(label):
        hosts = [cover.hosts[0]] if machine_of(incident) in machines or incident.mac in machines else []
    if label.names and label.lists_peers:
        names = map(incident.names.get, peers)
        peers = [
            cover.peers[0] if name in label.names else name or peer
            for peer, name in zip(peers, names, strict=True)
        ]
    sides = (peers, hosts) if incident.direction == "inbound" else (hosts, peers)
    return cover.holds_all(*sides, incident.ports)


def _holds_scope(label: Label, incident: Incident) -> bool:
    hosts = [incident.host] if incident.host else []
    sides = (incident.peers, hosts) if incident.direction == "inbound" else (hosts, incident.peers)
    return label.scope_alone.holds_all(*sides, ())


def _in_scope(total: GroupUpdate, label: Label) -> bool:
    if not label.scope or total.group.draw:
        return True
    return label.scope_alone.holds_all(total.tally.sources, total.tally.destinations, ())


def _settles(label: Label, total: GroupUpdate) -> bool:
    tally = total.tally
    raised = Size(tally.alerts, tally.last_seen - tally.first_seen)
    is_named = label.cover.holds_all(tally.sources, tally.destinations, tally.ports)
    return is_named and not has_outgrown(raised, label)
