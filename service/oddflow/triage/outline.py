"""What is searched and compared of an incident, whichever producer made it."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

from oddflow.data.addresses import from_texts
from oddflow.data.context import marks_of
from oddflow.data.incidents import MOST_SEVERITY, Behaviour, Incident
from oddflow.data.records import Context
from oddflow.data.times import HOUR
from oddflow.events.home import Home
from oddflow.hunting.behaviours.odd_connections import odd_severity
from oddflow.triage.groups import GroupUpdate, commonest
from oddflow.triage.labels import protocol_and_service

Direction: TypeAlias = Literal["outbound", "inbound", "internal"]
IsHome: TypeAlias = Callable[[str], bool]

SLACK_SECONDS = HOUR  # between a group and the incident that it is part of
_FAST_A_MINUTE = 10  # alerts
_ECHO_REQUEST = "eco_i"


class HomeAddresses:
    def __init__(self, blocks: Sequence[str] = ()) -> None:
        home, self._is_named = Home(blocks), bool(blocks)
        self._holds = lru_cache(maxsize=65536)(lambda address: bool(home.holds(from_texts([address]))[0]))

    def given(self, context: Context | None) -> IsHome:
        """Unless blocks were named, the sensor's marks in this context decide for its addresses."""
        marks = {} if self._is_named else marks_of(context)
        return lambda address: marks[address] if address in marks else self._holds(address)


class Outline(NamedTuple):
    id: str
    hunted: bool
    host: str | None
    direction: Direction | None  # None if neither end is home
    peers: Sequence[str]  # the main one first
    peer_count: int
    ports: Sequence[int]
    port_count: int
    protocol: str | None
    behaviours: Sequence[Behaviour]
    severity: float
    notify: bool
    first_seen: float
    last_seen: float
    records: int
    synthetic: bool = False
    names: Sequence[str] = ()
    other_hosts: Sequence[str] = ()  # of a group that has too many to be about one

    def takes_in(self, group: "Outline") -> bool:
        """Whether a group of records tells the same story as this incident of the hunter's.

        An incident lists only its main peers and ports, so it may stand for more of one or the other.
        A group is never hidden in something that would draw less attention than it does.
        """
        same_peers, same_ports = set(group.peers) <= set(self.peers), set(group.ports) <= set(self.ports)
        more_peers, more_ports = self.peer_count > len(self.peers), self.port_count > len(self.ports)
        is_background = "background-scanning" in self.behaviours
        return (
            (group.host, group.direction) == (self.host, self.direction)
            and (group.protocol == self.protocol or not (group.protocol and self.protocol))
            and ((same_peers and (same_ports or more_ports)) or (more_peers and same_ports))
            and self.first_seen - SLACK_SECONDS <= group.last_seen <= self.last_seen + SLACK_SECONDS
            and (self.notify or not group.notify)
            and not (group.synthetic or (is_background and group.severity > self.severity))
        )


def outline_of_incident(incident: Incident) -> Outline:
    return Outline(
        incident.id,
        True,
        incident.host,
        incident.direction,
        incident.peers,
        max(incident.peer_count, len(incident.peers)),
        incident.ports,
        max(incident.port_count, len(incident.ports)),
        incident.protocol,
        incident.behaviours,
        incident.severity,
        incident.notify,
        incident.first_seen.timestamp(),
        incident.last_seen.timestamp(),
        incident.records,
        names=sorted(set(incident.names.values())),
    )


def outline_of_group(total: GroupUpdate, home: HomeAddresses, threshold: float) -> Outline:
    """Records with no addresses have no hunter to set them against, so their first alert may notify."""
    group, tally = total.group, total.tally
    sources, destinations = commonest(tally.sources), commonest(tally.destinations)
    is_home = home.given(group.example.context)
    direction = _direction(sources, destinations, is_home)
    hosts, peers = (
        (destinations, sources) if is_inbound(sources, destinations, is_home) else (sources, destinations)
    )
    severity = 0.0 if group.draw else round(min(sum(severity_scores(total).values()), MOST_SEVERITY), 1)
    return Outline(
        group.id,
        False,
        hosts[0] if len(hosts) == 1 else None,
        direction,
        peers,
        len(peers),
        commonest(tally.ports),
        len(tally.ports),
        protocol_and_service(group.example)[0],
        ["odd-connections"],
        severity,
        tally.alerts > 0 and (severity >= threshold or not group.story),
        tally.first_seen,
        tally.last_seen,
        tally.records,
        group.example.synthetic,
        other_hosts=hosts if len(hosts) > 1 else (),
    )


def severity_scores(total: GroupUpdate) -> dict[str, float]:
    """A group of many sources and many destinations is as severe as its busiest address.

    Only a day's alerts count, or every habit that alerts now and then would be severe in the end.
    """
    tally = total.tally
    sides = [side for side in (tally.sources, tally.destinations) if side]
    is_one_story = len(sides) < 2 or min(map(len, sides)) == 1
    alerts = tally.flagged if is_one_story else min(tally.flagged, max(max(side.values()) for side in sides))
    seconds = tally.last_seen - tally.first_seen
    scores = {"odd": _odd_severity(math.ceil(alerts / max(seconds / (24 * HOUR), 1)), tally.least_p_value)}
    if (a_minute := alerts / max(seconds / 60, 1)) > _FAST_A_MINUTE:
        scores["fast"] = round(min(math.log10(a_minute / _FAST_A_MINUTE), 1), 2)
    protocol, service = protocol_and_service(total.group.example)
    is_answer = protocol == "icmp" and service != _ECHO_REQUEST  # as to each of the Internet's scanners
    if len(tally.sources) == 1 and not is_answer and (targets := min(len(tally.destinations), alerts)) > 1:
        scores["many targets"] = round(min(math.log10(targets), 2), 2)
    return scores


def is_inbound(sources: Sequence[str], destinations: Sequence[str], is_home: IsHome) -> bool:
    """Whether the host is the destination. Where neither end is home, it is the one that acted."""
    direction = _direction(sources, destinations, is_home)
    is_one_victim = len(destinations) == 1 != len(sources)
    return direction == "inbound" or (direction != "outbound" and is_one_victim)


def _direction(sources: Sequence[str], destinations: Sequence[str], is_home: IsHome) -> Direction | None:
    """By the commonest address of each side."""
    from_home, to_home = (bool(side) and is_home(side[0]) for side in (sources, destinations))
    if from_home:
        return "internal" if to_home else "outbound"
    return "inbound" if to_home else None


@lru_cache(maxsize=4096)
def _odd_severity(alerts: int, least_p_value: float) -> float:
    return round(float(odd_severity(alerts, least_p_value)), 2)
