"""What protocol logs show to be odd about a contact with an outside peer, and which programs make them."""

import re

import numpy as np

from oddflow.data.addresses import is_address
from oddflow.data.arrays import Floats, Ints, Mask, are_among
from oddflow.data.keyed import Keys
from oddflow.data.recency import Recency
from oddflow.events.protocols.http import Http
from oddflow.events.protocols.tls import Tls
from oddflow.events.table import mapped
from oddflow.features.ports import HTTP_PORTS, TLS_PORTS

# These are stored, so new ones go last.
NO_NAME, SELF_SIGNED, STOCK_CERTIFICATE, WRONG_PORT, POSTS = (1 << bit for bit in range(5))

# What tools put into a certificate when nobody fills it in.
_STOCK = re.compile(
    r"Internet Widgits|Some-State|Default (?:Company|City)|\bO=(?:Acme Co|SomeOrganization)"
    r"|CN=(?:localhost|(?:www\.)?example\.(?:com|org|net))\b|^(?!.*CN=)."
)
_PROGRAM_TYPES = re.compile(r"x-(?:dosexec|executable|sharedlib|mach-o|msdownload|msdos-program|msi)\b")
_PROGRAM_NAMES = re.compile(r"\.(?:exe|dll|msi|sys|scr|ps1|bat|cmd|vbs)$", re.IGNORECASE)
_DOCUMENT_NAMES = re.compile(
    r"\.(?:png|jpe?g|gif|bmp|ico|svg|css|js|txt|pdf|mp[34]|woff2?|html?|dat|tmp)$", re.IGNORECASE
)


def signs_of_handshakes(handshakes: Tls, ports: Ints) -> Ints:
    is_self_signed = (handshakes.subject != "") & (handshakes.subject == handshakes.issuer)
    is_stock = is_self_signed & mapped(_STOCK.search, handshakes.subject, bool)
    has_no_name = mapped(lambda name: not name or is_address(name), handshakes.name, bool)
    signs = NO_NAME * has_no_name | SELF_SIGNED * is_self_signed | STOCK_CERTIFICATE * is_stock
    return np.asarray(signs | WRONG_PORT * ~are_among(ports, TLS_PORTS), np.uint8)


def signs_of_requests(requests: Http, ports: Ints) -> Ints:
    is_bare, is_plain = mapped(is_address, requests.name, bool), requests.method != "connect"
    posts = (requests.method == "post") | (requests.method == "put")
    signs = NO_NAME * is_bare | POSTS * (is_bare & posts)
    return np.asarray(signs | WRONG_PORT * (is_plain & ~are_among(ports, HTTP_PORTS)), np.uint8)


def fetch_programs(requests: Http) -> Mask:
    return mapped(_PROGRAM_TYPES.search, requests.content_type, bool)


def is_named_as_program(path: str) -> bool:
    return bool(_PROGRAM_NAMES.search(path))


def is_named_as_document(path: str) -> bool:
    return bool(_DOCUMENT_NAMES.search(path))


class Spread(Recency):
    """How widely each client program, or each of the sensor's signatures, is seen on the site."""

    def __init__(self, capacity: int) -> None:
        super().__init__(capacity, [("hosts", "u8"), ("peers", "u8"), ("count", "f4")])  # a bit for each

    def note(self, keys: Keys, times: Floats, hosts: Keys, peers: Keys) -> None:
        self.touch(keys, times)
        at, rows = self.locate(keys), self.rows
        np.bitwise_or.at(rows["hosts"], at, bit_of(hosts))
        np.bitwise_or.at(rows["peers"], at, bit_of(peers))
        np.add.at(rows["count"], at, np.float32(1))


def bit_of(keys: Keys) -> Keys:
    return np.uint64(1) << keys % np.uint64(64)


def count_of(bits: Keys) -> Floats:
    """Keys may share a bit."""
    return np.round(-64 * np.log1p(-np.minimum(np.bitwise_count(bits), 63.5, dtype=float) / 64))
