"""Connections to records. What a log cannot show, such as the content features, stays missing."""

from collections.abc import Sequence

import numpy as np

from oddflow.arrays import Floats
from oddflow.batch import Batch
from oddflow.features import NUMERIC_NAMES, Categories
from oddflow.logs.connection import Connection
from oddflow.logs.services import service_of
from oddflow.logs.windows import (
    DISTINCT,
    HORIZON,
    REJ_ERROR,
    REJ_ERRORS,
    SAME,
    SIZE,
    SYN_ERROR,
    SYN_ERRORS,
    Window,
)
from oddflow.records import Context

RECENT_SECONDS = 2.0
MOST_RECENT = 511
MOST_LAST = 255
_ERRORS = {
    **dict.fromkeys(("S0", "S1", "S2", "S3", "SH"), SYN_ERROR),
    **dict.fromkeys(("REJ", "RSTO", "RSTR", "RSTOS0"), REJ_ERROR),
}


class Deriver:
    """Holds the windows, so connections must come to one deriver in order."""

    def __init__(self, horizon: int = HORIZON) -> None:
        self._recent_host, self._recent_service = (
            Window(MOST_RECENT, RECENT_SECONDS, horizon) for _ in range(2)
        )
        self._last_host, self._last_host_ports, self._last_service = (
            Window(MOST_LAST, horizon=horizon) for _ in range(3)
        )

    def derive(self, connections: Sequence[Connection]) -> Batch:
        kinds: dict[Categories, int] = {}
        kind_of = np.array(
            [kinds.setdefault((c.protocol, service_of(c), c.flag), len(kinds)) for c in connections]
        )
        services = np.array([hash(service) for _, service, _ in kinds])[kind_of]
        errors = np.array([_ERRORS.get(flag, 0) for _, _, flag in kinds])[kind_of]
        times = np.array([c.start for c in connections], np.float64)
        hosts = np.array([hash(c.dst_ip) for c in connections])
        ports = np.array([c.src_port for c in connections])

        host = self._recent_host.advance(times, hosts, services, errors)
        service = self._recent_service.advance(times, services, hosts, errors)
        last_host = self._last_host.advance(times, hosts, services, errors)
        last_ports = self._last_host_ports.advance(times, hosts, ports, errors)
        last_service = self._last_service.advance(times, services, hosts, errors)
        columns = {
            "duration": np.floor([c.duration for c in connections]),
            "src_bytes": [c.src_bytes for c in connections],
            "dst_bytes": [c.dst_bytes for c in connections],
            "land": [
                c.src_port == c.dst_port and c.src_ip == c.dst_ip and c.protocol in ("tcp", "udp")
                for c in connections
            ],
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
        numbers = np.full((len(connections), len(NUMERIC_NAMES)), np.nan)
        for name, values in columns.items():
            numbers[:, NUMERIC_NAMES.index(name)] = values
        contexts: list[Context] = [
            {
                "time": c.start,
                "src_ip": c.src_ip,
                "src_port": c.src_port,
                "dst_ip": c.dst_ip,
                "dst_port": c.dst_port,
            }
            for c in connections
        ]
        ids, labels = [c.id for c in connections], [c.label for c in connections]
        batch = Batch.of_columns(numbers, list(kinds), kind_of, ids=ids, labels=labels, contexts=contexts)
        batch.sources = [c.source for c in connections]
        return batch


def _share(window: Floats, count: int) -> Floats:
    return np.asarray((window[count] / window[SIZE]).round(2))


def _variety(window: Floats) -> Floats:
    return np.where(window[DISTINCT] > 1, _share(window, DISTINCT), 0.0)
