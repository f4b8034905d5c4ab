"""Flows to records. What a log cannot show, such as the content features, stays missing."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from oddflow.data import addresses
from oddflow.data.arrays import Floats, Ints, Mask
from oddflow.data.batch import Batch
from oddflow.data.context import HOME_MARKS
from oddflow.data.kdd import NUMERIC_NAMES
from oddflow.data.records import Context
from oddflow.data.schema import SENSORS, Categories
from oddflow.data.truth import ATTACK, NORMAL
from oddflow.events.flows import HOME, PROTOCOL_NAMES, STATES, TCP, UDP, Flows
from oddflow.events.home import Home
from oddflow.features.services import SERVICES, services_of
from oddflow.features.windows import (
    DISTINCT,
    GONE,
    HORIZON,
    REJ_ERROR,
    REJ_ERRORS,
    SAME,
    SIZE,
    SYN_ERROR,
    SYN_ERRORS,
    Window,
)

RECENT_SECONDS = 2.0
MOST_RECENT = 511
MOST_LAST = 255
_ERRORS = {
    **dict.fromkeys(("S0", "S1", "S2", "S3", "SH"), SYN_ERROR),
    **dict.fromkeys(("REJ", "RSTO", "RSTR", "RSTOS0"), REJ_ERROR),
}
_ERROR_OF_STATE = np.array([_ERRORS.get(state, 0) for state in STATES])
_KINDS = (256, len(SERVICES), len(STATES))  # how many protocols, services and flags there are
# What each window is keyed by, what it counts, its most connections, and its seconds.
_WINDOWS = (
    ("host", "service", MOST_RECENT, RECENT_SECONDS),
    ("service", "host", MOST_RECENT, RECENT_SECONDS),
    ("host", "service", MOST_LAST, np.inf),
    ("host", "port", MOST_LAST, np.inf),
    ("service", "host", MOST_LAST, np.inf),
)
_SAVED = np.dtype(
    [("time", "<f8"), ("host", "<i8"), ("service", "u1"), ("port", "<u2"), ("errors", "i1", len(_WINDOWS))]
)


class Deriver:
    """Holds the windows, so flows must come to one deriver in order."""

    def __init__(self, horizon: int = HORIZON) -> None:
        self._windows = [Window(most, seconds, horizon) for _, _, most, seconds in _WINDOWS]

    def to_bytes(self) -> bytes:
        """At most 3 MB. The windows hold the same connections, but let them go at different times."""
        held = [window.held() for window in self._windows]
        saved = np.zeros(len(held[0][0]), _SAVED)
        for at, ((key, value, _, _), (times, keys, values, errors)) in enumerate(
            zip(_WINDOWS, held, strict=True)
        ):
            saved["errors"][:, at], is_held = errors, errors != GONE
            for name, column in (("time", times), (key, keys), (value, values)):
                np.copyto(saved[name], column, "unsafe", is_held)
        return saved.tobytes()

    def restore(self, content: bytes) -> None:
        """Into a new deriver."""
        saved = np.frombuffer(content, _SAVED)
        for at, (window, (key, value, _, _)) in enumerate(zip(self._windows, _WINDOWS, strict=True)):
            window.refill(saved["time"].copy(), saved[key], saved[value], saved["errors"][:, at])

    def derive(self, flows: Flows) -> Batch:
        return records_of(flows, self.numbers(flows))

    def numbers(self, flows: Flows, wanted: Mask | slice = slice(None)) -> Floats:
        """The numeric features of the wanted flows. All of them enter the windows."""
        times, errors = np.array(flows.start), _ERROR_OF_STATE[flows.state]
        given = {
            "host": addresses.keys(flows.dst_ip).view(np.int64),
            "service": services_of(flows),
            "port": flows.src_port.astype(np.int64),
        }
        host, service, last_host, last_ports, last_service = (
            window.advance(times, given[key], given[value], errors)[:, wanted]
            for window, (key, value, _, _) in zip(self._windows, _WINDOWS, strict=True)
        )
        flows = flows[wanted]
        has_ports = (flows.protocol == TCP) | (flows.protocol == UDP)
        columns = {
            "duration": np.floor(flows.duration),
            "src_bytes": flows.src_bytes,
            "dst_bytes": flows.dst_bytes,
            "land": has_ports
            & (flows.src_port == flows.dst_port)
            & (flows.src_ip == flows.dst_ip).all(axis=1),
            "count": host[SIZE],
            "srv_count": service[SIZE],
            "serror_rate": _share(host, SYN_ERRORS),
            "srv_serror_rate": _share(service, SYN_ERRORS),
            "rerror_rate": _share(host, REJ_ERRORS),
            "srv_rerror_rate": _share(service, REJ_ERRORS),
            "same_srv_rate": _share(host, SAME),
            "diff_srv_rate": _variety(host),
            "srv_diff_host_rate": _variety(service),
            "dst_host_count": last_host[SIZE],
            "dst_host_srv_count": last_service[SIZE],
            "dst_host_same_srv_rate": _share(last_host, SAME),
            "dst_host_diff_srv_rate": _variety(last_host),
            "dst_host_same_src_port_rate": _share(last_ports, SAME),
            "dst_host_srv_diff_host_rate": _variety(last_service),
            "dst_host_serror_rate": _share(last_host, SYN_ERRORS),
            "dst_host_srv_serror_rate": _share(last_service, SYN_ERRORS),
            "dst_host_rerror_rate": _share(last_host, REJ_ERRORS),
            "dst_host_srv_rerror_rate": _share(last_service, REJ_ERRORS),
        }
        unknown = np.full(len(flows), np.nan)
        return np.array([columns.get(name, unknown) for name in NUMERIC_NAMES]).T.copy()


def records_of(flows: Flows, numbers: Floats) -> Batch:
    """Records of flows whose numeric features are known."""
    kinds, kind_of = _kinds(flows, services_of(flows))
    ids = [name.decode() or None for name in flows.id.tolist()]
    labels = list(map({NORMAL: "normal", ATTACK: "attack"}.get, flows.truth.tolist()))
    batch = Batch.of_columns(numbers, kinds, kind_of, ids=ids, labels=labels, contexts=_Contexts(flows))
    batch.sources = list(map(SENSORS.__getitem__, flows.sensor.tolist()))
    return batch


def _kinds(flows: Flows, services: Ints) -> tuple[list[Categories], Ints]:
    codes = np.ravel_multi_index((flows.protocol, services, flows.state), _KINDS)
    distinct, kind_of = np.unique(codes, return_inverse=True)
    triples = zip(*(part.tolist() for part in np.unravel_index(distinct, _KINDS)), strict=True)
    return [
        (PROTOCOL_NAMES.get(protocol, "unknown_transport"), SERVICES[service], STATES[state])
        for protocol, service, state in triples
    ], kind_of


class _Contexts(Sequence[Context]):
    """Made when they are first read. They cost more than scoring, which seldom needs them."""

    def __init__(self, flows: Flows) -> None:
        self._flows = flows

    @cached_property
    def _all(self) -> list[Context]:
        return _contexts(self._flows)

    def __len__(self) -> int:
        return len(self._flows)

    def __iter__(self) -> Iterator[Context]:
        return iter(self._all)

    def __getitem__(self, rows: Any) -> Any:
        return _Contexts(self._flows[rows]) if isinstance(rows, slice) else self._all[rows]


def _contexts(flows: Flows) -> list[Context]:
    sources, destinations = addresses.to_texts(flows.src_ip), addresses.to_texts(flows.dst_ip)
    rows = zip(
        flows.start.tolist(),
        sources,
        flows.src_port.tolist(),
        destinations,
        flows.dst_port.tolist(),
        strict=True,
    )
    contexts: list[Context] = [
        {"time": time, "src_ip": src_ip, "src_port": src_port, "dst_ip": dst_ip, "dst_port": dst_port}
        for time, src_ip, src_port, dst_ip, dst_port in rows
    ]
    # A record must carry the sensor's marks where its addresses alone would give other sides.
    if (flows.src_mark == HOME).any() or (flows.dst_mark == HOME).any():
        home = Home()
        marked = np.stack(home.sides(flows), axis=1)
        unmarked = np.stack([home.holds(flows.src_ip), home.holds(flows.dst_ip)], axis=1)
        differing = np.flatnonzero((marked != unmarked).any(axis=1))
        for row, marks in zip(differing.tolist(), marked[differing].tolist(), strict=True):
            contexts[row].update(zip(HOME_MARKS, marks, strict=True))
    return contexts


def _share(window: Floats, part: int) -> Floats:
    return np.asarray((window[part] / window[SIZE]).round(2))


def _variety(window: Floats) -> Floats:
    return np.where(window[DISTINCT] > 1, _share(window, DISTINCT), 0.0)
