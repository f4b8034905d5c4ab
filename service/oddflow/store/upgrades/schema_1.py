"""Filling in what schema 1 did not store. It needs a model, so it follows the migration at start-up."""

import msgspec
import sqlalchemy as sql
from msgspec.structs import replace

from oddflow.data.context import ends_of
from oddflow.events.home import Home
from oddflow.store.rows import Row, total_in
from oddflow.store.tables import groups
from oddflow.triage.drafting import cover_of_example
from oddflow.triage.encoded import EncodedSpace
from oddflow.triage.groups import GroupUpdate
from oddflow.triage.labels import Label, Size


class _OldTally(msgspec.Struct):
    addresses: dict[str, int] = {}  # by "address field"


def upgraded_groups(connection: sql.Connection) -> list[GroupUpdate]:
    return list(map(_upgraded_group, connection.execute(groups.select().where(groups.c.listed.is_(None)))))


def upgraded_label(label: Label, space: EncodedSpace, home: Home) -> Label:
    """It names its example's host, peer and port, and keeps the reach that it has under today's model."""
    if label.example is None or label.scales:
        return label
    scales = space.scales if space.holds(label.example) else {}
    if not label.cover.names_ends:
        label = replace(label, size=Size(max(label.alerts, 1)), cover=cover_of_example(label, (), home))
    return replace(label, scales=scales)


def _upgraded_group(row: Row) -> GroupUpdate:
    """It keeps all its addresses, and goes on as the pair of its example's."""
    total = total_in(row)
    group, ends = total.group, ends_of(total.group.example.context)
    sources: dict[str, int] = {}
    destinations: dict[str, int] = {}
    for key, records in msgspec.json.decode(row.tally, type=_OldTally).addresses.items():
        address, _, field = key.partition(" ")
        if found := ends_of({field: address}):
            side, address = (
                (sources, found.source) if found.source else (destinations, found.destination or "")
            )
            side[address] = side.get(address, 0) + records
    ports = {ends.port: total.tally.records} if ends and ends.port is not None else {}
    tally = replace(
        total.tally, least_p_value=group.p_value, sources=sources, destinations=destinations, ports=ports
    )
    pair = (ends.source, ends.destination) if ends and not group.draw else None
    return GroupUpdate(replace(group, pair=pair), tally, total.changed, total.merged_into)
