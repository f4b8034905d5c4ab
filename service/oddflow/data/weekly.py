"""The weekly report. Its span is in the traffic's own time."""

import datetime

import msgspec

from oddflow.data.cases import Case

MOST_DAYS = 92


class ReportedCase(Case, kw_only=True):
    """`decision_seconds` is by the clock, from its first notification, or else from when it was listed."""

    outcome: str
    note: str | None = None  # of the ruling
    decision_seconds: float | None = None


class CaseCounts(msgspec.Struct):
    """Of the cases that notified, or were ruled attacks, and went on in the span."""

    total: int
    attack: int
    normal: int
    open: int
    median_decision_seconds: float | None


class BudgetDay(msgspec.Struct):
    """The notifying cases that began on it. Those that are not ruled attacks count against the budget."""

    start: datetime.datetime
    notified: int = 0
    unconfirmed: int = 0


class Gap(msgspec.Struct):
    """A time without any flow."""

    since: datetime.datetime
    until: datetime.datetime


class WeeklyReport(msgspec.Struct, kw_only=True):
    """`notes` say what it leaves out, and what it cannot tell."""

    since: datetime.datetime
    until: datetime.datetime
    is_latest: bool
    counts: CaseCounts
    cases: list[ReportedCase]  # attacks, then open ones, each the worst first
    budget: float  # benign cases a day
    days: list[BudgetDay]
    flows_since: datetime.datetime | None  # gaps are known from then on; null if no flow is kept
    gaps: list[Gap]
    absent_logs: dict[str, str]  # each with what it would show
    quieted_by_site_file: dict[str, int]  # incidents, by reason
    quieted_by_labels: dict[str, int]
    skipped: dict[str, int]  # since the state began
    notes: list[str]
