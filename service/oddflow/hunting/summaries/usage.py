"""What the site as a whole uses: since when, and how many of its hosts."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from oddflow.data.addresses import Addresses, is_ipv4
from oddflow.data.arrays import Column, Floats, Ints, Mask, kernel
from oddflow.data.keyed import Keys, Rows, Table, key_of
from oddflow.data.recency import Recency
from oddflow.data.times import DAY, HOUR
from oddflow.events.flows import Flows
from oddflow.events.home import INBOUND
from oddflow.hunting.summaries.signs import bit_of, count_of

# What a conversation uses. Those that begin with OWN are counted for its host alone.
KINDS = 10
PEER, NETWORK, WIDE_NETWORK, _PORT, SERVICE, OWN_PORT, OWN_PEER, _NAME, _DOMAIN, _NAMING = range(KINDS)

# What came to the site in the last half day is new, and after a day it is not.
NEW_FOR, SETTLED_AFTER = 12 * HOUR, 24 * HOUR
# With less history, "never seen before" means less.
DOUBTED_UNTIL, TRUSTED_AFTER = HOUR / 4, 4 * HOUR
LEAST_TRUST = 0.1
# Nor does it mean much while the site has shown only such a share of all that it uses, as after a quiet
# night.
LITTLE_SEEN, ENOUGH_SEEN = 0.03, 0.3

PROBES_BEFORE_USE = 3  # fewer unanswered flows do not make a peer one that the site uses

_CONTACT = [("history", "f4"), ("probes", "u1"), ("is_noted", "?")]
_FIELDS = [
    ("first", "f8"),
    ("last", "f8"),
    ("hosts", "u8"),  # a bit for each host that uses it, by the host's key
    ("history", "f4"),  # how long the site had been watched when it first came
    ("in_baseline", "?"),
]


class Familiarity(NamedTuple):
    """Rows are conversations, and columns the kinds of thing that each uses."""

    newness: Floats  # 0 for what was in use before, up to 1 for what came with this conversation
    hosts: Floats  # how many use it, this one included
    is_recent: Mask  # it came to the site no more than half a day before


class Usage(Table):
    def __init__(self, capacity: int) -> None:
        super().__init__(_FIELDS, capacity)
        self.contacts = Recency(capacity // 4, _CONTACT)  # spare most flows the noting of all that they use

    def note(self, flows: Flows, about: Mapping[str, Column], is_probe: Mask, histories: Floats) -> None:
        """`about` has each flow's conversation: its key, its machines, its direction and its name."""
        self.contacts.make_room(len(flows))
        at, is_use = self.contacts.place(about["key"]), np.empty(len(flows), bool)
        _find_uses(self.contacts._rows, at, flows.start, histories, is_probe, is_use)
        if len(chosen := np.flatnonzero(is_use & (about["direction"] != INBOUND))):
            contacts, used = self.contacts.take(at[chosen]), np.zeros((len(chosen), KINDS), self._rows.dtype)
            described = {name: about[name][chosen] for name in about}
            described |= {name: getattr(flows, name)[chosen] for name in ("dst_ip", "protocol")}
            used["key"], used["hosts"] = _keys(described), bit_of(described["source"])[:, None]
            used["first"], used["last"] = contacts["time"][:, None], flows.start[chosen, None]
            used["history"] = contacts["history"][:, None]
            self._absorb(used.ravel())

    def end_baseline(self) -> None:
        self.rows["in_baseline"] = True

    def familiarity(self, conversations: Rows) -> Familiarity:
        keys = _keys(conversations)
        found = self.take(at := self.locate(keys.ravel()).reshape(keys.shape))
        age = conversations["opened"][:, None] - found["first"]
        trust = np.interp(
            np.log1p(found["history"]), np.log([DOUBTED_UNTIL, TRUSTED_AFTER]), [LEAST_TRUST, 1]
        )
        # Rows are in the order in which they came.
        trust *= np.interp(
            np.log((at + 2) / (self.size + 1)), np.log([LITTLE_SEEN, ENOUGH_SEEN]), [LEAST_TRUST, 1]
        )
        recency = np.interp(age, [NEW_FOR, SETTLED_AFTER], [1, 0]) * ~found["in_baseline"]
        newness = np.where(found["key"] > 0, trust * recency, LEAST_TRUST)
        hosts = count_of(found["hosts"] | bit_of(conversations["source"])[:, None])
        # A name says more than an address. It is new only once the site has had names for a while.
        has_had_names = np.interp(age[:, _NAMING], [DOUBTED_UNTIL, TRUSTED_AFTER], [0, 1])
        is_named = conversations["is_named"]
        by_name = is_named * np.maximum(has_had_names, found["in_baseline"][:, _NAMING])
        for measure, share in ((newness, by_name), (hosts, is_named)):
            of_names = measure[:, [_NAME, _DOMAIN, _DOMAIN]]
            measure[:, : WIDE_NETWORK + 1] += share[:, None] * (of_names - measure[:, : WIDE_NETWORK + 1])
        recency[:, PEER] = np.where(by_name > 0.5, recency[:, _NAME], recency[:, PEER])
        return Familiarity(newness, hosts, (recency == 1) | (found["key"] == 0))

    def _absorb(self, used: Rows) -> None:
        quarter = len(self._rows) // 4
        for start in range(0, len(used), quarter):
            part = used[start : start + quarter]
            if self.room < len(part):  # what one host used once goes before what is shared or lasting
                rows = self.rows
                worth = (
                    rows["last"]
                    + (rows["last"] - rows["first"])
                    + 24 * HOUR * np.bitwise_count(rows["hosts"])
                )
                self.remove(np.argpartition(worth, quarter)[:quarter])
            _absorb(self._rows, self.place(part["key"]), part)


