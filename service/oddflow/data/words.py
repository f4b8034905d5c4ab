"""Numbers, times, sizes and other people's text, as an analyst would read them."""

from collections.abc import Sequence
from typing import Any

_TIME_UNITS = (("day", 86400, 2), ("hour", 3600, 1.5), ("minute", 60, 2))


_SIZE_UNITS = (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3))


def count(number: Any, noun: str, plural: str = "") -> str:
    return f"{round(number):,} {noun if round(number) == 1 else plural or noun + 's'}"


def duration(seconds: Any) -> str:
    for unit, size, least in _TIME_UNITS:
        if seconds >= least * size:
            return count(seconds / size, unit)
    return f"{max(seconds, 1):.0f} s"


def size(octets: Any) -> str:
    for unit, factor in _SIZE_UNITS:
        if octets >= factor:
            return f"{octets / factor:.{1 if octets < 10 * factor else 0}f} {unit}"
    return count(octets, "byte")


def listed(items: Sequence[object], most: int = 3) -> str:
    named = list(map(str, items[:most]))
    if len(items) > most:
        named.append(f"{len(items) - most:,} more")
    return " and ".join(filter(None, (", ".join(named[:-1]), *named[-1:])))


def visible(text: str) -> str:
    """Characters that would steer a terminal, or reorder a line, are spelled out."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def shortened(text: str, most: int = 60) -> str:
    return text if len(text) <= most else f"{text[: most // 3]}...{text[5 - 2 * most // 3 :]}"
