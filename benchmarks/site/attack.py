"""A planted attack: its log rows, and what an incident must name to have found it."""

import string
from dataclasses import dataclass, field

import numpy as np

from oddflow.data import addresses
from oddflow.events.flows import Flows
from oddflow.events.protocols.dns import Query
from oddflow.events.table import EventTable


@dataclass(frozen=True)
class Attack:
    name: str
    kind: str  # the behaviour that describes it best
    host: str  # the home address that it is about
    flows: Flows = field(repr=False)
    settings: dict = field(default_factory=dict)  # the generator's parameters
    names: list[Query] = field(default_factory=list, repr=False)
    events: list[EventTable] = field(default_factory=list, repr=False)  # of other protocols than DNS

    @property
    def peers(self):
        return {*addresses.to_texts(self.flows.src_ip), *addresses.to_texts(self.flows.dst_ip)} - {self.host}

    @property
    def ports(self):
        return set(self.flows.dst_port.tolist())

    @property
    def ids(self):
        return {each.decode() for each in self.flows.id.tolist()}


def random_texts(rng, count, length, alphabet=string.ascii_letters + string.digits):
    letters = np.frombuffer(alphabet.encode(), "S1")
    return np.ascontiguousarray(rng.choice(letters, (count, length))).view(f"S{length}").ravel()


def zeek_ids(rng, count):
    return np.char.add(b"C", random_texts(rng, count, 17))
