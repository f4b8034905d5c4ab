"""The contract that every behaviour keeps."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import wraps
from typing import Any, ClassVar, Literal, TypeAlias, TypeVar

import numpy as np

from oddflow.data import incidents
from oddflow.data.arrays import Floats, Ints, Mask, are_among
from oddflow.data.cases import Tactic
from oddflow.data.keyed import Gathered, Keys, Rows, key_of
from oddflow.data.times import DAY, HOUR
from oddflow.events.flows import UDP
from oddflow.events.home import INBOUND, INTERNAL
from oddflow.features.ports import HOUSEKEEPING_PORTS, MAIL_PORTS, POLLED_PORTS
from oddflow.hunting.summaries.activities import SPREAD
from oddflow.hunting.summaries.site import Site
from oddflow.hunting.summaries.usage import Familiarity

# How far each plainly named term holds, from 0 to 1: one number, or one for each row. `weights` has their
# worth.
Terms: TypeAlias = dict[str, Any]
# Only findings of one theme, or on one conversation, can be one incident.
Theme = Literal[
    "contact",
    "probing",
    "intrusion",
    "taking",
    "flood",
    "names",
    "signature",
    "background",
    "alerts",
    "listed",
]

Found = TypeVar("Found")

SEVERAL_PEERS = 6
SURELY_NEW = 0.65  # from this newness up, a sentence calls a thing new


def once(work_out: Callable[..., Found]) -> Callable[..., Found]:
    """For what follows from each row of some subjects. It is kept with them, and with any part of them."""

    @wraps(work_out)
    def kept(subjects: "Subjects", *arguments: str) -> Any:
        if (name := (work_out, *arguments)) not in subjects.known:
            subjects.known[name] = work_out(subjects, *arguments)
        return subjects.known[name]

    return kept


class Subjects:
    """Rows of one summary that may show a behaviour, with the site to judge them against."""

    def __init__(self, site: Site, rows: Rows) -> None:
        self.site, self.rows = site, rows
        self.known: dict[object, Any] = {}  # see `once`

    @property
    @once
    def familiarity(self) -> Familiarity:
        """For conversations only."""
        return self.site.usage.familiarity(self.rows)

    @property
    @once
    def hosts(self) -> Rows:
        """The entries of their sources among the site's hosts."""
        return self.site.hosts.find(self.rows["source"])

    @property
    def watched(self) -> Floats:
        """For how many seconds each row's host had been, when it began."""
        site, since = self.site, self.hosts["since"] * (self.rows["direction"] != INBOUND)
        return np.asarray(site.history - (site.latest - self.rows["first"]) - since)

    @property
    def experience(self) -> Floats:
        """How much it says that a row has no past: from 0 for a host that had just come, to 1 after a day."""
        return log_ramp(self.watched, HOUR, DAY)

    @property
    def are_to_controllers(self) -> Mask:
        return self.site.machines.serve_as("domain-controller", self.rows["destination"])

    def take(self, chosen: Ints | slice) -> "Subjects":
        some = Subjects(self.site, self.rows[chosen])
        some.known = {name: rows_of(each, chosen) for name, each in self.known.items()}
        return some


def rows_of(found: Any, chosen: Ints | slice) -> Any:
    """Of a column, or of a dictionary or named tuple of columns. One number stands for every row."""
    if isinstance(found, dict):
        return {name: rows_of(each, chosen) for name, each in found.items()}
    if isinstance(found, tuple):
        return type(found)(*(each[chosen] for each in found))
    return found[chosen] if isinstance(found, np.ndarray) else found


class Doing:
    """What people are told of a behaviour."""

    name: ClassVar[incidents.Behaviour]
    does: ClassVar[str]  # completes "The host ..."
    suffers: ClassVar[str | None] = None  # the same, where it can be done to the host from outside
    technique: ClassVar[incidents.Technique | None] = None
    tactic: ClassVar[Tactic | None] = None  # evidence of different tactics is independent
    theme: ClassVar[Theme]
    notifies: ClassVar[bool] = True  # if not, it is listed, but adds nothing towards a notification


class Behaviour(Doing, ABC):
    """It reads summaries, and neither changes them nor keeps anything of its own."""

    reads: ClassVar[str] = "conversations"
    weighs_peer: ClassVar[bool] = False  # whether what the peer is adds to its severity

    @abstractmethod
    def may_show(self, rows: Rows) -> Mask:
        """A quick test, which spares most rows the rest."""

    @abstractmethod
    def measure(self, subjects: Subjects) -> tuple[Mask | bool, Terms]:
        """Which rows show it, and the terms of their severity."""

    def began(self, row: Any) -> float:
        """A row may have had a few everyday events before those that show it."""
        is_one_rush = "gaps" not in row.dtype.names and row["rush"] >= max(row["records"] / 2, 4)
        return float(row["rush_at" if is_one_rush else "first"])

    @abstractmethod
    def describe(self, subject: Subjects) -> str:
        """A sentence or two about one row."""


