"""The lines of a log that say which column is which."""

import csv
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

import msgspec

from oddflow.data.errors import OddflowError
from oddflow.sources.sensors.mappings import aws, ecs, sensor_of, zeek
from oddflow.sources.sensors.rows import LOG_NAME, Product, Sensor, plain_name
from oddflow.sources.sensors.values import Kind
from oddflow.sources.text import Block, count_line_ends

_LONGEST_HEADER = 1 << 16
_APPENDED = "   "  # labelling tools append their columns with spaces, whatever the log's separator
_MARGIN = ' \t"\ufeff'
_ADDRESS_COLUMN = re.compile(r"orig.h|src.?addr|\bsa\b|source\.ip", re.IGNORECASE)
_ZEEK_LINE = re.compile(r"#(fields|path|unset_field)(\W+?)(?=[\w@-]|$)(.*)", re.IGNORECASE)
HOLDS_ADDRESS = re.compile(r"\d\.\d{1,3}\.\d{1,3}\.\d|:\w{1,4}:\w{1,4}:|::\w")
_FOOTERS = (b"Summary", b"No match", b"Nomatch")  # nfdump's, which we may have stripped of spaces


class Header(msgspec.Struct, frozen=True):
    names: tuple[str, ...] = ()
    separator: str = "\t"
    is_quoted: bool = False
    has_appended: bool = False
    unset: str = "-"
    path: str = ""  # Zeek's name for the log
    is_footer: bool = False

    @property
    def delimiter(self) -> str:
        return self.separator if len(self.separator.encode()) == 1 else "\t"

    def evened(self, content: bytes) -> bytes:
        """With one delimiter of one byte."""
        if self.has_appended:
            content = content.replace(_APPENDED.encode(), self.separator.encode())
        return (
            content if self.separator == self.delimiter else content.replace(self.separator.encode(), b"\t")
        )

    def cells(self, line: str) -> list[str]:
        if self.is_quoted and '"' in line:
            return next(csv.reader([line], delimiter=self.delimiter, skipinitialspace=True))
        return line.split(None if self.delimiter == " " else self.delimiter)

    def naming(self, line: str) -> "Header":
        header = msgspec.structs.replace(self, has_appended=_APPENDED in line and self.separator != " ")
        names = header.cells(header.evened(line.rstrip(f" {self.separator}").encode()).decode())
        return msgspec.structs.replace(header, names=tuple(name.strip() for name in names))


class HeaderMeaning(NamedTuple):
    """What a header means."""

    sensor: Sensor
    columns: Mapping[str, tuple[int, Kind]]  # those that are read, by plain name
    gives: frozenset[Product]
    constants: Mapping[str, str]


class HeaderReader:
    def __init__(self) -> None:
        self.header: Header | None = None
        self.said: dict[str, str] = {}  # by the lines above a #fields line

    def stretches(self, block: Block) -> Iterator[tuple[Header | None, Block]]:
        """The rows under each header. Header lines are left empty, so that the others keep their numbers."""
        content, first_line, taken = block.content, block.first_line, 0
        view, parts = memoryview(content), list[memoryview]()
        self.header = self.header or _aws_default(block)
        for start, end, header in self._header_lines(block):
            parts.append(view[taken:start])
            taken = end
            if header != self.header:
                stretch, parts = b"".join(parts), []
                if stretch.strip():
                    yield self.header, Block(first_line, stretch)
                first_line, self.header = first_line + count_line_ends(stretch), header
        if (rest := b"".join([*parts, view[taken:]]) if taken else content) and not rest.isspace():
            yield self.header, Block(first_line, rest)

    def _header_lines(self, block: Block) -> Iterator[tuple[int, int, Header | None]]:
        """Where each begins and ends, and the header from there on."""
        content, at = block.content, 0
        ahead: dict[bytes, int] = {}  # where each word that betrays a header line comes next
        while at < len(content):
            if self.header:
                for word in _betraying_words(self.header):
                    if ahead.get(word, -1) < at:
                        ahead[word] = found if (found := content.find(word, at)) >= 0 else len(content)
                if (nearest := min(map(ahead.__getitem__, _betraying_words(self.header)))) == len(content):
                    return
                at = content.rfind(b"\n", 0, nearest) + 1
            end = found if (found := content.find(b"\n", at)) >= 0 else len(content)
            line = content[at : min(end, at + _LONGEST_HEADER)].decode(errors="replace")
            if line.lstrip(_MARGIN).startswith("#") and not (header_row(line) or _is_row(line)):
                yield at, end, self._follow_zeek(line.lstrip(_MARGIN)) or self.header
            elif header := header_row(line):
                yield at, end, header
            elif self.header and line.lstrip(_MARGIN).encode().startswith(_FOOTERS):
                yield at, end, msgspec.structs.replace(self.header, is_footer=True)
            at = end + 1

    def _follow_zeek(self, line: str) -> Header | None:
        """The character after `#fields` is the separator, whatever the `#separator` line says."""
        if not (said := _ZEEK_LINE.match(line.replace('"', ""))):
            return None
        word, separator, rest = said.groups()
        if word.lower() != "fields":
            self.said[word.lower()] = rest.strip(f" {separator[0]}")
            return None
        before, self.said = self.said, {}
        separator = " " if not separator.strip(" ") else separator.strip(" ")
        unset, path = before.get("unset_field", "-"), before.get("path", "")
        return Header((), separator, '"' in line, unset=unset, path=path or "?").naming(rest)


