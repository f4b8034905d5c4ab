"""One step for every event, however it came: order it, find home, score it, hunt through it, and keep it."""

import math
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import msgspec
import numpy as np

from oddflow.data.arrays import Floats, Mask
from oddflow.data.errors import OddflowError
from oddflow.data.incidents import HostProfile
from oddflow.events.events import Events
from oddflow.events.flows import POSTED, Flows
from oddflow.events.order import Order, SavedOrder
from oddflow.events.protocols.dhcp import Dhcp
from oddflow.hunting.findings import Finding
from oddflow.hunting.hunter import Hunter, Keep, Readings, Report, Rules, SavedHunter
from oddflow.hunting.profiles import profiles
from oddflow.identity.machines import Machines, SavedMachines
from oddflow.pipeline.clocks import EARLY, NONE, Clocks
from oddflow.site_file.entries import Entries
from oddflow.site_file.excusing import Excuses
from oddflow.site_file.reading import SiteFile

if TYPE_CHECKING:
    from oddflow.features.derive import Deriver

FORMAT = 2
NO_CLOCK = "events with so many different wrong dates that they could not be judged"
MOST_WITHOUT_HOME = 1 << 16  # events that wait for a guess of what is home
_SCORED_AT_ONCE = 4096


class Scoring(Protocol):
    @property
    def is_ready(self) -> bool: ...

    def p_values(self, flows: Flows, numbers: Floats) -> Floats: ...


class Changes(NamedTuple):
    reports: list[Report]
    provisional: dict[str, str]  # the incidents that exist only at this look, each with the key of a finding
    replaced: dict[
        str, str | None
    ]  # incidents that are no more, each with the one that has its findings, if any


class Saved(msgspec.Struct):
    format: int = FORMAT
    flows: int = 0
    dropped: dict[str, int] = {}
    order: SavedOrder = msgspec.field(default_factory=SavedOrder)
    without_home: bytes = b""
    home: tuple[bool, str | None] = (False, None)  # whether it is settled, and the guess
    windows: bytes = b""
    clocks: bytes = b""
    hunters: dict[int, SavedHunter] = {}
    machines: SavedMachines = msgspec.field(default_factory=SavedMachines)
    kinds: dict[str, int] = {}
    sighted: list[int] = []
    looked_up: set[str] = set()


