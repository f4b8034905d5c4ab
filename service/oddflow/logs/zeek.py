"""Zeek's conn.log, tab-separated or JSON."""

import codecs
import re
from operator import itemgetter
from typing import Any

import msgspec

from oddflow.errors import OddflowError, RecordError
from oddflow.logs.connection import Amount, Connection, Id, Name, Port, epoch_seconds, header_bytes, label_of
from oddflow.records import field_error

_RESPONDER_ONLY = {"SHR": "OTH", "RSTRH": "OTH"}
_MILLISECONDS_FROM = 1e11  # as seconds, that is the year 5138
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


class _Cells(_Row, array_like=True, gc=False):
    pass


_FIELDS = _Row.__struct_fields__
_REQUIRED = _FIELDS[:7]
# Labelling tools append their columns with spaces, whatever the log's separator.
_APPENDED = "   "


class ZeekParser:
    """Follows the header lines, which may come again anywhere."""

    def __init__(self) -> None:
        self._separator, self._unset = "\t", "-"
        self._width = 0
        self._appended = False
        self._pick: Any = None

    def parse(self, line: str) -> Connection | None:
        if line[0] == "#":
            self._follow_header(line)
            return None
        if self._appended:
            line = line.replace(_APPENDED, self._separator)
        cells: list[str | None] = line.split(self._separator)  # type: ignore[assignment]
        if len(cells) != self._width:
            expected = (
                f"its #fields line has {self._width}" if self._width else "no #fields header came before it"
            )
            raise RecordError(f"the row has {len(cells)} fields; {expected}")
        cells.append(None)  # stands in for the fields that the log lacks
        picked, unset = self._pick(cells), self._unset
        if unset in picked:
            picked = [None if cell == unset else cell for cell in picked]
        try:
            return _connection(msgspec.convert(picked, _Cells, strict=False))
        except msgspec.ValidationError as error:
            problem, _, position = str(error).rpartition(" - at `$[")
            raise RecordError(problem, _FIELDS[int(position.rstrip("]`"))]) from None

    def _follow_header(self, line: str) -> None:
        if line.startswith("#separator "):
            self._separator = codecs.decode(line.removeprefix("#separator "), "unicode_escape") or "\t"
        elif line.startswith("#unset_field"):
            self._unset = line.partition(self._separator)[2]
        elif line.startswith("#fields"):
            self._appended = _APPENDED in line
            columns = line.replace(_APPENDED, self._separator).split(self._separator)[1:]
            names = [_ENDPOINT.sub("", name.strip().lower()) for name in columns]
            if absent := [name for name in _REQUIRED if name not in names]:
                raise OddflowError(f"this Zeek log is not a conn.log: it lacks {', '.join(absent)}")
            self._width = len(names)
            self._pick = itemgetter(*(names.index(name) if name in names else -1 for name in _FIELDS))


class ZeekJsonParser:
    def __init__(self) -> None:
        self._use_prefix("id.")

    def parse(self, line: str) -> Connection:
        try:
            return _connection(self._decode(line))
        except msgspec.ValidationError as error:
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


def _connection(row: _Row) -> Connection:
    protocol, sent, received = row.proto.lower(), row.orig_bytes, row.resp_bytes
    if protocol == "tcp":
        state = (row.conn_state or "OTH").upper()
        flag = _RESPONDER_ONLY.get(state, state)
        # These counts come from sequence numbers, and a stray one can make them gigabytes too large.
        missed = row.missed_bytes or 0
        if sent and row.orig_ip_bytes is not None and sent > row.orig_ip_bytes + missed:
            sent = row.orig_ip_bytes + missed
        if received and row.resp_ip_bytes is not None and received > row.resp_ip_bytes + missed:
            received = row.resp_ip_bytes + missed
        sent, received = sent or 0.0, received or 0.0
    else:
        flag = "SF"  # Zeek calls unanswered UDP S0, which would count as a SYN error
        if sent is None:  # a lone datagram has no duration, and then Zeek leaves out its size
            sent = _payload(row.orig_ip_bytes, row.orig_pkts, row.orig_h)
        if received is None:
            received = _payload(row.resp_ip_bytes, row.resp_pkts, row.orig_h)
    return Connection(
        _start(row.ts),
        row.uid,
        row.orig_h,
        row.orig_p,
        row.resp_h,
        row.resp_p,
        protocol,
        flag,
        row.duration or 0.0,
        sent,
        received,
        row.label and label_of(row.label),
        "zeek",
    )


def _payload(ip_bytes: float | None, packets: float | None, address: str) -> float | None:
    if ip_bytes is None or packets is None:
        return None
    return max(ip_bytes - packets * header_bytes(address), 0.0)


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
