"""A case: the incidents that belong to one story. It is what notifies."""

import datetime
from collections.abc import Iterable
from typing import Literal

import msgspec

from oddflow.data.incidents import Status
from oddflow.data.verdicts import Ruling

# MITRE ATT&CK's, in the order of its matrix.
Tactic = Literal[
    "reconnaissance", "initial-access", "execution", "credential-access", "discovery", "lateral-movement",
    "collection", "command-and-control", "exfiltration", "impact",
]  # fmt: skip
MOVES: tuple[Tactic, ...] = ("execution", "lateral-movement")
# The severity from which an incident is no everyday one, and can be part of a story; and the same where only
# its timing speaks against it.
TELLING, TELLING_BY_TIMING = 5.5, 6.7
CERTAIN = 9.5  # the severity that notifies whatever the budget
HistoryKind = Literal[
    "note", "assignment", "investigation-started", "investigation-ended", "notification", "merge", "ruling",
    "ruling-undone", "removal",
]  # fmt: skip


class Lead(msgspec.Struct, frozen=True, gc=False, kw_only=True, omit_defaults=True):
    """What forming cases needs to know of an incident."""

    id: str
    machine: str | None = None
    first: float
    last: float
    alarm: float  # the highest severity that it has had, of behaviours that may notify
    kinds: dict[str, float] = {}  # the same for each tactic, and for each behaviour that has none
    is_telling: bool = False
    likeness: str | None = None  # what it has in common with the same doing of other hosts
    rare_peers: list[str] = []
    moves: dict[str, float] = {}  # the home machines that it acted on, and when it began to
    day: int = 0  # of the site's, on which it reached its alarm
    site_hosts: int = 0  # by then
    is_firm: bool = True  # if not, its alarm holds only at this look, and may be lower at the next
    is_demo: bool = False
    whole: "Lead | None" = None  # as it was, if the site file excuses a part


class CaseHost(msgspec.Struct, frozen=True):
    address: str
    machine: str | None = None
    name: str | None = None


class Case(msgspec.Struct, kw_only=True):
    """It notifies if its `severity` has reached the `threshold` of that day."""

    id: str
    status: Status = "open"
    severity: float
    threshold: float
    notify: bool
    title: str
    summary: str  # a few sentences, in order of time
    hosts: list[CaseHost]  # the first few to take part
    host_count: int
    users: list[str]
    tactics: list[Tactic]
    first_seen: datetime.datetime
    last_seen: datetime.datetime
    incident: str  # the most severe
    incident_count: int
    synthetic: bool = False  # it is of demo traffic
    assignee: str | None = None
    investigating: bool = False  # only while it is open


class HistoryEntry(msgspec.Struct, frozen=True, gc=False):
    """Something that happened to a case. `time` is by the clock.

    `text` is a note, the new assignee, the id of a case that was taken in, a ruling's note, a notification's
    severity, or how the case stood when it was removed.
    """

    time: datetime.datetime
    kind: HistoryKind
    author: str | None = None
    text: str | None = None
    ruling: Ruling | None = None
    feedback: str | None = None  # the ruling's label
    incident: str | None = None  # that the ruling was given on; null for a whole case
    summary: str = ""  # all but a note, as a sentence


def worst_of(severities: Iterable[tuple[str, float]]) -> dict[str, float]:
    """The highest under each name."""
    worst: dict[str, float] = {}
    for name, severity in severities:
        worst[name] = max(worst.get(name, 0), severity)
    return worst
