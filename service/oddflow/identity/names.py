"""The name behind a peer: from the connection itself, and else from its client's own DNS answers."""

from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from oddflow.data.addresses import from_packed, pack
from oddflow.data.arrays import Column, Floats, Ints, Mask
from oddflow.data.keyed import Keys, Rows, address_keys, key_of, text_key
from oddflow.data.recency import Memory, Recency
from oddflow.events.protocols.base import EARLY_SECONDS
from oddflow.events.protocols.dns import Dns
from oddflow.events.protocols.http import Http
from oddflow.events.protocols.tls import Certificates, Tls
from oddflow.events.table import NAME, EventTable, mapped
from oddflow.identity.lists import domain_of
from oddflow.identity.peers import KNOWN, standing_of

MOST_ADDRESSES = 16  # of one answer
MOST_TEXTS = 200_000
RELAYED_WITHIN = 10  # seconds
PORT_REUSED_AFTER = 60
TO_RESOLVE, TO_FETCH = range(2)  # errands

_NAME = [("name", "u8"), ("domain", "u8"), ("standing", "u1")]


class Naming(NamedTuple):
    """For each event. Names and domains are keys, and 0 where there is none."""

    name: Keys
    domain: Keys
    standing: Ints
    onward_port: Ints  # if it goes through a proxy
    is_looked_up: Mask  # DNS gave its address for its domain; or with no name, the address has had any


