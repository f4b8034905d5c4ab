"""Flows: connections as any sensor reports them, in typed columns."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddflow.data.arrays import Floats
from oddflow.data.schema import SENSORS
from oddflow.data.times import DAY
from oddflow.data.truth import ATTACK, NORMAL, UNLABELLED
from oddflow.events.table import LAST_TIME, NAME, TRAITS, Amounts, ColumnType, EventTable, Ids

# IANA's protocol numbers. ICMPv6 counts as ICMP.
UNKNOWN_PROTOCOL, ICMP, TCP, UDP = 0, 1, 6, 17
PROTOCOL_NAMES = {ICMP: "icmp", TCP: "tcp", UDP: "udp"}

# Zeek's words for how a TCP connection went. Other protocols are always SF.
STATES = ("OTH", "SF", "S0", "REJ", "S1", "S2", "S3", "RSTO", "RSTR", "RSTOS0", "SH")
POSTED = SENSORS.index("records")  # the sensor of flows that were posted as records
UNMARKED, OUTSIDE, HOME = -1, 0, 1  # what the sensor says of an address

LONGEST_FLOW = 366 * DAY
_WRAP = 2**32 / 1000  # seconds after which an exporter's uptime starts again at 0


class Flow(NamedTuple):
    """One row, in plain values."""

    start: float
    duration: float
    src_ip: str
    src_port: int
    dst_ip: str
    dst_port: int
    protocol: int = TCP
    state: int = STATES.index("SF")
    src_bytes: float = np.nan
    dst_bytes: float = np.nan
    src_packets: float = np.nan
    dst_packets: float = np.nan
    id: str = ""
    sensor: int = 0
    src_mark: int = UNMARKED
    dst_mark: int = UNMARKED
    truth: int = UNLABELLED


Protocols = Annotated[
    NDArray[np.uint8], ColumnType("code", np.uint8, 0, {n: PROTOCOL_NAMES.get(n, str(n)) for n in range(256)})
]
Sensors = Annotated[NDArray[np.uint8], ColumnType("code", np.uint8, 0, dict(enumerate(SENSORS)))]
Truths = Annotated[
    NDArray[np.int8],
    ColumnType("code", np.int8, UNLABELLED, {UNLABELLED: None, NORMAL: "normal", ATTACK: "attack"}),
]
Marks = Annotated[
    NDArray[np.int8],
    ColumnType("code", np.int8, UNMARKED, {UNMARKED: None, OUTSIDE: "outside", HOME: "home"}),
]


@dataclass(slots=True)
class Flows(EventTable):
    """What a sensor cannot give is NaN."""

    kind = "flow"
    annotations: ClassVar = {"traits": TRAITS, "name": NAME}  # the destination's, at that time

    id: Ids
    duration: Amounts
    protocol: Protocols
    state: Annotated[NDArray[np.uint8], ColumnType("code", np.uint8, 0, dict(enumerate(STATES)))]
    src_bytes: Amounts  # payload
    dst_bytes: Amounts
    src_packets: Amounts
    dst_packets: Amounts
    sensor: Sensors
    src_mark: Marks
    dst_mark: Marks
    truth: Truths
    p_value: Amounts  # the record detector's, once it has scored the flow

    @property
    def end(self) -> NDArray[np.float64]:
        return self.start + np.nan_to_num(self.duration)


def mended_times(start: Floats, duration: Floats) -> tuple[Floats, Floats]:
    """A start and a duration that can be. A duration that is unknown or impossible becomes 0."""
    duration = np.nan_to_num(duration)
    if duration.min(initial=0) >= 0 and duration.max(initial=0) < _WRAP - DAY:
        return start, duration
    end = start + duration
    is_wrapped = (abs(duration) > _WRAP - DAY) & (abs(duration) <= _WRAP)
    has_only_end = (duration > LONGEST_FLOW) & (start < LONGEST_FLOW) & (end < LAST_TIME)
    start = np.select(
        [has_only_end, is_wrapped & (duration < 0) & (start > _WRAP)], [end, start - _WRAP], start
    )
    duration = np.where(is_wrapped, duration - np.sign(duration) * _WRAP, duration)
    return start, np.where((duration < 0) | (duration > LONGEST_FLOW), 0, duration)
