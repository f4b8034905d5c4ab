"""The one writer of incidents. It keeps each one's searchable row true to its body and to the labels."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import sqlalchemy as sql

from oddflow.data.addresses import pack
from oddflow.data.incidents import Incident
from oddflow.data.records import to_json
from oddflow.events.home import Home
from oddflow.events.traces import Trace
from oddflow.hunting.budget import USUAL_THRESHOLD
from oddflow.hunting.hunter import Report
from oddflow.store import outbox
from oddflow.store.rows import Row, StoredIncident, rows_with, stored_groups, upsert, with_bodies
from oddflow.store.search import label_candidates, spaced
from oddflow.store.tables import bodies, further_addresses, groups, incidents
from oddflow.triage.findings import incident_of_group
from oddflow.triage.labels import Label
from oddflow.triage.rulings import Rulings, status_under

_row = incidents.c


@dataclass
class IncidentWriter:
    """It lasts for one transaction, which holds the write lock."""

    connection: sql.Connection
    rulings: Rulings
    notifies: bool
    opened: int = 0  # incidents that it listed for the first time

    def put(self, reports: Sequence[Report], replaced: Mapping[str, str | None]) -> None:
        """Reports are totals, so storing one twice does no harm."""
        ids = [report.incident.id for report in reports]
        before = {row.id: row for row in rows_with(self.connection, _row.id, ids)}
        told = self._replace(replaced)
        totals = stored_groups(self.connection, ids)
        found = [
            StoredIncident(each.incident, totals.get(each.incident.id), before.get(each.incident.id))
            for each in reports
        ]
        rows, due, retracted = [], {}, []
        for report, each, label in zip(reports, found, self._labels(found), strict=True):
            row, was = columns_of(each, label), each.row
            was_firm = row["id"] in told or bool(was and was.notify and was.is_firm)
            row["notify"], row["is_firm"] = row["notify"] or was_firm, report.is_firm or was_firm
            row["announced"] = row["notify"] and (row["announced"] or row["id"] in told)
            if was and was.notify and not row["notify"]:
                retracted.append(was.id)
            elif row["notify"] and row["status"] != "normal" and not row["announced"]:
                row["announced"], due[row["id"]] = True, row["is_firm"]
            rows.append(row)
        upsert(self.connection, bodies, [_body(each.incident, each.traces) for each in reports])
        upsert(self.connection, incidents, rows)
        self._put_addresses(found)
        self.opened += len(rows) - len(before)
        outbox.remove(self.connection, retracted)
        outbox.queue(self.connection, due if self.notifies else {})
        outbox.wake(self.connection, [row["id"] for row in rows if row["status"] != "normal"], has_news=True)

    def apply(self, label: Label) -> None:
        """A new label."""
        self._rule(label_candidates(self.connection, label))

    def withdraw_stale_labels(self) -> None:
        """Those that were undone or replaced, or have lapsed or expired."""
        used = self.connection.scalars(sql.select(_row.label).where(_row.label > "").distinct())
        stale = set(used) - {label.id for label in self.rulings.in_force}
        self._rule(rows_with(self.connection, _row.label, stale))

    def restore_missing(self, home: Home) -> None:
        """Quietly list what lacks a body or a row: after an upgrade, or in a salvaged database."""
        lacking = sql.select(groups.c.id).where(groups.c.listed).except_(sql.select(bodies.c.id))
        totals = stored_groups(self.connection, self.connection.scalars(lacking).all())
        made = [incident_of_group(each, home) for each in totals.values()]
        made = [msgspec.structs.replace(each, notify=each.severity >= USUAL_THRESHOLD) for each in made]
        upsert(self.connection, bodies, [_body(each, ()) for each in made])
        unlisted = self.connection.execute(sql.select(bodies.c.id).except_(sql.select(_row.id))).all()
        found = [each._replace(row=None) for each in with_bodies(self.connection, unlisted)]
        rows = [columns_of(*pair) for pair in zip(found, self._labels(found), strict=True)]
        upsert(self.connection, incidents, [row | {"announced": row["notify"]} for row in rows])
        self._put_addresses(found)

    def _labels(self, found: Sequence[StoredIncident]) -> list[Label | None]:
        return self.rulings.on([(each.incident, each.total) for each in found])

    def _rule(self, rows: Sequence[Row]) -> None:
        """Only news can notify, so a ruling changes rows quietly."""
        found = with_bodies(self.connection, rows)
        changes = [
            {"key": each.row.id, **_ruled(each.row, label)}
            for each, label in zip(found, self._labels(found), strict=True)
            if each.row and each.row.label != (label and label.id)
        ]
        if changes:
            self.connection.execute(incidents.update().where(_row.id == sql.bindparam("key")), changes)
            outbox.wake(self.connection, [each["key"] for each in changes], has_news=False)

    def _replace(self, replaced: Mapping[str, str | None]) -> set[str]:
        """Their ids go on resolving. Returns the incidents that took in one of which people were told."""
        told = set()
        for row in rows_with(self.connection, _row.id, replaced):
            successor = replaced[row.id]
            if successor or not (row.label or (row.notify and row.is_firm)):
                self.connection.execute(
                    incidents.update().where(_row.id == row.id).values(replaced_by=successor or row.id)
                )
                is_unsent = outbox.withdraw(self.connection, row.id, row.is_firm)
                if successor and row.announced and row.is_firm and not is_unsent:
                    told.add(successor)
        return told

    def _put_addresses(self, found: Sequence[StoredIncident]) -> None:
        """Those beside a row's host and its one peer.

        A group of records knows more than its incident lists.
        """
        wanted = set()
        for incident, total, _ in found:
            counted = [*total.tally.sources, *total.tally.destinations] if total else []
            in_row = {incident.host, _only_peer(incident)}
            wanted |= {(incident.id, pack(each)) for each in {*incident.peers, *counted} - in_row if each}
        known = {each.incident.id for each in found if each.row and not (each.row.peer and each.row.host)}
        stored = {tuple(row) for row in rows_with(self.connection, further_addresses.c.incident, known)}
        key, address = further_addresses.c
        removal = further_addresses.delete().where(key == sql.bindparam("i"), address == sql.bindparam("a"))
        if gone := [{"i": name, "a": packed} for name, packed in stored - wanted]:
            self.connection.execute(removal, gone)
        upsert(
            self.connection,
            further_addresses,
            [{"incident": name, "address": packed} for name, packed in wanted - stored],
        )


def columns_of(found: StoredIncident, label: Label | None) -> dict[str, Any]:
    incident, total, before = found
    peer, last_seen = _only_peer(incident), incident.last_seen.timestamp()
    is_unchanged = before and (before.records, before.last_seen) == (incident.records, last_seen)
    return {
        "id": incident.id,
        "replaced_by": None,
        **_ruled(before, label),
        "severity": incident.severity,
        "notify": incident.notify,
        "is_firm": True,
        "synthetic": bool(total and total.group.example.synthetic),
        "behaviours": spaced(incident.behaviours),
        "host": pack(incident.host) if incident.host else None,
        "at_home": bool(incident.host and incident.direction),
        "peer": pack(peer) if peer else None,
        # Its peers are those of a few of its flows.
        "is_wide": not peer or bool(incident.names),
        "names": " ".join(sorted(set(incident.names.values()))).lower().replace("\0", "") or None,
        "first_seen": incident.first_seen.timestamp(),
        "last_seen": last_seen,
        "records": incident.records,
        "changed": before.changed if before and is_unchanged else time.time(),
    }


def _ruled(before: Row | None, label: Label | None) -> dict[str, Any]:
    status = status_under(label)
    # An incident that opens again may notify again.
    announced = bool(before and before.announced and not (status == "open" != before.status))
    return {"status": status, "label": label and label.id, "announced": announced}


def _only_peer(incident: Incident) -> str | None:
    return incident.peers[0] if len(incident.peers) == 1 >= incident.peer_count else None


def _body(incident: Incident, traces: Sequence[Trace]) -> dict[str, Any]:
    return {"id": incident.id, "body": to_json(incident), "traces": to_json(traces) if traces else None}