class BySize(Behaviour):
    """One that is shown by bytes, and so begins with its first large flow."""

    def began(self, row: Any) -> float:
        is_telling = 50 * row["largest"] >= row["src_bytes"] + row["dst_bytes"]
        return float(row["largest_at" if is_telling and row["largest_at"] else "first"])


class ByMembers(Behaviour):
    """One that is shown by many peers or ports, and so begins with the first few that came together."""

    def began(self, row: Any) -> float:
        return float(row["spread_at"]) if row["spread"] >= SPREAD else super().began(row)


def ramp(values: Any, low: float, high: float) -> Floats:
    """0 up to `low`, rising evenly to 1 at `high`."""
    return np.asarray(np.minimum(np.maximum((values - low) / (high - low), 0), 1), float)


def log_ramp(values: Any, low: float, high: float) -> Floats:
    """As `ramp`, on a logarithmic scale."""
    return ramp(np.log(np.maximum(values, low, dtype=float)), math.log(low), math.log(high))


def is_housekeeping(rows: Rows) -> Mask:
    """Whether each row's service runs on a timer by design, as NTP does."""
    return np.asarray((rows["protocol"] == UDP) & are_among(rows["port"], HOUSEKEEPING_PORTS))


def is_polled(subjects: Subjects) -> Mask:
    """Whether clients ask each row's service again and again: for mail, of a controller, or of a device."""
    rows = subjects.rows
    at_home = are_among(rows["port"], POLLED_PORTS) | subjects.are_to_controllers
    return np.asarray(are_among(rows["port"], MAIL_PORTS) | (at_home & (rows["direction"] == INTERNAL)))


def growth(rows: Rows, amount: str, factor: float = 10) -> Floats:
    """0 for as much as the row has done before, up to 1 for `factor` times as much or no past at all."""
    return log_ramp(rows[amount] / np.maximum(rows[f"past_{amount}"], 1e-3), 1.5, factor)


def against_past(subjects: Subjects, amount: str, factor: float = 10) -> Terms:
    """No past is not growth. It counts only as far as the host had been watched."""
    grown, has_past = growth(subjects.rows, amount, factor), subjects.rows[f"past_{amount}"] > 0
    return {"unlike its past": np.where(has_past, grown, subjects.experience), "as before": 1 - grown}


def count_alike(keys: Keys, among: Keys) -> Floats:
    """How often each key comes among the others."""
    among = np.sort(among)
    return np.asarray(np.searchsorted(among, keys, "right") - np.searchsorted(among, keys), float)


@once
def others_of_host(subjects: Subjects, amount: str) -> Floats:
    """The bytes of each conversation's host in that direction and protocol, apart from it.

    They are those of earlier stretches, or with none, of this one.
    """
    rows, table = subjects.rows, subjects.site.fans
    fans = Gathered(table, np.flatnonzero(count_alike(table.rows["source"], rows["source"])))
    keys = [key_of(each["source"], each["protocol"], each["direction"]) for each in (rows, fans)]
    hosts, host_of = np.unique(np.concatenate(keys), return_inverse=True)
    own, of_fans = np.split(host_of, [len(rows)])
    now, before = (np.bincount(of_fans, fans[name], len(hosts))[own] for name in (amount, f"past_{amount}"))
    # Its host's stretch may have ended in the middle of it.
    before = before - np.maximum(rows[amount] - now, 0)
    return np.asarray(np.where(before > 0, before, now - rows[amount]).clip(0))


def fellows(subjects: Subjects, summary: str) -> Floats:
    """From 0 to 1: how many other hosts reach for several peers in the same way, now or before."""
    rows, everyone = subjects.rows, subjects.site.activities[summary].rows
    at = np.flatnonzero(np.maximum(everyone["members"], everyone["past_members"]) >= SEVERAL_PEERS)
    everyone = subjects.site.activities[summary].take(at)
    keys, among = (
        key_of(each["port"], each["protocol"], each["direction"], each["lifetime"][:, 2] > 0)
        for each in (rows, everyone)
    )
    return np.asarray(log_ramp(count_alike(keys, among), 2, 8) * (rows["direction"] != INBOUND))