def header_row(line: str) -> Header | None:
    """The header that a line is, if it is a sensor's plain row of names."""
    line = line.lstrip("\ufeff")
    if len(line) > _LONGEST_HEADER or "{" in line or not _ADDRESS_COLUMN.search(line):
        return None
    if _ZEEK_LINE.match(line.lstrip(_MARGIN).replace('"', "")):
        return None
    separator = max(",\t|;", key=line.count)
    header = Header((), separator if line.count(separator) > 2 else " ", True).naming(line)
    return header if sensor_of(frozenset(map(plain_name, header.names))) else None


@lru_cache(maxsize=64)
def table_of(header: Header) -> HeaderMeaning:
    """Raises OddflowError if the rows under it cannot be read."""
    names = list(map(plain_name, header.names))
    sensor = zeek.SENSOR if header.path else sensor_of(frozenset(names))
    if sensor is ecs.SENSOR and header.is_quoted:
        raise OddflowError(ecs.KIBANA_ADVICE)
    if not sensor:
        raise OddflowError(f"these are not the columns of a sensor's log: {', '.join(header.names)[:200]}")
    if header.separator == " " and "starttime" in names:
        raise OddflowError("Argus's aligned columns have gaps; print them with `ra -n -u -Z b -c ,`")
    layouts = [each for each in sensor.layouts if not each.sign or plain_name(each.sign) in names]
    lacking = [
        [
            each.spellings[0]
            for each in layout.fields.values()
            if each.in_header and set(each.names).isdisjoint(names)
        ]
        for layout in layouts
    ]
    if lacking and all(lacking) and layouts[0].gives == "flows":
        raise OddflowError(
            f"the header of this {sensor.title} log lacks {', '.join(lacking[0])}. If it is some other "
            "table, train on it with --table"
        )
    kinds = {name: field.kind for field in reversed(sensor.fields()) for name in field.names}
    columns = {name: (names.index(name), kind) for name, kind in kinds.items() if name in names}
    gives = frozenset(layout.gives for layout, absent in zip(layouts, lacking, strict=True) if not absent)
    return HeaderMeaning(sensor, columns, gives, {LOG_NAME: header.path.strip("?")})


def _is_row(line: str) -> bool:
    """Though it begins with `#`, as a spreadsheet's error does."""
    return bool(HOLDS_ADDRESS.search(line)) and not _ZEEK_LINE.match(line)


def _aws_default(block: Block) -> Header | None:
    names = aws.default_columns(next(block.lines(), (0, ""))[1])
    return Header(names, " ") if names else None


@lru_cache(maxsize=64)
def _betraying_words(header: Header) -> tuple[bytes, ...]:
    """Searching for a few words is far quicker than looking at every line."""
    if header.path:
        return (b"#",)
    address = next(filter(None, map(_ADDRESS_COLUMN.search, header.names)), None)
    return b"#", address[0].encode() if address else b"#", *_FOOTERS
