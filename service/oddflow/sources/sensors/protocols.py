"""Reading each kind of protocol event from where its `logs` say that a sensor writes it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import repeat
from typing import Any, NamedTuple

from oddflow.data import addresses
from oddflow.data.arrays import Mask
from oddflow.events.protocols import PROTOCOLS
from oddflow.events.protocols.base import Log, ProtocolEvents
from oddflow.sources.sensors.rows import Field, Row, Rows, RowSort
from oddflow.sources.sensors.values import ADDRESS, AMOUNT, PORT, WORD, Kind, objects

_LONGEST_NAME = 1024  # 253 bytes, each of which a sensor may spell as \xNN


def _name(cell: Any) -> str:
    if type(cell) is list:  # Suricata's questions
        cell = cell[0] if cell else ""
    if type(cell) is dict:
        cell = cell.get("rrname", "")
    return str(cell)[:_LONGEST_NAME].lower().removesuffix(".")


def _answers(cell: Any) -> tuple[str, ...]:
    texts = cell.split(",") if type(cell) is str else _texts(cell)  # Zeek's columns join them with commas
    return tuple(filter(None, map(_spelled, texts)))


def _texts(cell: Any, depth: int = 0) -> Iterator[str]:
    """Suricata lists answers, or groups them by type."""
    if type(cell) is str:
        yield cell
    elif depth < 3 and type(cell) is list:
        for part in cell:
            yield from _texts(part, depth + 1)
    elif depth < 3 and type(cell) is dict:
        for key in ("rdata", "A", "AAAA"):
            yield from _texts(cell.get(key), depth + 1)


def _spelled(text: str) -> str | None:
    return _spelled_if_address(text) if len(text) < 64 else None


@lru_cache(maxsize=1 << 14)
def _spelled_if_address(text: str) -> str | None:
    try:
        return addresses.spell(addresses.pack(text.strip(" []'\"")))
    except ValueError:
        return None


def _plain_names(cells: Sequence[Any]) -> Any:
    names = list(map(str.removesuffix, map(str.lower, map(str.strip, cells)), repeat(".")))
    if max(map(len, names), default=0) > _LONGEST_NAME or "-" in names:
        raise ValueError
    return objects(names)


_NAME = Kind("a name", _name, "", objects, _plain_names)


_ANSWERS = Kind("answers", _answers, (), objects)


_READERS = {
    "name": _NAME,
    "word": WORD,
    "addresses": _ANSWERS,
    "number": AMOUNT,
    "code": PORT,
    "address": ADDRESS,
}


class ProtocolLog(NamedTuple):
    log: Log
    layout: RowSort

    def holds(self, rows: Rows) -> Mask:
        found = rows.has(*next(iter(self.log.fields.values())))
        for name, values in self.log.only.items():
            found &= rows.says([name], values.__contains__)
        return found


def protocol_logs(sensor: Any, ends: Mapping[str, Field]) -> list[ProtocolLog]:
    """`ends` are where this sensor has the time, the id, the addresses and the ports."""
    return [
        ProtocolLog(kind.logs[sensor], _layout(kind, kind.logs[sensor], ends, has_tables=sensor == "zeek"))
        for kind in PROTOCOLS
        if sensor in kind.logs
    ]


def _layout(kind: type[ProtocolEvents], log: Log, ends: Mapping[str, Field], has_tables: bool) -> RowSort:
    types, (first, signs) = kind.types(), next(iter(log.fields.items()))
    fields = {
        name: Field(_READERS[types[name].form] if name in types else WORD, *spellings)
        for name, spellings in log.fields.items()
    }

    def build(row: Row) -> ProtocolEvents:
        return kind.from_log(row)[row[first] != ""]

    return RowSort("protocols", {**ends, **fields}, build, signs[0] if has_tables else None)
