"""A story as an incident: its totals, its main peers and ports, and its sentence."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from oddflow.data.incidents import MOST_RECORD_IDS, Evidence, Incident, Timeline, moment
from oddflow.data.words import count
from oddflow.events.flows import ICMP, PROTOCOL_NAMES
from oddflow.events.home import DIRECTIONS
from oddflow.hunting.findings import Finding
from oddflow.hunting.tracking import Story

MOST_PEERS = MOST_PORTS = 10
MOST_EVIDENCE = 8
MOST_STEPS = 48

_ALSO = {
    "beacon": "calls at regular intervals",
    "long-connection": "holds a long, quiet connection",
    "upload": "uploads",
    "dns-tunnel": "looks like a DNS tunnel",
    "generated-names": "asks for generated names",
    "sweep": "sweeps addresses",
    "port-scan": "scans ports",
    "guessing": "looks like password guessing",
    "lateral-movement": "uses an administration service for the first time",
    "odd-connections": "makes odd connections",
}


def incident_of(story: Story) -> Incident:
    ranked = story.ranked
    main, counted = ranked[0], _counted(ranked)
    evidence = _evidence(ranked)
    peers = Counter(peer for finding in ranked for peer, _, _ in finding.samples)
    ports = Counter(port for each in ranked if each.protocol != ICMP for _, port, _ in each.samples)
    many_peers = (
        each.members for each in ranked if each.summary in ("fans", "logins", "rushes", "exposures")
    )
    many_ports = (each.members for each in ranked if each.summary == "pairs")
    main_peers = [peer for peer, _ in peers.most_common(MOST_PEERS)]
    names = {peer: each.name for each in ranked if each.name and each.peer for peer, _, _ in each.samples}
    return Incident(
        id=story.id,
        severity=story.severity,
        notify=story.notify,
        behaviours=list(dict.fromkeys(each.behaviour for each in evidence)),
        host=story.host,
        peers=main_peers,
        ports=[port for port, _ in ports.most_common(MOST_PORTS)],
        summary=_summary(ranked, evidence),
        first_seen=moment(min(finding.first for finding in ranked)),
        last_seen=moment(story.end),
        records=sum(finding.records for finding in counted),
        record_ids=_record_ids(ranked),
        protocol=PROTOCOL_NAMES.get(main.protocol),
        direction=cast(Any, DIRECTIONS[main.direction]),
        peer_count=max(len(peers), *many_peers, 0),
        port_count=max(len(ports), *many_ports, 0),
        names={peer: names[peer] for peer in main_peers if peer in names},
        bytes_sent=sum(finding.sent for finding in counted),
        bytes_received=sum(finding.received for finding in counted),
        evidence=evidence,
        timeline=_timeline(counted),
    )


def _counted(findings: Sequence[Finding]) -> list[Finding]:
    """Different summaries hold the same flows, so only the fullest one's findings add up."""
    by_summary = defaultdict(list)
    for finding in findings:
        by_summary[finding.summary].append(finding)
    return max(by_summary.values(), key=lambda some: sum(finding.records for finding in some))


def _evidence(ranked: Sequence[Finding]) -> list[Evidence]:
    """The worst of each behaviour, and then the worst of the rest."""
    everything = sorted(
        (each for finding in ranked for each in finding.evidence), key=lambda each: -each.severity
    )
    leading = {each.behaviour: at for at, each in reversed(list(enumerate(everything)))}.values()
    others = [at for at in range(len(everything)) if at not in leading][
        : max(MOST_EVIDENCE - len(leading), 0)
    ]
    return [everything[at] for at in sorted([*leading, *others])]


def _summary(ranked: Sequence[Finding], evidence: Sequence[Evidence]) -> str:
    main, first = ranked[0], evidence[0]
    sentences = [first.sentence]
    if also := list(
        dict.fromkeys(_ALSO[each.behaviour] for each in evidence if each.behaviour != first.behaviour)
    ):
        sentences.append(f"It also {' and '.join(also)}.")
    records = sum(finding.records for finding in _counted(ranked))
    if records > main.records:
        last = moment(max(finding.end for finding in ranked))
        sentences.append(
            f"In all, the incident has {count(records, 'record')}, until {last:%Y-%m-%d %H:%M} UTC."
        )
    return " ".join(sentences)


def _record_ids(findings: Sequence[Finding]) -> list[str]:
    in_order = sorted(findings, key=lambda finding: finding.first)
    ids = list(dict.fromkeys(name for finding in in_order for _, _, name in finding.samples if name))
    chosen = np.linspace(0, len(ids) - 1, min(len(ids), MOST_RECORD_IDS)).round().astype(int)
    return [ids[at] for at in chosen.tolist()]


def _timeline(findings: Sequence[Finding]) -> Timeline:
    start = min(finding.opened for finding in findings)
    span = max(finding.latest for finding in findings) - start
    step = max(*(finding.step for finding in findings), 2.0 ** math.ceil(math.log2(span / MOST_STEPS + 1e-3)))
    times = np.concatenate([each.opened + each.step * np.arange(len(each.timeline)) for each in findings])
    counts = np.concatenate([finding.timeline for finding in findings])
    steps = ((times - start) / step + 1e-3).astype(int)
    return Timeline(moment(start), step, np.bincount(steps, counts).astype(int).tolist())
