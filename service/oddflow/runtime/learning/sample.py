"""A random sample of the last week's kept flows, with their features, sorted by what is known of them."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple, Self

import msgspec
import numpy as np

from oddflow.data import addresses
from oddflow.data.arrays import Floats, Ints, Mask
from oddflow.data.batch import Batch
from oddflow.data.errors import OddflowError
from oddflow.data.examples import under
from oddflow.data.incidents import Incident
from oddflow.data.kdd import LOGS
from oddflow.data.records import to_json
from oddflow.data.schema import Schema
from oddflow.data.times import DAY
from oddflow.data.truth import ATTACK
from oddflow.engine import Policy
from oddflow.events.arrow import from_arrow
from oddflow.events.flows import Flows
from oddflow.events.traces import Trace
from oddflow.features.derive import Deriver, records_of
from oddflow.model.bundle import Bundle
from oddflow.model.comparison import Comparison, compare
from oddflow.runtime.learning.schedule import MOST_ROWS
from oddflow.store.event_files import EventFile, EventFolder, files_where, traces_in
from oddflow.store.samples import ATTACK_SAMPLES, EARLIER_SAMPLE, SavedSample
from oddflow.store.search import Search
from oddflow.store.store import Store, stored_labels
from oddflow.store.tables import event_files
from oddflow.triage.labels import Label, in_force

WEEK = 7 * DAY
MOST_READ = 4_000_000  # beyond which only some of the files are read, spread over the time
_SPARE = 3  # times as many are drawn at first, in case most flows are those of incidents
MOST_ATTACKS, MOST_OF_AN_ATTACK = 100, 100


class Derived(NamedTuple):
    flows: Flows
    numbers: Floats  # the features, from the windows as they stood when each flow came

    @classmethod
    def joined(cls, parts: Sequence["Derived"]) -> Self:
        numbers = np.concatenate([np.empty((0, len(LOGS.numeric))), *(part.numbers for part in parts)])
        return cls(Flows.joined([part.flows for part in parts]), numbers)

    def take(self, rows: Ints | Mask | slice) -> "Derived":
        return Derived(self.flows[rows], self.numbers[rows])

    def batch(self) -> Batch:
        return records_of(*self)


class Drawn(NamedTuple):
    ordinary: Derived  # in start order
    attacks: dict[str, Derived]  # some flows of each incident that was ruled an attack


Suspects = list[tuple[Incident, list[Trace]]]
Part = tuple[Derived, Mapping[str, Ints]]  # flows, and the rows among them that are behind each suspect


class Material(msgspec.Struct):
    """What a sample is drawn from. It can be sent to another process."""

    folder: str
    files: list[EventFile]
    since: float
    until: float
    suspects: bytes  # JSON: the incidents whose flows must not be learnt, with their traces
    labels: bytes  # JSON
    attacks: dict[str, SavedSample]
    earlier: SavedSample | None

    @classmethod
    def stored(cls, store: Store, folder: EventFolder, latest: float, seconds: float = WEEK) -> Self:
        """Of the time before the site's clock, so that flows with a wrong date stay out. It blocks."""
        since, suspects, labels = (
            latest - seconds,
            Search(store.database).suspects(),
            stored_labels(store.database),
        )
        file = event_files.c
        with store.database.transaction() as connection:
            files = files_where(
                connection, file.kind == "flow", ~file.is_pinned, file.last >= since, file.first <= latest
            )
            attacks, earlier = ATTACK_SAMPLES.get(connection, "") or {}, EARLIER_SAMPLE.get(connection, "")
        return cls(
            folder.location, files, since, latest, to_json(suspects), to_json(labels), attacks, earlier
        )

    def draw(self, seed: int, most_read: int = MOST_READ) -> Drawn:
        suspects = msgspec.json.decode(self.suspects, type=Suspects)
        ruled = sorted(
            (each for each, _ in suspects if each.status == "attack"), key=lambda each: each.last_seen
        )
        of_attacks: dict[str, list[Derived]] = {each.id: [] for each in ruled[-MOST_ATTACKS:]}
        chance, ordinary = np.random.default_rng(seed), []
        for derived, behind in chain(self._earlier(suspects), self._kept(suspects, chance, most_read)):
            flows = derived.flows
            is_fit = (flows.truth != ATTACK) & (flows.start >= self.since) & (flows.start <= self.until)
            for incident, rows in behind.items():
                is_fit[rows] = False
                of_attacks.get(incident, []).append(derived.take(rows[:MOST_OF_AN_ATTACK]))
            ordinary.append(derived.take(is_fit))
        whole = Derived.joined(ordinary)
        chosen = chance.permutation(len(whole.flows))[:MOST_ROWS]
        attacks = {
            incident: Derived(*self.attacks[incident].read()) for incident in of_attacks.keys() & self.attacks
        }
        attacks |= {
            key: Derived.joined(parts).take(slice(MOST_OF_AN_ATTACK))
            for key, parts in of_attacks.items()
            if parts
        }
        return Drawn(whole.take(chosen[np.argsort(whole.flows.start[chosen], kind="stable")]), attacks)

    def attack_records(self, traffic: Drawn, schema: Schema) -> dict[str, Batch]:
        """By incident or label: the flows of a ruled attack, or else the label's example."""
        found = {}
        for label in in_force(msgspec.json.decode(self.labels, type=list[Label]), time.time()):
            example = under(schema, label.example) if label.label == "attack" and label.example else None
            if example and not example.synthetic and schema.accepts(example.source):
                found[label.incident or label.id] = Batch.of([example])
        return found | {key: each.batch() for key, each in traffic.attacks.items() if schema.accepts("zeek")}

    def compare(self, old: Bundle, new: Bundle, policy: Policy) -> Comparison:
        if not old.schema.has_columns_of(new.schema) or not old.accepts(new.provenance.source):
            raise OddflowError(f"{old.id} and {new.id} were trained on different kinds of record")
        traffic = self.draw(0, MOST_READ // 8) if new.accepts("zeek") else Drawn(Derived.joined([]), {})
        attacks = self.attack_records(traffic, new.schema)
        return compare(old, new, traffic.ordinary.batch(), attacks, policy.budget, policy.detector)

    def _kept(self, suspects: Suspects, chance: np.random.Generator, most_read: int) -> Iterator[Part]:
        """All flows pass through the windows. One rate holds for all, as a budget is a share of all flows."""
        files = self.files[:: math.ceil(sum(each.rows for each in self.files) / most_read) or 1]
        rate = _SPARE * MOST_ROWS / max(sum(each.rows for each in files), 1)
        folder, deriver, traces = (
            EventFolder(self.folder),
            Deriver(),
            {each.id: some for each, some in suspects},
        )
        for file in files:
            with suppress(OSError), folder.reading(file) as columns:
                flows, behind = from_arrow(Flows, columns.rows()), columns.behind(traces_in(file, traces))
                is_wanted = chance.random(len(flows)) < rate
                for rows in behind.values():
                    is_wanted[rows] = False
                is_wanted[[row for rows in behind.values() for row in rows[:MOST_OF_AN_ATTACK]]] = True
                order = np.argsort(flows.start, kind="stable")
                wanted = order[is_wanted[order]]
                derived = Derived(flows[wanted], deriver.numbers(flows[order], is_wanted[order]))
                yield derived, {key: np.flatnonzero(np.isin(wanted, rows)) for key, rows in behind.items()}
            if problem := folder.breaker.problem:
                raise OddflowError(f"the kept flows cannot be read: {problem}")

    def _earlier(self, suspects: Suspects) -> Iterator[Part]:
        """These flows have no traits to go by, so an incident stands for its host's flows with its peers."""
        if self.earlier:
            flows, behind = (derived := Derived(*self.earlier.read())).flows, {}
            for each, _ in suspects:
                found = (flows.start >= each.first_seen.timestamp() - 1) & (
                    flows.start <= each.last_seen.timestamp() + 1
                )
                is_listed = each.peer_count <= len(each.peers) and all(map(addresses.is_address, each.peers))
                for side in ([str(each.host)], each.peers if is_listed else []):
                    found &= (
                        addresses.among(flows.src_ip, side) | addresses.among(flows.dst_ip, side)
                        if side
                        else True
                    )
                if found.any():
                    behind[each.id] = np.flatnonzero(found)
            yield derived, behind
