"""Flows from posted records, whose `context` says who talked to whom."""

import time
from functools import lru_cache
from typing import Any

import numpy as np

from oddflow.data import addresses
from oddflow.data.arrays import Ints
from oddflow.data.batch import Batch
from oddflow.data.context import ends_of, time_of
from oddflow.data.flows import PROTOCOL_NAMES, SENSORS, STATES, UNKNOWN_PROTOCOL, UNMARKED, Flows
from oddflow.data.truth import truths
from oddflow.data.values import text_of

_PROTOCOLS = {name: number for number, name in PROTOCOL_NAMES.items()}
_STATES = {name: at for at, name in enumerate(STATES)}
_pack = lru_cache(maxsize=16384)(addresses.pack)


def flows_of(batch: Batch) -> tuple[Flows, Ints]:
    """The flows, and the rows that they came from: those with both addresses. One with no time is of now."""
    now, found = time.time(), []
    for row, context in enumerate(batch.contexts):
        if context and (ends := ends_of(context)) and ends.source and ends.destination:
            ports = _port(context.get("src_port")), ends.port or 0
            found.append((row, time_of(context, now), _pack(ends.source), _pack(ends.destination), *ports))
    if not found:
        return Flows.of([]), np.zeros(0, int)
    chosen, starts, sources, destinations, src_ports, dst_ports = zip(*found, strict=True)
    rows, count, schema = np.array(chosen), len(chosen), batch.schema

    def number(name: str) -> Any:
        if schema.origin == "table" or name not in schema.numeric_names:  # a table's units are unknown
            return np.full(count, np.nan)
        return batch.numbers[rows, schema.numeric_names.index(name)]

    def category(name: str, codes: dict[str, int], otherwise: int, spell: Any) -> Any:
        if name not in schema.category_names:
            return np.full(count, otherwise, np.uint8)
        at, kinds = (
            schema.category_names.index(name),
            map(batch.kinds.__getitem__, batch.kind_of[rows].tolist()),
        )
        return np.array([codes.get(spell(text_of(kind[at])), otherwise) for kind in kinds], np.uint8)

    flows = Flows(
        start=np.array(starts),
        duration=number("duration"),
        src_ip=addresses.from_packed(sources),
        src_port=np.array(src_ports, np.uint16),
        dst_ip=addresses.from_packed(destinations),
        dst_port=np.array(dst_ports, np.uint16),
        protocol=category("protocol_type", _PROTOCOLS, UNKNOWN_PROTOCOL, str.lower),
        state=category("flag", _STATES, _STATES["OTH"], str.upper),
        src_bytes=number("src_bytes"),
        dst_bytes=number("dst_bytes"),
        src_packets=np.full(count, np.nan),
        dst_packets=np.full(count, np.nan),
        id=np.array([(batch.ids[row] or "").encode(errors="replace") for row in chosen], np.bytes_),
        sensor=np.full(count, SENSORS.index("records"), np.uint8),
        src_mark=np.full(count, UNMARKED, np.int8),
        dst_mark=np.full(count, UNMARKED, np.int8),
        truth=truths([batch.labels[row] for row in chosen]).astype(np.int8),
    )
    return flows, rows


def _port(value: Any) -> int:
    text = str(value).removesuffix(".0")
    return int(text) if len(text) < 6 and text.isdecimal() and int(text) < 65536 else 0
