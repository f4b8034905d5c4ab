"""Which labels are in force."""

import time
from collections.abc import Iterable

import msgspec

from oddflow.data.records import Record
from oddflow.triage.items import Label


def in_force(labels: Iterable[Label], now: float) -> list[Label]:
    """Newest first. A later ruling on the same incident and scope replaces an earlier one.

    One that has lapsed still does, or an older "normal" would take its place.
    """
    kept, ruled = [], set[object]()
    for label in sorted(labels, key=lambda label: label.created, reverse=True):
        if label.undone is None and (label.expires is None or now < label.expires):
            if label.lapsed is None and (label.incident, label.scope) not in ruled:
                kept.append(label)
            ruled.update((incident, label.scope) for incident in label.incidents)
    return kept


def training_examples(labels: Iterable[Label]) -> list[Record]:
    """A bundle knows neither blocks nor time, so it takes only unconditional labels on real records.

    Audit labels stay out too: a model that had learnt them could not be measured by them.
    """
    return [
        msgspec.structs.replace(label.example, label=label.label)
        for label in in_force(labels, time.time())
        if label.example is not None
        and not (label.scope or label.expires or label.is_synthetic or label.draw)
    ]
