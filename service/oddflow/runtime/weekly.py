"""The weekly report, from the service's state."""

import statistics
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import msgspec

from oddflow.data.cases import Case
from oddflow.data.incidents import moment
from oddflow.data.times import DAY
from oddflow.data.weekly import BudgetDay, CaseCounts, Gap, ReportedCase, WeeklyReport
from oddflow.data.words import count, duration
from oddflow.pipeline.gaps import absent_logs
from oddflow.runtime.flows.status import FlowsView, StoredStatus
from oddflow.runtime.monitoring.notified import end_of_today
from oddflow.runtime.service import Service
from oddflow.store.gaps import SHORTEST_GAP, SeenFlows, seen_between
from oddflow.store.journal import PROGRESS
from oddflow.store.weekly import Ending, Week, week_between
from oddflow.triage.labels import Label, about_label
from oddflow.triage.triage import RETENTION_SECONDS

MOST_CASES, MOST_GAPS, MOST_REASONS = 50, 20, 20

Labels = Mapping[str, Label]


async def weekly_report(service: Service, until: float | None, days: int) -> WeeklyReport:
    """With no `until`, it ends with the traffic's latest day."""
    await service.catch_up()
    database = service.sync.store.database

    def status() -> StoredStatus:
        """The worker's copy lags by a moment, in which an old log may move the clock by days."""
        with database.transaction() as connection:
            return replace(service.flows.stored, progress=PROGRESS.all(connection))

    stored = await service.sync.call(status)
    flows = stored.view(service.flows.gathering.lost)
    end = until or end_of_today(stored)
    since = end - days * DAY

    def read() -> tuple[Week, SeenFlows]:
        with database.transaction() as connection:
            week = week_between(connection, since, end, MOST_CASES)
            reached = min(end, stored.clock or end)
            if reached <= since:
                return week, SeenFlows(None, [], Counter(), 0)
            return week, seen_between(connection, service.flows.folder, since, reached)

    week, seen = await service.sync.call(read)
    labels, is_latest = service.engine.triage.rulings.history, end >= end_of_today(stored)
    statuses = Counter(each.status for each in week.endings.values())
    waits = [wait for each in week.endings.values() if (wait := _wait(each, labels)) is not None]
    longest = sorted(seen.gaps, key=lambda gap: gap[0] - gap[1])[:MOST_GAPS]
    return WeeklyReport(
        since=moment(since),
        until=moment(end),
        is_latest=is_latest,
        counts=CaseCounts(
            total=len(week.endings),
            attack=statuses["attack"],
            normal=statuses["normal"],
            open=statuses["open"],
            median_decision_seconds=statistics.median(waits) if waits else None,
        ),
        cases=[_reported(each, week.endings[each.id], labels) for each in week.worst],
        budget=service.settings.incidents_per_day,
        days=_days(week, since, days),
        flows_since=None if seen.since is None else moment(seen.since),
        gaps=[Gap(*map(moment, gap)) for gap in sorted(longest)],
        absent_logs=absent_logs(seen.kinds) if seen.kinds["flow"] else {},
        quieted_by_site_file=_commonest(week.by_site_file),
        quieted_by_labels=_commonest(_by_reason(week.by_label, labels)),
        skipped=flows.skipped,
        notes=[*_about_input(seen, flows, since, is_latest), *_about_cases(week)],
    )


def _deciding(ending: Ending, labels: Labels) -> Label | None:
    """The first "attack" decides a case, or else the last "normal"."""
    own = [labels[each] for each in ending.labels if each in labels and labels[each].label == ending.status]
    own.sort(key=lambda label: label.created, reverse=ending.status == "normal")
    return own[0] if own else None


def _wait(ending: Ending, labels: Labels) -> float | None:
    """None too if an earlier label settled it, since nobody had to decide."""
    label = _deciding(ending, labels)
    return label.created - ending.raised if label and label.created >= ending.raised else None


def _reported(case: Case, ending: Ending, labels: Labels) -> ReportedCase:
    label, wait = _deciding(ending, labels), _wait(ending, labels)
    if ending.status == "open":
        outcome = "Being investigated" if case.investigating else "Open"
        outcome += f", with {case.assignee}." if case.assignee else ", with nobody."
    elif label:
        outcome = f"Ruled {'an attack' if label.label == 'attack' else 'normal'}"
        outcome += f" by {label.author}" * bool(label.author)
        outcome += " beforehand." if wait is None else f" after {duration(wait)}."
    else:
        outcome = "Quieted by the site file." if ending.status == "normal" else "Ruled an attack."
    note = label.note if label else None
    return ReportedCase(**msgspec.structs.asdict(case), outcome=outcome, note=note, decision_seconds=wait)


def _days(week: Week, since: float, number: int) -> list[BudgetDay]:
    days = [BudgetDay(moment(since + at * DAY)) for at in range(number)]
    for first_seen, status in week.began:
        day = days[int((first_seen - since) // DAY)]
        day.notified, day.unconfirmed = day.notified + 1, day.unconfirmed + (status != "attack")
    return days


def _by_reason(ruled: Counter[str], labels: Labels) -> Counter[str]:
    """The labels of one ruling on a case count as one."""
    reasons = Counter[str]()
    for name, number in ruled.items():
        reason = "Ruled a moment ago."
        if label := labels.get(name):
            what = f"It covers the case {label.case}." if label.case else about_label(label)
            reason = f"{label.author or 'No name'}: {f'“{label.note}” ' * bool(label.note)}{what}"
        reasons[reason] += number
    return reasons


def _commonest(reasons: Counter[str]) -> dict[str, int]:
    ranked = sorted(reasons.items(), key=lambda each: (-each[1], each[0]))
    if rest := ranked[MOST_REASONS:]:
        ranked[MOST_REASONS:] = [(f"{count(len(rest), 'other reason')}.", sum(number for _, number in rest))]
    return dict(ranked)


def _about_input(seen: SeenFlows, flows: FlowsView, since: float, is_latest: bool) -> list[str]:
    notes = [f"{each.path}: {each.problem}." for each in flows.followed if each.problem and is_latest]
    if is_latest and flows.received and (silence := time.time() - flows.received.timestamp()) > SHORTEST_GAP:
        notes.append(f"No input has come for {duration(silence)}.")
    if is_latest and flows.problem:
        notes.append(f"The input has a problem: {flows.problem}.")
    if seen.since is None:
        notes.append("No flow of this time is kept, so gaps and absent logs cannot be told.")
    else:
        if seen.since - since >= SHORTEST_GAP:
            notes.append(f"The kept flows begin at {moment(seen.since):%Y-%m-%d %H:%M} UTC.")
        notes.append(
            f"A gap is {duration(SHORTEST_GAP)} or more without a flow from any sensor. "
            "One silent sensor among several makes none."
        )
    if shorter := len(seen.gaps[MOST_GAPS:]):
        notes.append(f"Left out: {count(shorter, 'shorter gap')}.")
    if seen.unreadable:
        notes.append(f"{count(seen.unreadable, 'file')} of flows could not be read, and may hide gaps.")
    return notes


def _about_cases(week: Week) -> list[str]:
    left_out = (
        (len(week.endings) - len(week.worst), "lesser case", "that the figures count"),
        (week.open_before, "earlier case", "that notified, still open, with nothing new in this time"),
        (week.mild, "open incident", "that notified nobody"),
    )
    return [
        *(f"Left out: {count(number, noun)} {which}." for number, noun, which in left_out if number),
        f"What is normal or quieted counts only until it is removed, {duration(RETENTION_SECONDS)} after its "
        "last change.",
    ]
