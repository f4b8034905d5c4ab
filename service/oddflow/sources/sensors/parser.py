"""Telling a sensor's log from other text, and choosing the parser for each piece of it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Literal

import msgspec

from oddflow.data.errors import OddflowError, RecordError
from oddflow.sources.sensors.collector import Collector
from oddflow.sources.sensors.delimited import DelimitedParser
from oddflow.sources.sensors.documents import is_document, split_document
from oddflow.sources.sensors.envelopes import decode, events_in
from oddflow.sources.sensors.headers import Header, header_row
from oddflow.sources.sensors.json_logs import JsonParser
from oddflow.sources.sensors.mappings import aws
from oddflow.sources.text import Block

Form = Literal["columns", "json"]

NOT_A_LOG = "this is not a log of Zeek, Suricata, NetFlow, AWS VPC flows or Argus, nor ECS JSON"
_ZEEK_HEADER = re.compile(r'[\s"\ufeff]*#(?:separator|fields)\b', re.IGNORECASE)
_RECORD_FIELD = re.compile(r'"protocol_type"|dst.?host.?count', re.IGNORECASE)
_ZEEK_ROW = re.compile(r"\d+\.\d+\WC[0-9A-Za-z]{10,}\W")
_AWS_ROW = re.compile(r"(?:^| )eni-[0-9a-f]+ .*\d\.\d+\.\d+\.\d")
HEAD_LINES, _TITLE_LINES = 200, 20
_LOOKED_AT = 1 << 18  # characters


def form_of(lines: Sequence[str]) -> Form | None:
    """From the first lines that are not blank. None if they are not a sensor's."""
    if _are_records(lines):
        return None
    has_header = any(map(_ZEEK_HEADER.match, lines)) or any(map(header_row, lines[:_TITLE_LINES]))
    if has_header or aws.default_columns(lines[0]):
        return "columns"
    if any(next(events_in(value), None) for value in _json_values(lines)):
        return "json"
    if _ZEEK_ROW.match(lines[0]):
        raise OddflowError(
            "this looks like a Zeek log without its header; the #separator and #fields lines say which "
            "column is which, so keep them"
        )
    if _AWS_ROW.search(lines[0][:1024]):
        raise OddflowError(
            "this looks like an AWS flow log in a custom format; put the names of its fields in a first "
            "line, as the files in S3 have them"
        )
    return None


def form_in(block: Block) -> Form | None:
    """As `form_of`, but any number of other events may come before the sensor's first."""
    lines = (line for _, line in block.lines())
    while head := list(islice(lines, HEAD_LINES)):
        if (form := form_of(head)) or not may_be_mixed(head):
            return form
    return None


def may_be_mixed(lines: Sequence[str]) -> bool:
    """Whether these lines, which are no sensor's, may be JSON of other logs in the same stream."""
    return any('{"' in line for line in lines) and not _are_records(lines)


def _are_records(lines: Sequence[str]) -> bool:
    return any(_RECORD_FIELD.search(line, 0, _LOOKED_AT) for line in lines[:_TITLE_LINES])


def _json_values(lines: Sequence[str]) -> Iterator[object]:
    unfinished = ""
    if is_document("\n".join(line[:256] for line in lines[:2])):
        unfinished = "\n".join(line[:_LOOKED_AT] for line in lines)[:_LOOKED_AT]
        lines = list(map(str, split_document("", Block(1, unfinished.encode()))[1]))
    for line in lines:
        if "{" in line:
            with suppress(RecordError):
                yield decode(line)
    if unfinished:
        from pydantic_core import from_json

        with suppress(ValueError):
            yield from_json(unfinished, allow_partial=True)


class ParserState(msgspec.Struct):
    """Where a parser stands in a log."""

    form: Form | None = None
    header: Header | None = None
    said: dict[str, str] = {}
    unfinished: str | None = None


class LogParser:
    def __init__(self, place: ParserState) -> None:
        self.form, self._last_line = place.form, 0
        self._columns, self._json = DelimitedParser(), JsonParser()
        self._columns.headers.header, self._columns.headers.said = place.header, place.said
        self._json.unfinished = place.unfinished

    def place(self) -> ParserState:
        headers = self._columns.headers
        return ParserState(self.form, headers.header, headers.said, self._json.unfinished)

    def read(self, block: Block, collector: Collector) -> None:
        # A shipper may send several logs through one reader.
        if block.content.startswith(b'{"'):
            self.form = "json"
        elif block.content.startswith((b"#separator", b"#fields")):
            self.form = "columns"
        self._last_line = block.first_line
        (self._json if self.form == "json" else self._columns).read(block, collector)

    def finish(self, collector: Collector) -> None:
        self._json.finish(self._last_line, collector)
