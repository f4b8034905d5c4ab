"""Cases as they stand: which incidents each has, whether it notifies, and of what people have been told."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, pairwise

import msgspec

from oddflow.cases import budget
from oddflow.cases.joining import CROWD, put_forward, severity_of, stories
from oddflow.data.cases import TELLING, Lead
from oddflow.data.incidents import Status


class Entry(msgspec.Struct, gc=False):
    """An incident in the book."""

    lead: Lead
    status: Status = "open"
    case: str | None = None
    notify: bool = False


class Standing(msgspec.Struct, gc=False, kw_only=True):
    id: str
    is_story: bool  # if not, it holds everyday incidents that are alike
    status: Status = "open"
    severity: float = 0
    threshold: float = budget.HIGHEST  # that it has reached, or else the last that it fell short of
    notify: bool = False
    day: int = 0  # on which it reached its severity
    told: list[str] = []  # the machines and the kinds of evidence that it has notified of
    is_sent: bool = False  # so it can no longer be taken back
    is_demo: bool = False
    replaced_by: str | None = None


class Casebook:
    """It may hold only a part of a site's: the incidents near those that change, and their whole cases."""

    def __init__(
        self,
        cases_per_day: float,
        entries: Iterable[Entry] = (),
        standings: Iterable[Standing] = (),
        earlier: dict[str, budget.Earlier] | None = None,
    ) -> None:
        """`earlier` has the site's other recent cases, by id."""
        self._budget, self.earlier = cases_per_day, earlier or {}
        self.entries, self.standings = (
            {each.lead.id: each for each in entries},
            {each.id: each for each in standings},
        )
        self.placed = {name: (each.case, each.notify) for name, each in self.entries.items()}  # at first
        self.changed = set[str]()  # cases
        self.news: dict[str, bool] = {}  # the cases to tell people of, and whether that is firm

    def threshold(self, day: int, hosts: int) -> float:
        return budget.threshold(self._budget, day, hosts, self.earlier.values())

    def add(self, news: Iterable[tuple[Lead, Status]], gone: Mapping[str, str | None] = {}) -> None:
        """Day by day, since each day's threshold follows from the days before.

        `gone` are incidents that are no more, each with the one that took it in, if any.
        """
        left = {entry.case: heir for name, heir in gone.items() if (entry := self.entries.pop(name, None))}
        days = [
            list(some)
            for _, some in groupby(sorted(news, key=lambda each: each[0].day), lambda each: each[0].day)
        ]
        for some in days or [[]]:
            for lead, status in some:
                entry = self.entries.setdefault(lead.id, Entry(lead))
                entry.lead, entry.status = lead, status
            self._revise([lead for lead, _ in some], left if not days or some is days[-1] else {})

    def adopt(self, lead: Lead, status: Status, notify: bool) -> None:
        """An incident from before there were cases. It keeps what it was, and people are not told again."""
        case = self._opened(f"c-{lead.id[2:]}", True, lead)
        standing, self.entries[lead.id] = self.standings[case], Entry(lead, status, case, notify)
        standing.severity, standing.notify, standing.is_sent = lead.alarm, notify, notify
        standing.threshold = min(lead.alarm, budget.USUAL_THRESHOLD) if notify else min(lead.alarm + 0.1, 10)
        standing.told = sorted(_stages([lead])) * notify
        self._note_status(standing, [self.entries[lead.id]])

    def rule(self, statuses: dict[str, Status]) -> None:
        """Only news can notify, so a ruling changes cases quietly."""
        for name, status in statuses.items():
            self.entries[name].status = status
        members = self.members()
        for case in {self.entries[name].case for name in statuses}:
            self._note_status(self.standings[case or ""], members[case])

    def members(self) -> dict[str | None, list[Entry]]:
        found = defaultdict(list)
        for entry in self.entries.values():
            found[entry.case].append(entry)
        return found

    def _revise(self, leads: Sequence[Lead], left: Mapping[str | None, str | None]) -> None:
        before = {name: entry.case for name, entry in self.entries.items()}
        changed = [self.entries[lead.id] for lead in leads]
        for entry in (each for each in changed if not (_is_telling(each) or self._is_settled(each))):
            entry.case = self._opened(everyday_id(entry.lead), False, entry.lead)
        if left or any(_is_telling(each) or self._is_in_story(before[each.lead.id]) for each in changed):
            self._join()
        moved = {name: before[name] for name, entry in self.entries.items() if entry.case != before[name]}
        touched = {
            *left,
            *moved.values(),
            *(self.entries[name].case for name in (*moved, *(each.id for each in leads))),
        }
        members, successors = self.members(), {case: self.entries[name].case for name, case in moved.items()}
        successors |= {
            case: self.entries[heir].case for case, heir in left.items() if heir and heir in self.entries
        }
        cases = [self.standings[case] for case in sorted(filter(None, touched))]
        for standing in (each for each in cases if not members[each.id]):
            self._close(standing, successors.get(standing.id))
        newest = max(leads, key=lambda lead: (lead.day, lead.site_hosts), default=None)
        threshold = newest and self.threshold(newest.day, newest.site_hosts)
        for standing in (each for each in cases if members[each.id]):
            self._judge(standing, members[standing.id], threshold or standing.threshold)

    def _is_in_story(self, case: str | None) -> bool:
        return case is not None and self.standings[case].is_story

    def _is_settled(self, entry: Entry) -> bool:
        """Whether it stays in its story come what may: it was ruled there, or people were told of it."""
        return self._is_in_story(entry.case) and (
            entry.status == "normal" or self.standings[entry.case or ""].is_sent
        )

    def _join(self) -> None:
        """Stories grow together, and never come apart."""
        telling, members = [each.lead for each in self.entries.values() if _is_telling(each)], self.members()
        ids = {lead.id for lead in telling}
        kept = (
            [each.lead.id for each in some if each.lead.id in ids]
            for case, some in members.items()
            if self._is_in_story(case)
        )
        for story in stories(telling, [link for some in kept for link in pairwise(some)]):
            cases = dict.fromkeys(self.entries[lead.id].case for lead in story)
            known = [self.standings[case] for case in cases if case and self._is_in_story(case)]
            case = (
                max(known, key=lambda each: each.notify).id
                if known
                else self._opened(f"c-{story[0].id[2:]}", True, story[0])
            )
            for entry in (
                *(self.entries[lead.id] for lead in story),
                *(each for old in known for each in members[old.id]),
            ):
                entry.case = case

    def _opened(self, case: str, is_story: bool, lead: Lead) -> str:
        if case not in self.standings or self.standings[case].replaced_by:
            self.standings[case] = Standing(id=case, is_story=is_story, is_demo=lead.is_demo)
        return case

    def _close(self, standing: Standing, successor: str | None) -> None:
        """Its id goes on resolving, and what people were told of it is not told again."""
        if successor and standing.notify and standing.is_sent:
            heir = self.standings[successor]
            heir.told, heir.is_sent = sorted({*heir.told, *standing.told}), True
            heir.severity, heir.notify = max(heir.severity, standing.severity), True
            heir.threshold = min(heir.threshold, standing.threshold)
        standing.replaced_by, standing.notify = successor or standing.id, False
        self.news.pop(standing.id, None)
        self.earlier.pop(standing.id, None)
        self.changed.add(standing.id)

    def _judge(self, standing: Standing, members: list[Entry], threshold: float) -> None:
        leads = [each.lead for each in members if each.status != "normal"]
        severity = severity_of(leads) if standing.is_story else max((lead.alarm for lead in leads), default=0)
        if severity > standing.severity:
            standing.day = max(lead.day for lead in leads)
        if standing.is_sent or not leads:
            severity = max(severity, standing.severity)
        if not (standing.notify and severity >= standing.threshold):
            standing.threshold = threshold
        standing.severity, standing.notify = severity, severity >= standing.threshold
        shown = {
            lead.id for lead in put_forward(leads) if standing.is_story or lead.alarm >= standing.threshold
        }
        for entry in members:
            entry.notify = standing.notify and (
                entry.lead.id in shown or (entry.notify and entry.status == "normal")
            )
        self._note_status(standing, members)
        if not standing.notify:
            standing.told = []
            self.news.pop(standing.id, None)
        elif not (stages := _stages(leads)) <= set(standing.told):
            standing.told = sorted({*stages, *standing.told})
            self.news[standing.id] = all(lead.is_firm for lead in leads)

    def _note_status(self, standing: Standing, members: list[Entry]) -> None:
        """What was ruled normal may notify again if it opens again."""
        statuses = {each.status for each in members}
        standing.status = "attack" if "attack" in statuses else "open" if "open" in statuses else "normal"
        if "normal" in statuses:
            still = _stages([each.lead for each in members if each.status != "normal"])
            standing.told = sorted(still.intersection(standing.told))
        if not standing.is_demo and (standing.notify or standing.status != "normal"):
            self.earlier[standing.id] = budget.Earlier(standing.day, standing.severity, standing.status)
        self.changed.add(standing.id)


def everyday_id(lead: Lead) -> str:
    return f"c-{hashlib.blake2b((lead.likeness or lead.id).encode(), digest_size=6).hexdigest()}"


def _is_telling(entry: Entry) -> bool:
    return entry.lead.is_telling and entry.status != "normal"


def _stages(leads: Sequence[Lead]) -> set[str]:
    """What is news: a kind of evidence or a machine, and among many machines, twice as many."""
    kinds = {
        kind
        for lead in leads
        for kind, severity in lead.kinds.items()
        if severity >= min(TELLING, lead.alarm)
    }
    machines = {lead.machine or lead.id for lead in leads}
    return kinds | (
        machines if len(machines) < CROWD else {f"{1 << len(machines).bit_length() - 1} machines"}
    )
