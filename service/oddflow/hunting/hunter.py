"""The events of one clock, to incidents.

Activities are judged for good only at fixed points of the traffic's time: all of them once a day and when
their stretch ends, and those that have grown at each check. A `look` judges the rest on a copy. So what is
found does not depend on when anyone asks.
"""

import zlib
from collections import ChainMap, Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import msgspec
import numpy as np

from oddflow.data import defaults
from oddflow.data.addresses import Addresses
from oddflow.data.arrays import Floats, Ints, Mask
from oddflow.data.incidents import Incident, Status
from oddflow.data.keyed import ABSENT, address_keys, rows_from_bytes, rows_to_bytes
from oddflow.data.times import HOUR
from oddflow.events.events import Events
from oddflow.events.flows import Flows
from oddflow.events.home import CHATTER, NO_HOME, Home, hosts_of
from oddflow.events.protocols.base import ProtocolEvents
from oddflow.events.protocols.dns import Dns
from oddflow.events.table import NAME, EventTable
from oddflow.events.traces import Trace
from oddflow.hunting.budget import Calendar
from oddflow.hunting.describing import incident_of
from oddflow.hunting.findings import Finding, find
from oddflow.hunting.summaries.activities import FORGOTTEN_AFTER, LONGEST_STRETCH
from oddflow.hunting.summaries.intake import Annotations, take_flows, take_queries
from oddflow.hunting.summaries.names import registered_domain
from oddflow.hunting.summaries.site import CONVERSATIONS, Site
from oddflow.hunting.tracking import INCIDENTS_DROPPED, MOST_FOR_OTHERS, RESUMES_WITHIN, Tracked, Tracker

CHECK_SECONDS = HOUR
ROUND_SECONDS = 6 * HOUR  # between searches for stretches that are over
EVICTED = "summaries of small, idle or scanned conversations, forgotten to stay within memory"

Keep = Callable[[EventTable, Annotations], None]


@dataclass
class Rules:
    """What every hunter of a site goes by."""

    home: Home = field(default_factory=Home)
    incidents_per_day: float = defaults.INCIDENTS_PER_DAY
    partition: tuple[int, int] = (0, 1)  # which of how many shares of the hosts is its own
    conversations: int = CONVERSATIONS
    rulings: dict[str, Status] = field(default_factory=dict)  # by incident
    # Takes a day's start and this partition's earlier incidents, and returns those of all partitions.
    pool: Callable[[float, dict[str, float]], dict[str, float]] = lambda _, own: own

    def owns(self, hosts: Addresses) -> Mask:
        index, count = self.partition
        return (
            np.asarray(address_keys(hosts) % np.uint64(count) == index)
            if count > 1
            else np.ones(len(hosts), bool)
        )

    def own(self, table: EventTable) -> Mask:
        """A flow belongs with its home host, and any other event with its source."""
        if isinstance(table, Flows) and self.partition[1] > 1:
            return self.owns(hosts_of(table.src_ip, table.dst_ip, self.home.classify(table).directions))
        return self.owns(table.src_ip)


class Readings(NamedTuple):
    """Each event's place in the order, and its clock's time and history with that event."""

    order: Floats
    times: Floats
    histories: Floats


class Report(NamedTuple):
    incident: Incident
    traces: Sequence[Trace] = ()
    is_firm: bool = True  # if not, it notifies only as things stand at this look, and may not at the next


class SavedHunter(msgspec.Struct):
    """Tables have the names and types of their fields with them, so a new field needs no new format."""

    tables: dict[str, bytes] = {}
    samples: bytes = b""
    names: list[str] = []
    waiting_names: bytes = b""
    clock: tuple[float, float] = (0, 0)
    tracked: list[Tracked] = []
    calendar: Calendar = msgspec.field(default_factory=Calendar)
    check: int | None = None  # the number of the last
    changed: set[str] = set()


