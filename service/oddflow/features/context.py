"""Flows from posted records, whose `context` says who talked to whom."""

import time
from array import array
from collections.abc import Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any

import numpy as np

from oddflow.data import addresses
from oddflow.data.arrays import Ints
from oddflow.data.batch import Batch
from oddflow.data.context import HOME_MARKS, ends_of, port_of, time_of, times_of
from oddflow.data.records import Context
from oddflow.data.truth import truths
from oddflow.data.values import text_of
from oddflow.events.flows import HOME, POSTED, PROTOCOL_NAMES, STATES, UNKNOWN_PROTOCOL, UNMARKED, Flows
from oddflow.events.table import LAST_TIME

_PROTOCOLS = {name: number for number, name in PROTOCOL_NAMES.items()}
_STATES = {name: at for at, name in enumerate(STATES)}
_MARKS = np.array([UNMARKED, HOME], np.int8)
_pack = lru_cache(maxsize=16384)(addresses.pack)

Columns = tuple[Any, ...]  # times, packed sources and destinations, and their ports


def flows_of(batch: Batch) -> tuple[Flows, Ints]:
    """The flows, and the rows that they came from: those with both addresses. One with no time is of now."""
    given = list(filter(None, batch.contexts))
    rows: Ints
    try:
        found = _as_oddflow_writes_them(given)
        rows = (
            np.arange(len(given))
            if len(given) == len(batch)
            else np.flatnonzero(list(map(bool, batch.contexts)))
        )
    except (KeyError, TypeError, ValueError, OverflowError, AttributeError):
        rows, found = _in_any_form(batch.contexts)
    if not len(rows):
        return Flows.of([]), rows
    starts, sources, destinations, src_ports, dst_ports = found
    count, schema = len(rows), batch.schema
    batch = batch if count == len(batch) else batch.take(rows)

    def number(name: str) -> Any:
        if schema.origin == "table" or name not in schema.numeric_names:  # a table's units are unknown
            return np.full(count, np.nan)
        return batch.numbers[:, schema.numeric_names.index(name)].copy()

    def category(name: str, codes: dict[str, int], otherwise: int, spell: Any) -> Any:
        if name not in schema.category_names:
            return np.full(count, otherwise, np.uint8)
        values = list(map(itemgetter(schema.category_names.index(name)), batch.kinds))
        code_of = {value: codes.get(spell(text_of(value)), otherwise) for value in set(values)}
        return np.array(list(map(code_of.__getitem__, values)), np.uint8)[batch.kind_of]

    contexts: Sequence[Any] = batch.contexts
    src_mark, dst_mark = (
        _MARKS.take(np.frombuffer(bytearray([each.get(field) is True for each in contexts]), np.uint8))
        for field in HOME_MARKS
    )
    ids = [(each or "").encode(errors="replace") for each in batch.ids] if any(batch.ids) else None
    flows = Flows.filled(
        start=np.minimum(starts, LAST_TIME),
        duration=number("duration"),
        src_ip=addresses.from_packed(sources),
        src_port=np.array(src_ports, np.uint16),
        dst_ip=addresses.from_packed(destinations),
        dst_port=np.array(dst_ports, np.uint16),
        protocol=category("protocol_type", _PROTOCOLS, UNKNOWN_PROTOCOL, str.lower),
        state=category("flag", _STATES, _STATES["OTH"], str.upper),
        src_bytes=number("src_bytes"),
        dst_bytes=number("dst_bytes"),
        id=np.array(ids, np.bytes_) if ids else "",
        sensor=POSTED,
        src_mark=src_mark,
        dst_mark=dst_mark,
        truth=truths(batch.labels),
    )
    return flows, rows


def _as_oddflow_writes_them(contexts: Sequence[Any]) -> Columns:
    """Column by column, which is several times quicker. Raises for any other form."""
    sources, destinations = (list(map(_pack, map(itemgetter(end), contexts))) for end in ("src_ip", "dst_ip"))
    ports = [array("H", [each.get(end, 0) for each in contexts]) for end in ("src_port", "dst_port")]
    return times_of(contexts, time.time()), sources, destinations, *ports


def _in_any_form(contexts: Sequence[Context | None]) -> tuple[Ints, Columns]:
    now, rows, found = time.time(), [], []
    for row, context in enumerate(contexts):
        if context and (ends := ends_of(context)) and ends.source and ends.destination:
            ports = port_of(context.get("src_port")) or 0, ends.port or 0
            rows.append(row)
            found.append((time_of(context, now), _pack(ends.source), _pack(ends.destination), *ports))
    return np.array(rows, int), tuple(zip(*found, strict=True))
