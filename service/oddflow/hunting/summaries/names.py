"""What DNS and TLS logs add: the name behind an address, and the domains that a host asks about."""

from functools import cache, lru_cache
from itertools import chain, compress, islice
from typing import Any

import numpy as np

from oddflow.data.addresses import from_texts
from oddflow.data.arrays import Column, Floats, Ints, kernel
from oddflow.data.keyed import Keys, Rows, address_keys, key_of, text_key
from oddflow.data.times import DAY
from oddflow.events.flows import Flows
from oddflow.events.protocols.base import EARLY_SECONDS, ProtocolEvents
from oddflow.events.table import NAME
from oddflow.hunting.summaries.recency import Recency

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


class NameBook:
    """Names take effect in the traffic's own time, whether they are read before their flows or with them."""

    def __init__(self, capacity: int) -> None:
        self.bindings = Recency(capacity, [("name", "u8"), ("domain", "u8")])
        self.texts: dict[int, str] = {}
        self.waiting = np.empty(0, _BINDING)
        self._most_waiting = capacity // 2

    def remember(self, text: str) -> int:
        key = text_key(text)
        self.texts[key] = self.texts.pop(key, text)
        if len(self.texts) > MOST_TEXTS:
            self.texts = dict(islice(self.texts.items(), MOST_TEXTS // 4, None))
        return key

    def learn(self, events: ProtocolEvents) -> None:
        if not (namings := events.namings()):
            return
        names, answers = (column.tolist() for column in namings)
        keys = {
            name: (self.remember(name), self.remember(domain))
            for name in dict.fromkeys(compress(names, answers))
            if (domain := registered_domain(name))
        }
        answers = [
            some[:MOST_ADDRESSES] if name in keys else () for name, some in zip(names, answers, strict=True)
        ]
        rows = np.arange(len(names)).repeat(list(map(len, answers)))
        for_anyone = np.zeros(len(rows), _BINDING)
        for_anyone["key"], for_anyone["time"] = address_keys(from_texts(chain(*answers))), events.start[rows]
        for_anyone["name"], for_anyone["domain"] = (
            np.array([keys[names[row]] for row in rows.tolist()], np.uint64).reshape(-1, 2).T
        )
        for_client = for_anyone.copy()
        for_client["key"] = key_of(for_anyone["key"], address_keys(events.src_ip[rows]))
        waiting = np.concatenate([self.waiting, for_anyone, for_client])
        self.waiting = waiting[np.argsort(waiting["time"], kind="stable")]
        if len(self.waiting) > self._most_waiting:
            self._apply(len(self.waiting) - self._most_waiting, np.empty(0), np.empty((0, 2), np.uint64))

    def texts_of(self, keys: Keys) -> Column:
        distinct, at = np.unique(keys, return_inverse=True)
        return NAME.column([self.texts.get(key, "") for key in distinct.tolist()])[at]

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
