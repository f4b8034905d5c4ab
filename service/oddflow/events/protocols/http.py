"""HTTP requests, each with its answer. No query string or password is read into them."""

import re
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from oddflow.data.arrays import Column
from oddflow.events.protocols.base import EARLY_SECONDS, Log, ProtocolEvents
from oddflow.events.table import Amounts, Names, Ports, Texts, Words, mapped

_URL = re.compile(r"(?:([a-zA-Z]+)://([^/?#]*))?([^?#;]*).*")
_AUTHORITY = re.compile(r"(?:.*@)?(?:\[(.*)\]|(.*?))\.?(?::(\d{1,5}))?")


@dataclass(slots=True)
class Http(ProtocolEvents):
    kind = "http"
    lead_seconds = EARLY_SECONDS
    told_by = ("method", "name", "path")
    helps = "clients behind a proxy, beacons within one connection, and fetched programs"
    logs: ClassVar = {
        "zeek": Log(
            "http",
            {
                "name": ("host",),
                "method": ("method",),
                "path": ("uri",),
                "user_agent": ("user_agent",),
                "status": ("status_code",),
                "src_bytes": ("request_body_len",),
                "dst_bytes": ("response_body_len",),
                "content_type": ("resp_mime_types",),
            },
            signs=("resp_mime_types",),
        ),
        "suricata": Log(
            "http",
            {
                "name": ("http.hostname",),
                "method": ("http.http_method",),
                "path": ("http.url",),
                "user_agent": ("http.http_user_agent",),
                "status": ("http.status",),
                "dst_bytes": ("http.length",),
                "content_type": ("http.http_content_type",),
            },
            signs=("http.url",),
        ),
        "ecs": Log(
            "http",
            {
                "method": ("http.request.method", "http.method"),
                "name": ("url.domain", "http.virtual_host"),
                "path": ("url.original", "url.path", "http.uri"),
                "user_agent": ("user_agent.original", "http.useragent"),
                "status": ("http.response.status_code", "http.status_code"),
                "src_bytes": ("http.request.body.bytes", "http.request.body.length"),
                "dst_bytes": ("http.response.body.bytes", "http.response.body.length"),
                "content_type": ("zeek.http.resp_mime_types", "file.resp_mime_types"),
            },
        ),
    }

    name: Names
    method: Words
    path: Texts
    user_agent: Texts
    status: Ports
    src_bytes: Amounts  # of the bodies
    dst_bytes: Amounts
    content_type: Words  # of the answer; Zeek tells it from the content
    onward_port: Ports  # where the server is asked to pass the request on, as a proxy

    @classmethod
    def from_log(cls, columns: dict[str, Column]) -> Self:
        given = (columns[name].tolist() for name in ("method", "name", "path"))
        requests = np.fromiter(zip(*given, strict=True), object, len(columns["start"]))
        targets = mapped(_target, requests, [("name", object), ("path", object), ("onward_port", np.uint16)])
        return cls.filled(**columns | {name: targets[name].copy() for name in targets.dtype.names or ()})


def _target(request: tuple[str, str, str]) -> tuple[str, str, int]:
    """Only a proxy is sent CONNECT, or a whole URL."""
    method, host, uri = request
    scheme, authority, path = _groups(_URL, f"https://{uri}" if method == "connect" else uri)
    bracketed, name, port = _groups(_AUTHORITY, authority.lower() or host)
    onward_port = int(port or (443 if scheme == "https" else 80)) if scheme else 0
    return bracketed or name, path, min(onward_port, 65535)


def _groups(pattern: re.Pattern[str], text: str) -> tuple[str, ...]:
    match = pattern.fullmatch(text)
    return match.groups("") if match else ("", "", "")