def _network_keys(addresses: Addresses, wide: bool = False) -> Keys:
    """Of the /24 or /48; if wide, of the /16 or /32."""
    of_ipv4, of_ipv6 = (16, 32) if wide else (8, 16)
    prefixes = np.where(is_ipv4(addresses), addresses[:, 1] >> of_ipv4 | 1 << 63, addresses[:, 0] >> of_ipv6)
    return key_of(prefixes, 0)


def _keys(rows: Any) -> Keys:
    host, peer = rows["source"], rows["destination"]
    port = key_of(rows["port"], 0, rows["protocol"], rows["direction"])
    networks = _network_keys(rows["dst_ip"]), _network_keys(rows["dst_ip"], wide=True)
    own = key_of(host, port), key_of(host, peer << 1)
    things = peer, *networks, port, key_of(peer, port), *own, rows["name"], rows["domain"], rows["is_named"]
    kinds = np.tile(np.arange(KINDS) << 8, len(host))
    return key_of(np.stack(things, axis=1, dtype=np.uint64).ravel(), kinds).reshape(-1, KINDS)


@kernel
def _find_uses(
    contacts: Rows, at: Ints, starts: Floats, histories: Floats, is_probe: Mask, is_use: Mask
) -> None:
    """A conversation is noted once a day."""
    for index, start in enumerate(starts):
        contact = contacts[at[index]]
        if not contact.time or abs(start - contact.time) >= (DAY if contact.is_noted else 7 * DAY):
            contact.time, contact.history, contact.probes, contact.is_noted = (
                max(start, 1e-9),
                histories[index],
                0,
                False,
            )
        contact.probes += is_probe[index] and not contact.is_noted
        is_use[index] = not contact.is_noted and (not is_probe[index] or contact.probes == PROBES_BEFORE_USE)
        contact.is_noted |= is_use[index]


@kernel
def _absorb(rows: Rows, at: Ints, used: Rows) -> None:
    for index in range(len(at)):
        row, use = rows[at[index]], used[index]
        if not row.hosts or use.first < row.first:
            row.first, row.history = use.first, use.history
        row.last = max(row.last, use.last)
        row.hosts |= use.hosts
