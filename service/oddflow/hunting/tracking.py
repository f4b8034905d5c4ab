"""Which findings are one incident."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

import msgspec
from msgspec import structs

from oddflow.data.cases import worst_of
from oddflow.data.incidents import MOST_SEVERITY, Status
from oddflow.data.times import DAY, HOUR
from oddflow.hunting.findings import Finding
from oddflow.hunting.summaries.conversations import ATTEMPT_BYTES
from oddflow.hunting.summaries.signs import POSTS, SELF_SIGNED

RESUMES_WITHIN = 2 * DAY  # the same thing again after a longer pause is a new incident
NEAR_SECONDS = 600
MOST_FINDINGS = 200  # in one incident
MOST_TRACKED = 20_000
MOST_FOR_OTHERS = 0.6  # what its further behaviours may add to an incident's severity

FINDINGS_DROPPED = "lesser findings of incidents that have 200 already"
INCIDENTS_DROPPED = "lesser incidents, beyond the 20,000 that are kept"


class Tracked(msgspec.Struct):
    """An incident, as the findings that it is made of."""

    id: str
    machine: str | None
    findings: dict[str, Finding]
    peak: float = 0.0  # its highest alarm so far
    peaks: dict[str, float] = {}  # the same of each behaviour
    day: int = 0  # of the site's, on which it reached its peak

    @property
    def ranked(self) -> list[Finding]:
        return sorted(self.findings.values(), key=lambda finding: (-finding.severity, -finding.records))

    @property
    def end(self) -> float:
        return max(finding.end for finding in self.findings.values())

    @property
    def alarm(self) -> float:
        """The severity of its worst behaviour that may notify, and a little more for each other one."""
        worst = worst_of(pair for each in self.findings.values() for pair in each.alarms.items())
        first, *others = sorted(worst.values(), reverse=True) or [0]
        more = min(sum(0.1 * max(each - 4, 0) for each in others), MOST_FOR_OTHERS)
        return round(first + more * min((MOST_SEVERITY - first) / 2, 1), 1)

    @property
    def severity(self) -> float:
        return max(self.alarm, *(finding.severity for finding in self.findings.values()))


class Tracker:
    """`rulings` are the statuses of the incidents that have one."""

    def __init__(self, rulings: Mapping[str, Status], tracked: Iterable[Tracked] = ()) -> None:
        self.by_id: dict[str, Tracked] = {}
        self.by_finding: dict[str, Tracked] = {}
        self.replaced: dict[str, str] = {}  # the ids of incidents that another took in, until they are told
        self.dropped = Counter[str]()
        self._rulings = rulings
        self._by_topic: dict[tuple[object, ...], dict[str, Tracked]] = defaultdict(dict)
        for each in tracked:
            self.by_id[each.id] = each
            for finding in each.findings.values():
                self._index(each, finding)

    def add(self, finding: Finding, day: int) -> Tracked:
        """A finding stays with the incident that it first joined."""
        tracked = self.by_finding.get(finding.key) or self._incident_for(finding)
        tracked.findings[finding.key] = finding
        self._index(tracked, finding)
        if len(tracked.findings) > MOST_FINDINGS:
            least = next(each for each in reversed(tracked.ranked) if not each.incident).key
            del tracked.findings[least], self.by_finding[least]
            self.dropped[FINDINGS_DROPPED] += 1
        if finding.severity + 1 > tracked.peak and (alarm := tracked.alarm) > tracked.peak:
            tracked.peak, tracked.day = alarm, day
        if higher := {
            name: each for name, each in finding.alarms.items() if each > tracked.peaks.get(name, 0)
        }:
            tracked.peaks = tracked.peaks | higher
        return tracked

    def copy(self, machines: Collection[str | None]) -> "Tracker":
        """Of these machines' incidents, to add findings to that may yet change."""
        chosen = (each for each in self.by_id.values() if each.machine in machines)
        return Tracker(
            self._rulings, (structs.replace(each, findings=each.findings.copy()) for each in chosen)
        )

    def surplus(self) -> list[Tracked]:
        """The least severe, once there are too many."""
        if len(self.by_id) <= MOST_TRACKED:
            return []
        return sorted(self.by_id.values(), key=lambda each: each.peak)[
            : len(self.by_id) - MOST_TRACKED * 9 // 10
        ]

    def remove(self, gone: Iterable[Tracked]) -> None:
        for tracked in list(gone):
            del self.by_id[tracked.id]
            for finding in tracked.findings.values():
                del self.by_finding[finding.key]
                for topic in _topics(finding):
                    self._by_topic[topic].pop(tracked.id, None)
                    if not self._by_topic[topic]:
                        del self._by_topic[topic]

    def _incident_for(self, finding: Finding) -> Tracked:
        if finding.incident:
            return self._for_alerts(finding, finding.incident)
        name = f"i-{hashlib.blake2b(finding.key.encode(), digest_size=6).hexdigest()}"
        # One that was ruled under its own id keeps that.
        related = (
            each for each in self._related(finding) if name not in self._rulings or not _has_alerts(each)
        )
        return next(related, None) or self.by_id.setdefault(name, Tracked(name, finding.machine, {}))

    def _for_alerts(self, finding: Finding, name: str) -> Tracked:
        """It keeps the id that verdicts gave out, and takes in open incidents that say the same."""
        tracked = self.by_id.setdefault(name, Tracked(name, finding.machine, {}))
        same = {each.id: each for each in self._related(finding) if each.id not in self._rulings}
        for other in (each for each in same.values() if each is not tracked and not _has_alerts(each)):
            self.remove([other])
            tracked.findings |= other.findings
            tracked.peak = max(tracked.peak, other.peak)
            tracked.peaks = worst_of([*tracked.peaks.items(), *other.peaks.items()])
            self.replaced[other.id] = name
            for each in other.findings.values():
                self._index(tracked, each)
        return tracked

    def _related(self, finding: Finding) -> Iterator[Tracked]:
        long_ago = finding.first - RESUMES_WITHIN
        for topic in _topics(finding):
            for tracked in reversed(self._by_topic.get(topic, {}).values()):
                for other in tracked.findings.values():
                    if other.end >= long_ago and _belong_together(finding, other):
                        yield tracked
                        break

    def _index(self, tracked: Tracked, finding: Finding) -> None:
        self.by_finding[finding.key] = tracked
        for topic in _topics(finding):
            self._by_topic[topic][tracked.id] = tracked


