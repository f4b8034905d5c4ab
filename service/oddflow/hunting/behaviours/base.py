"""The contract that every behaviour keeps."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np

from oddflow.data import incidents
from oddflow.data.arrays import Floats, Mask
from oddflow.data.keyed import Rows
from oddflow.events.flows import UDP
from oddflow.features.ports import HOUSEKEEPING_PORTS
from oddflow.hunting.summaries.site import Site
from oddflow.hunting.summaries.usage import Familiarity

Scores: TypeAlias = dict[str, Any]  # a plain name to points of severity: one number, or one for each row
Summary = Literal["conversations", "fans", "logins", "rushes", "pairs", "exposures", "domains", "failures"]
# Only findings of one theme, or on one conversation, can be one incident.
Theme = Literal["contact", "probing", "intrusion", "flood", "names", "background", "alerts"]

SURELY_NEW = 0.65  # from this newness up, a sentence calls a thing new


class Subjects:
    """Rows of one summary that may show a behaviour, with the site to judge them against."""

    def __init__(self, site: Site, rows: Rows) -> None:
        self.site, self.rows = site, rows

    @cached_property
    def familiarity(self) -> Familiarity:
        """For conversations only."""
        return self.site.usage.familiarity(self.rows)

    def one(self, index: int) -> "Subjects":
        subject = Subjects(self.site, self.rows[index : index + 1])
        if "familiarity" in vars(self):
            subject.familiarity = Familiarity._make(each[index : index + 1] for each in self.familiarity)
        return subject


class Behaviour(ABC):
    """It reads summaries, and neither changes them nor keeps anything of its own."""

    name: ClassVar[incidents.Behaviour]
    also: ClassVar[str]  # completes "It also ...", where another behaviour leads the incident
    technique: ClassVar[incidents.Technique | None] = None
    theme: ClassVar[Theme]
    reads: ClassVar[Summary] = "conversations"
    notifies: ClassVar[bool] = True  # if not, it is listed, but adds nothing towards a notification
    weighs_peer: ClassVar[bool] = False  # whether the peer's newness and rarity add to its severity

    @abstractmethod
    def may_show(self, rows: Rows) -> Mask:
        """A quick test, which spares most rows the rest."""

    @abstractmethod
    def score(self, subjects: Subjects) -> tuple[Mask, Scores]:
        """Which rows show it, and the parts of their severity."""

    @abstractmethod
    def describe(self, subject: Subjects) -> str:
        """A sentence or two about one row."""


def ramp(values: Any, low: float, high: float) -> Floats:
    """0 up to `low`, rising evenly to 1 at `high`."""
    return np.asarray(np.minimum(np.maximum((values - low) / (high - low), 0), 1), float)


def log_ramp(values: Any, low: float, high: float) -> Floats:
    """As `ramp`, on a logarithmic scale."""
    return ramp(np.log(np.maximum(values, low, dtype=float)), np.log(low), np.log(high))


def is_housekeeping(rows: Rows) -> Mask:
    """Whether each row's service runs on a timer by design, as NTP does."""
    return np.asarray((rows["protocol"] == UDP) & np.isin(rows["port"], HOUSEKEEPING_PORTS))


def growth(rows: Rows, amount: str, factor: float = 10) -> Floats:
    """0 for as much as the row has done before, up to 1 for `factor` times as much or no past at all."""
    return log_ramp(rows[amount] / np.maximum(rows[f"past_{amount}"], 1e-3), 1.5, factor)
