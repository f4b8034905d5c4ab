"""Running the behaviours over summaries. A finding is one row, in one stretch, and what it showed."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec
import numpy as np

from oddflow.data.arrays import Floats, Ints
from oddflow.data.cases import MOVES, TELLING, TELLING_BY_TIMING
from oddflow.data.incidents import MOST_SEVERITY, Direction, Evidence
from oddflow.data.keyed import Gathered
from oddflow.data.words import visible
from oddflow.events.flows import ICMP, PROTOCOL_NAMES
from oddflow.events.home import DIRECTIONS, INBOUND, INTERNAL
from oddflow.events.traces import Trace
from oddflow.hunting.behaviours import BEHAVIOURS
from oddflow.hunting.behaviours.base import Behaviour, Subjects, Theme, rows_of
from oddflow.hunting.behaviours.beacon import Beacon, rhythm_of
from oddflow.hunting.behaviours.peer import AGAINST_PEER, are_rare, describe_peer, peer_terms
from oddflow.hunting.behaviours.phrases import Phrases
from oddflow.hunting.summaries.site import LONG_QUERY, PROBE, SHAPES, SIZE_CLASS, Shape, Site
from oddflow.hunting.summaries.usage import OWN_PEER
from oddflow.hunting.weights import WEIGHTS
from oddflow.identity.machines import machine_id

LEAST_SEVERITY = 4.0  # below it, only background scanning and what was reported before are worth a line
QUIET_SEVERITY = 6.0  # the most for a behaviour that does not notify
MOST_AT_ONCE = 2000  # of one behaviour
_ROWS_AT_ONCE = 1 << 14

TOO_MANY = "lesser findings, beyond the 2,000 that one behaviour may raise at once"
_TIMED = "beacon", "long-connection", "odd-connections"
_COPIED = "opened", "latest", "end", "records", "step"


class Manner(NamedTuple):
    """What an implant keeps when it moves to another server."""

    period: float  # 0 if it keeps none
    size: float
    signs: int


class Finding(msgspec.Struct, gc=False, kw_only=True):
    key: str  # of its row and stretch
    summary: str  # the table that it comes from
    theme: Theme
    host: str | None
    machine: str | None = None  # the host's id
    peer: str | None  # a name or an address; None if it has many
    port: int | None
    protocol: str | None
    direction: Direction | None
    opened: float
    first: float
    latest: float
    end: float
    records: int
    sent: float = 0  # by the host
    received: float = 0
    step: float
    timeline: list[int]
    # Of a few events that stand for it.
    peers: list[str]
    ports: list[int]
    ids: list[str]
    peer_count: int = 0  # where it counts them all
    port_count: int = 0
    name: str = ""  # the peer's, or the domain that was asked about
    is_stranger: bool = False  # the host had not talked to this peer before
    is_rare: bool = False  # an outside peer that nobody vouches for, and few hosts use
    manner: Manner | None = None  # of the calls to such a peer
    reached: list[str] = []  # the ids of the home machines that it acted on
    evidence: list[Evidence]  # the most severe first
    alarms: dict[str, float]  # the severity of each behaviour that may notify
    traces: list[Trace] = []
    incident: str | None = None  # the id that verdicts have given it
    is_demo: bool = False

    @property
    def severity(self) -> float:
        return self.evidence[0].severity

    @property
    def is_telling(self) -> bool:
        return self.severity >= (TELLING_BY_TIMING if self.is_only_timing else TELLING)

    @property
    def is_about_queries(self) -> bool:
        return any(each.kind == "dns" for each in self.traces)

    @property
    def is_only_timing(self) -> bool:
        """Whether software that calls its maker would show as much."""
        return all(
            each.behaviour in _TIMED and AGAINST_PEER.isdisjoint(each.scores) for each in self.evidence
        )


def find(site: Site, summary: str, at: Ints, dropped: Counter[str], least: float = 0) -> list[Finding]:
    """What these rows of one summary show, in order of time.

    Only rows that reach `least` count. It changes nothing.
    """
    findings, table = [], site.activities[summary]
    for start in range(0, len(at), _ROWS_AT_ONCE):
        some, shown = at[start : start + _ROWS_AT_ONCE], defaultdict(list)
        rows: Any = Gathered(table, some)
        for behaviour in (each for each in BEHAVIOURS if each.reads == summary):
            if len(candidates := some[behaviour.may_show(rows)]):
                for index, showing in _weigh(behaviour, Subjects(site, table.take(candidates)), dropped):
                    shown[candidates[index]].append(showing)
        for showings in shown.values():
            if any(each.severity >= least and (each.behaviour.notifies or not least) for each in showings):
                findings.append(_finding(sorted(showings, key=lambda each: -each.severity)))
    return sorted(findings, key=lambda each: (each.first, each.key))


class _Showing(NamedTuple):
    """What one behaviour makes of one row."""

    behaviour: Behaviour
    subjects: Subjects
    at: int
    severity: float
    scores: Mapping[str, Floats]

    @property
    def subject(self) -> Subjects:
        return self.subjects.take(slice(self.at, self.at + 1))

    @property
    def began(self) -> float:
        return self.behaviour.began(self.subjects.rows[self.at])

    def evidence(self) -> Evidence:
        behaviour, subject = self.behaviour, self.subject
        peer = f" {describe_peer(subject)}" if behaviour.weighs_peer else ""
        dated = (
            Subjects(subject.site, subject.rows.copy()) if self.began != subject.rows["first"][0] else subject
        )
        dated.rows["first"] = self.began
        sentence = behaviour.describe(dated) + peer
        scores = {name: points for name, each in self.scores.items() if (points := each.item(self.at))}
        return Evidence(behaviour.name, self.severity, sentence, scores, behaviour.technique)


def _weigh(behaviour: Behaviour, subjects: Subjects, dropped: Counter[str]) -> list[tuple[int, _Showing]]:
    (shows, terms), weights = behaviour.measure(subjects), WEIGHTS[type(behaviour).__name__]
    places = np.flatnonzero(np.broadcast_to(shows, len(subjects.rows)))
    if not len(places):
        return []
    if len(places) < len(subjects.rows):
        subjects, terms = subjects.take(places), rows_of(terms, places)
    if behaviour.weighs_peer:
        terms |= peer_terms(subjects)
    parts = np.empty((len(terms) + 1, len(subjects.rows)))
    for row, (term, measure) in enumerate(terms.items()):
        parts[row] = weights[term] * measure
    parts[:-1] = parts[:-1].round(1)
    # The last point of the scale is approached ever more slowly, so that the worst incidents do not tie.
    top = MOST_SEVERITY if behaviour.notifies else QUIET_SEVERITY
    excess = np.maximum(parts[:-1].sum(axis=0) - (top - 1), 0)
    parts[-1] = np.round(-np.expm1(-excess / 1.5) - excess, 1)
    severities, named = (
        parts.sum(axis=0).round(1),
        dict(zip([*terms, "top of the scale"], parts, strict=True)),
    )
    least = 0 if behaviour.theme == "background" else LEAST_SEVERITY / (1 + subjects.rows["was_reported"])
    chosen = np.flatnonzero(severities >= least)
    if len(chosen) > MOST_AT_ONCE:
        dropped[TOO_MANY] += len(chosen) - MOST_AT_ONCE
        chosen = chosen[np.argsort(-severities[chosen], kind="stable")[:MOST_AT_ONCE]]
    return [
        (places.item(at), _Showing(behaviour, subjects, at, severities.item(at), named))
        for at in chosen.tolist()
    ]


def _finding(showings: list[_Showing]) -> Finding:
    """Of one row, with its most severe behaviour first."""
    leading = next((each for each in showings if each.behaviour.notifies), showings[0])
    subject, summary = leading.subject, leading.behaviour.reads
    said, shape = Phrases(subject), SHAPES[summary]
    row, is_inbound, is_flow = said.row, bool(said.row["direction"] == INBOUND), shape.kind == "flow"
    host, peer = (said.address, said.source) if is_inbound else (said.source, said.address)
    sent, received = row[["dst_bytes", "src_bytes"] if is_inbound else ["src_bytes", "dst_bytes"]].tolist()
    fields, samples = row.dtype.names, subject.site.samples.read(row["samples"])
    name = said.text("domain") if "domain" in shape.same else said.text("name") if "name" in fields else ""
    peers = [each.src_ip if is_inbound else each.dst_ip for each in samples]
    if "is_proxied" in fields and row["is_proxied"]:
        peers = [name] * len(peers)
    is_rare = leading.behaviour.weighs_peer and bool(are_rare(subject)[0])
    return Finding(
        key=f"{summary} {row['key']:x} {row['opened']:.3f}",
        summary=summary,
        theme=leading.behaviour.theme,
        host=host,
        machine=machine_id(int(row["destination" if is_inbound else "source"])),
        peer=(name or peer) if {"src_ip", "dst_ip"} <= set(shape.same) else None,
        port=int(row["port"]) if "dst_port" in shape.same or not is_flow else None,
        protocol=PROTOCOL_NAMES.get(int(row["protocol"])),
        direction=DIRECTIONS[row["direction"]],
        first=leading.began,
        sent=sent * is_flow,
        received=received * is_flow,
        timeline=np.trim_zeros(row["timeline"], "b").tolist(),
        peers=peers,
        ports=[each.port for each in samples if row["protocol"] != ICMP],
        ids=[visible(each.id) for each in samples if each.id],
        peer_count=int(row["members"]) * (shape.members == "peers"),
        port_count=int(row["members"]) * (shape.members == "ports"),
        name=name,
        is_stranger=summary == "conversations" and bool(subject.familiarity.newness[0, OWN_PEER] > 0),
        evidence=[each.evidence() for each in showings],
        alarms=_alarms(showings),
        is_rare=is_rare,
        manner=_manner(showings, subject) if is_rare else None,
        reached=_reached(showings, subject, peers),
        traces=_traces(subject.site, shape, said, name),
        **{field: row[field].item() for field in _COPIED},
    )


def _alarms(showings: list[_Showing]) -> dict[str, float]:
    """The same repeated connections may read as calls and as tries, but are evidence only once."""
    alarms = {each.behaviour.name: each.severity for each in reversed(showings) if each.behaviour.notifies}
    if alarms.keys() >= {"beacon", "guessing"}:
        del alarms[min("guessing", "beacon", key=alarms.__getitem__)]
    return alarms


def _reached(showings: list[_Showing], subject: Subjects, peers: list[str]) -> list[str]:
    row = subject.rows[0]
    if row["direction"] != INTERNAL or not any(each.behaviour.tactic in MOVES for each in showings):
        return []
    if not row["members"]:
        return [machine_id(int(row["destination"]))]
    return [machine_id(subject.site.machines.key(peer, row["first"])) for peer in dict.fromkeys(peers)]


def _manner(showings: list[_Showing], subject: Subjects) -> Manner:
    row, is_beacon = subject.rows[0], any(isinstance(each.behaviour, Beacon) for each in showings)
    period = rhythm_of(subject).period.item() if is_beacon else 0
    return Manner(period, float(row["src_bytes"] / row["records"]), int(row["signs"]))


def _traces(site: Site, shape: Shape, said: Phrases, name: str) -> list[Trace]:
    """One for each pair of addresses that its machines had."""
    row, fields = said.row, said.row.dtype.names
    values: dict[str, str | int] = {"dst_port": int(row["port"]), "protocol": int(row["protocol"])}
    if "name" in shape.same and (name or shape.kind == "flow"):
        values["name"] = name
    values |= {column: said.text(column) for column in ("domain", "signature") if column in shape.same}
    if row["protocol"] == ICMP or ("is_proxied" in fields and row["is_proxied"]):
        del values["dst_port"]
    traits = int(row["direction"]) | PROBE * bool(row["probes"])
    if "size_class" in fields:
        traits |= LONG_QUERY * bool(row["has_long_queries"]) | int(row["size_class"]) * (
            SIZE_CLASS & -SIZE_CLASS
        )
    equal = {column: values[column] for column in shape.same if column in values}
    bits = shape.trait | shape.alike, shape.trait | shape.alike & traits
    traces = [Trace(shape.kind, float(row["first"]), float(row["latest"]), equal, bits)]
    for end, machine, address in (("src_ip", "source", said.source), ("dst_ip", "destination", said.address)):
        if end in shape.same and not (end == "dst_ip" and values.get("name")):  # a name may move
            traces = [
                Trace(shape.kind, stay.since, stay.until, {**each.equal, end: stay.address}, bits)
                for each in traces
                for stay in site.machines.stays(int(row[machine]), address, each.since, each.until)
            ]
    return traces
