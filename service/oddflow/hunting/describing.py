"""An incident's findings as people read them: its totals, its main peers and ports, and its sentence."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from oddflow.data.cases import TELLING, TELLING_BY_TIMING, Lead
from oddflow.data.incidents import MOST_RECORD_IDS, Evidence, Incident, Peak, Timeline, moment
from oddflow.data.times import HOUR
from oddflow.data.words import count
from oddflow.hunting.behaviours import behaviour_of, kinds_of
from oddflow.hunting.findings import Finding
from oddflow.hunting.tracking import Tracked

MOST_PEERS = MOST_PORTS = 10
MOST_EVIDENCE = 8
MOST_STEPS = 48


def incident_of(tracked: Tracked) -> Incident:
    """Without what is known of its host and peers. Its case says if it notifies."""
    ranked = tracked.ranked
    main, counted = ranked[0], _counted(ranked)
    evidence = _evidence(ranked)
    peers = Counter(peer for finding in ranked for peer in finding.peers)
    ports = Counter(port for finding in ranked for port in finding.ports)
    main_peers = [peer for peer, _ in peers.most_common(MOST_PEERS)]
    names = {peer: each.name for each in reversed(ranked) if each.name and each.peer for peer in each.peers}
    domains = list(dict.fromkeys(each.name for each in ranked if each.is_about_queries and each.name))
    return Incident(
        id=tracked.id,
        severity=tracked.severity,
        notify=False,
        behaviours=list(dict.fromkeys(each.behaviour for each in evidence)),
        host=max(ranked, key=lambda finding: finding.latest).host,
        machine=tracked.machine,
        peers=main_peers or domains,
        ports=[port for port, _ in ports.most_common(MOST_PORTS)],
        summary=_summary(ranked, evidence),
        first_seen=moment(min(finding.first for finding in ranked)),
        last_seen=moment(tracked.end),
        records=sum(finding.records for finding in counted),
        record_ids=_record_ids(ranked),
        protocol=main.protocol,
        direction=main.direction,
        peer_count=max(len(peers), *(each.peer_count for each in ranked)),
        port_count=max(len(ports), *(each.port_count for each in ranked)),
        names={peer: names[peer] for peer in main_peers if peer in names},
        bytes_sent=sum(finding.sent for finding in counted),
        bytes_received=sum(finding.received for finding in counted),
        evidence=evidence,
        timeline=_timeline(counted),
        domains=domains,
        peak=Peak(
            max(map(_busiest_hour, ranked)),
            max(finding.sent for finding in ranked),
            max(finding.received for finding in ranked),
        ),
    )


def lead_of(tracked: Tracked, site_hosts: int, is_firm: bool) -> Lead:
    findings, moves = tracked.ranked, dict[str, float]()
    main, behaviour = findings[0], findings[0].evidence[0].behaviour
    for finding in sorted(
        (each for each in findings if each.severity >= TELLING), key=lambda each: -each.first
    ):
        moves |= dict.fromkeys(finding.reached, finding.first)
    is_own = main.incident or not main.machine
    return Lead(
        id=tracked.id,
        machine=None if main.is_demo else tracked.machine,
        first=min(finding.first for finding in findings),
        last=tracked.end,
        alarm=tracked.peak,
        kinds=kinds_of(tracked.peaks.items()),
        is_telling=tracked.peak
        >= (TELLING_BY_TIMING if all(each.is_only_timing for each in findings) else TELLING),
        likeness=None if is_own else f"{behaviour} {main.direction} {main.peer} {main.protocol} {main.port}",
        rare_peers=sorted({each.peer for each in findings if each.is_rare and each.peer}),
        moves=moves,
        day=tracked.day,
        site_hosts=site_hosts,
        is_firm=is_firm,
        is_demo=main.is_demo,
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
    is_victim = main.direction == "inbound"
    others = (behaviour_of(each) for each in evidence if each.behaviour != first.behaviour)
    if also := list(dict.fromkeys((is_victim and each.suffers) or each.does for each in others)):
        sentences.append(f"{'The host' if is_victim else 'It'} also {' and '.join(also)}.")
    records = sum(finding.records for finding in _counted(ranked))
    if records > main.records:
        last = moment(max(finding.end for finding in ranked))
        sentences.append(
            f"In all, the incident has {count(records, 'record')}, until {last:%Y-%m-%d %H:%M} UTC."
        )
    return " ".join(sentences)


def _record_ids(findings: Sequence[Finding]) -> list[str]:
    """Those of the worst finding that a sentence may be about, and then some from all along."""
    in_order = sorted(findings, key=lambda finding: finding.first)
    ids = list(dict.fromkeys(name for finding in in_order for name in finding.ids))
    notable = {
        *findings[0].ids[-2:],
        *(name for finding in findings[:MOST_EVIDENCE] for name in finding.ids[:1]),
    }
    others = [name for name in ids if name not in notable]
    chosen = (
        np.linspace(0, len(others) - 1, min(len(others), MOST_RECORD_IDS - len(notable))).round().astype(int)
    )
    notable.update(others[at] for at in chosen.tolist())
    return [name for name in ids if name in notable]


def _busiest_hour(finding: Finding) -> float:
    steps, counts = max(round(HOUR / finding.step), 1), finding.timeline or [finding.records]
    most = max(sum(counts[at : at + steps]) for at in range(max(len(counts) - steps, 0) + 1))
    return round(most * min(HOUR / finding.step, 1), 1)


def _timeline(findings: Sequence[Finding]) -> Timeline:
    start = min(finding.opened for finding in findings)
    span = max(finding.latest for finding in findings) - start
    step = max(*(finding.step for finding in findings), 2.0 ** math.ceil(math.log2(span / MOST_STEPS + 1e-3)))
    times = np.concatenate([each.opened + each.step * np.arange(len(each.timeline)) for each in findings])
    counts = np.concatenate([finding.timeline for finding in findings])
    steps = ((times - start) / step + 1e-3).astype(int)
    return Timeline(moment(start), step, np.bincount(steps, counts).astype(int).tolist())
