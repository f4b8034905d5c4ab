"""One connection, as either sensor reports it."""

import datetime
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from oddflow.features import LARGEST_COUNT
from oddflow.records import MAX_ID_LENGTH, MAX_NAME_LENGTH

Port = Annotated[int, Meta(ge=0, le=65535)]
Amount = Annotated[float, Meta(ge=0, le=LARGEST_COUNT)]
Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH)]
Id = Annotated[str, Meta(max_length=MAX_ID_LENGTH)]


class Connection(msgspec.Struct, array_like=True, gc=False):
    start: float
    id: str | None
    src_ip: str
    src_port: int  # for ICMP, the type
    dst_ip: str
    dst_port: int  # for ICMP, the code
    protocol: str
    flag: str
    duration: float
    src_bytes: float | None
    dst_bytes: float | None
    label: str | None
    source: Literal["zeek", "suricata"]


def label_of(text: str | None) -> str | None:
    return {"benign": "normal", "malicious": "attack"}.get(text.strip().lower()) if text else None


def epoch_seconds(moment: str) -> float:
    """ISO 8601; a time without an offset is UTC."""
    parsed = datetime.datetime.fromisoformat(moment)
    return (parsed if parsed.tzinfo else parsed.replace(tzinfo=datetime.UTC)).timestamp()


def header_bytes(address: str) -> int:
    """The IP header and the 8 bytes of a UDP or ICMP header."""
    return 48 if ":" in address else 28
