"""Links that open an address or a name in the user's own SIEM or look-up service."""

from collections.abc import Sequence
from urllib.parse import quote, urlsplit

import msgspec

from oddflow.data.errors import OddflowError
from oddflow.runtime.notifying.webhook import checked_url


class Lookup(msgspec.Struct):
    site: str
    url: str


def check_lookup_url(template: str) -> None:
    """A name from the traffic must not choose where the link leads."""
    first, second = (checked_url(template.replace("{}", each), "--lookup-url") for each in "ab")
    if "{}" not in template or (first.userinfo, first.netloc) != (second.userinfo, second.netloc):
        raise OddflowError("--lookup-url needs {} after its host, as in https://siem.example/search?q={}")


def lookups(templates: Sequence[str], peer: str) -> list[Lookup]:
    value = quote(peer, safe="")
    return [Lookup(urlsplit(each).hostname or "", each.replace("{}", value)) for each in templates]
