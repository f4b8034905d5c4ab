"""Flows that are stored with their features, since the events that those were derived from may be gone."""

import zlib
from typing import NamedTuple, Self

import numpy as np

from oddflow.data.arrays import Floats
from oddflow.data.kdd import LOGS
from oddflow.events.events import Events
from oddflow.events.flows import Flows
from oddflow.store.notes import Notes


class SavedSample(NamedTuple):
    flows: bytes
    numbers: bytes

    @classmethod
    def of(cls, flows: Flows, numbers: Floats) -> Self:
        from oddflow.events import arrow

        return cls(
            zlib.compress(arrow.to_bytes(Events(flows)), 1),
            zlib.compress(numbers.astype(np.float32).tobytes(), 1),
        )

    def read(self) -> tuple[Flows, Floats]:
        from oddflow.events import arrow

        numbers = np.frombuffer(zlib.decompress(self.numbers), np.float32).reshape(-1, len(LOGS.numeric))
        return arrow.from_bytes(zlib.decompress(self.flows))[Flows], numbers.astype(np.float64)


ATTACK_SAMPLES = Notes("attack samples", dict[str, SavedSample])  # of each incident that was ruled an attack
EARLIER_SAMPLE = Notes("earlier sample", SavedSample)  # of the week before an upgrade from release 0.2.0
