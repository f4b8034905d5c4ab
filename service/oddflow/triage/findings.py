"""A group of records as a finding like any other: whose it is, how severe, and its sentence."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import msgspec

from oddflow.data.context import marks_of, time_of
from oddflow.data.incidents import MOST_SEVERITY, Direction, Evidence, Incident, moment
from oddflow.data.records import Context
from oddflow.data.times import HOUR
from oddflow.data.words import count, duration
from oddflow.events.flows import POSTED
from oddflow.events.home import Home
from oddflow.events.traces import Trace
from oddflow.features.ports import service_name
from oddflow.hunting.behaviours.odd_connections import OddConnections, odd_severity
from oddflow.hunting.describing import incident_of
from oddflow.hunting.findings import Finding
from oddflow.hunting.tracking import Tracked
from oddflow.triage.groups import MANY, MOST_KEPT, GroupUpdate, Tally, commonest
from oddflow.triage.labels import protocol_and_service

SHOWN = 10  # peers and ports
_FAST_A_MINUTE = 10  # alerts
_ECHO_REQUEST = "eco_i"


def finding_of(total: GroupUpdate, home: Home) -> Finding:
    group, tally = total.group, total.tally
    sides, ports, scores = (
        sides_of(tally, group.example.context, home),
        commonest(tally.ports),
        severity_scores(total),
    )
    severity = 0.0 if group.draw else round(min(sum(scores.values()), MOST_SEVERITY), 1)
    steps = range(min(tally.timeline), max(tally.timeline) + 1) if tally.timeline else None
    return Finding(
        key=f"alerts {group.id}",
        summary="alerts",
        theme="alerts",
        host=sides.hosts[0] if len(sides.hosts) == 1 else None,
        peer=sides.peers[0] if len(sides.peers) == 1 else None,
        port=ports[0] if len(ports) == 1 else None,
        protocol=protocol_and_service(group.example)[0],
        direction=sides.direction,
        opened=steps[0] * tally.step if steps else tally.first_seen,
        first=tally.first_seen,
        latest=tally.last_seen,
        end=tally.last_seen,
        records=tally.records,
        step=tally.step,
        timeline=[tally.timeline.get(at, 0) for at in steps] if steps else [tally.records],
        peers=sides.peers[:SHOWN],
        ports=ports[:SHOWN],
        ids=list(tally.record_ids.values()),
        peer_count=len(sides.peers),
        port_count=len(ports),
        evidence=[Evidence(OddConnections.name, severity, _sentence(total), scores)],
        alarms={OddConnections.name: severity} if tally.alerts else {},
        traces=list(filter(None, [_trace(total)])),
        incident=group.id,
        is_demo=group.example.synthetic,
    )


def incident_of_group(total: GroupUpdate, home: Home) -> Incident:
    """As it would be listed by itself. An audit sample has no evidence, which would give its verdict away."""
    finding = finding_of(total, home)
    incident = incident_of(Tracked(total.group.id, None, {finding.key: finding}))
    return msgspec.structs.replace(incident, evidence=[]) if total.group.draw else incident


class GroupSides(NamedTuple):
    """The commonest address of each comes first."""

    hosts: list[str]
    peers: list[str]
    is_inbound: bool  # the hosts are the destinations
    direction: Direction | None  # None if neither end is home


def sides_of(tally: Tally, context: Context | None, home: Home) -> GroupSides:
    """Where neither end is home, the host is the one that acted, or else the one victim of many."""
    sources, destinations = commonest(tally.sources), commonest(tally.destinations)
    from_home, to_home = (
        bool(side) and home.holds_one(side[0], marks_of(context)) for side in (sources, destinations)
    )
    direction: Direction | None = (
        ("internal" if to_home else "outbound") if from_home else "inbound" if to_home else None
    )
    if direction == "inbound" or (direction != "outbound" and len(destinations) == 1 != len(sources)):
        return GroupSides(destinations, sources, True, direction)
    return GroupSides(sources, destinations, False, direction)


def severity_scores(total: GroupUpdate) -> dict[str, float]:
    """A group of many sources and many destinations is as severe as its busiest address.

    Only a day's alerts count, or every habit that alerts now and then would be severe in the end.
    """
    tally = total.tally
    sides = [side for side in (tally.sources, tally.destinations) if side]
    has_one_end = len(sides) < 2 or min(map(len, sides)) == 1
    alerts = tally.flagged if has_one_end else min(tally.flagged, max(max(side.values()) for side in sides))
    seconds = tally.last_seen - tally.first_seen
    scores = {"odd": _odd_severity(math.ceil(alerts / max(seconds / (24 * HOUR), 1)), tally.least_p_value)}
    if (a_minute := alerts / max(seconds / 60, 1)) > _FAST_A_MINUTE:
        scores["fast"] = round(min(math.log10(a_minute / _FAST_A_MINUTE), 1), 2)
    protocol, service = protocol_and_service(total.group.example)
    is_answer = protocol == "icmp" and service != _ECHO_REQUEST  # as to each of the Internet's scanners
    if len(tally.sources) == 1 and not is_answer and (targets := min(len(tally.destinations), alerts)) > 1:
        scores["many targets"] = round(min(math.log10(targets), 2), 2)
    return scores


@lru_cache(maxsize=4096)
def _odd_severity(alerts: int, least_p_value: float) -> float:
    return round(float(odd_severity(alerts, least_p_value)), 2)


def _trace(total: GroupUpdate) -> Trace | None:
    """Only a record with both addresses is kept as a flow."""
    group, tally = total.group, total.tally
    if not group.pair or None in group.pair or group.example.synthetic:
        return None
    equal: dict[str, str | int] = {"sensor": POSTED}
    equal |= {
        column: end
        for column, end in zip(("src_ip", "dst_ip"), group.pair, strict=True)
        if end and end != MANY
    }
    equal |= {"dst_port": next(iter(tally.ports))} if len(tally.ports) == 1 else {}
    # A record with no time has that of its verdict, and its flow that of a moment later.
    return Trace(
        "flow", tally.first_seen, tally.last_seen + 5 * (time_of(group.example.context, -1) < 0), equal
    )


def _sentence(total: GroupUpdate) -> str:
    """An audit sample's sentence gives no hint of its verdict."""
    tally, (protocol, service) = total.tally, protocol_and_service(total.group.example)
    quality = {"alert": "odd ", "near-miss": "slightly odd ", "audit": ""}[total.kind]
    when = f"at {moment(tally.first_seen):%Y-%m-%d %H:%M} UTC"
    if tally.records > 1:
        when = f"in {duration(tally.last_seen - tally.first_seen)} from{when.removeprefix('at')}"
    if tally.sources or tally.destinations:
        source = _addresses(commonest(tally.sources)) or "An unknown address"
        target = _target(commonest(tally.destinations), commonest(tally.ports), protocol)
        what = f"{source} made {count(tally.records, f'{quality}connection')}{target} {when}."
    else:
        kind = "/".join(filter(None, (protocol, service)))
        what = f"{count(tally.records, f'{quality}record')}{f' of {kind}' * bool(kind)} came {when}."
    return what + " It was drawn at random, to measure the false-positive rate." * (total.kind == "audit")


def _addresses(addresses: Sequence[str]) -> str:
    if len(addresses) <= 2:
        return " and ".join(addresses)
    number = "Over 1,000" if len(addresses) == MOST_KEPT else f"{len(addresses):,}"
    return f"{number} addresses, such as {addresses[0]},"


def _target(destinations: Sequence[str], ports: Sequence[int], protocol: str | None) -> str:
    to = f" to {_addresses(destinations).lower()}" if destinations else ""
    if protocol == "icmp" or not ports:
        return f"{to} by ICMP" if protocol == "icmp" else to
    if len(ports) > 1:
        return f"{to} on {'over 1,000 ports' if len(ports) == MOST_KEPT else count(len(ports), 'port')}"
    name = service_name(protocol or "tcp", ports[0]) or ("UDP" if protocol == "udp" else None)
    return f"{to} on port {ports[0]}{f' ({name})' if name else ''}"
