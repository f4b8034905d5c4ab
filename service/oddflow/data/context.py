"""The addresses, port and time in a record's `context`, whatever the sender calls their fields."""

import datetime
import re
from array import array
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from oddflow.data.addresses import pack, spell
from oddflow.data.arrays import Floats
from oddflow.data.records import Context

YEAR_9000 = 221_845_392_000
HOME_MARKS = "local_orig", "local_resp"  # true if the sensor calls the source, or the destination, home

_DESTINATION = re.compile(r"dst|dest|resp|server|target|victim|^to$|^da$", re.IGNORECASE)
_SOURCE = re.compile(r"src|source|orig|client|^from$|^sa$", re.IGNORECASE)
_PORT = re.compile(r"(^|[._])(dport|resp_p|(dst|dest|destination|server|target)[._]?port)$|^port$", re.I)
_TIME_FIELDS = "time", "ts", "timestamp", "@timestamp"


class Ends(NamedTuple):
    """Who connected to whom. At least one address is known; each is in its shortest spelling."""

    source: str | None
    destination: str | None
    port: int | None  # the destination's


def ends_of(context: Mapping[str, Any] | None) -> Ends | None:
    if not context:
        return None
    try:
        return _ends(context["src_ip"], context["dst_ip"], context.get("dst_port"))
    except (KeyError, TypeError):
        fields = _flattened(context)
        source, destination = address_fields(context)
        port = next((value for field, value in fields.items() if _PORT.search(field)), None)
        return _ends(fields.get(source), fields.get(destination), port)


def has_address(context: Mapping[str, Any] | None) -> bool:
    """Whether it has ends. A site has far fewer sources to remember than pairs."""
    source = context and context.get("src_ip")
    return bool((isinstance(source, str) and _address(source)) or ends_of(context))


def marks_of(context: Mapping[str, Any] | None) -> dict[str, bool]:
    """Whether each address is home, if the sensor says so of either."""
    marks = [context.get(field) is True for field in HOME_MARKS] if context else []
    ends = ends_of(context) if any(marks) else None
    return {address: mark for address, mark in zip(ends[:2], marks, strict=True) if address} if ends else {}


def address_fields(context: Mapping[str, Any]) -> tuple[str, str]:
    """The fields of the source and the destination: by their names, or else the source comes first."""
    found = [field for field, value in _flattened(context).items() if _address(value)]
    destination = next(filter(_DESTINATION.search, found), "")
    others = [field for field in found if field != destination]
    source = next(filter(_SOURCE.search, others), others[0] if others else "")
    return source, destination or next((field for field in others if field != source), "")


def time_of(context: Context | None, default: float) -> float:
    """Seconds since 1970, from a number of them (or of milli-, micro- or nanoseconds) or RFC 3339 text."""
    if context:
        for field in _TIME_FIELDS:
            if field in context:
                time = context[field]
                return time if type(time) is float and 0 <= time < 1e11 else _seconds(time, default)
    return default


def times_of(contexts: Sequence[Any], default: float) -> Floats:
    """The time of each. Plain seconds need no look at each one."""
    with suppress(KeyError, TypeError, OverflowError):
        times = np.frombuffer(array("d", [each["time"] for each in contexts]))
        if ((times >= 0) & (times < 1e11)).all():
            return times
    return np.array([time_of(each, default) for each in contexts])


def _seconds(time: Any, default: float) -> float:
    try:
        if isinstance(time, str) and not time.replace(".", "", 1).isdigit():
            moment = datetime.datetime.fromisoformat(time)
            seconds = moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp()
        else:
            seconds = next(each for unit in (1, 1e3, 1e6, 1e9) if (each := float(time) / unit) < 1e11)
    except (TypeError, ValueError, OverflowError, StopIteration):
        return default
    return seconds if 0 <= seconds < YEAR_9000 else default


def port_of(value: Any) -> int | None:
    text = str(value).removesuffix(".0")
    return int(text) if len(text) < 10 and text.isascii() and text.isdigit() and int(text) < 65536 else None


@lru_cache(maxsize=16384)
def _ends(source: Any, destination: Any, port: Any) -> Ends | None:
    source, destination = _address(source), _address(destination)
    return Ends(source, destination, port_of(port)) if source or destination else None


@lru_cache(maxsize=16384)
def _address(value: Any) -> str | None:
    try:
        return spell(pack(value.strip())) if isinstance(value, str) else None
    except ValueError:
        return None


def _flattened(context: Mapping[str, Any]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for field, value in context.items():
        if isinstance(value, dict):
            fields |= {f"{field}.{key}": part for key, part in value.items()}
        elif isinstance(value, list):
            fields |= {f"{field}.{at}" if at else field: part for at, part in enumerate(value)}
        else:
            fields[field] = value
    return fields
