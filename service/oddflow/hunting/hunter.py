"""Flows in, incidents out. `oddflow hunt` and the service both come here."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise

import numpy as np

from oddflow.data import defaults
from oddflow.data.addresses import Addresses, from_texts, pack
from oddflow.data.arrays import Floats, Ints
from oddflow.data.incidents import HostProfile, Incident
from oddflow.data.keyed import address_keys
from oddflow.data.times import DAY, HOUR
from oddflow.events.flows import Flows, NameEvent
from oddflow.events.home import Home, hosts_of
from oddflow.hunting import budget, saving
from oddflow.hunting.describing import incident_of
from oddflow.hunting.findings import find
from oddflow.hunting.profiles import profiles
from oddflow.hunting.summaries.intake import take_flows, take_queries
from oddflow.hunting.summaries.names import registered_domain
from oddflow.hunting.summaries.site import CONVERSATIONS, NO_ADDRESSES, Site
from oddflow.hunting.tracking import RESUMES_WITHIN, STORIES_DROPPED, Stories, Story

ROUND_SECONDS = 6 * HOUR  # of the traffic's time, between looks for stretches that are over
EVICTED = "summaries of small, idle or scanned conversations, forgotten to stay within memory"
BAD_NAMES = "DNS or TLS events whose addresses are none"


class Hunter:
    """It follows the traffic's own time, so a log gives the same incidents live and years later."""

    def __init__(
        self,
        home: Sequence[str] = (),
        incidents_per_day: float = defaults.INCIDENTS_PER_DAY,
        partition: tuple[int, int] = (0, 1),
        conversations: int = CONVERSATIONS,
    ) -> None:
        budget.check_budget(incidents_per_day)
        self.home, self.incidents_per_day, self.partition = Home(home), incidents_per_day, partition
        self.attacks: set[str] = set()  # incidents ruled attacks, which do not count against the budget
        self._site, self._stories, self._progress = Site(conversations), Stories(), saving.Progress()
        self._dropped = Counter[str]()

    @property
    def latest(self) -> float:
        return self._site.latest

    @property
    def flow_count(self) -> int:
        return self._progress.flows

    @property
    def history_hours(self) -> float:
        return self._site.history / HOUR

    @property
    def dropped(self) -> Counter[str]:
        """What was left out or forgotten, by reason."""
        return +self._dropped

    @property
    def threshold(self) -> float:
        """The severity from which an incident notifies today."""
        return self._threshold_in(self._progress.calendar.period_at(np.inf))

    def observe(self, flows: Flows, p_values: Floats | None = None, names: Sequence[NameEvent] = ()) -> None:
        """Flows come roughly in start order. `p_values` are the record detector's, if there is one."""
        if names:
            self.observe_names(names, flows.src_ip[self.home.sides(flows)[0]])
        self._progress.flows += len(flows)
        is_used, directions = self.home.select(flows, self._dropped)
        if (count := self.partition[1]) > 1:
            is_used &= (
                Home.partitions(hosts_of(flows.src_ip, flows.dst_ip, directions), count) == self.partition[0]
            )
        p_values = np.full(len(flows), np.nan) if p_values is None else p_values.astype(float)
        used = np.flatnonzero(is_used)
        for piece in self._in_rounds(flows.start[used]):
            take_flows(self._site, flows[used[piece]], directions[used[piece]], p_values[used[piece]])

    def observe_names(self, events: Sequence[NameEvent], more_hosts: Addresses = NO_ADDRESSES) -> None:
        """Names come with their flows, or up to some hours before them."""
        events = [event for event in events if self._is_usable(event)]
        self._site.names.learn(events)
        queries = [event for event in events if event.kind == "dns" and registered_domain(event.name)]
        clients = from_texts(query.client for query in queries)
        is_own = self.home.holds(clients) | np.isin(address_keys(clients), self._site.host_keys(more_hosts))
        is_own &= Home.partitions(clients, self.partition[1]) == self.partition[0]
        queries = [queries[at] for at in np.flatnonzero(is_own).tolist()]
        for start in range(0, len(queries), self._site.most_at_once):
            self._make_room()
            take_queries(self._site, queries[start : start + self._site.most_at_once])

    def end_baseline(self) -> None:
        """What came so far is the site's past. Its incidents only set the threshold."""
        for name, table in self._site.activities.items():
            self._close(name, np.flatnonzero(table.rows["records"]))
        self._site.end_baseline()
        self._stories, self._dropped = Stories(), Counter()
        self._progress.calendar.end_baseline()
        self._progress.round = -1

    def incidents(self) -> list[Incident]:
        """All of them, the most severe first."""
        self._judge_changed()
        self._progress.calendar.hosts = len(self._site.host_keys())
        return self._told(self._stories.by_id.values())

    def changes(self) -> list[Incident]:
        """Those that are new or have changed since the last call. Those long over are then forgotten."""
        self._judge_changed()
        changed, self._progress.changed = self._progress.changed, set()
        incidents = self._told(self._stories.by_id[name] for name in changed if name in self._stories.by_id)
        if self._progress.tidied != self._progress.round:
            self._progress.calendar.hosts = len(self._site.host_keys())
            self._progress.tidied, long_ago = self._progress.round, self.latest - 4 * RESUMES_WITHIN - DAY
            self._stories = self._stories.without(
                each for each in self._stories.by_id.values() if each.end < long_ago
            )
        return incidents

    def profiles(self) -> list[HostProfile]:
        return profiles(self._site)

    def profile(self, address: str) -> HostProfile | None:
        return next(iter(profiles(self._site, address)), None)

    def usage(self) -> bytes:
        """What this partition's hosts use, for the others to `share`."""
        return self._site.usage.to_bytes()

    def share(self, usages: Iterable[bytes]) -> None:
        for usage in usages:
            self._site.usage.pool(usage)

    def to_bytes(self) -> bytes:
        return saving.save(self._site, self._stories, self._progress, self._dropped)

    def restore(self, content: bytes) -> None:
        """Into a hunter that has seen nothing. Raises OddflowError if it cannot be read."""
        self._stories, self._progress, self._dropped = saving.restore(content, self._site)

    def _is_usable(self, event: NameEvent) -> bool:
        try:
            for address in (event.client, event.server, *event.addresses):
                pack(address)
        except ValueError:
            self._dropped[BAD_NAMES] += 1
            return False
        return True

    def _in_rounds(self, starts: Floats) -> Iterable[slice]:
        """Pieces of a stream, with the summaries tended in between, at the same points however it is cut."""
        if not len(starts):
            return
        progress, rounds = self._progress, (starts // ROUND_SECONDS).astype(np.int64)
        if rounds.max() < progress.round - 8 * DAY / ROUND_SECONDS:  # a wrong time had put the clock ahead
            progress.round, self._site.latest = -1, 0.0
            progress.calendar.go_back_to(starts.min())
        rounds = np.maximum.accumulate(np.maximum(rounds, progress.round))
        for first, last in pairwise([0, *(np.flatnonzero(np.diff(rounds)) + 1).tolist(), len(starts)]):
            if rounds[first] > progress.round:
                self._begin_round(int(rounds[first]), float(starts[first]))
            for start in range(first, last, self._site.most_at_once):
                self._make_room()
                yield slice(start, min(start + self._site.most_at_once, last))

    def _begin_round(self, number: int, now: float) -> None:
        for name, table in self._site.activities.items():
            self._close(name, table.due(now))
        calendar, self._progress.round = self._progress.calendar, number
        if calendar.is_new_day(now):
            calendar.begin_day(now, self._site.history)
            calendar.hosts = len(self._site.host_keys())
            for table in self._site.activities.values():
                table.forget_idle(now)

    def _make_room(self) -> None:
        for name, at in self._site.crowded():
            table = self._site.activities[name]
            self._judge(name, at)
            table.remove(at)
            self._dropped[EVICTED] += len(at)

    def _close(self, name: str, at: Ints) -> None:
        if len(at):
            self._judge(name, at)
            self._site.activities[name].renew(at)

    def _judge_changed(self) -> None:
        for name, table in self._site.activities.items():
            self._judge(name, np.flatnonzero(table.rows["changed"]))

    def _judge(self, name: str, at: Ints) -> None:
        rows = self._site.activities[name].rows
        at = at[rows["changed"][at]]
        rows["changed"][at] = False
        for finding in sorted(
            find(self._site, name, at, self._dropped), key=lambda each: (each.first, each.key)
        ):
            story = self._stories.add(finding, self._dropped)
            self._progress.changed.add(story.id)
            self._progress.calendar.note(story.id, story.peak, story.peak_at)
        if surplus := self._stories.surplus():
            self._dropped[STORIES_DROPPED] += len(surplus)
            self._stories = self._stories.without(surplus)

    def _told(self, stories: Iterable[Story]) -> list[Incident]:
        incidents, threshold_in = [], cache(self._threshold_in)
        for story in stories:
            story.notify |= story.peak >= threshold_in(self._progress.calendar.period_at(story.peak_at))
            incidents.append(incident_of(story))
        return sorted(incidents, key=lambda each: (-each.severity, -each.records, each.id))

    def _threshold_in(self, period: int) -> float:
        return self._progress.calendar.threshold(
            period, self.incidents_per_day, self.partition[1], self.attacks
        )
