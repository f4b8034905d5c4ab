"""State of schema 2, as release 0.2.0 wrote it: its list of incidents, its journal and its snapshots."""

import time
import zlib
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from typing import Any

import msgspec
import numpy as np
import sqlalchemy as sql

from oddflow.data.arrays import Column
from oddflow.data.errors import RecordError
from oddflow.data.keyed import Rows, address_keys, rows_to_bytes
from oddflow.events.events import Events
from oddflow.events.flows import ICMP, PROTOCOL_NAMES, Flows
from oddflow.events.home import DIRECTIONS, INBOUND
from oddflow.events.protocols.dns import NO_SUCH_NAME, Dns, Query
from oddflow.events.protocols.tls import Tls
from oddflow.hunting.hunter import CHECK_SECONDS, Day, SavedHunter
from oddflow.hunting.summaries.site import SHAPES
from oddflow.hunting.tracking import Tracked
from oddflow.identity.machines import machine_id, own_key
from oddflow.pipeline.clocks import Clocks
from oddflow.pipeline.pipeline import Saved
from oddflow.store.journal import PROGRESS, Entry, Journal, Progress
from oddflow.store.outbox import READY
from oddflow.store.rows import in_pieces, upsert
from oddflow.store.samples import EARLIER_SAMPLE, SavedSample
from oddflow.store.search import spaced
from oddflow.store.tables import (
    TABLES,
    bodies,
    entries,
    groups,
    incidents,
    meta,
    notes,
    outbox,
    snapshot_parts,
)

_BEHAVIOURS = (  # a bit for each
    *("beacon", "long-connection", "upload", "dns-tunnel", "generated-names", "sweep", "port-scan"),
    *("guessing", "lateral-movement", "odd-connections", "background-scanning"),
)
# Snapshot 1 holds each table as it lay in memory.
_KEPT = (
    "key:u8 src_ip:2u8 dst_ip:2u8 port:u2 protocol:u1 direction:u1 past_records:f4 past_members:f4 "
    "past_src_bytes:f4 past_peak:f4 crowd:f4 was_reported:? earliest:f8 latest:f8 lifetime:3f8"
)
_STRETCH = (
    "opened:f8 first:f8 end:f8 src_bytes:f8 dst_bytes:f8 records:u4 members:u4 new_members:u4 probes:u4 "
    "peak:u4 minute:i4 in_minute:u4 in_minute_before:u4 step:f4 timeline:24u4 samples:16u4 "
    "offered:u4 changed:?"
)
_NAMED = "key:u8 name:u8 domain:u8 time:f8"
_LAYOUTS = {
    **dict.fromkeys(("fans", "services", "pairs", "logins", "exposures", "rushes"), f"{_KEPT} {_STRETCH}"),
    **dict.fromkeys(("domains", "failures"), f"{_KEPT} domain:u8 example:u8 {_STRETCH}"),
    "conversations": (
        f"{_KEPT} name:u8 domain:u8 seen:2f8 past_attempts:f4 is_named:? has_long_queries:? had_exchanges:? "
        f"{_STRETCH} gaps:34u2 company:u4 longest:f4 open_seconds:f4 src_packets:f4 sizes:2f4 alike:u4 "
        "attempts:u4 odd:u4 least_p_value:f4"
    ),
    "usage": "key:u8 first:f8 last:f8 hosts:u8 history:f4 in_baseline:?",
    **dict.fromkeys(("recency", "bindings"), _NAMED),
}


