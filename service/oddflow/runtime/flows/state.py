"""All that is remembered of the flows so far. It follows from the journal alone. One thread at a time."""

import zlib
from functools import partial
from typing import NamedTuple

import msgspec

from oddflow.data.batch import Batch
from oddflow.features.derive import Deriver
from oddflow.hunting.hunter import Hunter
from oddflow.runtime.flows.delivery import Delivery
from oddflow.runtime.learning.sample import TrafficSample
from oddflow.runtime.settings import Settings


class _Saved(NamedTuple):
    hunter: bytes
    windows: bytes  # compressed, as is the sample
    sample: bytes


class FlowState:
    def __init__(self, settings: Settings, saved: bytes = b"") -> None:
        self.hunter = Hunter(settings.home, settings.incidents_per_day, settings.partition or (0, 1))
        self.sample, self._deriver = TrafficSample(), Deriver()
        if saved:
            hunter, windows, sample = msgspec.msgpack.decode(saved, type=_Saved)
            self.hunter.restore(hunter)
            self._deriver.restore(zlib.decompress(windows))
            self.sample.restore(zlib.decompress(sample))

    def take(self, delivery: Delivery, to_score: bool, to_sample: bool) -> Batch | None:
        """Returns the flows as records, if they are to be scored. Those are always sampled."""
        self.hunter.observe(flows := delivery.flows, names=delivery.names)
        if len(flows) and to_score:
            batch = self._deriver.derive(flows)
            self.sample.add(flows, batch.numbers.__getitem__)
            return batch
        if len(flows) and to_sample:
            self.sample.add(flows, partial(self._deriver.numbers, flows))
        return None

    def to_bytes(self) -> bytes:
        windows, sample = (zlib.compress(each.to_bytes(), 1) for each in (self._deriver, self.sample))
        return msgspec.msgpack.encode(_Saved(self.hunter.to_bytes(), windows, sample))


def sample_in(saved: bytes) -> TrafficSample:
    sample = TrafficSample()
    if saved:
        sample.restore(zlib.decompress(msgspec.msgpack.decode(saved, type=_Saved).sample))
    return sample
