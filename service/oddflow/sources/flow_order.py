"""What finished logs hold, as one stream of flows: stitched, in start order, and each once."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from oddflow.data import addresses
from oddflow.data.arrays import Mask
from oddflow.events.flows import Flows
from oddflow.events.halves import Halves
from oddflow.events.stitching import Stitcher
from oddflow.sources.ordering import StartOrder
from oddflow.sources.sensors.collector import Gathered

FLOW_ROWS = 1 << 16  # at most, in one piece
NO_CONNECTIONS = "found no connections; they are in Zeek's conn.log and in Suricata's flow events"
SAME_MOMENT = 0.0011  # seconds; a copy in JSON may keep only milliseconds


class FlowOrder:
    """Add everything, then iterate once."""

    def __init__(self, may_hold_copies: bool = False) -> None:
        self.is_empty = True
        self.skipped: Counter[str] = Counter()
        self._may_hold_copies = may_hold_copies
        self._flows: StartOrder[Flows] = StartOrder()
        self._halves: StartOrder[Halves] = StartOrder()

    def add(self, gathered: Gathered) -> None:
        self.is_empty &= not (gathered.flows or gathered.halves)
        self._flows.add(*gathered.flows)
        self._halves.add(*gathered.halves)

    def __iter__(self) -> Iterator[Flows]:
        stitcher = Stitcher(self.skipped)
        for halves in self._halves:
            self._flows.add(*map(stitcher.add_sorted, halves.pieces(FLOW_ROWS)))
        self._flows.add(stitcher.flush())
        pieces = (piece for part in self._flows for piece in part.pieces(FLOW_ROWS))
        yield from self._without_copies(pieces) if self._may_hold_copies else pieces

    def _without_copies(self, parts: Iterator[Flows]) -> Iterator[Flows]:
        recent = Flows.of([])
        for part in parts:
            flows = Flows.joined([recent, part])
            is_copy = _is_copy(flows)[len(recent) :]
            recent = flows[int(np.searchsorted(flows.start, flows.start[-1] - SAME_MOMENT)) :][-FLOW_ROWS:]
            if is_copy.any():
                self.skipped["second copies of connections"] += int(is_copy.sum())
                part = part[~is_copy]
            if len(part):
                yield part


def _is_copy(flows: Flows) -> Mask:
    """A copy has the ends and the start of an earlier flow, and its id, no id or another sensor."""
    is_close = np.diff(flows.start) <= SAME_MOMENT
    rows = np.flatnonzero(np.append(is_close, False) | np.append(False, is_close))
    keys = addresses.conversation_keys(
        flows.src_ip[rows], flows.src_port[rows], flows.dst_ip[rows], flows.dst_port[rows]
    )
    order = np.argsort(keys := keys + flows.protocol[rows], kind="stable")
    is_same = keys[order[1:]] == keys[order[:-1]]
    earlier, later = rows[order[:-1][is_same]], rows[order[1:][is_same]]
    is_alike = (flows.id[earlier] == flows.id[later]) | (flows.sensor[earlier] != flows.sensor[later])
    is_alike |= (flows.id[earlier] == b"") | (flows.id[later] == b"")
    is_copy = np.zeros(len(flows), bool)
    is_copy[later[is_alike & (flows.start[later] - flows.start[earlier] <= SAME_MOMENT)]] = True
    return is_copy