def upgrade(connection: sql.Connection) -> None:
    _upgrade_incidents(connection)
    _upgrade_outbox(connection)
    TABLES.create_all(connection)
    for pipeline, number in connection.execute(sql.select(entries.c.pipeline, entries.c.number)).all():
        chosen = entries.c.pipeline == pipeline, entries.c.number == number
        with suppress(RecordError):  # a damaged one is set aside when its turn comes
            entry = Entry.of(
                events_in(connection.execute(sql.select(entries.c.body).where(*chosen)).scalar_one())
            )
            connection.execute(entries.update().where(*chosen).values(body=entry.body if entry else b""))
    for pipeline in connection.scalars(sql.select(snapshot_parts.c.pipeline).distinct()).all():
        mark, content = Journal(pipeline).snapshot(connection)
        with suppress(msgspec.DecodeError, ValueError, zlib.error):  # the summaries then start afresh
            hunter, windows, sample = msgspec.msgpack.decode(content, type=tuple[bytes, bytes, bytes])
            Journal(pipeline).put_snapshot(lambda: nullcontext(connection), mark, _snapshot(hunter, windows))
            if pipeline == "main":
                EARLIER_SAMPLE.put(connection, "", _sample(zlib.decompress(sample)))
    connection.execute(notes.delete().where(notes.c.kind.in_(("usage", "scored", "sender"))))


def events_in(packed: bytes) -> Events:
    """Of an entry of the journal, or of what `watch` had not sent."""
    try:
        match msgspec.msgpack.decode(packed):
            case {"flows": columns, "names": names}:
                pass
            case [str(), bytes() as body, bytes()]:
                return events_in(body)
            case [columns, _]:
                names = []
            case _:
                raise ValueError("it has an unknown form")
        named = {Dns: list[Query](), Tls: list[Query]()}
        for at, kind, client, server, name, answers, no_such_name, uid in names:
            query = Query(at, client, server, name, tuple(answers), NO_SUCH_NAME if no_such_name else "", uid)
            named[Dns if kind == "dns" else Tls].append(query)
        return Events(
            _flows(columns),
            Dns.of(named[Dns]),
            Tls.filled(**Dns.of(named[Tls]).columns() | {"dst_port": 443}),
        )
    except (msgspec.DecodeError, KeyError, TypeError, ValueError) as error:
        raise RecordError(f"these are not flows as release 0.2.0 packed them: {error}") from None


def _upgrade_incidents(connection: sql.Connection) -> None:
    """A part is replaced by the incident that was listed for it.

    The store gives groups their bodies later, and each incident a case that is named after it.
    """
    rows = connection.exec_driver_sql("SELECT * FROM oddflow_incidents").mappings().all()
    connection.exec_driver_sql("DROP TABLE oddflow_incidents")
    for table in (incidents, bodies):
        table.create(connection)
    connection.exec_driver_sql(
        "INSERT INTO oddflow_incident_bodies (id, body) SELECT id, body FROM oddflow_host_incidents"
    )
    connection.exec_driver_sql("DROP TABLE oddflow_host_incidents")
    changed = [
        {name: row[name] for name in incidents.c.keys() & row.keys()}
        | {
            "replaced_by": row["part_of"],
            "is_wide": False,
            "behaviours": spaced(name for at, name in enumerate(_BEHAVIOURS) if row["behaviours"] >> at & 1),
        }
        for row in rows
    ]
    upsert(connection, incidents, changed)
    # The groups are listed already. One that stood for a flood of the hunter's must take that in again.
    revision = connection.execute(sql.select(meta.c.revision)).scalar_one()
    progress = PROGRESS.get(connection, "main") or Progress()
    PROGRESS.put(connection, "main", msgspec.structs.replace(progress, snapshot_revision=revision))
    leading = [row["part_of"] for row in rows if row["hunted"] and row["part_of"]]
    for piece in in_pieces(leading):
        connection.execute(groups.update().where(groups.c.id.in_(piece)).values(revision=revision + 1))
    connection.execute(meta.update().values(revision=revision + 1))


def _upgrade_outbox(connection: sql.Connection) -> None:
    """However long the service was stopped, the newest notification is tried for a whole day."""
    rows = connection.exec_driver_sql("SELECT incident, queued, due, identity FROM oddflow_outbox").all()
    connection.exec_driver_sql("DROP TABLE oddflow_outbox")
    outbox.create(connection)
    pause = time.time() - max((row.queued for row in rows), default=0)
    changed = [
        {"subject": f"c-{name[2:]}", "queued": at + pause, "state": READY, "due": due, "identity": identity}
        for name, at, due, identity in rows
    ]
    upsert(connection, outbox, changed)


