"""Reading a file of indicators as feeds publish them."""

import re
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.data.addresses import block_of, from_packed, pack
from oddflow.data.errors import OddflowError
from oddflow.data.words import count, visible
from oddflow.identity.indicators import BITS, Feed
from oddflow.identity.peers import own_name
from oddflow.site_file.entries import DOMAIN

_BYTE = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_IPV4 = rf"{_BYTE}(?:\.{_BYTE}){{3}}"
_SINKS = "0.0.0.0", "127.0.0.1", "::", "::1"  # to which a hosts file sends its names
_OF_EVERY_HOSTS_FILE = re.compile(r"(?:localhost|local|broadcasthost|ip6-\w+)(?:\.localdomain)?|0\.0\.0\.0")
_COMMENT = re.compile(r"^\s*(?:!|//).*|(?:^|\s)#.*|;.*")
_DEFANGED = re.compile(r"[\[({](\.|dot|:|://)[\])}]")
_URL = re.compile(r"[a-z]+://(?:[^/@]*@)?([^/?#]+).*")
_DECORATED = re.compile(r"(?:\|\||\*?\.)?(?:\[(.+)\]|([^:]+?)\.?)(?::\d+)?\^?")
_SHORTEST_PREFIX = 3  # as of 224.0.0.0/3; a shorter one would list most of the Internet


def read_feed(path: Path) -> tuple[Feed, str | None]:
    """With a warning if it is empty, or if lines were passed over. Raises OSError."""
    text = path.read_text("utf-8-sig", errors="replace").lower().replace("[.]", ".")
    bare = f"\n{text}".replace("localhost.", "localhost ")  # so that it is not plain
    for sink in ("0.0.0.0 ", "127.0.0.1 ", "127.0.0.1\t"):
        bare = bare.replace(f"\n{sink}", "\n")
    # Nearly all lines of a large feed are plain, and those are taken at once.
    lines, bare_lines = _lines(text), _lines(bare[1:])
    is_ipv4 = pc.match_substring_regex(lines, f"^{_IPV4}$")
    is_name = pc.match_substring_regex(bare_lines, f"^{DOMAIN}$")
    names, packed, lengths, unread = bare_lines.filter(is_name).to_pylist(), [], [], []
    others = pc.indices_nonzero(pc.invert(pc.or_(is_ipv4, is_name)))
    for number, line in zip(others.to_pylist(), lines.take(others).to_pylist(), strict=True):
        for entry in _entries_in(line):
            if re.fullmatch(DOMAIN, entry):
                names.append(entry)
            elif block := _block(entry):
                packed.append(block[0])
                lengths.append(block[1])
            else:
                unread.append((number + 1, line))
    singles = _ipv4_addresses(lines.filter(is_ipv4))
    starts = np.concatenate([from_packed(packed), singles])
    prefixes = np.concatenate([np.array(lengths, int), np.full(len(singles), BITS)])
    feed = Feed(
        f"{zlib.crc32(text.encode()):x} {len(text)}", f"listed in {path.name}", starts, prefixes, names
    )
    if not unread:
        return feed, None if feed.size else f"{path.name} lists nothing."
    number, line = unread[0]
    problem = f"{path.name}, line {number}: '{visible(line[:64])}' is no address, block or domain of its own"
    if len(unread) > feed.size:
        raise OddflowError(f"{problem}, and nor are most of its lines")
    return feed, f"{problem}; {count(len(unread), 'such line was', 'such lines were')} passed over."


def _lines(text: str) -> Any:
    return pc.ascii_trim_whitespace(pc.split_pattern(pa.array([text], pa.large_string()), "\n").flatten())


def _entries_in(line: str) -> list[str]:
    """The first field, or a hosts file's names. A URL stands for its host, unless anyone can use that."""
    line = _DEFANGED.sub(lambda found: found[1].replace("dot", "."), _COMMENT.sub("", line))
    first, *more = [each.strip("\"'") for each in re.split(r"[\s,]+", line.strip())]
    if more and _OF_EVERY_HOSTS_FILE.fullmatch(more[0]):
        return []
    entries = []
    for field in filter(None, more if more and first in _SINKS else [first]):
        url = _URL.fullmatch(field)
        bare = _DECORATED.fullmatch(host := url[1] if url else field)
        host = (bare[1] or bare[2]) if bare else host
        if not host.isascii():
            host = ".".join(
                each if each.isascii() else f"xn--{each.encode('punycode').decode()}"
                for each in host.split(".")
            )
        entries.append(field if url and re.fullmatch(DOMAIN, host) and not own_name(host) else host)
    return entries


def _block(text: str) -> tuple[bytes, int] | None:
    try:
        block = block_of(text)
        length = block.prefixlen + BITS - block.max_prefixlen
        return (pack(str(block.network_address)), length) if block.prefixlen >= _SHORTEST_PREFIX else None
    except ValueError:
        return None


def _ipv4_addresses(texts: Any) -> Any:
    octets = pc.split_pattern(texts, ".").flatten().cast(pa.uint8())
    numbers = np.frombuffer(octets.buffers()[1] or b"", ">u4", len(texts)).astype(np.uint64)
    return np.stack([np.zeros_like(numbers), numbers | np.uint64(0xFFFF << 32)], axis=1)
