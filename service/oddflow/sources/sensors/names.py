"""DNS queries and TLS server names, in columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import repeat
from typing import Any

import numpy as np

from oddflow.data import addresses
from oddflow.data.arrays import Column
from oddflow.events.flows import NameEvent
from oddflow.events.table import Columns
from oddflow.sources.sensors.values import Kind, array_of, objects

_LONGEST_NAME = 1024  # 253 bytes, each of which a sensor may spell as \xNN
_NXDOMAIN = ("nxdomain", "3")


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


def _address(cell: Any) -> str:
    if not (spelled := _spelled(cell)):
        raise ValueError
    return spelled


def _plain_names(cells: Sequence[Any]) -> Any:
    names = list(map(str.removesuffix, map(str.lower, map(str.strip, cells)), repeat(".")))
    if max(map(len, names), default=0) > _LONGEST_NAME or "-" in names:
        raise ValueError
    return objects(names)


NAME = Kind("a name", _name, "", objects, _plain_names)
ANSWERS = Kind("answers", _answers, (), objects)
SPELLED_ADDRESS = Kind("an IP address", _address, "", objects)
NO_SUCH_NAME = Kind("a response code", lambda cell: str(cell).lower() in _NXDOMAIN, False, array_of(bool))


@dataclass(slots=True)
class Names(Columns):
    """The fields of `NameEvent`, in its order."""

    kind: Column
    client: Column
    server: Column
    name: Column
    addresses: Column
    no_such_name: Column
    id: Column

    def events(self) -> list[NameEvent]:
        *columns, ids = (column.tolist() for column in self.columns().values())
        rows = zip(*columns, map(bytes.decode, ids), strict=True)
        return list(map(tuple.__new__, repeat(NameEvent), rows))  # twice as quick as calling it


def dns_names(row: Mapping[str, Column]) -> Names:
    return _names("dns", row, row["answers"], row["no_such_name"])


def tls_names(row: Mapping[str, Column]) -> Names:
    servers = objects(list(zip(row["server"].tolist(), strict=True)))
    return _names("tls", row, servers, np.zeros(len(servers), bool))


def _names(kind: str, row: Mapping[str, Column], answers: Column, no_such_name: Column) -> Names:
    ends = objects([kind]).repeat(len(answers)), row["client"], row["server"]
    return Names(row["time"], *ends, row["name"], answers, no_such_name, row["id"])[row["name"] != ""]
