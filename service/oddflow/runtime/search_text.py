"""Reading what an analyst pastes into the search: a defanged URL, an address with a port, or any word."""

import re
from contextlib import suppress
from typing import NamedTuple

from oddflow.data.addresses import block_of, pack, spell
from oddflow.data.errors import RecordError

_DEFANGED = re.compile(r"[\[({](\.|dot|:|://|@)[\])}]", re.IGNORECASE)
_URL = re.compile(r"[a-z]+://(?:[^/@]*@)?([^/?#]+).*|([^/\s]+\.[a-z]{2,}(?::\d+)?)/.*", re.IGNORECASE)
_WITH_PORT = re.compile(r"(?:\[([^]]+)\]|([^:]+\.[^:]+))(?::([0-9]+))?")
_LIKE_A_BLOCK = re.compile(r"(?:[0-9]+(?:\.[0-9]+){3}|[0-9a-f:]*::[0-9a-f:]*)(?:/[0-9]*)?", re.IGNORECASE)
_LAST_PORT = 65535


class SearchText(NamedTuple):
    text: str
    is_block: bool = False  # or an address
    port: int | None = None


def read_text(given: str) -> SearchText:
    text = _DEFANGED.sub(lambda found: found[1].lower().replace("dot", "."), given.strip().strip("\"'"))
    if url := _URL.fullmatch(text):
        text = url[1] or url[2]
    port = None
    if parts := _WITH_PORT.fullmatch(text):
        text, port = parts[1] or parts[2], int(parts[3]) if parts[3] else None
    if port and port > _LAST_PORT:
        raise RecordError(f"{port} is not a port, which is at most {_LAST_PORT}", "q")
    with suppress(ValueError):
        return SearchText(str(block_of(text)) if "/" in text else spell(pack(text)), True, port)
    if _LIKE_A_BLOCK.fullmatch(text):
        raise RecordError(f"{text[:64]!r} is not an address or a CIDR block", "q")
    text = text.removeprefix("*.").strip(".").rpartition("\\")[2]  # an account may come after its domain
    if not text.strip():
        raise RecordError("give an address, a block, a machine, a user, a domain, a uid or an id", "q")
    return SearchText(text, False, port)
