"""IP addresses in a record's `context`, whatever the sender calls their fields."""

import ipaddress
import socket
from collections.abc import Iterator

from oddflow.data.errors import RecordError
from oddflow.data.records import Context


def texts_in(context: Context) -> Iterator[tuple[str, str]]:
    """Each text that might be an address, with its field."""
    for field, value in context.items():
        if type(value) is str:
            yield field, value
        elif type(value) is dict:
            yield from ((f"{field}.{key}", part) for key, part in value.items() if type(part) is str)
        elif type(value) is list:
            yield from ((field, part) for part in value if type(part) is str)


def is_address(text: str) -> bool:
    try:
        socket.inet_pton(socket.AF_INET6 if ":" in text else socket.AF_INET, text)
    except (OSError, ValueError):
        return False
    return True


def network(text: str) -> str:
    """An address or CIDR block, in its one spelling."""
    try:
        return str(ipaddress.ip_network(text.strip(), strict=False))
    except ValueError:
        raise RecordError(f"{text[:64]!r} is not an address or a CIDR block", "scope") from None