def _snapshot(content: bytes, windows: bytes) -> bytes:
    old = msgspec.msgpack.decode(content)
    tables = {name: _rows(zlib.decompress(rows), _LAYOUTS[name]) for name, rows in old["tables"].items()}
    for name in SHAPES.keys() & tables.keys():
        tables[name] = _with_machines(tables[name])
    tables["bindings"] = np.concatenate([tables["bindings"], _rows(old["waiting"], _NAMED)])
    tables["bindings"] = tables["bindings"][::-1][
        np.unique(tables["bindings"]["key"][::-1], return_index=True)[1]
    ]
    own = tables["fans"][tables["fans"]["direction"] != INBOUND]
    keys, first = np.unique(address_keys(own["src_ip"]), return_index=True)
    tables["hosts"] = np.rec.fromarrays([keys, own["latest"][first]], dtype=[("key", "u8"), ("time", "f8")])
    progress, (latest, history) = old["progress"], old["clock"]
    periods = progress["calendar"]["periods"]
    hunter = SavedHunter(
        {name: rows_to_bytes(rows) for name, rows in tables.items()},
        old["samples"],
        old["names"],
        (latest, history),
        list(map(_tracked, old["stories"])),
        Day(0, periods[-1]["start"], progress["calendar"]["hosts"]) if periods else Day(),
        int(latest // CHECK_SECONDS) if latest else None,
        set(progress["changed"]),
    )
    clocks = Clocks.set_to(latest, history, progress["flows"]) if latest else Clocks()
    saved = Saved(
        flows=progress["flows"],
        dropped=old["dropped"],
        windows=windows,
        clocks=clocks.to_bytes(),
        hunters={1: hunter},
    )
    return msgspec.msgpack.encode(saved)


def _with_machines(old: Rows) -> Rows:
    """Each address was a machine of its own."""
    rows = np.zeros(
        len(old),
        [
            ("source", "u8"),
            ("destination", "u8"),
            *((name, old.dtype[name]) for name in old.dtype.names or ()),
        ],
    )
    for name in old.dtype.names or ():
        rows[name] = old[name]
    rows["source"], rows["destination"] = address_keys(old["src_ip"]), address_keys(old["dst_ip"])
    return rows


def _tracked(old: dict[str, Any]) -> Tracked:
    machine = machine_id(own_key(old["host"]))
    findings: dict[str, Any] = {
        key: _finding(each) | {"machine": machine} for key, each in old["findings"].items()
    }
    alarms = sorted(pair for each in findings.values() for pair in each["alarms"].items())
    return msgspec.convert(old | {"machine": machine, "findings": findings, "peaks": dict(alarms)}, Tracked)


def _finding(old: dict[str, Any]) -> dict[str, Any]:
    members = SHAPES[old["summary"]].members
    return old | {
        "protocol": PROTOCOL_NAMES.get(old["protocol"]),
        "direction": DIRECTIONS[old["direction"]],
        "peers": [peer for peer, _, _ in old["samples"]],
        "ports": [port for _, port, _ in old["samples"] if old["protocol"] != ICMP],
        "ids": [name for _, _, name in old["samples"] if name],
        "peer_count": old["members"] * (members == "peers"),
        "port_count": old["members"] * (members == "ports"),
        "alarms": {each["behaviour"]: each["severity"] for each in reversed(old["evidence"])},
    }


def _sample(content: bytes) -> SavedSample:
    """Its random sample and its flows of ruled attacks, which are in no file of events."""
    parts = msgspec.msgpack.decode(content)["rows"]
    flows = Flows.joined([_flows(columns) for columns, _, _ in parts])
    return SavedSample.of(flows, np.concatenate([_array(*numbers) for _, numbers, _ in parts]))


def _flows(columns: Mapping[str, Any]) -> Flows:
    return Flows.filled(**{name: _array(*column) for name, column in columns.items()})


def _array(dtype: str, shape: list[int], content: bytes) -> Column:
    return np.frombuffer(content, dtype).reshape(shape).copy()


def _rows(content: bytes, layout: str) -> Rows:
    return np.frombuffer(content, np.dtype([tuple(each.split(":")) for each in layout.split()], align=True))
