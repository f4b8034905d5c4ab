"""Running the behaviours over summaries. A finding is one row, in one stretch, and what it showed."""

from collections import Counter

import msgspec
import numpy as np

from oddflow.data.arrays import Ints
from oddflow.data.incidents import MOST_SEVERITY, Evidence
from oddflow.events.home import INBOUND
from oddflow.hunting.behaviours import BEHAVIOURS
from oddflow.hunting.behaviours.base import Behaviour, Subjects, Theme
from oddflow.hunting.behaviours.peer import describe_peer, peer_scores
from oddflow.hunting.behaviours.phrases import Phrases
from oddflow.hunting.summaries.site import Site
from oddflow.hunting.summaries.usage import OWN_PEER

LEAST_SEVERITY = 4.0  # below it, only background scanning and what was reported before are worth a line
MOST_AT_ONCE = 2000  # of one behaviour
_ROWS_AT_ONCE = 1 << 14

TOO_MANY = "lesser findings, beyond the 2,000 that one behaviour may raise at once"
# Which of a row's ends is one and the same in all its flows.
_HAS_ONE_PEER = {"conversations", "pairs"}
_HAS_ONE_PORT = {"conversations", "fans", "logins", "rushes", "domains", "failures"}
_COPIED = "protocol", "direction", "opened", "first", "latest", "end", "records", "members", "step"


class Finding(msgspec.Struct, gc=False):
    key: str  # of its row and stretch
    summary: str  # the table that it comes from
    theme: Theme
    host: str
    peer: str | None  # a name or an address; None if it has many
    port: int | None
    protocol: int
    direction: int
    opened: float
    first: float
    latest: float
    end: float
    records: int
    members: int
    sent: float  # by the host
    received: float
    step: float
    timeline: list[int]
    samples: list[tuple[str, int, str]]  # peer, port and id
    name: str  # the peer's, or the domain that was asked about
    is_stranger: bool  # the host had not talked to this peer before
    evidence: list[Evidence]  # the most severe first

    @property
    def severity(self) -> float:
        return self.evidence[0].severity


def find(site: Site, summary: str, at: Ints, dropped: Counter[str]) -> list[Finding]:
    """What these rows of one summary show."""
    findings: dict[int, Finding] = {}
    table = site.activities[summary]
    for start in range(0, len(at), _ROWS_AT_ONCE):
        rows = table.take(at[start : start + _ROWS_AT_ONCE])
        for behaviour in (each for each in BEHAVIOURS if each.reads == summary):
            candidates = np.flatnonzero(behaviour.may_show(rows))
            if not len(candidates):
                continue
            subjects = Subjects(site, rows[candidates])
            for index, evidence in _weigh(behaviour, subjects, dropped):
                subject, key = subjects.one(index), int(subjects.rows["key"][index])
                finding = findings[key] = findings.get(key) or _finding(subject, behaviour)
                if not finding.evidence or evidence.severity > finding.severity:
                    finding.theme = behaviour.theme
                finding.evidence = sorted([*finding.evidence, evidence], key=lambda each: -each.severity)
    table.rows["was_reported"][table.locate(np.array(list(findings), np.uint64))] = True
    return list(findings.values())


def _weigh(behaviour: Behaviour, subjects: Subjects, dropped: Counter[str]) -> list[tuple[int, Evidence]]:
    shows, scores = behaviour.score(subjects)
    if behaviour.weighs_peer:
        scores |= peer_scores(subjects)
    scores = {name: np.round(points, 1) for name, points in scores.items()}
    # The last point of the scale is approached ever more slowly, so that the worst incidents do not tie.
    excess = np.maximum(sum(scores.values()) - (MOST_SEVERITY - 1), 0)
    scores["top of the scale"] = np.round(-np.expm1(-excess / 1.5) - excess, 1)
    parts = np.stack(np.broadcast_arrays(*scores.values()), axis=1).astype(float)
    severities = parts.sum(axis=1).round(1)
    least = 0 if behaviour.theme == "background" else LEAST_SEVERITY / (1 + subjects.rows["was_reported"])
    chosen = np.flatnonzero(shows & (severities >= least))
    if len(chosen) > MOST_AT_ONCE:
        dropped[TOO_MANY] += len(chosen) - MOST_AT_ONCE
        chosen = chosen[np.argsort(-severities[chosen], kind="stable")[:MOST_AT_ONCE]]
    return [
        (
            index,
            Evidence(
                behaviour.name,
                severities.item(index),
                _sentence(behaviour, subjects.one(index)),
                {name: points for name, points in zip(scores, parts[index].tolist(), strict=True) if points},
                behaviour.technique,
            ),
        )
        for index in chosen.tolist()
    ]


def _sentence(behaviour: Behaviour, subject: Subjects) -> str:
    return behaviour.describe(subject) + (f" {describe_peer(subject)}" if behaviour.weighs_peer else "")


def _finding(subject: Subjects, behaviour: Behaviour) -> Finding:
    said, summary = Phrases(subject), behaviour.reads
    row, is_inbound = said.row, bool(said.row["direction"] == INBOUND)
    host, peer = (said.address, said.source) if is_inbound else (said.source, said.address)
    sent, received = row[["dst_bytes", "src_bytes"] if is_inbound else ["src_bytes", "dst_bytes"]].tolist()
    is_conversation = summary == "conversations"
    name = said.text("name") if is_conversation else said.text("domain") if summary == "domains" else ""
    samples = subject.site.samples.read(row["samples"])
    is_counted = summary not in ("domains", "failures")  # their bytes are the lengths of names
    return Finding(
        key=f"{summary} {row['key']:x} {row['opened']:.3f}",
        summary=summary,
        theme=behaviour.theme,
        host=host,
        peer=(name or peer) if summary in _HAS_ONE_PEER else None,
        port=int(row["port"]) if summary in _HAS_ONE_PORT else None,
        sent=sent * is_counted,
        received=received * is_counted,
        timeline=np.trim_zeros(row["timeline"], "b").tolist(),
        samples=[(each.src_ip if is_inbound else each.dst_ip, each.port, each.id) for each in samples],
        name=name,
        is_stranger=is_conversation and bool(subject.familiarity.newness[0, OWN_PEER] > 0),
        evidence=[],
        **{field: row[field].item() for field in _COPIED},
    )