class NameBook:
    """Names take effect in the traffic's own time, whether they are read before their flows or with them."""

    def __init__(self, capacity: int) -> None:
        self.answers = Memory(capacity, _NAME)  # by address: alone, with a client, and with a domain
        self.connections = Memory(capacity, [*_NAME, ("onward_port", "u2")])
        self.errands = Memory(capacity // 4)  # by resolver or proxy, and the domain that it was asked for
        self.certificates = Recency(capacity // 8, [("subject", "u8"), ("issuer", "u8")])
        self.texts: dict[int, str] = {}

    def remember(self, text: str) -> int:
        key = _key_of_text(text)
        self.texts[key] = self.texts.pop(key, text)
        if len(self.texts) > MOST_TEXTS:
            self.texts = dict(islice(self.texts.items(), MOST_TEXTS // 4, None))
        return key

    def keys_of(self, texts: Column) -> Keys:
        return mapped(self.remember, texts, np.uint64)

    def texts_of(self, keys: Keys) -> Column:
        texts, is_text = np.full(len(keys), "", object), keys > 0
        distinct, at = np.unique(keys[is_text], return_inverse=True)
        texts[is_text] = NAME.column([self.texts.get(key, "") for key in distinct.tolist()])[at]
        return texts

    def read(self, names: Column) -> Rows:
        """A local name, or an address, is none."""
        return mapped(self._read, names, _NAME)

    def note_answers(self, queries: Dns, names: Rows, clients: Keys) -> None:
        answers = [some[:MOST_ADDRESSES] for some in queries.answers.tolist()]
        rows = np.arange(len(queries)).repeat(list(map(len, answers)))
        packed = mapped(pack, np.fromiter(chain.from_iterable(answers), object, len(rows)), "V16")
        is_named = names["name"][rows] > 0
        addresses, rows = address_keys(from_packed([packed[is_named].tobytes()])), rows[is_named]
        times, values = queries.start[rows] - EARLY_SECONDS, {field: names[field][rows] for field, _ in _NAME}
        for keys in (addresses, key_of(addresses, clients[rows]), key_of(addresses, values["domain"], 0)):
            self.answers.note(keys, times, **values)

    def note_connections(self, events: Tls | Http, names: Rows) -> None:
        """A handshake through a proxy comes after its request, which has said all."""
        ports, times = events.onward_port if isinstance(events, Http) else 0, events.start - EARLY_SECONDS
        keys, is_news = _connection_keys(events), names["name"] > 0
        if isinstance(events, Tls) and self.connections:
            is_news &= self.connections.recall(keys, events.start)["onward_port"] == 0
        values = {field: names[field][is_news] for field, _ in _NAME}
        onward = np.broadcast_to(ports, len(events))[is_news]
        self.connections.note(keys[is_news], times[is_news], **values, onward_port=onward)
        self.answers.note(address_keys(events.dst_ip[is_news]), times[is_news], **values)

    def note_errands(self, errand: int, servers: Keys, domains: Keys, times: Floats) -> None:
        self.errands.note(key_of(servers, domains, errand), times - EARLY_SECONDS)

    def note_certificates(self, events: Certificates) -> None:
        for piece in events.pieces(len(self.certificates.column("key")) // 2):
            self.certificates.touch(keys := mapped(text_key, piece.certificate, np.uint64), piece.start)
            at, rows = self.certificates.locate(keys), self.certificates.rows
            rows["subject"][at], rows["issuer"][at] = self.keys_of(piece.subject), self.keys_of(piece.issuer)

    def commit(self) -> None:
        for memory in (self.answers, self.connections, self.errands):
            memory.commit()

    def with_certificates(self, handshakes: Tls) -> Tls:
        if not self.certificates.size:
            return handshakes
        found = self.certificates.find(mapped(text_key, handshakes.certificate, np.uint64))
        known = {
            field: np.where(found["key"] > 0, self.texts_of(found[field]), getattr(handshakes, field))
            for field in ("subject", "issuer")
        }
        return Tls(**handshakes.columns() | known)

    def look_up(self, events: EventTable, clients: Keys, own: Rows | None = None) -> Naming:
        """`own` are the names that the events carry themselves."""
        count, starts = len(events), events.start
        if not (self.answers or self.connections):
            nothing = np.zeros(count, np.uint64)
            return Naming(
                nothing, nothing, np.zeros(count, np.uint8), np.zeros(count, np.uint16), np.zeros(count, bool)
            )
        addresses, found = (
            address_keys(events.dst_ip),
            self.connections.recall(_connection_keys(events), starts),
        )
        is_stated = found["name"] > 0
        if events.kind == "flow":
            is_stated &= found["time"] > starts - PORT_REUSED_AFTER
        answered = self.answers.recall(key_of(addresses, clients), starts)
        name, domain, standing = (np.where(is_stated, found[field], answered[field]) for field, _ in _NAME)
        if own is not None:
            name, domain, standing = (
                np.where(own["name"] > 0, own[field], other)
                for (field, _), other in zip(_NAME, (name, domain, standing), strict=True)
            )
        vouching = self.answers.recall(np.where(name > 0, key_of(addresses, domain, 0), addresses), starts)
        # Nameless, it is judged by the good name of whatever else is at its address, but never called so.
        standing = np.where(name > 0, standing, vouching["standing"] * (vouching["standing"] >= KNOWN))
        return Naming(name, domain, standing, found["onward_port"] * is_stated, vouching["key"] > 0)

    def are_errands(self, errand: int, hosts: Keys, domains: Keys, times: Floats) -> Mask:
        """Whether each host had just been sent on that errand to that domain."""
        if not self.errands:
            return np.zeros(len(hosts), bool)
        asked = self.errands.recall(key_of(hosts, domains, errand), times)
        return np.asarray((asked["key"] > 0) & (asked["time"] > times - RELAYED_WITHIN))

    def _read(self, name: str) -> tuple[int, int, int]:
        if not (domain := domain_of(name)):
            return 0, 0, 0
        return self.remember(name), self.remember(domain), standing_of(name)


@lru_cache(maxsize=1 << 16)
def _key_of_text(text: str) -> int:
    return text_key(text) if text else 0


def _connection_keys(events: EventTable) -> Keys:
    ports = events.src_port.astype(np.uint64) << 16 | events.dst_port
    return key_of(address_keys(events.src_ip), *events.dst_ip.T, ports)
