"""Entries as the text of a site file."""

import datetime
from typing import Any

import msgspec

from oddflow.data.addresses import is_block
from oddflow.data.words import visible
from oddflow.site_file.entries import NAME, Allow, Host

_ALWAYS_LISTS = "roles", "behaviours"


def as_toml(entry: Host | Allow) -> str:
    given = {key: value for key, value in msgspec.structs.asdict(entry).items() if value}
    lines = (f"{key} = {_value(value, key in _ALWAYS_LISTS)}\n" for key, value in given.items())
    return f"[[{'hosts' if isinstance(entry, Host) else 'allow'}]]\n{''.join(lines)}"


def can_name(peer: str) -> bool:
    """A name from traffic may be anything, a pattern too."""
    return is_block(peer) or bool(NAME.fullmatch(peer) and "*" not in peer)


def _value(value: Any, is_list: bool = False) -> str:
    if isinstance(value, tuple):
        values = ", ".join(map(_value, value))
        return f"[{values}]" if is_list or len(value) > 1 else values
    if isinstance(value, datetime.datetime):
        return value.isoformat(timespec="seconds")
    return msgspec.json.encode(visible(value) if isinstance(value, str) else value).decode()
