"""Zeek's conn.log, tab-separated or JSON."""

import codecs
import re
from collections.abc import Sequence
from contextlib import suppress
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np

from oddflow.data import addresses
from oddflow.data.errors import OddflowError, RecordError
from oddflow.data.flows import HOME, OUTSIDE, SENSORS, STATES, TCP, UNMARKED, Flows
from oddflow.data.records import field_error
from oddflow.sources.sensors.names import zeek_name
from oddflow.sources.sensors.parser import (
    PROTOCOLS,
    Amount,
    Column,
    Id,
    LogParser,
    Name,
    Port,
    Reading,
    Reject,
    address,
    columns_of,
    each,
    epoch_seconds,
    header_bytes,
    log_truth,
)
from oddflow.sources.text import FEW_LINES, Chunk

_MILLISECONDS_FROM = 1e11  # as seconds, that is the year 5138
_HEADERS = re.compile(r"(\n#.*)")
_ENDPOINT = re.compile(r"id.{0,3}?(?=(?:orig|resp)_[hp]$)")  # the dot in id.orig_h is configurable


class _Row(msgspec.Struct, gc=False):
    ts: Amount | str
    orig_h: Name
    orig_p: Port
    resp_h: Name
    resp_p: Port
    proto: Name
    conn_state: Name | None
    uid: Id | None = None
    duration: Amount | None = None
    orig_bytes: Amount | None = None
    resp_bytes: Amount | None = None
    orig_pkts: Amount | None = None
    orig_ip_bytes: Amount | None = None
    resp_pkts: Amount | None = None
    resp_ip_bytes: Amount | None = None
    missed_bytes: Amount | None = None
    label: str | None = None
    local_orig: bool | str | None = None
    local_resp: bool | str | None = None


class _Cells(_Row, array_like=True, gc=False):
    pass


_FIELDS = _Row.__struct_fields__
_TYPES = "dOqOqOOOddddddddOOO"  # of their columns, in NumPy's letters
_REQUIRED = _FIELDS[:7]
# Labelling tools append their columns with spaces, whatever the log's separator.
_APPENDED = "   "


class _Zeek(LogParser):
    def flows(self, rows: Sequence[Any]) -> Flows:
        if not rows:
            return Flows.of([])
        return _connections(dict(zip(_FIELDS, columns_of(rows, _TYPES), strict=True)))


class ZeekParser(_Zeek):
    """Follows the header lines, which may come again anywhere."""

    def __init__(self) -> None:
        super().__init__()
        self._separator, self._unset = "\t", "-"
        self._names: list[str] = []
        self._appended = False
        self._pick: Any = None

    def read(self, chunk: Chunk, reject: Reject) -> Reading:
        """Arrow reads each long stretch between headers. What it refuses is read row by row."""
        parts, line, by_row = [], chunk.first_line, ""
        for text in _HEADERS.split("\n" + chunk.text):  # each begins with a line end
            if (lines := text.count("\n")) > FEW_LINES:
                parts.append(super().read(Chunk(line - 1, by_row), reject))
                line, by_row = line + by_row.count("\n"), ""
                with suppress(ValueError, RecordError):
                    parts.append(Reading(self._read_whole(text), []))
                    line += lines
                    continue
            by_row += text
        parts.append(super().read(Chunk(line - 1, by_row), reject))
        return Reading(
            Flows.joined([part.flows for part in parts]), [name for part in parts for name in part.names]
        )

    def parse(self, line: str) -> tuple[Any, ...] | None:
        if line[0] == "#":
            self._follow_header(line)
            return None
        cells: list[str | None] = self._evened(line).split(self._separator)  # type: ignore[assignment]
        if len(cells) != (width := len(self._names)):
            expected = f"its #fields line has {width}" if width else "no #fields header came before it"
            raise RecordError(f"the row has {len(cells)} fields; {expected}")
        if "conn_state" not in self._names:
            return zeek_name(
                {name: cell for name, cell in zip(self._names, cells, strict=True) if cell != self._unset}
            )
        cells.append(None)  # stands in for the fields that the log lacks
        picked, unset = self._pick(cells), self._unset
        if unset in picked:
            picked = [None if cell == unset else cell for cell in picked]
        try:
            return _values(msgspec.convert(picked, _Cells, strict=False))
        except msgspec.ValidationError as error:
            problem, _, position = str(error).rpartition(" - at `$[")
            raise RecordError(problem, _FIELDS[int(position.rstrip("]`"))]) from None

    def _read_whole(self, text: str) -> Flows:
        from oddflow.sources.sensors.cells import read_cells

        if "conn_state" not in self._names:
            raise ValueError("no header")
        types = dict(zip(_FIELDS, _TYPES, strict=True))
        row = read_cells(self._evened(text), self._separator, self._unset, self._names, types, _FIELDS[:6])
        if row["ts"].max() >= _MILLISECONDS_FROM:
            row["ts"] = each(_start, row["ts"], "d")
        return _connections(row)

    def _evened(self, text: str) -> str:
        return text.replace(_APPENDED, self._separator) if self._appended else text

    def _follow_header(self, line: str) -> None:
        if line.startswith("#separator "):
            self._separator = (
                codecs.decode(line.removeprefix("#separator ").strip(), "unicode_escape") or "\t"
            )
        elif line.startswith("#unset_field"):
            self._unset = line.partition(self._separator)[2].strip()
        elif line.startswith("#fields"):
            self._appended = _APPENDED in line
            columns = self._evened(line).split(self._separator)[1:]
            names = [_ENDPOINT.sub("", name.strip().lower()) for name in columns]
            absent = [name for name in _REQUIRED if name not in names]
            if absent and not {"query", "server_name"} & set(names):
                raise OddflowError(f"this Zeek log is not a conn.log: it lacks {', '.join(absent)}")
            self._names = names
            self._pick = itemgetter(*(names.index(name) if name in names else -1 for name in _FIELDS))


