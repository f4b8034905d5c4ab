"""The kinds of value in a log, and reading a column of one kind."""

import datetime
import re
import socket
import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import count, repeat
from operator import sub
from typing import Any, NamedTuple

import numpy as np

from oddflow.data import addresses
from oddflow.data.arrays import Column, Ints
from oddflow.data.records import MAX_ID_LENGTH
from oddflow.data.schema import LARGEST_COUNT
from oddflow.data.truth import UNLABELLED, log_truth
from oddflow.data.values import text_of
from oddflow.events.flows import HOME, ICMP, OUTSIDE, STATES, UNKNOWN_PROTOCOL, UNMARKED
from oddflow.events.table import LAST_TIME

Problems = dict[int, str]  # by row

LAST_PORT = 65535
UNSET = ("", "-", "(empty)")
_LONGEST_WORD = 256
_EPOCH = datetime.datetime.fromtimestamp(0, datetime.UTC)
_CLOCK = re.compile(r"(?:(\d+) ?d[a-z]*,? *)?(\d+):(\d\d):(\d\d(?:\.\d*)?)")
_PROTOCOL_NAME = re.compile(r"[\w/+ -]{1,32}(\.\d)?", re.ASCII)
_PROTOCOLS: dict[str, int] = {
    **{
        name[8:].lower(): number
        for name, number in vars(socket).items()
        if name.startswith("IPPROTO_") and number < 256
    },
    **dict.fromkeys(("ipv6-icmp", "icmp6", "icmpv6", "58"), ICMP),
    **dict.fromkeys(("rtp", "rtcp", "udt"), socket.IPPROTO_UDP),  # Argus names these by their content
}


class Kind(NamedTuple):
    expected: str
    read: Callable[[Any], Any]  # one value; raises ValueError or TypeError
    missing: Any
    gather: Callable[[list[Any]], Column]
    quick: Callable[[Sequence[Any]], Column] | None = None  # many values at once, if all are plain
    of_numbers: Callable[[Column], Column] | None = None  # checks and converts floats, if it is a number
    repeats: bool = True  # so that it pays to read only the distinct values


def read_column(kind: Kind, cells: Sequence[Any], required: bool) -> tuple[Column, Problems]:
    """None is an unset cell."""
    if kind.repeats:
        places: dict[Any, int] = defaultdict(count().__next__)
        with suppress(TypeError):  # lists cannot be looked up
            codes = np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))
            return read_coded(kind, list(places), codes, required)
    return _read_each(kind, cells, required)


def read_coded(kind: Kind, distinct: Sequence[Any], codes: Ints, required: bool) -> tuple[Column, Problems]:
    values, problems = _read_each(kind, distinct, required)
    bad_rows = np.flatnonzero(np.isin(codes, list(problems))).tolist() if problems else []
    return values.take(codes, axis=0), {row: problems[int(codes[row])] for row in bad_rows}


def read_numbers(kind: Kind, numbers: Column, unset: int, required: bool) -> Column:
    """Raises ValueError unless all are valid, and NaN stands only for the unset ones."""
    if not kind.of_numbers or (required and unset) or np.count_nonzero(np.isnan(numbers)) != unset:
        raise ValueError
    return kind.of_numbers(numbers)


def _read_each(kind: Kind, cells: Sequence[Any], required: bool) -> tuple[Column, Problems]:
    if kind.of_numbers:
        with suppress(ValueError, TypeError, OverflowError):
            numbers = np.fromiter(cells, np.float64, len(cells))
            unset = cells.count(None) if np.isnan(numbers).any() else 0
            return read_numbers(kind, numbers, unset, required), {}
    if kind.quick:
        with suppress(ValueError, TypeError):
            return kind.quick(cells), {}
    values, problems = [], {}
    for row, cell in enumerate(cells):
        cell = cell[0] if type(cell) is list and len(cell) == 1 else cell  # as search engines give fields
        cell = cell.strip() if type(cell) is str else cell
        value = kind.missing
        if cell is not None and cell not in UNSET:
            try:
                value = kind.read(cell)
            except (ValueError, TypeError, OverflowError):
                problems[row] = f"expected {kind.expected}, got {str(cell).removesuffix('.0')[:40]!r}"
        elif required:
            problems[row] = "is absent"
        values.append(value)
    return kind.gather(values), problems


def array_of(dtype: type) -> Callable[[list[Any]], Column]:
    return lambda values: np.fromiter(values, dtype, len(values))


def tested(test: Callable[[str], bool]) -> Kind:
    """What the test says of the text in lower case, which is empty where it is unset."""
    return Kind("text", lambda cell: test(str(cell).lower()), test(""), array_of(bool))


def _number(cell: Any, most: float = LARGEST_COUNT) -> float:
    if not 0 <= (number := float(cell)) <= most:
        raise ValueError
    return number


def _numbers(numbers: Column, most: float = LARGEST_COUNT) -> Column:
    if np.fmin.reduce(numbers, initial=0) < 0 or np.fmax.reduce(numbers, initial=0) > most:
        raise ValueError
    return numbers


def _seconds(cell: Any) -> float:
    if type(cell) is str and (clock := _CLOCK.fullmatch(cell)):
        days, hours, minutes, seconds = (float(part or 0) for part in clock.groups())
        cell = ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    return _number(cell)


