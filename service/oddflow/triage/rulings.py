"""Every label, and which of them rules an incident. Nothing else decides an incident's status."""

import math
import time
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, compress

import numpy as np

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

    def on(self, incidents: Sequence[tuple[Incident, GroupUpdate | None]]) -> list[Label | None]:
        """Each comes with the group of records that has its id, if there is one."""
        totals = [total for incident, total in incidents if total and is_only_records(incident, total)]
        of_groups = iter(self.on_groups(totals))
        return [
            next(of_groups) if is_only_records(*each) else self.on_host_incident(each[0])
            for each in incidents
        ]

    def own_labels(self, incident_id: str | None) -> list[Label]:
        """Those in force that were given on it, newest first."""
        return self._own.get(incident_id or "", [])

    def on_groups(self, totals: Sequence[GroupUpdate]) -> list[Label | None]:
        """A group's own label, or else one that covers its example and names all of its ends."""
        return [
            next((label for label in self.own_labels(total.group.id) if _in_scope(total, label)), None)
            or (nearest if nearest and not total.group.draw and _settles(nearest, total) else None)
            for total, nearest in zip(totals, self._covering(totals), strict=True)
        ]

    def on_host_incident(self, incident: Incident) -> Label | None:
        """Its own label while that holds, or else another that names all of it."""
        if own := self.own_labels(incident.id):
            return next((label for label in own if not objection(label, incident)), None)
        for label in chain(
            *(self._naming.get(key, ()) for key in dict.fromkeys((machine_of(incident), incident.mac, None)))
        ):
            if _names_all_of(incident, label) and not has_outgrown(size_of(incident), label):
                return label
        return None

    def outgrown_by(self, incident: Incident) -> list[Label]:
        """A label on records lapses as workers count them, and not here."""
        own = (
            each
            for each in self.own_labels(incident.id)
            if not (each.example and incident.behaviours == ["odd-connections"])
        )
        return [label for label in own if objection(label, incident) == GROWN]

    def given_on(self, incident_id: str) -> list[Label]:
        """Newest first, whether in force or not."""
        return self._given.get(incident_id, [])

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

    def _covering(self, totals: Sequence[GroupUpdate]) -> list[Label | None]:
        if not (totals and self.coverage.labels):
            return [None] * len(totals)
        examples = [under(self.space.bundle.schema, total.group.example) for total in totals]
        batch = Batch.of([example for example in examples if example])
        flagged = np.array([not total.group.near_miss for total in compress(totals, examples)], bool)
        found = iter(self.coverage.find(batch, np.array(batch.synthetic, bool), flagged).tolist())
        labels = [*self.coverage.labels, None]
        return [labels[next(found)] if example else None for example in examples]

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
    def _given(self) -> dict[str, list[Label]]:
        given: dict[str, list[Label]] = {}
        for label in sorted(self.history.values(), key=lambda label: label.created, reverse=True):
            for incident_id in label.incidents:
                given.setdefault(incident_id, []).append(label)
        return given


def is_only_records(incident: Incident, total: GroupUpdate | None) -> bool:
    """Whether it says no more than its group of records does. It is then ruled by what those look like."""
    return total is not None and incident.behaviours == ["odd-connections"]


def status_under(label: Label | None) -> Status:
    return label.label if label else "open"


def size_of(incident: Incident) -> Size:
    seconds = (incident.last_seen - incident.first_seen).total_seconds()
    peers, ports = (
        max(incident.peer_count, len(incident.peers)),
        max(incident.port_count, len(incident.ports)),
    )
    return Size(incident.records, seconds, incident.bytes_sent, peers, ports)


def objection(label: Label, incident: Incident) -> str | None:
    """Why a label that was given on one of the hunter's incidents does not hold for what it is now."""
    cover, size = label.cover, size_of(incident)
    if label.scope and not _holds_ends(label, incident, ()):
        return _OUT_OF_SCOPE
    if incident.behaviours == ["background-scanning"] and "background-scanning" in cover.behaviours:
        return None
    # A name may move between addresses. Unlisted peers are taken to have it only if all listed ones do.
    unnamed = {peer for peer in incident.peers if incident.names.get(peer) not in label.names}
    is_known_by_name = unnamed <= set(cover.peers) and not (unnamed and size.peers > len(incident.peers))
    if (
        cover.peers
        and not label.scope
        and size.peers > max(label.size.peers, len(cover.peers))
        and not is_known_by_name
    ):
        return "It has a new peer since it was ruled."
    if label.label == "attack":
        return None
    if cover.ports and size.ports > max(label.size.ports, len(cover.ports)):
        return "It has a new port since it was ruled normal."
    if new := [each for each in incident.behaviours if each not in cover.behaviours]:
        return f"It has shown a new behaviour since it was ruled normal: {', '.join(new)}."
    return GROWN if has_outgrown(size, label) else None


def _names_all_of(incident: Incident, label: Label) -> bool:
    """An incident lists only its main peers and ports, so a label that limits them cannot name the rest."""
    cover, size = label.cover, size_of(incident)
    is_same_behaviour = set(incident.behaviours) <= set(cover.behaviours)
    is_same_conversation = bool(cover.hosts and cover.peers and cover.ports)
    return (
        (is_same_behaviour or (label.label == "attack" and is_same_conversation))
        and cover.protocol in (None, incident.protocol)
        and not (cover.peers and size.peers > len(incident.peers) and not _is_known_by_name(incident, label))
        and not (cover.ports and size.ports > len(incident.ports))
        and _holds_ends(label, incident, incident.ports)
    )


def _machines(label: Label) -> list[str]:
    """Those that it is limited to. An address stands for the first machine that had it."""
    cover = label.cover
    if label.scope or not cover.hosts:
        return []
    return (
        [known]
        if (known := cover.mac or cover.machine)
        else [machine_id(own_key(each)) for each in cover.hosts]
    )


def _is_known_by_name(incident: Incident, label: Label) -> bool:
    return all(incident.names.get(peer) in label.names for peer in incident.peers)


def _holds_ends(label: Label, incident: Incident, ports: Sequence[int]) -> bool:
    """A machine counts wherever it is. So does a named peer, whose address says nothing."""
    cover, hosts, peers = label.cover, [incident.host] if incident.host else [], incident.peers
    if machines := _machines(label):
        hosts = [cover.hosts[0]] if machine_of(incident) in machines or incident.mac in machines else []
    if label.names and cover.peers and not label.scope:
        names = map(incident.names.get, peers)
        peers = [
            cover.peers[0] if name in label.names else name or peer
            for peer, name in zip(peers, names, strict=True)
        ]
    sides = (peers, hosts) if incident.direction == "inbound" else (hosts, peers)
    return cover.holds_all(*sides, ports)


def _in_scope(total: GroupUpdate, label: Label) -> bool:
    if not label.scope or total.group.draw:
        return True
    return label.cover.holds_all(total.tally.sources, total.tally.destinations, ())


def _settles(label: Label, total: GroupUpdate) -> bool:
    tally = total.tally
    raised = Size(tally.alerts, tally.last_seen - tally.first_seen)
    return label.cover.holds_all(tally.sources, tally.destinations, tally.ports) and not has_outgrown(
        raised, label
    )
