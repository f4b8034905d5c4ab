"""Cases as they stand: which incidents each has, whether it notifies, and of what people have been told."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, pairwise

import msgspec

from oddflow.cases import budget
from oddflow.cases.joining import CROWD, put_forward, severity_of, stories
from oddflow.data.cases import CERTAIN, TELLING, Lead
from oddflow.data.incidents import Status
from oddflow.hunting.behaviours.indicator import Indicator

News = tuple[Lead, Status]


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
    threshold: float = CERTAIN  # that it has reached, or else the last that it fell short of
    notify: bool = False
    day: int = 0  # on which it reached its severity
    told: list[str] = []  # the machines and the kinds of evidence that it has notified of
    sent: list[str] = []  # those of them that have gone out, and wait no longer
    stage: int = 0  # it grows with each notification that goes out
    is_sent: bool = False  # or ruled; so it can no longer be taken back
    is_demo: bool = False
    replaced_by: str | None = None

    @property
    def has_news(self) -> bool:
        return self.notify and not set(self.told) <= set(self.sent)

    def note_sending(self) -> None:
        self.sent, self.stage, self.is_sent = self.told, self.stage + 1, True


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

    def add(self, news: Iterable[News], gone: Mapping[str, str | None] = {}, is_quiet: bool = False) -> None:
        """Day by day, since each day's threshold follows from the days before.

        `gone` are incidents that are no more, each with the one that took it in, if any.
        """
        left: dict[str | None, str | None] = {}
        for name, heir in gone.items():
            if entry := self.entries.pop(name, None):
                left[entry.case] = heir or left.get(entry.case)
        days = _by_day(news) or [[]]
        for some in days:
            self._revise(some, left if some is days[-1] else {}, is_quiet)

    def adopt(self, entries: Sequence[Entry]) -> None:
        """Incidents from before there were cases. Each keeps what it was.

        People who were told of a machine are not told again when its incidents come together.
        """
        known = defaultdict[str, set[str]](set)
        for lead in (each.lead for each in entries if each.notify or each.lead.is_telling):
            known[lead.machine or lead.id] |= _stages([lead])
        for entry in entries:
            lead, notify = entry.lead, entry.notify
            entry.case, self.entries[lead.id] = self._opened(story_id(lead), True, lead), entry
            standing = self.standings[entry.case]
            standing.severity, standing.notify = lead.alarm, notify
            standing.threshold = (
                min(lead.alarm, budget.USUAL_THRESHOLD) if notify else round(lead.alarm + 0.1, 1)
            )
            if notify:
                standing.told = sorted(known[lead.machine or lead.id])
                standing.note_sending()
            self._note_status(standing, [entry])

    def rule(self, statuses: Mapping[str, Status]) -> None:
        """Only news can notify, so a ruling changes cases quietly."""
        ruled, members = [self.entries[name] for name in statuses], self.members()
        reopened = [each.lead for each in ruled if each.status == "normal" != statuses[each.lead.id]]
        for entry in ruled:
            entry.status = statuses[entry.lead.id]
        for standing in (self.standings[case or ""] for case in {each.case for each in ruled}):
            standing.is_sent |= standing.notify
            self._note_status(standing, members[standing.id])
        for some in _by_day((lead, statuses[lead.id]) for lead in reopened):
            self._revise(some, {}, is_quiet=True)

    def members(self) -> dict[str | None, list[Entry]]:
        found = defaultdict(list)
        for entry in self.entries.values():
            found[entry.case].append(entry)
        return found

    def _revise(
        self, news: Sequence[News], left: Mapping[str | None, str | None], is_quiet: bool = False
    ) -> None:
        """`left` are the cases that have lost an incident, each with the one that took it in."""
        for lead, status in news:
            entry = self.entries.setdefault(lead.id, Entry(lead))
            entry.lead, entry.status = lead, status
        leads, before = [lead for lead, _ in news], {name: each.case for name, each in self.entries.items()}
        changed = [self.entries[lead.id] for lead in leads]
        for entry in (each for each in changed if not (_is_telling(each) or self._is_settled(each))):
            entry.case = self._opened(everyday_id(entry.lead), False, entry.lead)
        if left or any(_is_telling(each) or self._is_in_story(before[each.lead.id]) for each in changed):
            self._join()
        moved = {name: before[name] for name, entry in self.entries.items() if entry.case != before[name]}
        successors = {case: self.entries[name].case for name, case in sorted(moved.items())}
        successors |= {
            case: self.entries[heir].case for case, heir in left.items() if heir and heir in self.entries
        }
        touched = {
            *left,
            *successors,
            *successors.values(),
            *(self.entries[name].case for name in (*moved, *(each.id for each in leads))),
        }
        for name, case in moved.items():
            if case and self.entries[name].notify:
                self._inherit(self.standings[self.entries[name].case or ""], self.standings[case])
        members, cases = self.members(), [self.standings[case] for case in sorted(filter(None, touched))]
        for standing in (each for each in cases if not members[each.id]):
            self._close(standing, successors.get(standing.id))
        newest = max(leads, key=lambda lead: (lead.day, lead.site_hosts), default=None)
        threshold = newest and self.threshold(newest.day, newest.site_hosts)
        for standing in (each for each in cases if members[each.id]):
            self._judge(standing, members[standing.id], threshold or standing.threshold, is_quiet)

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
                else self._opened(story_id(story[0]), True, story[0])
            )
            for entry in (
                *(self.entries[lead.id] for lead in story),
                *(each for old in known for each in members[old.id]),
            ):
                entry.case = case

    def _opened(self, case: str, is_story: bool, lead: Lead) -> str:
        if not (old := self.standings.get(case)) or old.replaced_by:
            stage = old.stage if old else 0
            self.standings[case] = Standing(id=case, is_story=is_story, stage=stage, is_demo=lead.is_demo)
        return case

    def _inherit(self, heir: Standing, old: Standing) -> None:
        """What people were told of incidents is not told again when those come into another case."""
        heir.notify, heir.threshold = True, min(heir.threshold, old.threshold)
        if old.is_sent:
            heir.told, heir.sent = sorted({*heir.told, *old.sent}), sorted({*heir.sent, *old.sent})
            heir.severity, heir.is_sent = max(heir.severity, old.severity), True

    def _close(self, standing: Standing, successor: str | None) -> None:
        """Its id goes on resolving, so a notification that waits for it is now its successor's."""
        if successor and standing.notify:
            self._inherit(heir := self.standings[successor], standing)
            heir.told, heir.stage = sorted({*heir.told, *standing.told}), heir.stage + standing.stage
            if standing.id in self.news:
                self.news[successor] = self.news[standing.id]
        standing.replaced_by, standing.notify = successor or standing.id, False
        self.news.pop(standing.id, None)
        self.earlier.pop(standing.id, None)
        self.changed.add(standing.id)

    def _judge(self, standing: Standing, members: list[Entry], threshold: float, is_quiet: bool) -> None:
        if leads := [each.lead for each in members if each.status != "normal"]:
            severity = severity_of(leads) if standing.is_story else max(lead.alarm for lead in leads)
            if severity > standing.severity:
                standing.day = max(lead.day for lead in leads)
            standing.severity = max(severity, standing.severity * standing.is_sent)
            if not (standing.notify and standing.severity >= standing.threshold):
                standing.threshold = threshold
            standing.notify = standing.severity >= standing.threshold
        severe = [lead for lead in leads if lead.alarm >= standing.threshold]
        leads = [] if not standing.notify else leads if standing.is_story else severe
        shown = {lead.id for lead in put_forward(leads)}
        ruled = [each.lead for each in members if each.notify and each.status == "normal"]
        stages = _stages(
            [each for each in leads if each.is_telling or each.alarm >= standing.threshold], ruled
        )
        for entry in members:
            entry.notify = standing.notify and (
                entry.lead.id in shown or (entry.notify and entry.status == "normal")
            )
        self._note_status(standing, members)
        if is_quiet:
            stages &= set(standing.told)
        elif not stages <= set(standing.told):
            self.news[standing.id] = all(lead.is_firm for lead in leads)
        standing.told = sorted({*stages, *standing.sent})
        if not standing.has_news:
            self.news.pop(standing.id, None)

    def _note_status(self, standing: Standing, members: list[Entry]) -> None:
        """What was ruled normal may notify again if it opens again."""
        if standing.notify and not standing.is_story:  # its milder incidents are nothing to rule on
            members = [each for each in members if each.lead.alarm >= standing.threshold] or members
        statuses = {each.status for each in members}
        standing.status = "attack" if "attack" in statuses else "open" if "open" in statuses else "normal"
        if any(each.status == "open" and Indicator.name in each.lead.kinds for each in members):
            standing.status = "open"  # the next victim of a ruled attack
        if "normal" in statuses:
            ruled = [each.lead for each in members if each.status == "normal"]
            over = _stages(ruled) - _stages([each.lead for each in members if each.status != "normal"], ruled)
            standing.told, standing.sent = (
                [each for each in some if each not in over and standing.status != "normal"]
                for some in (standing.told, standing.sent)
            )
        self.earlier.pop(standing.id, None)
        if not standing.is_demo and (standing.notify or standing.status != "normal"):
            self.earlier[standing.id] = budget.Earlier(standing.day, standing.severity, standing.status)
        self.changed.add(standing.id)


def story_id(lead: Lead) -> str:
    return f"c-{lead.id[2:]}"


def everyday_id(lead: Lead) -> str:
    return f"c-{hashlib.blake2b((lead.likeness or lead.id).encode(), digest_size=6).hexdigest()}"


def _by_day(news: Iterable[News]) -> list[list[News]]:
    in_order = sorted(news, key=lambda each: each[0].day)
    return [list(some) for _, some in groupby(in_order, lambda each: each[0].day)]


def _is_telling(entry: Entry) -> bool:
    return entry.lead.is_telling and entry.status != "normal"


def _stages(leads: Sequence[Lead], ruled: Sequence[Lead] = ()) -> set[str]:
    """What is news: a kind of evidence or a machine, and among many machines, twice as many.

    Those that were `ruled` normal still count among the many, or the rest would be news one by one.
    """
    kinds = {
        kind
        for lead in leads
        for kind, severity in lead.kinds.items()
        if severity >= min(TELLING, lead.alarm)
    }
    machines = {lead.machine or lead.id for lead in leads}
    number = len(machines | {lead.machine or lead.id for lead in ruled}) if leads else 0
    return kinds | (
        {f"{1 << at} machines" for at in range(number.bit_length()) if 1 << at >= CROWD} or machines
    )
