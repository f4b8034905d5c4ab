"""Handshakes of TLS and QUIC, and the certificates that Zeek logs apart from them."""

from dataclasses import dataclass
from typing import ClassVar, Self

from oddflow.data.arrays import Column
from oddflow.events.protocols.base import EARLY_SECONDS, Log, ProtocolEvents
from oddflow.events.table import Names, Texts, Words, mapped


@dataclass(slots=True)
class Tls(ProtocolEvents):
    kind = "tls"
    lead_seconds = EARLY_SECONDS
    told_by = ("name",)
    helps = "peers' names, and odd certificates"
    logs: ClassVar = {
        "zeek": Log(
            "ssl",
            {
                "name": ("server_name",),
                "version": ("version",),
                "ja3": ("ja3",),
                "ja4": ("ja4",),
                "certificate": ("cert_chain_fps",),
                "subject": ("subject",),
                "issuer": ("issuer",),
            },
            signs=("established",),
        ),
        "suricata": Log(
            "tls",
            {
                "name": ("tls.sni", "quic.sni"),
                "version": ("tls.version", "quic.version"),
                "ja3": ("tls.ja3.hash", "quic.ja3.hash"),
                "ja4": ("tls.ja4", "quic.ja4"),
                "certificate": ("tls.fingerprint",),
                "subject": ("tls.subject",),
                "issuer": ("tls.issuerdn",),
            },
            signs=("tls.version",),
            other_names=("quic",),
        ),
        "ecs": Log(
            "tls",
            {
                "name": ("tls.client.server_name", "zeek.ssl.server.name", "ssl.server_name"),
                "version": ("tls.version", "ssl.version"),
                "ja3": ("tls.client.ja3", "hash.ja3"),
                "ja4": ("tls.client.ja4", "hash.ja4"),
                "certificate": ("tls.server.hash.sha256", "tls.server.hash.sha1"),
                "subject": ("tls.server.subject", "ssl.certificate.subject"),
                "issuer": ("tls.server.issuer", "ssl.certificate.issuer"),
            },
            signs=("tls.established", "ssl.established", "suricata.eve.tls.version"),
        ),
    }

    name: Names
    version: Words
    ja3: Words
    ja4: Words
    certificate: Words  # the fingerprint of the server's
    subject: Texts  # of that certificate
    issuer: Texts

    @classmethod
    def from_log(cls, columns: dict[str, Column]) -> Self:
        columns["certificate"] = mapped(lambda chain: chain.partition(",")[0], columns["certificate"])
        return cls.filled(**columns)


@dataclass(slots=True)
class Certificates(ProtocolEvents):
    """Zeek logs each once a day, and its handshakes name it by its fingerprint."""

    kind = "certificate"
    lead_seconds = 60  # so that it is known before the handshake that it came in
    told_by = ("certificate",)
    has_ends = False
    logs: ClassVar = {
        "zeek": Log(
            "x509",
            {
                "subject": ("certificate.subject", "certificate_subject"),
                "issuer": ("certificate.issuer", "certificate_issuer"),
                "certificate": ("fingerprint",),
            },
        ),
    }

    certificate: Words
    subject: Texts
    issuer: Texts

    @classmethod
    def from_log(cls, columns: dict[str, Column]) -> Self:
        """A Zeek that logs no fingerprints has the subject and the issuer in its handshakes."""
        return cls.filled(**columns)[columns["certificate"] != ""]
