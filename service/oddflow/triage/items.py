"""Groups and labels as they are stored. They hold raw records, so they outlive any one model."""

from typing import Literal, TypeAlias

import msgspec

from oddflow.data.examples import Example, HoldsExample
from oddflow.data.verdicts import Ruling
from oddflow.triage.cover import Cover
from oddflow.triage.tally import Tally

Kind: TypeAlias = Literal["alert", "near-miss", "audit"]
Story: TypeAlias = tuple[str | None, str | None]  # a source and a destination; either may be MANY

MANY = "*"
HOUR = 3600


class Draw(msgspec.Struct, frozen=True, gc=False):
    """The verdict on a record that was drawn at random for audit."""

    model: str
    detector: str
    anomaly: bool
    p_value: float
    overruled: bool  # feedback decided it, not the threshold
    measured: bool  # it came with its own label, and so is counted already
    weight: float = 100.0  # the records that it stands for; in state of schema 1, every draw stood for 100


class RecordGroup(HoldsExample, frozen=True, gc=False):
    """Alike records, and the one that came first. `reach` is a squared distance.

    Records with addresses must also belong to the group's `story`.
    """

    id: str
    example: Example
    p_value: float
    reach: float
    near_miss: bool
    born_labelled: bool = False
    draw: Draw | None = None
    story: Story | None = None


class GroupUpdate(msgspec.Struct, gc=False):
    """A group, and either what it gained since it was last stored or its total."""

    group: RecordGroup
    tally: Tally
    changed: float  # by the clock
    merged_into: str | None = None

    @property
    def kind(self) -> Kind:
        return "audit" if self.group.draw else "alert" if self.tally.flagged else "near-miss"


class Size(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """How large an incident is. A label keeps the size of what was ruled."""

    records: int = 1
    seconds: float = 0
    bytes_sent: float = 0
    peers: int = 0
    ports: int = 0

    @property
    def hours(self) -> float:
        return max(self.seconds / HOUR, 1)


class Label(HoldsExample, frozen=True):
    """An analyst's ruling on what `cover` names, as far as it is within `reach` of the example.

    A ruling on one of the hunter's incidents may have no example.
    """

    id: str
    label: Ruling
    example: Example | None
    reach: float
    created: float
    incident: str | None = None
    alerts: int = 0  # how many the incident had raised by then
    draw: Draw | None = None
    author: str | None = None
    expires: float | None = None
    scope: tuple[str, ...] = ()
    undone: float | None = None
    note: str | None = None
    cover: Cover = Cover()
    # Each feature's weight in `reach`, as the model of the day had it.
    scales: dict[str, float] = msgspec.field(default_factory=dict)
    size: Size = Size()
    also_rules: tuple[str, ...] = ()  # the other incidents of its story
    names: tuple[str, ...] = ()  # of the peers
    lapsed: float | None = None  # when what it covers outgrew what was ruled

    @property
    def incidents(self) -> tuple[str, ...]:
        return (self.incident, *self.also_rules) if self.incident else ()

    @property
    def is_synthetic(self) -> bool:
        return self.example is not None and self.example.synthetic
