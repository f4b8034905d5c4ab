"""What DNS and TLS logs add: the name behind an address, and the domains that a host asks about."""

from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import islice
from typing import Any

import numpy as np

from oddflow.data.addresses import from_texts
from oddflow.data.arrays import Floats, Ints, kernel
from oddflow.data.keyed import Keys, Rows, Table, address_keys, key_of, text_key
from oddflow.data.times import DAY
from oddflow.events.flows import Flows, NameEvent

EARLY_SECONDS = 2  # a handshake, and a clock, may name a peer this long after its flow began
MOST_ADDRESSES = 16  # of one answer
MOST_TEXTS = 200_000
_LOCAL_SUFFIXES = (".arpa", ".local", ".lan", ".internal", ".home", ".localdomain", ".corp")
_BINDING = np.dtype([("key", "u8"), ("name", "u8"), ("domain", "u8"), ("time", "f8")])


@cache
def _suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList

    # A tunnel under a dynamic-DNS domain has a registered domain of its own, so private suffixes count.
    return PublicSuffixList(accept_unknown=False)


@lru_cache(maxsize=1 << 16)
def registered_domain(name: str) -> str | None:
    """The part of a name that someone bought. None for local names and reverse look-ups."""
    if name.endswith(_LOCAL_SUFFIXES):
        return None
    if name.endswith((".example", ".test")):  # reserved, and so on no list
        return ".".join(name.split(".")[-2:])
    domain: str | None = _suffixes().privatesuffix(name)
    return domain


class Recency(Table):
    """When each key was last seen, and optionally what it then stood for."""

    def __init__(self, capacity: int) -> None:
        super().__init__([("name", "u8"), ("domain", "u8"), ("time", "f8")], capacity)

    def make_room(self, count: int) -> None:
        if self.room < count:
            oldest = min(max(count, self.size // 4), self.size - 1)
            self.remove(np.argpartition(self.rows["time"], oldest)[: oldest + 1])

    def touch(self, keys: Keys, times: Floats) -> Floats:
        """When each key was seen before; minus infinity if never."""
        self.make_room(len(keys))
        before = np.empty(len(keys))
        _touch(self._rows, self.place(keys), times, before)
        return before


class NameBook:
    """Names take effect in the traffic's own time, whether they are read before their flows or with them."""

    def __init__(self, capacity: int) -> None:
        self.bindings = Recency(capacity)
        self.texts: dict[int, str] = {}
        self.waiting = np.empty(0, _BINDING)
        self._most_waiting = capacity // 2

    def remember(self, text: str) -> int:
        key = text_key(text)
        self.texts[key] = self.texts.pop(key, text)
        if len(self.texts) > MOST_TEXTS:
            self.texts = dict(islice(self.texts.items(), MOST_TEXTS // 4, None))
        return key

    def learn(self, events: Sequence[NameEvent]) -> None:
        named = [
            (event, domain)
            for event in events
            if event.addresses
            if (domain := registered_domain(event.name))
        ]
        keys = {text: self.remember(text) for event, domain in named for text in (event.name, domain)}
        rows = [
            (event.client, address, (0, keys[event.name], keys[domain], event.time))
            for event, domain in named
            for address in event.addresses[:MOST_ADDRESSES]
        ]
        if rows:
            clients, addresses, bindings = zip(*rows, strict=True)
            for_anyone, for_client = np.array(list(bindings), _BINDING), np.array(list(bindings), _BINDING)
            for_anyone["key"] = address_keys(from_texts(addresses))
            for_client["key"] = key_of(for_anyone["key"], address_keys(from_texts(clients)))
            waiting = np.concatenate([self.waiting, for_anyone, for_client])
            self.waiting = waiting[np.argsort(waiting["time"], kind="stable")]
        if len(self.waiting) > self._most_waiting:
            self._apply(len(self.waiting) - self._most_waiting, np.empty(0), np.empty((0, 2), np.uint64))

    def look_up(self, flows: Flows, sources: Keys, destinations: Keys) -> Keys:
        """For each flow, the keys of its destination's name and registered domain, or zeros."""
        if not (self.bindings.size or len(self.waiting)):
            return np.zeros((len(flows), 2), np.uint64)
        due = int(np.searchsorted(self.waiting["time"], flows.start.max() + EARLY_SECONDS, side="right"))
        return self._apply(due, flows.start, np.stack([key_of(destinations, sources), destinations], axis=1))

    def _apply(self, count: int, starts: Floats, wanted: Keys) -> Keys:
        due, self.waiting = self.waiting[:count], self.waiting[count:]
        surplus = max(len(due) - self._most_waiting, 0)
        due, table = due[surplus:], self.bindings
        table.make_room(len(due))
        due_at = table.place(due["key"])
        found = np.zeros((len(starts), 2), np.uint64)
        _resolve(table.rows, due, due_at, starts, table.locate(wanted.ravel()).reshape(-1, 2), found)
        return found


@kernel
def _touch(rows: Rows, at: Ints, times: Floats, before: Floats) -> None:
    for index, time in enumerate(times):
        row = rows[at[index]]
        before[index] = row.time if row.time else -np.inf
        row.time = max(row.time, time, 1e-9)


@kernel
def _resolve(rows: Rows, due: Rows, due_at: Ints, starts: Floats, wanted_at: Ints, found: Keys) -> None:
    """The client's own look-up counts first, and then anyone's from the last day."""
    done = 0
    for index in range(len(starts) + 1):
        until = starts[index] + EARLY_SECONDS if index < len(starts) else np.inf
        while done < len(due) and due[done].time <= until:
            row, binding = rows[due_at[done]], due[done]
            row.name, row.domain, row.time = binding.name, binding.domain, binding.time
            done += 1
        for choice in range(2 if index < len(starts) else 0):
            if wanted_at[index, choice] >= 0:
                row = rows[wanted_at[index, choice]]
                if row.name and (choice == 0 or until - row.time < DAY):
                    found[index, 0], found[index, 1] = row.name, row.domain
                    break
