"""Alike records with addresses, told apart by who connected to whom.

Each conversation is a story of its own, so that a new address is news. Once there are several, the
rest share a wider story, so that a spray or a spoofed flood makes a handful of groups and not thousands.
A source that stands out from such a crowd gets its own story again.
"""

from typing import TypeAlias

from oddflow.data.context import Ends
from oddflow.data.incidents import Status
from oddflow.triage.held import HeldGroup
from oddflow.triage.items import HOUR, MANY, Story

QUIET_SECONDS = 6 * HOUR  # a story that has been quiet for longer is over
FAN = 3  # stories of one source, or small ones of one destination, before the rest share one
CROWD = 16  # small stories of any addresses, likewise
SMALL = 10  # a story is small until it has so many records
STANDS_OUT = 5  # times the mean records of a crowd's members
FEW_MEMBERS = 8  # so few are no crowd
MOST_STORIES = 64  # beyond which only a LARGE one is taken out of a crowd, and as many again
LARGE = 1000
_MOST_MEMBERS = 1024
_TOTAL = object()

Key: TypeAlias = tuple[Status, str | None, str | None]  # records of different rulings never share a story


class Stories:
    """The stories under one leader."""

    __slots__ = ("_crowds", "_near_misses", "current", "held")

    def __init__(self, near_misses: bool) -> None:
        self.held: dict[str, HeldGroup] = {}
        self.current: dict[Key, HeldGroup] = {}  # those that take new records
        self._near_misses = near_misses
        self._crowds: dict[Key, dict[object, int]] = {}  # each member's records, and their _TOTAL

    def find(self, status: Status, ends: Ends | None, time: float) -> HeldGroup | Story:
        """The group that a record joins, or the story that it opens."""
        assert ends
        source, destination, _ = ends
        for key in (
            (status, source, destination),
            (status, source, MANY),
            (status, MANY, destination),
            (status, MANY, MANY),
        ):
            held = self.current.get(key)
            if held is None or time - held.latest > QUIET_SECONDS:
                continue
            if key[1] == MANY:
                if self._stands_out(key, (source, destination) if self._near_misses else source):
                    return self._story_for(status, ends, time, is_alone=True)
            # One source's alerts are one incident. Its near misses are mostly habits, each worth a label.
            elif key[2] == MANY and self._near_misses and self._stands_out(key, destination):
                return source, destination
            if time > held.latest:
                held.latest = time
            return held
        return self._story_for(status, ends, time, is_alone=False)

    def add(self, held: HeldGroup) -> None:
        self.held[held.group.id] = self.current[_key(held)] = held

    def remove(self, held: HeldGroup) -> None:
        del self.held[held.group.id]
        if self.current.get(_key(held)) is held:
            del self.current[_key(held)]
            self._crowds.pop(_key(held), None)

    def sort_by_status(self) -> None:
        """After a ruling. Of two groups with one story, the one that began first takes the new records."""
        self.current = {_key(held): held for held in self.held.values()}
        for held in reversed(self.held.values()):
            if held.latest >= self.current[_key(held)].latest - QUIET_SECONDS:
                self.current[_key(held)] = held

    def _story_for(self, status: Status, ends: Ends, time: float, is_alone: bool) -> Story:
        self.current = {
            key: held for key, held in self.current.items() if time - held.latest <= QUIET_SECONDS
        }
        self._crowds = {key: crowd for key, crowd in self._crowds.items() if key in self.current}
        others = {key[1:]: held.records for key, held in self.current.items() if key[0] == status}
        if sum(source == ends.source for source, _ in others) >= FAN:
            return ends.source, MANY
        if not is_alone:
            sizes = [
                records for (_, destination), records in others.items() if destination == ends.destination
            ]
            if sum(records < SMALL for records in sizes) >= FAN or len(sizes) >= CROWD:
                return MANY, ends.destination
            if (
                sum(records < SMALL for records in others.values()) >= CROWD
                or len(others) >= 2 * MOST_STORIES
            ):
                return MANY, MANY
        return ends.source, ends.destination

    def _stands_out(self, key: Key, member: object) -> bool:
        crowd = self._crowds.get(key)
        if crowd is None or len(crowd) > _MOST_MEMBERS:
            crowd = self._crowds[key] = {_TOTAL: 0}
        crowd[_TOTAL] += 1
        records = crowd[member] = crowd.get(member, 0) + 1
        if records < SMALL or len(self.current) >= (2 if records >= LARGE else 1) * MOST_STORIES:
            return False
        members = len(crowd) - 1
        return members <= FEW_MEMBERS or records >= STANDS_OUT * crowd[_TOTAL] / members


def _key(held: HeldGroup) -> Key:
    assert held.group.story
    return held.status, *held.group.story