class Hunter:
    def __init__(self, rules: Rules, dropped: Counter[str], saved: SavedHunter | None = None) -> None:
        saved = saved or SavedHunter()
        self._rules, self._dropped, self.site = rules, dropped, Site(rules.conversations)
        self.tracker, self._calendar = Tracker(rules.rulings, saved.tracked), saved.calendar
        self.tracker.dropped = dropped
        self._check, self._changed = saved.check, saved.changed  # incidents, since the last look
        self._is_day_over = False
        self._provisional: list[Finding] | None = None  # of the last look, until more events come
        self._shown: dict[str, Tracked] = {}  # the incidents that those had a part in
        self.left_out_at_last_look = Counter[str]()
        site = self.site
        site.latest, site.history = saved.clock
        for name in saved.tables.keys() & site.tables.keys():
            site.tables[name].restore(saved.tables[name])
        if saved.samples:
            site.samples.restore(zlib.decompress(saved.samples))
            site.names.waiting = rows_from_bytes(saved.waiting_names, site.names.waiting.dtype)
        for text in saved.names:
            site.names.remember(text)

    @property
    def threshold(self) -> float:
        """The severity from which an incident notifies today."""
        return self._calendar.threshold(self._rules.incidents_per_day, self._rules.rulings)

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
        threshold = cache(lambda: self.threshold)
        for finding in findings:
            tracked = self.tracker.add(finding, threshold())
            self._changed.add(tracked.id)
            if not finding.is_demo:
                self._calendar.note(tracked.id, tracked.peak)

    def look(self, everything: bool = False) -> tuple[list[Report], dict[str, Tracked]]:
        """The incidents that changed since the last look, and all that are still partly provisional."""
        if self._provisional is None:
            self.left_out_at_last_look, tables = Counter(), self.site.activities.items()
            changed = ((name, np.flatnonzero(table.rows["changed"])) for name, table in tables)
            self._provisional = [
                each for pair in changed for each in find(self.site, *pair, self.left_out_at_last_look)
            ]
        tracker, threshold = self.tracker, self.threshold
        view = tracker.copy({finding.host for finding in self._provisional})
        shown = {(tracked := view.add(finding, threshold)).id: tracked for finding in self._provisional}
        now = ChainMap(shown, tracker.by_id)
        differing = {
            name for name in shown.keys() | self._shown.keys() if now.get(name) != self._shown.get(name)
        }
        news = [now[name] for name in (now if everything else self._changed | differing) if name in now]
        self._changed, self._shown = set(), shown
        tracker.remove(tracker.surplus())
        return [self._report(each) for each in news], shown

    def end_baseline(self) -> None:
        """What came so far is the site's past. Its incidents only set the threshold."""
        for name, table in self.site.activities.items():
            self._close(name, np.flatnonzero(table.rows["records"]))
        self.site.end_baseline()
        self.tracker.remove(self.tracker.by_id.values())
        self._check, self._is_day_over, self._provisional = None, True, None

    def saved(self) -> SavedHunter:
        site = self.site
        return SavedHunter(
            {name: table.to_bytes() for name, table in site.tables.items()},
            zlib.compress(site.samples.to_bytes(), 1),
            list(site.names.texts.values()),
            rows_to_bytes(site.names.waiting),
            (site.latest, site.history),
            list(self.tracker.by_id.values()),
            self._calendar,
            self._check,
            self._changed | self._shown.keys(),
        )

    def _report(self, tracked: Tracked) -> Report:
        settled = self.tracker.by_id.get(tracked.id)
        traces = [finding.trace for finding in tracked.findings.values() if finding.trace]
        return Report(incident_of(tracked), traces, not tracked.notify or bool(settled and settled.notify))

    def _take(self, events: Events, readings: Readings, keep: Keep | None) -> None:
        site = self.site
        for table in events.tables:
            if isinstance(table, ProtocolEvents):
                site.names.learn(table)
        for table in events.tables:
            for piece in table.pieces(site.most_at_once):
                is_own = self._rules.own(piece)
                is_counted, annotations = np.zeros(len(piece), bool), Annotations()
                self._make_room()
                if isinstance(piece, Flows):
                    is_counted, annotations = self._take_flows(piece, is_own, readings)
                elif isinstance(piece, Dns):
                    is_counted, annotations = self._take_queries(piece, is_own)
                if keep:
                    if "name" in annotations:
                        annotations["name"] = site.names.texts_of(annotations["name"])
                    keep(piece[is_counted], annotations)
                    keep(piece[is_own & ~is_counted], {})

    def _take_flows(self, flows: Flows, is_own: Mask, readings: Readings) -> tuple[Mask, Annotations]:
        directions, is_chatter, is_foreign = self._rules.home.classify(flows)
        self._dropped.update(
            {CHATTER: int((is_chatter & is_own).sum()), NO_HOME: int((is_foreign & is_own).sum())}
        )
        is_used = ~(is_chatter | is_foreign)
        if not is_used.any():
            return is_used, {}
        flows = flows if is_used.all() else flows[is_used]
        histories = readings.histories[np.searchsorted(readings.order, flows.start, "right") - 1]
        return is_used & is_own, take_flows(self.site, flows, directions[is_used], histories, is_own[is_used])

    def _take_queries(self, queries: Dns, is_own: Mask) -> tuple[Mask, Annotations]:
        domains = NAME.column([registered_domain(name) or "" for name in queries.name.tolist()])
        is_home = self._rules.home.holds(queries.src_ip) | (
            self.site.hosts.locate(address_keys(queries.src_ip)) != ABSENT
        )
        is_used = is_own & is_home & (domains != "")
        return is_used, take_queries(self.site, queries[is_used], domains[is_used]) if is_used.any() else {}

    def _begin_check(self, number: int) -> None:
        site, calendar, now = self.site, self._calendar, self.site.latest
        is_new_day = self._is_day_over or calendar.is_new_day(now)
        is_new_round = (
            self._check is None or now // ROUND_SECONDS > self._check * CHECK_SECONDS // ROUND_SECONDS
        )
        self._check, self._is_day_over = number, False
        calendar.hosts = int((site.hosts.rows["time"] > now - FORGOTTEN_AFTER).sum()) or calendar.hosts
        least = self.threshold - MOST_FOR_OTHERS
        for name, table in site.activities.items():
            if is_new_day:
                self._judge(name, np.flatnonzero(table.rows["changed"]))
            elif len(grown := table.grown()):
                self._settle(name, find(site, name, grown, Counter(), least))
        for name, table in site.activities.items() if is_new_round else ():
            self._close(name, table.due(now))
        if is_new_day:
            self._begin_day(now)

    def _begin_day(self, now: float) -> None:
        self._calendar.begin_day(now, self.site.history)
        if len(self._calendar.periods) > 1:
            self._calendar.earlier = self._rules.pool(now, self._calendar.earlier)
        for table in self.site.activities.values():
            table.forget_idle(now)
        long_ago, told = now - RESUMES_WITHIN - LONGEST_STRETCH, self.tracker.by_id.keys() - self._changed
        self.tracker.remove(each for name in told if (each := self.tracker.by_id[name]).end < long_ago)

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
            table.rows["was_reported"][table.locate(np.array(keys, np.uint64))] = True
            self.add(findings)
        if surplus := self.tracker.surplus():
            self._dropped[INCIDENTS_DROPPED] += len(surplus)
            self.tracker.remove(surplus)
