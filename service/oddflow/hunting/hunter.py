"""The events of one clock, to incidents.

Activities are judged for good only at fixed points of the traffic's time: all of them once a day and when
their stretch ends, and those that have grown at each check. A `look` judges the rest on a copy. So what is
found does not depend on when anyone asks.
"""

import math
import zlib
from collections import ChainMap, Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
import numpy as np

from oddflow.data.arrays import Floats, Ints, Mask
from oddflow.data.cases import TELLING, Lead
from oddflow.data.incidents import Incident, Status
from oddflow.data.times import DAY, HOUR
from oddflow.events.events import Events
from oddflow.events.flows import Flows
from oddflow.events.home import CHATTER, INBOUND, NO_HOME, OUTBOUND, Home, hosts_of
from oddflow.events.protocols.base import ProtocolEvents
from oddflow.events.protocols.tls import Tls
from oddflow.events.table import EventTable
from oddflow.events.traces import Trace
from oddflow.hunting.describing import incident_of, lead_of
from oddflow.hunting.findings import Finding, find
from oddflow.hunting.summaries.activities import FORGOTTEN_AFTER, LONGEST_STRETCH
from oddflow.hunting.summaries.flow_intake import take_flows
from oddflow.hunting.summaries.intake import Annotations, Parties
from oddflow.hunting.summaries.protocol_intake import learn, take_events
from oddflow.hunting.summaries.site import CONVERSATIONS, Site
from oddflow.hunting.tracking import INCIDENTS_DROPPED, RESUMES_WITHIN, Tracked, Tracker
from oddflow.hunting.watchlist import WATCHED, Columns, Watchlist
from oddflow.identity.indicators import Hit
from oddflow.identity.machines import Machines, key_of_id, machine_id
from oddflow.identity.names import TO_FETCH
from oddflow.identity.peers import Directory

CHECK_SECONDS = HOUR
ROUND_SECONDS = 6 * HOUR  # between searches for stretches that are over
RELAYED = "flows that a proxy made for its clients, which count as theirs"
EVICTED = "summaries of small, idle or scanned conversations, forgotten to stay within memory"

Keep = Callable[[EventTable, Annotations], None]


@dataclass
class Rules:
    """What every hunter of a site goes by."""

    home: Home = field(default_factory=Home)
    partition: tuple[int, int] = (0, 1)  # which of how many shares of the hosts is its own
    conversations: int = CONVERSATIONS
    rulings: dict[str, Status] = field(default_factory=dict)  # by incident
    directory: Directory = field(default_factory=Directory)
    machines: Machines = field(default_factory=Machines)
    watchlist: Watchlist = field(default_factory=Watchlist)

    def own(self, table: EventTable) -> Mask:
        """An event belongs with the machine that it is about."""
        index, count = self.partition
        if count == 1:
            return np.ones(len(table), bool)
        if isinstance(table, Flows):
            directions = self.home.classify(table).directions
        else:
            directions = np.where(
                self.home.holds(table.dst_ip) & ~self.home.holds(table.src_ip), INBOUND, OUTBOUND
            )
        machines = self.machines.keys(hosts_of(table.src_ip, table.dst_ip, directions), table.start)
        return np.asarray(machines % np.uint64(count) == index)


class Readings(NamedTuple):
    """Each event's place in the order, and its clock's time and history with that event."""

    order: Floats
    times: Floats
    histories: Floats


class Report(NamedTuple):
    incident: Incident
    lead: Lead
    traces: Sequence[Trace] = ()


class Day(NamedTuple):
    """The site's days are counted from its first event."""

    number: int = -1
    start: float = -math.inf
    hosts: int = 0


NO_DAY = Day()


class SavedHunter(msgspec.Struct):
    """Tables have the names and types of their fields with them, so a new field needs no new format."""

    tables: dict[str, bytes] = {}
    samples: bytes = b""
    names: list[str] = []
    clock: tuple[float, float] = (0, 0)
    tracked: list[Tracked] = []
    day: Day = NO_DAY
    check: int | None = None  # the number of the last
    changed: set[str] = set()


