"""Flows: connections as any sensor reports them, in typed columns."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddflow.data.schema import SENSORS
from oddflow.data.truth import ATTACK, NORMAL, UNLABELLED
from oddflow.events.table import NAME, TRAITS, Amounts, ColumnType, EventTable, Ids

# IANA's protocol numbers. ICMPv6 counts as ICMP.
UNKNOWN_PROTOCOL, ICMP, TCP, UDP = 0, 1, 6, 17
PROTOCOL_NAMES = {ICMP: "icmp", TCP: "tcp", UDP: "udp"}

# Zeek's words for how a TCP connection went. Other protocols are always SF.
STATES = ("OTH", "SF", "S0", "REJ", "S1", "S2", "S3", "RSTO", "RSTR", "RSTOS0", "SH")
POSTED = SENSORS.index("records")  # the sensor of flows that were posted as records
UNMARKED, OUTSIDE, HOME = -1, 0, 1  # what the sensor says of an address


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
