"""One piece of the stream on its way into a site's summaries: between whom each event is, and its traits."""

from typing import Any, NamedTuple, Self

import numpy as np

from oddflow.data.arrays import Column, Floats, Ints, Mask
from oddflow.data.keyed import Keys, Rows, key_of
from oddflow.events.flows import TCP, Flows
from oddflow.events.home import INTERNAL, OUTBOUND
from oddflow.events.table import EventTable
from oddflow.hunting.summaries.activities import Activities, RunningCounts, Traffic
from oddflow.hunting.summaries.conversations import Conversations
from oddflow.hunting.summaries.site import PROBE, SHAPES, Site, port_codes

Annotations = dict[str, Column]  # see `EventTable.annotations`


_TCP = np.uint8(TCP)


class Parties(NamedTuple):
    """Who is behind the ends of each event. What goes through a home proxy is outbound, to its real peer."""

    source: Keys
    destination: Keys
    direction: Ints
    port: Ints
    name: Keys  # only an outside peer has one
    domain: Keys
    standing: Ints
    is_proxied: Mask
    is_looked_up: Mask

    @classmethod
    def of(cls, site: Site, events: EventTable, directions: Ints, names: Rows | None = None) -> Self:
        """`names` are those that the events carry themselves."""
        sources, destinations = (
            site.machines.keys(end, events.start) for end in (events.src_ip, events.dst_ip)
        )
        naming = site.names.look_up(events, sources, names)
        is_proxied = (naming.onward_port > 0) & (directions == INTERNAL)
        is_outbound = is_proxied | (directions == OUTBOUND)
        return cls(
            sources,
            destinations,
            np.where(is_proxied, np.uint8(OUTBOUND), directions),
            np.where(is_proxied, naming.onward_port, events.dst_port),
            naming.name * is_outbound,
            naming.domain * is_outbound,
            naming.standing * is_outbound,
            is_proxied,
            naming.is_looked_up | is_proxied,
        )

    def take(self, rows: Mask) -> "Parties":
        return self if rows.all() else Parties._make(each[rows] for each in self)

    @property
    def peer(self) -> Keys:
        return np.where(self.name, self.name, self.destination)

    def conversation_keys(self, protocols: Any = _TCP, has_long_queries: Any = False) -> Keys:
        return key_of(self.source, self.peer, port_codes(self.port, protocols) << 1 | has_long_queries)


class Intake:
    """Protocol events come as flows with what little they know."""

    def __init__(self, site: Site, flows: Flows, parties: Parties, is_probe: Mask) -> None:
        self.site, self.flows, self.parties = site, flows, parties
        self.traffic = Traffic(
            *(
                flows.start,
                flows.duration,
                flows.src_bytes,
                flows.dst_bytes,
                parties.source,
                parties.destination,
            ),
            *(flows.src_ip, flows.dst_ip, parties.port, flows.protocol, parties.direction, is_probe),
            *(site.samples.pending(len(flows)), np.zeros(len(flows), bool)),
        )
        self.traits = (parties.direction | PROBE * is_probe).astype(np.uint32)
        self._sampling: list[tuple[Activities, Ints]] = []

    def add(
        self, summary: str, chosen: Mask, keys: Keys, member_seen: Floats | None = None, **latest: Column
    ) -> tuple[Ints, RunningCounts]:
        """The rows take their `latest` fields from their last event."""
        rows, table = np.flatnonzero(chosen), self.site.activities[summary]
        progress = table.add(
            self.traffic, rows, keys[rows], None if member_seen is None else member_seen[rows]
        )
        self._count(summary, rows, progress, latest)
        return rows, progress

    def follow(
        self, summary: str, chosen: Mask, keys: Keys, member_seen: Floats | None = None, **latest: Column
    ) -> tuple[RunningCounts, Floats]:
        """As `add`, for a summary that keeps the rhythm, and who the peer is."""
        rows, table, parties = np.flatnonzero(chosen), self.site.activities[summary], self.parties
        assert isinstance(table, Conversations)
        members = None if member_seen is None else member_seen[rows]
        progress, seen = table.follow(self.traffic, rows, keys[rows], self.flows, members)
        if parties.standing.any() or members is not None:
            latest |= {
                field: getattr(parties, field) for field in ("name", "domain", "standing", "is_proxied")
            }
            latest["is_named"] = parties.name > 0
        self._count(summary, rows, progress, latest)
        table.rows["is_looked_up"][progress.at[parties.is_looked_up[rows]]] = True
        return progress, seen

    def last_seen(self, chosen: Mask, members: Keys) -> Floats:
        """For members that are no conversations, and so have no row of their own to ask."""
        seen = np.zeros(len(chosen))
        seen[chosen] = self.site.recency.touch(members[chosen], self.traffic.start[chosen])
        return seen

    def finish(self) -> Annotations:
        self.site.samples.keep(self.traffic, self.flows.id, self._sampling)
        return {"traits": self.traits}

    def _count(self, summary: str, rows: Ints, progress: RunningCounts, latest: dict[str, Column]) -> None:
        table = self.site.activities[summary]
        self.traits[rows] |= SHAPES[summary].trait
        self._sampling.append((table, progress.at[self.traffic.is_sampled[rows]]))
        for field, column in latest.items():
            table.rows[field][progress.at] = column[rows]
