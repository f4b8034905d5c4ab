"""Incidents and labels as they are stored. They hold raw records, so they outlive any one model."""

from collections import Counter

import msgspec

from oddflow.data.examples import Example, HoldsExample
from oddflow.data.verdicts import Ruling

KEPT_ADDRESSES = 32


class Tally(msgspec.Struct, frozen=True, gc=False):
    """What has come into an incident. Tallies add up, whichever worker counted them."""

    first_seen: float
    last_seen: float
    records: int = 0
    alerts: int = 0
    suppressed: int = 0  # would have alerted, but for a label
    spread: float = 0.0  # the furthest member's squared distance from the example
    addresses: dict[str, int] = {}  # keyed by "address field"

    def __add__(self, other: "Tally | None") -> "Tally":
        if other is None:
            return self
        addresses = self.addresses
        if other.addresses:
            addresses = dict((Counter(addresses) + Counter(other.addresses)).most_common(KEPT_ADDRESSES))
        return Tally(
            min(self.first_seen, other.first_seen),
            max(self.last_seen, other.last_seen),
            self.records + other.records,
            self.alerts + other.alerts,
            self.suppressed + other.suppressed,
            max(self.spread, other.spread),
            addresses,
        )


class Draw(msgspec.Struct, frozen=True, gc=False):
    """The verdict on a record that was drawn at random for audit."""

    model: str
    detector: str
    anomaly: bool
    p_value: float
    overruled: bool  # feedback decided it, not the threshold
    measured: bool  # it came with its own label, and so is counted already


class RecordGroup(HoldsExample, frozen=True, gc=False):
    """The records within `reach`, a squared distance, of the one that came first."""

    id: str
    example: Example
    p_value: float
    reach: float
    near_miss: bool
    born_labelled: bool = False
    draw: Draw | None = None


class Label(HoldsExample, frozen=True, gc=False):
    """An analyst's ruling on the records within `reach` of an example."""

    id: str
    label: Ruling
    example: Example
    reach: float
    created: float
    incident: str | None = None
    alerts: int = 0  # how many the incident had raised by then
    draw: Draw | None = None
    author: str | None = None
    expires: float | None = None
    scope: tuple[str, ...] = ()
    undone: float | None = None


class GroupUpdate(msgspec.Struct, gc=False):
    """An incident, and either what it gained since it was last stored or its stored total."""

    incident: RecordGroup
    tally: Tally
    merged_into: str | None = None