def _has_alerts(tracked: Tracked) -> bool:
    return tracked.id in (finding.incident for finding in tracked.findings.values())


def _topics(finding: Finding) -> list[tuple[object, ...]]:
    """Two findings that share none of these cannot belong together, which spares comparing them all."""
    if finding.is_demo or not finding.machine:
        return []
    peers = dict.fromkeys([finding.peer, *(finding.peers if finding.peer else ())])
    by_peer: list[tuple[object, ...]] = [(finding.machine, peer) for peer in peers]
    return (
        by_peer
        if finding.theme in ("contact", "alerts") and not finding.manner
        else [*by_peer, (finding.machine, finding.theme)]
    )


def _belong_together(one: Finding, other: Finding) -> bool:
    """Both are about the same host."""
    pause = max(one.first, other.first) - min(one.end, other.end)
    if one.summary == other.summary and one.key.split()[:2] == other.key.split()[:2]:  # in another stretch
        return pause <= RESUMES_WITHIN
    same_way = one.direction == other.direction
    same_peer, same_port = one.peer is not None and one.peer == other.peer, one.port == other.port
    if "alerts" in (one.theme, other.theme):
        alerts, found = (one, other) if one.theme == "alerts" else (other, one)
        has_peer = alerts.peer in found.peers if found.peer else alerts.peer is None
        has_port = found.port is None or not found.ports or found.port in alerts.ports
        return (
            same_way
            and has_peer
            and has_port
            and pause <= HOUR
            and found.theme not in ("alerts", "background")
        )
    if one.theme != other.theme:
        themes = {one.theme, other.theme}
        is_one_attack = same_peer and same_way and (same_port or themes == {"contact", "flood"})
        return is_one_attack and pause <= HOUR and "names" not in themes
    match one.theme:
        case "contact":  # an implant's requests and flows, its ports on one server, or its several servers
            is_one_server = same_peer and (same_port or (one.is_stranger and other.is_stranger))
            return (is_one_server and pause <= HOUR) or (pause <= DAY and _have_one_manner(one, other))
        case "signature":
            return same_way and (same_peer or one.peer is other.peer is None) and pause <= DAY
        case "taking":
            return same_peer and pause <= HOUR
        case "probing":  # many ports on many addresses
            return same_way and _are_simultaneous(one, other) and (same_peer or one.direction != "inbound")
        case "intrusion":  # several doors of one host, or one door of several
            is_spray = same_port and (one.peer is None or other.peer is None or one.direction == "internal")
            is_spray &= all(each.sent + each.received < ATTEMPT_BYTES * each.records for each in (one, other))
            return same_way and (same_peer or is_spray or _is_one_move(one, other)) and pause <= HOUR
        case "flood":  # its heaviest sources, and the whole
            return same_way and same_port and (one.peer is None or other.peer is None) and pause <= 0
        case "names":  # a tunnel's sizes and its names, whose logs may be out of step
            began_together = abs(one.first - other.first) <= NEAR_SECONDS
            return one.summary != other.summary and (began_together or _are_simultaneous(one, other))
    return False


def _have_one_manner(one: Finding, other: Finding) -> bool:
    if not (one.manner and other.manner):
        return False
    is_one_round = None in (one.peer, other.peer) and not set(one.peers).isdisjoint(other.peers)
    if is_one_round or one.manner.signs & other.manner.signs & (SELF_SIGNED | POSTS):
        return True
    periods, sizes, signs = zip(one.manner, other.manner, strict=True)
    return bool(max(periods) < 1.2 * min(periods) and max(sizes) <= 2 * min(sizes) and signs[0] == signs[1])


def _is_one_move(one: Finding, other: Finding) -> bool:
    """Two counts of the same sessions; or a program that is copied and started, and the session for it."""
    is_counted_twice = one.peer is other.peer is None and one.port == other.port
    is_within = None in (one.peer, other.peer) and not set(one.reached).isdisjoint(other.reached)
    return (is_counted_twice or is_within) and _are_simultaneous(one, other)


def _are_simultaneous(one: Finding, other: Finding) -> bool:
    together = min(one.end, other.end) - max(one.first, other.first) + NEAR_SECONDS
    return 2 * together >= max(one.end, other.end) - min(one.first, other.first) + NEAR_SECONDS