class Pipeline:
    """For one thread at a time. What it finds follows from the events and the pauses between them alone."""

    def __init__(self, rules: Rules, scoring: Scoring | None = None, keep: Keep | None = None) -> None:
        self.rules, self.scoring, self.keep = rules, scoring, keep
        self.flows = 0  # of its own hosts, so far
        self.kinds = Counter[str]()  # of all the events so far
        self.clocks, self._hunters = Clocks(), dict[int, Hunter]()
        self._dropped = Counter[str]()
        # Every partition sees every event, so the first counts what is left out before they are shared.
        self._order = Order(self._dropped if not rules.partition[0] else Counter())
        self._without_home = Events()
        self._deriver: Deriver | None = None
        self._baseline: Any = None  # its clock, until other traffic takes that over
        self._retired: list[Report] = []
        self.site, self.excuses = SiteFile(), Excuses(Entries())

    @property
    def held(self) -> int:
        """The events that a pause would send on."""
        return self._order.held

    @property
    def waiting(self) -> int:
        """With those that wait for a guess of what is home."""
        return self.held + len(self._without_home)

    @property
    def unpaired(self) -> int:
        """The one-way records that wait for their other half."""
        return len(self._order.stitcher)

    @property
    def gives_up_at(self) -> float:
        return self._order.stitcher.gives_up_at

    @property
    def hunter(self) -> Hunter:
        """That of the site's clock."""
        return self._hunter(int(self.clocks.main["number"]) or 1)

    @property
    def dropped(self) -> Counter[str]:
        """What was left out or forgotten, by reason."""
        return sum((each.left_out_at_last_look for each in self._hunters.values()), +self._dropped)

    def use(self, site: SiteFile) -> None:
        """From now on, with the entries that have not expired. Its `home` is for the caller to set."""
        self.site, self.excuses = site, Excuses(site.entries.in_force(time.time()))
        self.rules.machines.declared = self.excuses.machines_by_role()
        self.rules.watchlist.lists["site"] = site.indicators

    def step(self, events: Events, now: float = 0) -> None:
        """`now` is when they came, by the clock."""
        self._judge(self._order.add(events, now), events.is_last)

    def pause(self, now: float = math.inf) -> None:
        """No more is coming just now; with no time, not ever."""
        self._judge(self._order.pause(now), now == math.inf)

    def add_alerts(self, findings: Sequence[Finding]) -> None:
        """Findings on posted records, which have had their verdicts. They count against the same budget."""
        real = sorted((each for each in findings if not each.is_demo), key=lambda each: each.latest)
        times, clock_of = np.array([each.latest for each in real]), dict[str, int]()
        for number, chosen, readings in self._by_clock(times, times):
            if number != NONE:
                self._hunter(number).observe(Events(), readings)
                clock_of |= {real[at].key: number for at in np.flatnonzero(chosen).tolist()}
        by_hunter: dict[Hunter, list[Finding]] = defaultdict(list)
        for finding in findings:
            knowing = (each for each in self._hunters.values() if finding.key in each.tracker.by_finding)
            by_hunter[
                next(knowing, None) or self._hunters.get(clock_of.get(finding.key, NONE)) or self.hunter
            ].append(finding)
        for hunter, some in by_hunter.items():
            hunter.add(some)

    def reports(self) -> list[Report]:
        """Of every incident."""
        looked = (report for each in self._hunters.values() for report in each.look(everything=True)[0])
        return list(map(self.excuses.applied, chain(self._retired, looked)))

    def changes(self, provisional: Mapping[str, str]) -> Changes:
        """Since the last call, which gave `provisional`."""
        changes, self._retired = Changes(self._retired, {}, {}), []
        holders: dict[str, str] = {}
        for hunter in self._hunters.values():
            tracker, (reports, shown) = hunter.tracker, hunter.look()
            changes.reports.extend(reports)
            changes.provisional.update(
                {name: next(iter(each.findings)) for name, each in shown.items() if name not in tracker.by_id}
            )
            changes.replaced.update(tracker.replaced)
            tracker.replaced = {}
            holders |= {
                key: tracker.by_finding[key].id for key in provisional.values() if key in tracker.by_finding
            }
            holders |= {key: name for name, each in shown.items() for key in each.findings}
        reported = {each.incident.id for each in changes.reports} | changes.provisional.keys()
        gone = {name: holders.get(key) for name, key in provisional.items() if name not in reported}
        changes.replaced.update({name: holder for name, holder in gone.items() if holder != name})
        return changes._replace(reports=list(map(self.excuses.applied, changes.reports)))

    def profiles(self, address: str | None = None) -> list[HostProfile]:
        """Of every home host, or of one."""
        found = (each for hunter in self._hunters.values() for each in profiles(hunter.site, address))
        fullest = {each.machine: each for each in sorted(found, key=lambda each: each.connections)}
        return list(map(self.excuses.named, fullest.values()))

    def end_baseline(self) -> list[Report]:
        """What came so far is the site's past, and these its incidents. What follows may have any times."""
        self.pause()
        reports = list(map(self.excuses.applied, self.hunter.end_baseline()))
        self._hunters, self._baseline, self._retired = {1: self.hunter}, self.clocks.main.copy(), []
        self.clocks = Clocks.set_to(self._baseline["time"], self._baseline["history"], 0)
        self._dropped.clear()
        return reports

    def to_bytes(self) -> bytes:
        from oddflow.events import arrow

        saved = Saved(
            flows=self.flows,
            dropped=dict(self._dropped),
            order=self._order.saved(),
            without_home=arrow.to_bytes(self._without_home),
            home=self.rules.home.saved(),
            windows=zlib.compress(self._deriver.to_bytes(), 1) if self._deriver else b"",
            clocks=self.clocks.to_bytes(),
            machines=self.rules.machines.saved(),
            kinds=dict(self.kinds),
            sighted=list(self.rules.watchlist.sighted),
            looked_up=self.rules.watchlist.looked_up,
            hunters={number: each.saved() for number, each in self._hunters.items()},
        )
        return msgspec.msgpack.encode(saved)

    def restore(self, content: bytes) -> None:
        """Into a pipeline that has seen nothing."""
        from oddflow.events import arrow

        try:
            saved = msgspec.msgpack.decode(content, type=Saved)
            self._order.restore(saved.order)
            self.rules.machines = Machines(saved.machines)
            self._hunters = {
                number: Hunter(self.rules, self._dropped, each) for number, each in saved.hunters.items()
            }
            self.clocks = Clocks(saved.clocks)
            self._without_home = arrow.from_bytes(saved.without_home) if saved.without_home else Events()
            if saved.windows:
                self._windows().restore(zlib.decompress(saved.windows))
        except (msgspec.DecodeError, ValueError, zlib.error) as error:
            raise OddflowError(f"the saved host summaries cannot be read: {error}") from None
        self.flows, self.kinds = saved.flows, Counter(saved.kinds)
        self._dropped.update(saved.dropped)
        self.rules.watchlist.sighted, self.rules.watchlist.looked_up = (
            dict.fromkeys(saved.sighted),
            saved.looked_up,
        )
        self.rules.home.assume(saved.home[1], is_settled=saved.home[0])

    def _judge(self, events: Events, is_last: bool) -> None:
        self.kinds.update({table.kind: len(table) for table in events.tables})
        for leases in (each for each in events.tables if isinstance(each, Dhcp)):
            self.rules.machines.note_leases(leases)
        events = self._with_home(self._scored(events), is_last)
        ends = times = events.times()
        if len(flows := events[Flows]):
            ends = times + np.pad(
                np.clip(np.nan_to_num(flows.duration), 0, EARLY), (0, len(times) - len(flows))
            )
        for number, chosen, readings in self._by_clock(times, ends):
            part = events.take(chosen)
            if number != NONE:
                self._hunter(number).observe(part, readings, self.keep)
                continue
            for table in (each[self.rules.own(each)] for each in part.tables):
                self._dropped[NO_CLOCK] += len(table)
                if self.keep:
                    self.keep(table, {})
        for number in self._hunters.keys() - set(self.clocks.numbers or [1]):
            self._retired += self._hunters.pop(number).look(everything=True)[0]

    def _with_home(self, events: Events, is_last: bool) -> Events:
        """Logs wait until it is clear what is home. Posted records are only a sample, and have no say."""
        if self.rules.home.is_settled:
            return events
        flows = events[Flows]
        posted, logged = flows[flows.sensor == POSTED], flows[flows.sensor != POSTED]
        logs = self._without_home = Events.joined([self._without_home, events.but(Flows, logged)]).by_start()
        if not self.rules.home.settle(
            logs[Flows][:MOST_WITHOUT_HOME], is_last or len(logs) >= MOST_WITHOUT_HOME
        ):
            return Events(posted)
        self._without_home = Events()
        return Events(posted, *logs.tables).by_start()

    def _scored(self, events: Events) -> Events:
        """Every flow enters the windows of the features, and those of its own hosts get their p-values."""
        flows = events[Flows]
        is_own, is_logged = self.rules.own(flows), flows.sensor != POSTED
        self.flows += int(is_own.sum())
        if not (self.scoring and is_logged.any()):
            return events
        is_wanted, p_values = is_own & is_logged & self.scoring.is_ready, flows.p_value.copy()
        for start in range(0, len(flows), _SCORED_AT_ONCE):
            rows = start + np.flatnonzero(is_logged[start : start + _SCORED_AT_ONCE])
            numbers, wanted = self._windows().numbers(flows[rows], is_wanted[rows]), rows[is_wanted[rows]]
            if len(wanted):
                p_values[wanted] = self.scoring.p_values(flows[wanted], numbers)
        return events.but(Flows, replace(flows, p_value=p_values))

    def _by_clock(self, times: Floats, ends: Floats) -> Iterator[tuple[int, Mask, Readings]]:
        if not len(times):
            return
        order = np.argsort(times, kind="stable")
        in_order = times[order]
        if self._baseline is not None:  # the bulk of what comes first goes on from the baseline
            start = in_order[np.searchsorted(in_order, np.median(times) - EARLY)]
            self.clocks, self._baseline = Clocks.set_to(start, self._baseline["history"], 0), None
        numbers, *readings = self.clocks.advance(in_order, ends[order])
        for number in [numbers.item(0)] if numbers.min() == numbers.max() else np.unique(numbers).tolist():
            is_its, chosen = numbers == number, np.zeros(len(times), bool)
            chosen[order[is_its]] = True
            yield number, chosen, Readings(*(each[is_its] for each in (in_order, *readings)))

    def _hunter(self, number: int) -> Hunter:
        if number not in self._hunters:
            self._hunters[number] = Hunter(self.rules, self._dropped)
        return self._hunters[number]

    def _windows(self) -> "Deriver":
        from oddflow.features.derive import Deriver  # Numba's dictionaries take a while to load

        self._deriver = self._deriver or Deriver()
        return self._deriver
