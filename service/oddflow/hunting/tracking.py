"""Which findings are one story, and so one incident."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable

import msgspec

from oddflow.data.incidents import MOST_SEVERITY
from oddflow.data.times import DAY, HOUR
from oddflow.events.home import INBOUND, INTERNAL
from oddflow.hunting.findings import Finding
from oddflow.hunting.summaries.conversations import ATTEMPT_BYTES

RESUMES_WITHIN = 2 * DAY  # the same thing again after a longer pause is a new story
NEAR_SECONDS = 600
MOST_FINDINGS = 200  # in one story
MOST_STORIES = 20_000

FINDINGS_DROPPED = "lesser findings of incidents that have 200 already"
STORIES_DROPPED = "lesser incidents, beyond the 20,000 that are kept"


class Story(msgspec.Struct):
    id: str
    host: str
    findings: dict[str, Finding]
    peak: float = 0.0  # its highest severity so far
    peak_at: float = 0.0  # when the finding that gave that began
    notify: bool = False  # it stays set

    @property
    def ranked(self) -> list[Finding]:
        return sorted(self.findings.values(), key=lambda finding: (-finding.severity, -finding.records))

    @property
    def end(self) -> float:
        return max(finding.end for finding in self.findings.values())

    @property
    def severity(self) -> float:
        """That of its worst behaviour, and a little more for each other one."""
        worst: dict[str, float] = {}
        for evidence in (each for finding in self.findings.values() for each in finding.evidence):
            worst[evidence.behaviour] = max(worst.get(evidence.behaviour, 0), evidence.severity)
        first, *others = sorted(worst.values(), reverse=True)
        more = min(sum(0.1 * max(each - 4, 0) for each in others), 0.6)
        return round(first + more * min((MOST_SEVERITY - first) / 2, 1), 1)


class Stories:
    def __init__(self, stories: Iterable[Story] = ()) -> None:
        self.by_id: dict[str, Story] = {}
        self._by_finding: dict[str, Story] = {}
        self._by_topic: dict[tuple[object, ...], dict[str, Story]] = defaultdict(dict)
        for story in stories:
            self.by_id[story.id] = story
            for finding in story.findings.values():
                self._index(story, finding)

    def add(self, finding: Finding, dropped: Counter[str]) -> Story:
        """A finding stays with the story that it first joined."""
        story = self._by_finding.get(finding.key) or self._story_for(finding)
        story.findings[finding.key] = finding
        self._index(story, finding)
        if len(story.findings) > MOST_FINDINGS:
            least = story.ranked[-1].key
            del story.findings[least], self._by_finding[least]
            dropped[FINDINGS_DROPPED] += 1
        if finding.severity + 1 > story.peak and (severity := story.severity) > story.peak:
            story.peak, story.peak_at = severity, finding.first
        return story

    def surplus(self) -> list[Story]:
        """The least severe, once there are too many."""
        if len(self.by_id) <= MOST_STORIES:
            return []
        return sorted(self.by_id.values(), key=lambda story: story.peak)[
            : len(self.by_id) - MOST_STORIES * 9 // 10
        ]

    def without(self, gone: Iterable[Story]) -> "Stories":
        ids = {story.id for story in gone}
        return Stories(story for story in self.by_id.values() if story.id not in ids) if ids else self

    def _story_for(self, finding: Finding) -> Story:
        for topic in _topics(finding):
            for story in reversed(self._by_topic.get(topic, {}).values()):
                if any(_belong_together(finding, other) for other in story.findings.values()):
                    return story
        name = f"i-{hashlib.blake2b(finding.key.encode(), digest_size=6).hexdigest()}"
        return self.by_id.setdefault(name, Story(name, finding.host, {}))

    def _index(self, story: Story, finding: Finding) -> None:
        self._by_finding[finding.key] = story
        for topic in _topics(finding):
            self._by_topic[topic][story.id] = story


def _topics(finding: Finding) -> list[tuple[object, ...]]:
    """Two findings that share none of these cannot belong together, which spares comparing them all."""
    by_peer: list[tuple[object, ...]] = [(finding.host, finding.peer)] if finding.peer else []
    return by_peer if finding.theme == "contact" and by_peer else [*by_peer, (finding.host, finding.theme)]


def _belong_together(one: Finding, other: Finding) -> bool:
    """Both are about the same host."""
    pause = max(one.first, other.first) - min(one.end, other.end)
    if one.key.split()[:2] == other.key.split()[:2]:  # the same row, in another stretch
        return pause <= RESUMES_WITHIN
    same_way = one.direction == other.direction
    same_peer, same_port = one.peer is not None and one.peer == other.peer, one.port == other.port
    if one.theme != other.theme:
        themes = {one.theme, other.theme}
        is_one_attack = same_peer and same_way and (same_port or themes == {"contact", "flood"})
        return is_one_attack and pause <= HOUR and "names" not in themes
    match one.theme:
        case "contact":  # an implant on several ports of its server
            return same_peer and one.is_stranger and other.is_stranger and pause <= HOUR
        case "probing":  # many ports on many addresses
            return same_way and _are_simultaneous(one, other) and (same_peer or one.direction != INBOUND)
        case "intrusion":  # several doors of one host, or one door of several
            is_spray = same_port and (one.peer is None or other.peer is None or one.direction == INTERNAL)
            is_spray &= all(each.sent + each.received < ATTEMPT_BYTES * each.records for each in (one, other))
            return same_way and (same_peer or is_spray) and pause <= HOUR
        case "flood":  # its heaviest sources, and the whole
            return same_way and same_port and (one.peer is None or other.peer is None) and pause <= 0
        case "names":  # a tunnel's sizes and its names
            return one.summary != other.summary and _are_simultaneous(one, other)
    return False


def _are_simultaneous(one: Finding, other: Finding) -> bool:
    together = min(one.end, other.end) - max(one.first, other.first) + NEAR_SECONDS
    return 2 * together >= max(one.end, other.end) - min(one.first, other.first) + NEAR_SECONDS
