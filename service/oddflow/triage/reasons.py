"""The record detector's reasons as sentences, with words and units in place of features' names."""

from collections.abc import Sequence

from oddflow.data import words
from oddflow.data.context import ends_of
from oddflow.data.kdd import KDD
from oddflow.data.records import Record
from oddflow.data.schema import Feature
from oddflow.data.values import UNSEEN
from oddflow.data.verdicts import Reason
from oddflow.features.ports import service_name

_FEATURES = {feature.name: feature for feature in KDD.features}
_WINDOWS = {
    "count": "connections to this host in 2 seconds",
    "srv_count": "connections to this service in 2 seconds",
    "dst_host_count": "recent connections to this host",
    "dst_host_srv_count": "recent connections to this service",
}
_INCOMPLETE, _REFUSED = "were never completed", "were rejected or reset"
# Each rate's window, and what is true of that share of it.
_SHARES = {
    "serror_rate": ("count", _INCOMPLETE),
    "srv_serror_rate": ("srv_count", _INCOMPLETE),
    "rerror_rate": ("count", _REFUSED),
    "srv_rerror_rate": ("srv_count", _REFUSED),
    "same_srv_rate": ("count", "were for this service"),
    "diff_srv_rate": ("count", "were each for another service"),
    "srv_diff_host_rate": ("srv_count", "were each to another host"),
    "dst_host_same_srv_rate": ("dst_host_count", "were for this service"),
    "dst_host_diff_srv_rate": ("dst_host_count", "were each for another service"),
    "dst_host_same_src_port_rate": ("dst_host_count", "came from this source port"),
    "dst_host_srv_diff_host_rate": ("dst_host_srv_count", "were each to another host"),
    "dst_host_serror_rate": ("dst_host_count", _INCOMPLETE),
    "dst_host_srv_serror_rate": ("dst_host_srv_count", _INCOMPLETE),
    "dst_host_rerror_rate": ("dst_host_count", _REFUSED),
    "dst_host_srv_rerror_rate": ("dst_host_srv_count", _REFUSED),
}
_CLAUSES = {
    "duration": "The connection lasted {}",
    "src_bytes": "The client sent {}",
    "dst_bytes": "The server sent {}",
    "protocol_type": "The protocol was {}",
    "service": "The service was {}",
    "flag": "The connection was {}",
    **{name: f"There were {{}} {window}" for name, window in _WINDOWS.items()},
    **{name: f"{{}} of the {_WINDOWS[window]} {state}" for name, (window, state) in _SHARES.items()},
}
_STATES = {
    "SF": "completed normally",
    "S0": "never answered",
    "REJ": "rejected",
    "S1": "opened and never closed",
    "S2": "closed by the client only",
    "S3": "closed by the server only",
    "RSTO": "reset by the client",
    "RSTR": "reset by the server",
    "RSTOS0": "reset by the client before any answer",
    "SH": "half opened, then closed",
    "OTH": "seen only in mid-stream",
}
# KDD's names that an analyst would not know. Others are spelt in capitals.
_SERVICES = {
    **dict.fromkeys(("other", "private"), "an unlisted port"),
    **dict.fromkeys(("domain", "domain_u"), "DNS"),
    **dict.fromkeys(("urp_i", "urh_i"), "ICMP unreachable"),
    "eco_i": "ping",
    "ecr_i": "ping reply",
    "http_443": "HTTPS",
    "ntp_u": "NTP",
    "pop_3": "POP3",
}


def reasons_in_words(reasons: Sequence[Reason], record: Record) -> list[str]:
    """One sentence for each of a record's reasons. It is for showing an incident, not for every verdict."""
    return [_sentence(reason, record) for reason in reasons]


def _sentence(reason: Reason, record: Record) -> str:
    feature = _FEATURES.get(reason.feature) if record.source != "table" else None
    if feature is None:
        return f"{reason.feature} was {_plain(reason.value)} (usually {_plain(reason.expected)})."
    value, expected = _amount(feature, reason.value), _amount(feature, reason.expected)
    if feature.name == "service":
        value = _port_of(record) or value
    clause = _CLAUSES.get(feature.name, f"{feature.meaning}: {{}}").format(value)
    return f"{clause} (usually {expected})."


def _amount(feature: Feature, value: float | str) -> str:
    if isinstance(value, str):
        known = {"flag": _STATES, "service": _SERVICES}.get(feature.name, {})
        return "a rare one" if value == UNSEEN else known.get(value, value.replace("_", " ").upper())
    if feature.unit == "seconds":
        return words.duration(value) if value >= 1 else "under 1 s"
    if feature.unit == "bytes":
        return words.size(value)
    if feature.kind == "flag":
        return "yes" if value >= 0.5 else "no"
    return f"{value:.0%}" if feature.kind == "rate" else f"{value:,.0f}"


def _plain(value: float | str) -> str:
    if isinstance(value, str):
        return "a rare one" if value == UNSEEN else value
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _port_of(record: Record) -> str | None:
    """KDD has no name for many services, SMB and RDP among them, but the record's context has the port."""
    ends, protocol = ends_of(record.context), str(getattr(record, "protocol_type", "")).lower()
    if not ends or ends.port is None or protocol not in ("tcp", "udp"):
        return None
    name = service_name(protocol, ends.port)
    return f"{name}, on port {ends.port}" if name else f"{protocol.upper()} port {ends.port}"
