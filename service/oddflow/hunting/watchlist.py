"""Events with peers that are known to be bad, as findings. It reads them as they are kept, live or later."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from oddflow.data.addresses import to_texts
from oddflow.data.arrays import Column, Ints
from oddflow.data.cases import CERTAIN
from oddflow.data.incidents import Evidence, moment
from oddflow.data.keyed import text_key
from oddflow.data.times import DAY, HOUR
from oddflow.data.words import count, listed, visible
from oddflow.events.flows import ICMP, PROTOCOL_NAMES, TCP, UDP
from oddflow.events.home import DIRECTIONS, INBOUND, INTERNAL, Home, hosts_of
from oddflow.events.traces import Trace
from oddflow.hunting.behaviours.indicator import Indicator
from oddflow.hunting.findings import Finding
from oddflow.hunting.summaries.site import DIRECTION, PROBE, SHAPES
from oddflow.hunting.tracking import Tracker
from oddflow.identity.indicators import Hit, Indicators
from oddflow.identity.machines import Machines, machine_id

# The kinds of events that it reads, each with the trait of those that are a host's own, and not relayed.
WATCHED = {SHAPES[each].kind: SHAPES[each].trait for each in ("conversations", "domains", "requests")}
SEARCHED = "traits", "src_ip", "dst_ip", "name"  # the columns that `hits` needs
UNANSWERED = "hits of indicators that were only unanswered probes from outside"
MOST_SIGHTED = 200_000
MOST_LISTED = 20  # peers, ports, ids and traces of one finding
_NOUNS = {"flow": ("connection",), "dns": ("DNS query", "DNS queries"), "http": ("HTTP request",)}

Columns = Mapping[str, Column]


class _Sighting(NamedTuple):
    """What the events of one finding share. From outside, all indicators are one."""

    machine: str
    indicator: str | None
    day: int


class Watchlist:
    def __init__(self) -> None:
        self.lists: dict[Literal["site", "rulings"], Indicators] = {}
        self.sighted: dict[int, None] = {}  # each pair of a machine and an indicator that has had a finding
        self.looked_up: set[str] = set()  # the feeds that the kept events have been searched for

    @property
    def feed_ids(self) -> set[str]:
        return {feed.id for each in self.lists.values() for feed in each.feeds}

    @property
    def is_empty(self) -> bool:
        return not any(each.feeds for each in self.lists.values())

    def hits(self, kind: str, columns: Columns, home: Home) -> dict[int, Hit]:
        """By row. Only an outside end can be one, so a feed that lists private ranges does no harm."""
        traits = columns["traits"]
        rows = np.flatnonzero((traits & WATCHED[kind] > 0) & (traits & DIRECTION != INTERNAL))
        is_inbound = traits[rows] & DIRECTION == INBOUND
        peers = np.where(is_inbound[:, None], columns["src_ip"][rows], columns["dst_ip"][rows])
        has_address = ~home.holds(peers) & (kind != "dns")  # a proxy's and a resolver's are not the peer's
        return {
            rows.item(at): hit
            for _, each in sorted(self.lists.items())
            for at, hit in each.find(peers, has_address, columns["name"][rows]).items()
        }

    def findings(
        self,
        kind: str,
        columns: Columns,
        hits: Mapping[int, Hit],
        home: Home,
        machines: Machines,
        tracker: Tracker,
        known: Collection[int] = (),
    ) -> Iterator[Finding]:
        """Each is the day's total, with what the tracker has of it. `known` pairs are passed over."""
        rows = np.array(sorted(hits, key=columns["start"].item), int)
        events = {name: column[rows] for name, column in columns.items()}
        directions = events["traits"] & DIRECTION
        events["is_proxied"] = home.holds(events["dst_ip"]) & (directions != INBOUND) & (kind != "dns")
        keys = machines.keys(hosts_of(events["src_ip"], events["dst_ip"], directions), events["start"])
        is_silent = (events["traits"] & PROBE > 0) | (events.get("dst_bytes", 1) == 0)
        sightings = defaultdict(list)
        for at, (row, key, start) in enumerate(
            zip(rows.tolist(), keys.tolist(), events["start"], strict=True)
        ):
            (indicator, feed), machine, is_inbound = hits[row], machine_id(key), directions[at] == INBOUND
            if machine in feed.spared or (pair := text_key(f"{machine} {indicator}")) in known:
                continue
            if is_inbound and is_silent[at]:
                tracker.dropped[UNANSWERED] += 1
                continue
            self.sighted[pair] = self.sighted.pop(pair, None)
            sightings[_Sighting(machine, None if is_inbound else indicator, int(start // DAY))].append(at)
        if len(self.sighted) > MOST_SIGHTED:
            self.sighted = dict(islice(self.sighted.items(), MOST_SIGHTED // 4, None))
        for sighting, some in sightings.items():
            key = f"listed {text_key(f'{sighting.machine} {sighting.indicator}'):x} {kind} {sighting.day}"
            finding = _finding(key, kind, sighting, {name: column[some] for name, column in events.items()})
            if tracked := tracker.by_finding.get(key):
                _add(finding, tracked.findings[key])
            sentence = _sentence(finding, kind, hits[rows.item(some[-1])])
            finding.evidence = [Evidence(Indicator.name, CERTAIN, sentence, {"known bad": CERTAIN})]
            yield finding


def _finding(key: str, kind: str, sighting: _Sighting, events: Columns) -> Finding:
    """Of events in order of time."""
    starts, is_inbound, is_query = events["start"], sighting.indicator is None, kind == "dns"
    ends = ("dst_ip", "src_ip") if is_inbound else ("src_ip", "dst_ip")
    hosts, addresses = (to_texts(events[end]) for end in ends)
    if is_proxied := bool(events["is_proxied"].all()):
        addresses = events["name"].tolist()
    name = (sighting.indicator if is_query else events["name"][0]) or ""
    protocol = events["protocol"].item(0) if "protocol" in events else UDP if is_query else TCP
    ports = (
        []
        if protocol == ICMP or is_proxied
        else list(dict.fromkeys(events["dst_port"].tolist()))[:MOST_LISTED]
    )
    sizes = [float(np.nansum(events.get(each, 0))) * (kind == "flow") for each in ("src_bytes", "dst_bytes")]
    talks = islice(dict.fromkeys(zip(hosts, addresses, events["name"].tolist(), strict=True)), MOST_LISTED)
    wanted = (
        {ends[0]: host, **({"name": called} if called else {ends[1]: peer})} for host, peer, called in talks
    )
    first, latest = starts.item(0), starts.item(-1)
    return Finding(
        key=key,
        summary=f"listed {kind}",
        theme=Indicator.theme,
        host=hosts[-1],
        machine=sighting.machine,
        peer=None if is_inbound else name or addresses[0],
        port=ports[0] if len(ports) == 1 else None,
        protocol=PROTOCOL_NAMES.get(protocol),
        direction=DIRECTIONS[events["traits"].item(0) & DIRECTION],
        opened=first // HOUR * HOUR,
        first=first,
        latest=latest,
        end=float((starts + np.nan_to_num(events.get("duration", 0))).max()),
        records=len(starts),
        sent=sizes[is_inbound],
        received=sizes[not is_inbound],
        step=HOUR,
        timeline=np.bincount(_hours(starts)).tolist(),
        peers=[] if is_query else list(dict.fromkeys(addresses))[:MOST_LISTED],
        ports=ports,
        ids=[visible(each.decode(errors="replace")) for each in events["id"][:MOST_LISTED] if each],
        name=name,
        is_rare=not is_inbound,
        evidence=[],
        alarms={Indicator.name: CERTAIN},
        traces=[Trace(kind, first, latest, dict(each)) for each in wanted],
    )


def _hours(times: Column) -> Ints:
    return np.asarray(times // HOUR - times[0] // HOUR, int)


def _add(finding: Finding, earlier: Finding) -> None:
    """Into the first."""
    hours, both = Counter[int](), (earlier, finding)
    for each in both:
        hours.update(dict(enumerate(each.timeline, round(each.opened / HOUR))))
    finding.opened, finding.timeline = (
        min(hours) * HOUR,
        [hours[at] for at in range(min(hours), max(hours) + 1)],
    )
    for field, join in (
        ("first", min),
        ("latest", max),
        ("end", max),
        ("records", sum),
        ("sent", sum),
        ("received", sum),
    ):
        setattr(finding, field, join(getattr(each, field) for each in both))
    for field in ("peers", "ports", "ids"):
        values = dict.fromkeys(value for each in both for value in getattr(each, field))
        setattr(finding, field, list(values)[:MOST_LISTED])
    finding.peer, finding.name, finding.port = earlier.peer, earlier.name, earlier.port
    wanted = {tuple(trace.equal.items()): trace for each in both for trace in each.traces}.values()
    finding.traces = [Trace(each.kind, finding.first, finding.latest, each.equal) for each in wanted][
        :MOST_LISTED
    ]


def _sentence(finding: Finding, kind: str, hit: Hit) -> str:
    events, since = count(finding.records, *_NOUNS[kind]), f"from {moment(finding.first):%Y-%m-%d %H:%M} UTC"
    ports = f" on port {listed(finding.ports)}" if finding.ports and kind != "dns" else ""
    if finding.direction == "inbound":
        what = f"answered {events} from {listed(finding.peers)}"
    else:
        what = f"made {events} {'for' if kind == 'dns' else 'to'} {finding.peer}"
    return f"{finding.host} {what}{ports} {since}. The indicator {hit.indicator} is {hit.feed.why}."