class ZeekJsonParser(_Zeek):
    def __init__(self) -> None:
        super().__init__()
        self._use_prefix("id.")

    def parse(self, line: str) -> tuple[Any, ...] | None:
        try:
            return _values(self._decode(line))
        except msgspec.ValidationError as error:
            if '"query"' in line or '"server_name"' in line:
                return zeek_name(
                    {_ENDPOINT.sub("", key): value for key, value in msgspec.json.decode(line).items()}
                )
            key = re.search(r'"(id.{0,3}?)orig_h"', line)
            if key and key[1] != self._prefix:
                self._use_prefix(key[1])
                return self.parse(line)
            raise field_error(error) from None
        except (msgspec.DecodeError, RecursionError) as error:
            raise RecordError(f"not valid JSON ({error})") from None

    def _use_prefix(self, prefix: str) -> None:
        endpoints = [(name, kind) for name, kind in _Row.__annotations__.items() if name[-2:] in ("_h", "_p")]
        row = msgspec.defstruct(
            "Row", endpoints, bases=(_Row,), rename={name: prefix + name for name, _ in endpoints}
        )
        self._prefix = prefix
        self._decode: Any = msgspec.json.Decoder(row).decode


def _values(row: _Row) -> tuple[Any, ...]:
    row.ts = _start(row.ts)
    address(row.orig_h, "orig_h")
    address(row.resp_h, "resp_h")
    return msgspec.structs.astuple(row)


def _connections(row: dict[str, Column]) -> Flows:
    protocol = each(lambda name: PROTOCOLS.get(name.strip().lower(), 0), row["proto"], "uint8")
    is_tcp, overhead = protocol == TCP, each(header_bytes, row["orig_h"], "d")

    def payload(side: str) -> Column:
        stated, ip_bytes, packets = (row[f"{side}_{name}"] for name in ("bytes", "ip_bytes", "pkts"))
        # TCP's count comes from sequence numbers, and a stray one can make it gigabytes too large.
        of_tcp = np.fmin(np.nan_to_num(stated), ip_bytes + np.nan_to_num(row["missed_bytes"]))
        # A lone datagram has no duration, and then Zeek leaves out its size.
        of_others = np.where(np.isnan(stated), np.maximum(ip_bytes - packets * overhead, 0), stated)
        return np.where(is_tcp, of_tcp, of_others)

    state = each(_state, row["conn_state"], "uint8")
    state[~is_tcp] = STATES.index("SF")  # Zeek calls unanswered UDP S0, which would count as a SYN error
    return Flows(
        start=row["ts"],
        duration=np.nan_to_num(row["duration"]),
        src_ip=addresses.from_texts(row["orig_h"]),
        src_port=row["orig_p"].astype(np.uint16),
        dst_ip=addresses.from_texts(row["resp_h"]),
        dst_port=row["resp_p"].astype(np.uint16),
        protocol=protocol,
        state=state,
        src_bytes=payload("orig"),
        dst_bytes=payload("resp"),
        src_packets=row["orig_pkts"],
        dst_packets=row["resp_pkts"],
        id=np.array([(uid or "").encode() for uid in row["uid"]], np.bytes_),
        sensor=np.full(len(state), SENSORS.index("zeek"), np.uint8),
        src_mark=each(_mark, row["local_orig"], "int8"),
        dst_mark=each(_mark, row["local_resp"], "int8"),
        truth=each(log_truth, row["label"], "int8"),
    )


def _state(text: str | None) -> int:
    name = (text or "").strip().upper()
    return STATES.index(name if name in STATES else "OTH")


def _mark(value: bool | str | None) -> int:
    return {"t": HOME, "f": OUTSIDE}.get(str(value)[:1].lower(), UNMARKED)


def _start(ts: float | str) -> float:
    try:
        seconds = float(ts)
    except ValueError:
        try:
            seconds = epoch_seconds(str(ts))
        except ValueError:
            seconds = -1
    if not 0 <= seconds < 1000 * _MILLISECONDS_FROM:
        raise RecordError(f"expected epoch seconds, milliseconds or ISO 8601, got {str(ts)[:40]!r}", "ts")
    return seconds / 1000 if seconds >= _MILLISECONDS_FROM else seconds
