"""The little that the follower must know of a log's text: times, headers, and where a line is whole."""

import datetime
import re
from contextlib import suppress

import msgspec

_TIME = re.compile(rb"(?<![\d.])(\d{10})(?:\d{3})?(?!\d)|(\d{4})[-/](\d\d)[-/](\d\d)[T ](\d\d):(\d\d)")
_ZEEK_LINE = re.compile(rb"#|\d{10}\.\d")
_JSON_KEY = b'":'


def first_row(text: bytes) -> slice | None:
    """Where the first whole line with a time is."""
    for line in re.finditer(rb"(?m)^[^#\n].*\n", text):
        if _TIME.search(line[0]):
            return slice(*line.span())
    return None


def time_of(line: bytes) -> float | None:
    """Roughly, to keep several logs in step."""
    if not (found := _TIME.search(line)):
        return None
    with suppress(ValueError):
        if found[1]:
            return float(found[1])
        year, month, day, hour, minute = map(int, found.groups()[1:])
        return datetime.datetime(year, month, day, hour, minute, tzinfo=datetime.UTC).timestamp()
    return None


def is_json(text: bytes) -> bool:
    return _JSON_KEY in text


def lines_above_rows(text: bytes) -> bytes:
    row = first_row(text)
    return text[: row.start if row else text.rfind(b"\n") + 1]


def zeek_header(text: bytes) -> bytes:
    """The header at the start of the text, if there is one."""
    above = lines_above_rows(text)
    return b"".join(re.findall(rb"(?m)^#.*\n", above)) if b"#fields" in above else b""


def last_zeek_header(text: bytes) -> int | None:
    """Where it begins. A log that is appended to can have several."""
    if b"#" not in text or (fields := text.rfind(b"#fields")) < 0:
        return None
    separator = text.rfind(b"#separator", 0, fields)
    return separator if separator >= 0 else fields


def is_whole_json(text: bytes) -> bool:
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        return isinstance(msgspec.json.decode(text), dict)
    return False


def are_halves(first: bytes, second: bytes, is_zeek_table: bool) -> bool:
    """Whether one file's unfinished last line goes on in the next file's first."""
    if first.startswith(b"{"):
        return is_whole_json(first + second)
    return is_zeek_table and not _ZEEK_LINE.match(second)