def _length(cell: Any) -> float:
    return _seconds(cell) if type(cell) is str and ":" in cell else float(_lengths(np.array(float(cell))))


def _lengths(numbers: Column) -> Column:
    _numbers(np.abs(numbers).ravel(), 1e20)
    return numbers


def _time(cell: Any) -> float:
    """A number that is too large for seconds is in a finer unit."""
    if type(cell) is str and ":" in cell:
        moment = datetime.datetime.fromisoformat(cell.replace("/", "-").removesuffix(" UTC"))
        return _number(
            (moment if moment.tzinfo else moment.replace(tzinfo=datetime.UTC)).timestamp(), LAST_TIME
        )
    number = _number(cell, LAST_TIME * 1e9)
    return next(number / unit for unit in (1, 1e3, 1e6, 1e9) if number / unit <= LAST_TIME)


def _times(numbers: Column) -> Column:
    latest = np.fmax.reduce(_numbers(numbers, LAST_TIME * 1e9), initial=0)
    if latest <= LAST_TIME:
        return numbers
    return np.asarray(numbers / 1000.0 ** np.searchsorted(LAST_TIME * np.array([1, 1e3, 1e6]), numbers))


def _zoned_times(cells: Sequence[Any]) -> Column:
    since = map(sub, map(datetime.datetime.fromisoformat, cells), repeat(_EPOCH))
    return _numbers(np.fromiter(map(datetime.timedelta.total_seconds, since), float, len(cells)), LAST_TIME)


def port(cell: Any) -> int:
    number = _number(int(cell, 16) if type(cell) is str and cell.startswith("0x") else cell, LAST_PORT)
    if number % 1:
        raise ValueError
    return int(number)


def _ports(numbers: Column) -> Column:
    numbers = np.fmax(_numbers(numbers, LAST_PORT), 0)
    if ((ports := numbers.astype(np.uint16)) != numbers).any():
        raise ValueError
    return ports


def _id(cell: Any) -> bytes:
    if len(text := text_of(cell)) > MAX_ID_LENGTH or isinstance(cell, list | dict):
        raise ValueError
    return text.encode()


def _ids(cells: Sequence[Any]) -> Column:
    kinds = set(map(type, cells))
    if kinds == {int}:
        cells = list(map(str, cells))
    if len(kinds) != 1 or not kinds <= {int, str} or max(map(len, cells)) > MAX_ID_LENGTH:
        raise ValueError
    ids = np.strings.strip(np.array(cells, np.bytes_))
    return np.where(ids == b"-", b"", ids)


def _protocol(cell: Any) -> int:
    name = text_of(cell).lower().removesuffix(".0")
    if name.startswith("unknown ("):  # as Filebeat writes a number that it has no name for
        name = name[9:].removesuffix(")")
    if not _PROTOCOL_NAME.fullmatch(name):
        raise ValueError
    return _PROTOCOLS.get(name, int(_number(name, 255)) if name.isdigit() else UNKNOWN_PROTOCOL)


def _state(cell: Any) -> int:
    name = text_of(cell).upper()
    return STATES.index("OTH" if name in ("SHR", "RSTRH") else name)  # only the responder was seen


def _mark(cell: Any) -> int:
    return {"t": HOME, "1": HOME, "f": OUTSIDE, "0": OUTSIDE}.get(str(cell)[0].lower(), UNMARKED)


@lru_cache(maxsize=4096)
def _checksum(text: str) -> int:
    return zlib.crc32(text.encode())


def _truth(cell: Any) -> int:
    return log_truth(str(cell).partition("   ")[0])  # copies of IoT-23 may have the detail in the same cell


def _word(cell: Any) -> str:
    return str(cell)[:_LONGEST_WORD].lower()


_floats, objects = array_of(np.float64), array_of(object)
AMOUNT = Kind("a number from 0 up", _number, np.nan, _floats, of_numbers=_numbers, repeats=False)
SECONDS = AMOUNT._replace(expected="seconds", read=_seconds)
# From an exporter, whose end may lie before its start or be no time at all.
LENGTH = SECONDS._replace(expected="a duration", read=_length, of_numbers=_lengths)
TIME = Kind("a date in ISO 8601, or time since 1970", _time, np.nan, _floats, _zoned_times, _times, False)
PORT = Kind("a port number", port, 0, array_of(np.uint16), of_numbers=_ports, repeats=False)
PORT_AS_TEXT = PORT._replace(of_numbers=None, repeats=True)  # where it is often no plain number
ADDRESS = Kind("an IP address", addresses.pack, bytes(16), addresses.from_packed, addresses.from_texts)
ID = Kind(
    f"at most {MAX_ID_LENGTH} characters", _id, b"", partial(np.array, dtype=np.bytes_), _ids, None, False
)
PROTOCOL = Kind("a protocol's name or number", _protocol, UNKNOWN_PROTOCOL, array_of(np.uint8))
STATE = Kind("a connection state such as SF", _state, STATES.index("OTH"), array_of(np.uint8))
MARK = Kind("true or false", _mark, UNMARKED, array_of(np.int8))
TRUTH = Kind("a label", _truth, UNLABELLED, array_of(np.int8))
WORD = Kind("text", _word, "", objects)
CHECKSUM = Kind("text", lambda cell: _checksum(str(cell)[:256]), 0, array_of(np.uint32))
