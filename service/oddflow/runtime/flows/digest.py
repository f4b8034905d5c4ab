"""All that is remembered of the flows so far. It follows from the journal alone. One thread at a time."""

import zlib
from typing import NamedTuple

import msgspec

from oddflow.data.batch import Batch
from oddflow.features.derive import Deriver
from oddflow.hunting.hunter import Hunter
from oddflow.runtime.flows.delivery import Delivery
from oddflow.runtime.learning.sample import TrafficSample
from oddflow.runtime.settings import Settings


class _Saved(NamedTuple):
    """Each is compressed."""

    hunter: bytes
    windows: bytes
    sample: bytes


class Digest:
    def __init__(self, settings: Settings, saved: bytes = b"") -> None:
        self.hunter = Hunter(settings.home, settings.incidents_per_day, settings.partition or (0, 1))
        self.sample, self._deriver = TrafficSample(), Deriver()
        if saved:
            hunter, windows, sample = map(zlib.decompress, msgspec.msgpack.decode(saved, type=_Saved))
            self.hunter.restore(hunter)
            self._deriver.restore(windows)
            self.sample.restore(sample)

    def take(self, delivery: Delivery, with_features: bool) -> Batch | None:
        """Returns the flows as records, if their features are wanted."""
        self.hunter.observe(delivery.flows, names=delivery.names)
        if not with_features or not len(flows := delivery.own_flows):
            return None
        batch = self._deriver.derive(flows)
        self.sample.add(flows, batch.numbers)
        return batch

    def to_bytes(self) -> bytes:
        parts = (zlib.compress(holder.to_bytes(), 1) for holder in (self.hunter, self._deriver, self.sample))
        return msgspec.msgpack.encode(_Saved(*parts))


def sample_in(saved: bytes) -> TrafficSample:
    sample = TrafficSample()
    if saved:
        sample.restore(zlib.decompress(msgspec.msgpack.decode(saved, type=_Saved).sample))
    return sample
