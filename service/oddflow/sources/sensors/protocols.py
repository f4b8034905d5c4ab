"""Reading each kind of protocol event from where its `logs` say that a sensor writes it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import repeat
from typing import Any, NamedTuple

from oddflow.data import addresses
from oddflow.data.arrays import Mask
from oddflow.data.words import visible
from oddflow.events.protocols import PROTOCOLS
from oddflow.events.protocols.base import Log, ProtocolEvents
from oddflow.sources.sensors.rows import Field, Rows, RowSort
from oddflow.sources.sensors.values import ADDRESS, AMOUNT, PORT, Kind, objects

_LONGEST_NAME = 1024  # 253 bytes, each of which a sensor may spell as \xNN
_LONGEST_TEXT = 512


def _name(cell: Any) -> str:
    if type(cell) is list:  # Suricata's questions
        cell = cell[0] if cell else ""
    if type(cell) is dict:
        cell = cell.get("rrname", "")
    return visible(str(cell)[:_LONGEST_NAME].lower().removesuffix("."))[:_LONGEST_NAME]


def _text(cell: Any) -> str:
    if type(cell) is dict:  # one of Suricata's fingerprints or interfaces
        cell = cell.get("hash") or cell.get("uuid") or ""
    if type(cell) is list:
        cell = ",".join(map(str, cell))
    return visible(str(cell)[:_LONGEST_TEXT])[:_LONGEST_TEXT]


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
    if max(map(len, names), default=0) > _LONGEST_NAME or "-" in names or not "".join(names).isprintable():
        raise ValueError
    return objects(names)


_NAME = Kind("a name", _name, "", objects, _plain_names)


_ANSWERS = Kind("answers", _answers, (), objects)
_WORD = Kind("text", lambda cell: _text(cell).lower(), "", objects)


_READERS = {
    "name": _NAME,
    "word": _WORD,
    "text": Kind("text", _text, "", objects),
    "addresses": _ANSWERS,
    "number": AMOUNT,
    "code": PORT,
    "address": ADDRESS,
}


class ProtocolLog(NamedTuple):
    log: Log
    layout: RowSort
    ends: tuple[str, ...]  # a row must have one, if any are given: Zeek's other logs use the same words

    def holds(self, rows: Rows) -> Mask:
        found = rows.has(*next(iter(self.log.fields.values())), *self.log.signs)
        if self.ends:
            found &= rows.has(*self.ends)
        for name, values in self.log.only.items():
            found &= rows.says([name], values.__contains__)
        return found


def protocol_logs(sensor: Any, usual: Mapping[str, Field]) -> list[ProtocolLog]:
    """`usual` is where this sensor has the time, the id, the addresses and the ports."""
    found = []
    for kind, log in ((kind, kind.logs[sensor]) for kind in PROTOCOLS if sensor in kind.logs):
        fields, sign = _fields(kind, log, usual), next(iter(log.fields.values()))[0]
        layout = RowSort("protocols", fields, kind.from_log, sign if sensor == "zeek" else None)
        ends = fields["src_ip"].spellings if sensor == "zeek" and kind.has_ends else ()
        found += [ProtocolLog(log._replace(name=name), layout, ends) for name in (log.name, *log.other_names)]
    return found


def _fields(kind: type[ProtocolEvents], log: Log, usual: Mapping[str, Field]) -> dict[str, Field]:
    types = kind.types()
    own = {
        name: Field(_READERS[types[name].form] if name in types else _WORD, *spellings)
        for name, spellings in log.fields.items()
    }
    if not kind.has_ends:
        usual = {"start": usual["start"]}
    # The signs are read too, since only what is read can be looked at.
    return {**usual, **own, **({"sign": Field(_WORD, *log.signs)} if log.signs else {})}
