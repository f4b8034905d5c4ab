"""Peers that were ruled attacks as indicators, and the search of the kept events for any new indicator."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from oddflow.data.logging import log
from oddflow.hunting.watchlist import SEARCHED, WATCHED
from oddflow.identity.indicators import Feed, Indicators
from oddflow.identity.peers import DYNAMIC, UNNAMED
from oddflow.pipeline.pipeline import Pipeline
from oddflow.store.event_files import EventFile, EventFolder
from oddflow.triage.labels import Label

STEP_SECONDS = 0.2  # after which new events have their turn
UNSEARCHED = "kept events that could not be read when a new indicator was looked up"


def ruled_indicators(labels: Sequence[Label], machines: Mapping[str, set[str]]) -> Indicators:
    """`machines` are those whose incidents each label rules. People know of them already."""
    by_peer: dict[str, list[Label]] = {}
    for label in labels:
        for peer in label.indicators:
            by_peer.setdefault(peer, []).append(label)

    def feeds() -> Iterator[Feed]:
        for peer, some in by_peer.items():
            feed = Feed.of(peer, f"from incident {some[-1].incident}, which was ruled an attack", [peer])
            yield feed._replace(
                spared={machine for each in some for machine in machines.get(each.id, ())},
                best_standing=UNNAMED if all(each.names for each in some) else DYNAMIC,
            )

    return Indicators(list(feeds()))


class LookBack:
    """Through files that hold every event judged so far. None may be merged or removed until it is done."""

    def __init__(self, pipeline: Pipeline, folder: EventFolder, files: Sequence[EventFile]) -> None:
        self._pipeline, self._folder, self._watchlist = pipeline, folder, pipeline.rules.watchlist
        self._files, self.feed_ids = (
            [each for each in files if each.kind in WATCHED],
            self._watchlist.feed_ids,
        )
        self._known = frozenset(self._watchlist.sighted)  # the pairs that have been followed all along

    def step(self, failed: Counter[str]) -> bool:
        """The newest first. It blocks, and returns whether it is done."""
        started = time.monotonic()
        while self._files and time.monotonic() < started + STEP_SECONDS:
            try:
                self._search(file := self._files.pop())
            except ConnectionError:  # it goes on when the store is back
                self._files.append(file)
                break
            except OSError as error:
                log.error("kept events could not be searched for a new indicator", cause=str(error))
                failed[UNSEARCHED] += file.rows
        if not self._files:
            self._watchlist.looked_up = self.feed_ids
        return not self._files

    def _search(self, file: EventFile) -> None:
        with self._folder.reading(file) as kept:
            hits = self._watchlist.hits(file.kind, kept.columns(None, SEARCHED), self._pipeline.rules.home)
            if rows := sorted(hits):
                by_place = {at: hits[row] for at, row in enumerate(rows)}
                self._pipeline.hunter.add_hits(file.kind, kept.columns(np.array(rows)), by_place, self._known)
