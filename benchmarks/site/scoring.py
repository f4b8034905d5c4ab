"""How well a list of incidents brings out the planted attacks."""

from dataclasses import dataclass

from benchmarks.site.attack import Attack
from oddflow.data.incidents import Incident

MOST_ABOVE = 5


@dataclass(frozen=True)
class Finding:
    attack: Attack
    incident: Incident | None  # its own: no other attack is credited with it
    benign_above: int  # a tie counts as above

    @property
    def on_top(self):
        return self.incident is not None and self.benign_above <= MOST_ABOVE

    @property
    def notifies(self):
        return self.incident is not None and self.incident.notify


@dataclass(frozen=True)
class Outcome:
    findings: list[Finding]  # one for each attack
    benign: list[Incident]  # those that match no attack, the most severe first
    notifications: int  # in all

    @property
    def on_top(self):
        return [finding.attack.name for finding in self.findings if finding.on_top]

    @property
    def missed(self):
        return [finding.attack.name for finding in self.findings if not finding.on_top]

    @property
    def notifying(self):
        return [finding.attack.name for finding in self.findings if finding.notifies]

    @property
    def benign_notifications(self):
        return sum(incident.notify for incident in self.benign)


def notifying_cases(incidents):
    return {incident.case for incident in incidents if incident.notify}


def on_top(incidents, attacks):
    """Each incident, the most severe first, goes to the attack without one that it matches best."""
    ranked = sorted(incidents, key=lambda incident: -incident.severity)
    matchers = [_matcher(attack) for attack in attacks]
    own, benign = {}, []
    for incident in ranked:
        matches = {at: match for at, matcher in enumerate(matchers) if (match := matcher(incident))}
        if not matches:
            benign.append(incident)
        elif free := [
            at for at in matches if at not in own and (matches[at] >= 1 or max(matches.values()) < 1)
        ]:
            own[max(free, key=matches.get)] = incident
    findings = [
        Finding(
            attack, own.get(at), sum(at not in own or other.severity >= own[at].severity for other in benign)
        )
        for at, attack in enumerate(attacks)
    ]
    return Outcome(findings, benign, sum(incident.notify for incident in ranked))


def _matcher(attack):
    """Counts the attack's records that an incident lists. A peer and a port alone count a half."""
    ids, peers, ports = attack.ids, attack.peers, attack.ports
    first, last = attack.flows.start.min(), attack.flows.end.max()

    def match(incident):
        if incident.host != attack.host or incident.behaviours == ["background-scanning"]:
            return 0
        overlaps = incident.first_seen.timestamp() <= last + 1 and incident.last_seen.timestamp() >= first - 1
        alike = overlaps and not peers.isdisjoint(incident.peers) and not ports.isdisjoint(incident.ports)
        return len(ids.intersection(incident.record_ids)) or alike / 2

    return match