class Hunter:
    def __init__(self, rules: Rules, dropped: Counter[str], saved: SavedHunter | None = None) -> None:
        saved = saved or SavedHunter()
        self._rules, self._dropped, self.site = rules, dropped, Site(rules.machines, rules.conversations)
        self.tracker, self.day = Tracker(rules.rulings, saved.tracked), saved.day
        self.tracker.dropped = dropped
        self._check, self._changed = saved.check, saved.changed  # incidents, since the last look
        self._provisional: list[Finding] | None = None  # of the last look, until more events come
        self._shown: dict[str, Tracked] = {}  # the incidents that those had a part in
        self.left_out_at_last_look = Counter[str]()
        site = self.site
        site.latest, site.history = saved.clock
        for name in saved.tables.keys() & site.tables.keys():
            site.tables[name].restore(saved.tables[name])
        if saved.samples:
            site.samples.restore(zlib.decompress(saved.samples))
        for text in saved.names:
            site.names.remember(text)

    def observe(self, events: Events, readings: Readings, keep: Keep | None = None) -> None:
        """Events in start order. Those of its own hosts go on to `keep`, with its annotations on them."""
        self._provisional = None if events else self._provisional
        checks = (readings.times // CHECK_SECONDS).astype(np.int64)
        firsts = np.flatnonzero(np.diff(checks, prepend=-1 if self._check is None else self._check))
        for first, piece in zip([None, *firsts.tolist()], events.cut(readings.order[firsts]), strict=True):
            if first is not None:
                self.site.latest, self.site.history = (
                    readings.times.item(first),
                    readings.histories.item(first),
                )
                self._begin_check(checks.item(first))
            self._take(piece, readings, keep)
        self.site.latest, self.site.history = readings.times.item(-1), readings.histories.item(-1)

    def add(self, findings: Iterable[Finding]) -> None:
        """For good."""
        for finding in findings:
            if finding.host and not finding.machine:
                finding.machine = machine_id(self.site.machines.key(finding.host, finding.latest))
            self._changed.add(self.tracker.add(finding, max(self.day.number, 0)).id)

    def add_hits(
        self, kind: str, columns: Columns, hits: Mapping[int, Hit], known: Collection[int] = ()
    ) -> None:
        """See `Watchlist.findings`."""
        if hits:
            self._provisional = None
            self.add(
                self._rules.watchlist.findings(
                    kind, columns, hits, self._rules.home, self.site.machines, self.tracker, known
                )
            )

    def look(self, everything: bool = False) -> tuple[list[Report], dict[str, Tracked]]:
        """The incidents that changed since the last look, and all that are still partly provisional."""
        if self._provisional is None:
            self.left_out_at_last_look, tables = Counter(), self.site.activities.items()
            changed = ((name, np.flatnonzero(table.rows["changed"])) for name, table in tables if table.size)
            self._provisional = [
                each for pair in changed for each in find(self.site, *pair, self.left_out_at_last_look)
            ]
        tracker, self.day = self.tracker, self.day._replace(hosts=self._count_hosts())
        view = tracker.copy({finding.machine for finding in self._provisional})
        shown = {(tracked := view.add(finding, self.day.number)).id: tracked for finding in self._provisional}
        now = ChainMap(shown, tracker.by_id)
        differing = {
            name for name in shown.keys() | self._shown.keys() if now.get(name) != self._shown.get(name)
        }
        news = [now[name] for name in (now if everything else self._changed | differing) if name in now]
        self._changed, self._shown = set(), shown
        tracker.remove(tracker.surplus())
        return [self._report(each) for each in news], shown

    def end_baseline(self) -> list[Report]:
        """What came so far is the site's past. Returns its incidents, which are then forgotten."""
        for name, table in self.site.activities.items():
            self._close(name, np.flatnonzero(table.rows["records"]))
        self.site.end_baseline()
        reports = list(map(self._report, self.tracker.by_id.values()))
        self.tracker.remove(self.tracker.by_id.values())
        self._check, self._provisional, self.day = None, None, self.day._replace(start=-math.inf)
        return reports

    def saved(self) -> SavedHunter:
        site = self.site
        return SavedHunter(
            {name: table.to_bytes() for name, table in site.tables.items()},
            zlib.compress(site.samples.to_bytes(), 1),
            list(site.names.texts.values()),
            (site.latest, site.history),
            list(self.tracker.by_id.values()),
            self.day,
            self._check,
            self._changed | self._shown.keys(),
        )

    def _report(self, tracked: Tracked) -> Report:
        incident, settled = incident_of(tracked), self.tracker.by_id.get(tracked.id)
        if tracked.machine:
            machine = self.site.machines[key_of_id(tracked.machine)]
            incident.mac, incident.host_name = machine.mac, machine.name
            incident.users = machine.users_between(
                incident.first_seen.timestamp(), incident.last_seen.timestamp()
            )
        if incident.direction in ("inbound", "outbound") and not any(
            each.incident for each in tracked.findings.values()
        ):
            incident.peer_facts = self._rules.directory.facts(incident.peers, incident.names)
        lead = lead_of(tracked, self.day.hosts, bool(settled and settled.peaks == tracked.peaks))
        return Report(
            incident, lead, [trace for finding in tracked.findings.values() for trace in finding.traces]
        )

    def _take(self, events: Events, readings: Readings, keep: Keep | None) -> None:
        site, home, watchlist = self.site, self._rules.home, self._rules.watchlist
        learn(site, events, home)
        for table in events.tables:
            for piece in table.pieces(site.most_at_once):
                piece = site.names.with_certificates(piece) if isinstance(piece, Tls) else piece
                is_own = self._rules.own(piece)
                self._make_room()
                if isinstance(piece, ProtocolEvents):
                    is_counted, annotations = take_events(site, piece, home, is_own)
                elif isinstance(piece, Flows):
                    is_counted, annotations = self._take_flows(piece, is_own, readings)
                is_watched = piece.kind in WATCHED and annotations and not watchlist.is_empty
                if not (keep or is_watched):
                    continue
                counted = piece if is_counted.all() else piece[is_counted]
                if "name" in annotations:
                    annotations["name"] = site.names.texts_of(annotations["name"])
                if is_watched:
                    columns = counted.columns() | annotations
                    self.add_hits(piece.kind, columns, watchlist.hits(piece.kind, columns, home))
                if keep:
                    keep(counted, annotations)
                    keep(piece[is_own & ~is_counted], {})
        site.names.commit()

    def _take_flows(self, flows: Flows, is_own: Mask, readings: Readings) -> tuple[Mask, Annotations]:
        directions, is_chatter, is_foreign = self._rules.home.classify(flows)
        parties = Parties.of(self.site, flows, directions)
        is_relayed = self.site.names.are_errands(TO_FETCH, parties.source, parties.domain, flows.start)
        for reason, is_left_out in ((CHATTER, is_chatter), (NO_HOME, is_foreign), (RELAYED, is_relayed)):
            self._dropped[reason] += int((is_left_out & is_own).sum())
        is_used = ~(is_chatter | is_foreign | is_relayed)
        if not is_used.any():
            return is_used, {}
        flows = flows if is_used.all() else flows[is_used]
        at = np.searchsorted(readings.order, flows.start, "right") - 1
        # A long connection is logged late, but is only as new as it was when it began.
        histories = np.maximum(readings.histories[at] - np.maximum(readings.times[at] - flows.start, 0), 0)
        return is_used & is_own, take_flows(
            self.site, flows, parties.take(is_used), histories, is_own[is_used]
        )

    def _begin_check(self, number: int) -> None:
        site, now = self.site, self.site.latest
        is_new_day = now - self.day.start >= DAY
        is_new_round = (
            self._check is None or now // ROUND_SECONDS > self._check * CHECK_SECONDS // ROUND_SECONDS
        )
        self._check, self.day = number, self.day._replace(hosts=self._count_hosts())
        for name, table in (each for each in site.activities.items() if each[1].size):
            if is_new_day:
                self._judge(name, np.flatnonzero(table.rows["changed"]))
            elif len(grown := table.grown()):
                self._settle(name, find(site, name, grown, Counter(), TELLING))
        for name, table in site.activities.items() if is_new_round else ():
            self._close(name, table.due(now))
        if is_new_day:
            self._begin_day(now)

    def _begin_day(self, now: float) -> None:
        self.day = self.day._replace(number=self.day.number + 1, start=now)
        for table in self.site.activities.values():
            table.forget_idle(now)
        long_ago, told = now - RESUMES_WITHIN - LONGEST_STRETCH, self.tracker.by_id.keys() - self._changed
        self.tracker.remove(each for name in told if (each := self.tracker.by_id[name]).end < long_ago)

    def _count_hosts(self) -> int:
        hosts = self.site.hosts.rows
        return (
            int((hosts["is_real"] & (hosts["time"] > self.site.latest - FORGOTTEN_AFTER)).sum())
            or self.day.hosts
        )

    def _make_room(self) -> None:
        for name, at in self.site.crowded():
            self._judge(name, at)
            self.site.activities[name].remove(at)
            self._dropped[EVICTED] += len(at)

    def _close(self, name: str, at: Ints) -> None:
        if len(at):
            self._judge(name, at)
            self.site.activities[name].renew(at)

    def _judge(self, name: str, at: Ints) -> None:
        rows = self.site.activities[name].rows
        at = at[rows["changed"][at]]
        rows["changed"][at] = False
        self._settle(name, find(self.site, name, at, self._dropped))

    def _settle(self, name: str, findings: list[Finding]) -> None:
        if findings:
            table, keys = self.site.activities[name], [int(each.key.split()[1], 16) for each in findings]
            rows, at = table.rows, table.locate(np.array(keys, np.uint64))
            rows["was_reported"][at] = True
            # In its first stretch, a row that looked telling may yet turn out to be an everyday one.
            stays = rows["was_telling"][at] & (rows["past_records"][at] > 0)
            rows["was_telling"][at] = stays | np.array([each.is_telling for each in findings])
            self.add(findings)
        if surplus := self.tracker.surplus():
            self._dropped[INCIDENTS_DROPPED] += len(surplus)
            self.tracker.remove(surplus)
