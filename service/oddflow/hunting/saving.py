"""A hunter's state as bytes: its tables as they lie in memory, and the rest in MessagePack."""

import zlib
from collections import Counter

import msgspec
import numpy as np

from oddflow.data.errors import OddflowError
from oddflow.hunting.budget import Calendar
from oddflow.hunting.summaries.site import Site
from oddflow.hunting.tracking import Stories, Story

FORMAT = 1  # raise it, and read the earlier one, whenever a table's fields or keys change


class Progress(msgspec.Struct):
    """Where a hunter stands in its stream."""

    flows: int = 0
    round: int = -1
    tidied: int = -1  # the round in which old stories were last forgotten
    changed: set[str] = set()  # stories that `changes` has yet to tell
    calendar: Calendar = msgspec.field(default_factory=Calendar)


class _Saved(msgspec.Struct):
    format: int
    progress: Progress
    dropped: dict[str, int]
    stories: list[Story]
    clock: tuple[float, float]
    tables: dict[str, bytes]
    samples: bytes
    names: list[str]
    waiting: bytes


def save(site: Site, stories: Stories, progress: Progress, dropped: Counter[str]) -> bytes:
    saved = _Saved(
        FORMAT,
        progress,
        dict(dropped),
        list(stories.by_id.values()),
        (site.latest, site.history),
        {name: zlib.compress(table.to_bytes(), 1) for name, table in site.tables.items()},
        zlib.compress(site.samples.to_bytes(), 1),
        list(site.names.texts.values()),
        site.names.waiting.tobytes(),
    )
    return msgspec.msgpack.encode(saved)


def restore(content: bytes, site: Site) -> tuple[Stories, Progress, Counter[str]]:
    try:
        saved = msgspec.msgpack.decode(content, type=_Saved)
        if saved.format != FORMAT:
            raise ValueError(f"format {saved.format} is not {FORMAT}")
        for name, table in site.tables.items():
            table.restore(zlib.decompress(saved.tables[name]))
        site.samples.restore(zlib.decompress(saved.samples))
        site.names.waiting = np.frombuffer(saved.waiting, site.names.waiting.dtype).copy()
    except (msgspec.DecodeError, KeyError, ValueError, zlib.error) as error:
        raise OddflowError(f"the saved host summaries cannot be read: {error}") from None
    site.latest, site.history = saved.clock
    for text in saved.names:
        site.names.remember(text)
    return Stories(saved.stories), saved.progress, Counter(saved.dropped)
