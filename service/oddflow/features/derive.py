"""Connections to records. What a log cannot show, such as the content features, stays missing."""

from collections import defaultdict
from itertools import count

import numpy as np

from oddflow.data import addresses
from oddflow.data.arrays import Floats
from oddflow.data.batch import Batch
from oddflow.data.flows import PROTOCOL_NAMES, SENSORS, STATES, Flows
from oddflow.data.kdd import NUMERIC_NAMES
from oddflow.data.records import Context
from oddflow.data.schema import Categories
from oddflow.data.truth import ATTACK, NORMAL
from oddflow.features.services import service_of
from oddflow.features.windows import (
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

    def derive(self, flows: Flows) -> Batch:
        times, ports = flows.start, flows.src_port.astype(np.int64)
        protocols = [PROTOCOL_NAMES.get(number, "unknown_transport") for number in flows.protocol.tolist()]
        src_ips, src_ports = addresses.to_texts(flows.src_ip), ports.tolist()
        dst_ips, dst_ports = addresses.to_texts(flows.dst_ip), flows.dst_port.tolist()
        service_names = map(service_of, protocols, src_ports, dst_ips, dst_ports)
        kinds: dict[Categories, int] = defaultdict(count().__next__)
        categories = zip(protocols, service_names, map(STATES.__getitem__, flows.state.tolist()), strict=True)
        kind_of = np.fromiter(map(kinds.__getitem__, categories), int, len(flows))
        services = np.array([hash(service) for _, service, _ in kinds])[kind_of]
        errors = np.array([_ERRORS.get(flag, 0) for _, _, flag in kinds])[kind_of]
        has_ports = np.array([protocol in ("tcp", "udp") for protocol, _, _ in kinds])[kind_of]
        hosts = np.fromiter(map(hash, dst_ips), int, len(flows))

        host = self._recent_host.advance(times, hosts, services, errors)
        service = self._recent_service.advance(times, services, hosts, errors)
        last_host = self._last_host.advance(times, hosts, services, errors)
        last_ports = self._last_host_ports.advance(times, hosts, ports, errors)
        last_service = self._last_service.advance(times, services, hosts, errors)
        columns = {
            "duration": np.floor(flows.duration),
            "src_bytes": flows.src_bytes,
            "dst_bytes": flows.dst_bytes,
            "land": has_ports & (ports == flows.dst_port) & (flows.src_ip == flows.dst_ip).all(axis=1),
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
        numbers = np.array([columns.get(name, unknown) for name in NUMERIC_NAMES]).T.copy()
        contexts: list[Context] = [
            {"time": time, "src_ip": src_ip, "src_port": src_port, "dst_ip": dst_ip, "dst_port": dst_port}
            for time, src_ip, src_port, dst_ip, dst_port in zip(
                times.tolist(), src_ips, src_ports, dst_ips, dst_ports, strict=True
            )
        ]
        ids = [name.decode() or None for name in flows.id.tolist()]
        labels = list(map({NORMAL: "normal", ATTACK: "attack"}.get, flows.truth.tolist()))
        batch = Batch.of_columns(numbers, list(kinds), kind_of, ids=ids, labels=labels, contexts=contexts)
        batch.sources = [SENSORS[sensor] for sensor in flows.sensor.tolist()]
        return batch


def _share(window: Floats, part: int) -> Floats:
    return np.asarray((window[part] / window[SIZE]).round(2))


def _variety(window: Floats) -> Floats:
    return np.where(window[DISTINCT] > 1, _share(window, DISTINCT), 0.0)
