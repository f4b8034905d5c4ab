"""Groups and labels in plain words."""

from collections.abc import Sequence

from oddflow.data.incidents import moment
from oddflow.data.verdicts import Reason
from oddflow.data.words import count, duration
from oddflow.features.ports import service_name
from oddflow.triage.groups import MOST_KEPT, GroupUpdate, commonest
from oddflow.triage.labels import Label, protocol_and_service
from oddflow.triage.reasons import reasons_in_words

_MOST_NAMED = 3
_MOST_REASONS = 2


def about_group(total: GroupUpdate, reasons: Sequence[Reason]) -> str:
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
    if total.kind == "audit":
        return f"{what} It was drawn at random, to measure the false-positive rate."
    return " ".join([what, *reasons_in_words(list(reasons[:_MOST_REASONS]), total.group.example)])


def about_label(label: Label) -> str:
    if label.draw:
        return "It measures the false-positive rate, and covers no traffic."
    cover = label.cover
    protocol, service = cover.protocol and cover.protocol.upper(), cover.service
    limits = f" over {protocol}" * bool(protocol) + f" to the service {service}" * bool(service)
    behaviours = [
        each.replace("-", " ") for each in cover.behaviours if each != "odd-connections" or not label.example
    ]
    what = _listed([*behaviours, *["records like its example"] * bool(label.example)]) + limits
    ports = f"on port{'s' * (len(cover.ports) > 1)} {_listed(cover.ports)}" if cover.ports else "on any port"
    if cover.either:
        return f"It covers {what}, from or to {_listed(cover.either)}, {ports}."
    sides = _listed(cover.hosts) or "any host", _listed(cover.peers) or "any peer"
    source, destination = reversed(sides) if cover.inbound else sides
    if not cover.names_ends:
        return f"It covers {what}, whatever the addresses."
    return f"It covers {what}, from {source} to {destination}, {ports}."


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


def _listed(items: Sequence[object]) -> str:
    named = list(map(str, items[:_MOST_NAMED]))
    if len(items) > _MOST_NAMED:
        named.append(f"{len(items) - _MOST_NAMED:,} more")
    return " and ".join(filter(None, (", ".join(named[:-1]), *named[-1:])))
