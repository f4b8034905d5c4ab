"""What a site file makes of an incident: its host's name, and which of its behaviours are excused."""

import ipaddress
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import product

from msgspec.structs import replace

from oddflow.data.addresses import Block, block_of, is_address, is_block
from oddflow.data.cases import TELLING, Lead
from oddflow.data.incidents import Behaviour, Evidence, HostProfile, Incident
from oddflow.data.words import listed
from oddflow.hunting.behaviours import behaviour_of, kinds_of
from oddflow.hunting.behaviours.indicator import Indicator
from oddflow.hunting.hunter import Report
from oddflow.identity.machines import own_key
from oddflow.site_file.entries import POLLING, ROLES, Allow, Entries, Host

_MOST_DECLARED = 1024  # addresses of one entry that the behaviours are told of


class Excuses:
    def __init__(self, entries: Entries) -> None:
        """They are all in force."""
        self.entries = entries
        self._hosts_at = lru_cache(maxsize=1 << 14)(self._find_hosts)
        self._allows_at = lru_cache(maxsize=1 << 14)(self._find_allows)

    def applied(self, report: Report) -> Report:
        """It replaces whatever other entries had made of it."""
        incident, lead, traces = report
        if not (self.entries.hosts or self.entries.allow or lead.whole):
            return report
        evidence = [replace(each, quieted=self._reason(incident, each)) for each in incident.evidence]
        reasons, whole = dict.fromkeys(each.quieted or "" for each in evidence), lead.whole or lead
        quieted = " ".join(reasons) if reasons and all(reasons) else None
        incident = replace(
            incident,
            status="normal" if quieted else "open",
            quieted=quieted,
            evidence=evidence,
            host_name=self._name(incident.host) or incident.host_name,
        )
        return Report(incident, _unexcused(whole, incident) if any(reasons) else whole, traces)

    def named(self, profile: HostProfile) -> HostProfile:
        roles = {*profile.roles, *(role for each in self._hosts_at(profile.address) for role in each.roles)}
        return replace(profile, name=self._name(profile.address) or profile.name, roles=sorted(roles))

    def machines_by_role(self) -> dict[str, set[int]]:
        found: dict[str, set[int]] = {}
        for host in (
            each for each in self.entries.hosts if _block(each.address).num_addresses <= _MOST_DECLARED
        ):
            for role in host.roles:
                found.setdefault(role, set()).update(own_key(str(each)) for each in _block(host.address))
        return found

    def _reason(self, incident: Incident, evidence: Evidence) -> str | None:
        return next(self._roles_for(incident, evidence), None) or self._allowed(incident, evidence.behaviour)

    def _roles_for(self, incident: Incident, evidence: Evidence) -> Iterator[str]:
        """Those of whoever acted."""
        is_inbound = incident.direction == "inbound"
        actors = incident.peers if is_inbound else [incident.host] if incident.host else []
        for host in self._hosts_at(actors[0]) if actors else ():
            if not is_inbound or _holds_peers([host.address], incident):
                for role in (each for each in host.roles if _is_for(each, incident, evidence)):
                    yield f"{host.name or host.address} has the role {role}."

    def _allowed(self, incident: Incident, behaviour: Behaviour) -> str | None:
        """Several entries may together hold its peers and ports."""
        fitting = [
            each
            for each in self._allows_at(incident.host)
            if _is_about(each, behaviour, incident)
            and (not each.port or 0 < len(incident.ports) >= incident.port_count)
            and (not each.peer or _could_hold(each.peer, incident))
        ]
        used = [
            next((each for each in fitting if _names(each, peer, port)), None)
            for peer, port in product(_peers_of(incident) or [("", "")], incident.ports or [0])
        ]
        return " ".join(dict.fromkeys(map(_in_words, filter(None, used)))) if all(used) else None

    def _name(self, address: str | None) -> str | None:
        return next(
            (each.name for each in self._hosts_at(address) if each.name and is_address(each.address)), None
        )

    def _find_hosts(self, address: str | None) -> list[Host]:
        return [each for each in self.entries.hosts if _holds([each.address], address or "")]

    def _find_allows(self, address: str | None) -> list[Allow]:
        return [each for each in self.entries.allow if not each.host or _holds(each.host, address or "")]


def _is_for(role: str, incident: Incident, evidence: Evidence) -> bool:
    shown = {evidence.behaviour, evidence.technique and evidence.technique.id}
    has_all_ports = 0 < len(incident.ports) >= incident.port_count
    return any(
        not shown.isdisjoint(each.doings)
        and incident.direction in each.directions
        and each.term in (None, *evidence.scores)
        and (not each.ports or (has_all_ports and set(incident.ports) <= set(each.ports)))
        for each in ROLES[role]
    )


def _is_about(allow: Allow, behaviour: Behaviour, incident: Incident) -> bool:
    """Only an entry that names the peer can vouch for a known bad one, or for the rhythm of an upload."""
    if not allow.behaviours:
        return behaviour != Indicator.name or bool(allow.peer)
    is_upload = bool(allow.peer) and "upload" in allow.behaviours and "upload" in incident.behaviours
    return behaviour in allow.behaviours or (is_upload and behaviour in POLLING)


def _unexcused(lead: Lead, incident: Incident) -> Lead:
    """Only the rest of its evidence counts towards a case. With none left, its status keeps it quiet."""
    rest = [each for each in incident.evidence if not each.quieted]
    if not rest:
        return replace(lead, whole=lead)
    kinds = kinds_of((each.behaviour, each.severity) for each in rest if behaviour_of(each).notifies)
    alarm = max(kinds.values(), default=0)
    return replace(
        lead, alarm=alarm, kinds=kinds, is_telling=lead.is_telling and alarm >= TELLING, whole=lead
    )


def _peers_of(incident: Incident) -> list[tuple[str, str]]:
    """Each as an address and a name. A query's peer is the domain that it asks about, not its resolver."""
    peers = [(peer, incident.names.get(peer, "" if is_address(peer) else peer)) for peer in incident.peers]
    if incident.domains:
        return [*(each for each in peers if each[1]), *(("", domain) for domain in incident.domains)]
    return peers


def _names(allow: Allow, peer: tuple[str, str], port: int) -> bool:
    return (not allow.port or port in allow.port) and (not allow.peer or _holds(allow.peer, *peer))


def _holds_peers(entries: Sequence[str], incident: Incident) -> bool:
    return _could_hold(entries, incident) and all(_holds(entries, peer) for peer in incident.peers)


def _could_hold(entries: Sequence[str], incident: Incident) -> bool:
    """An incident of many peers lists a sample of them, so the entries must have room for the rest."""
    if incident.peer_count <= len(incident.peers) or not all(map(is_block, entries)):
        return True
    return sum(_block(each).num_addresses for each in entries) >= incident.peer_count


def _holds(entries: Sequence[str], address: str, name: str = "") -> bool:
    parsed = ipaddress.ip_address(address) if is_address(address) else None
    return any(
        (parsed is not None and parsed in _block(each))
        if is_block(each)
        else name == each or (each.startswith("*.") and f".{name}".endswith(each[1:]))
        for each in entries
    )


def _in_words(allow: Allow) -> str:
    parts = (("", allow.behaviours), ("by ", allow.host), ("with ", allow.peer), ("on port ", allow.port))
    words = [f"{word}{listed(values)}" for word, values in parts if values]
    said = allow.note or " ".join(["anything"] * (not allow.behaviours) + words)
    return f"Allowed: {said.rstrip('.')}."


@lru_cache(maxsize=1 << 16)
def _block(entry: str) -> Block:
    return block_of(entry)
