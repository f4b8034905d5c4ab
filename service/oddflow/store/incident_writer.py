"""The one writer of incidents. It keeps their rows and their cases true to their bodies and to the labels."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import sqlalchemy as sql

from oddflow.cases.book import Casebook, Entry
from oddflow.cases.budget import USUAL_THRESHOLD
from oddflow.data.addresses import is_address, pack
from oddflow.data.cases import TELLING, Lead
from oddflow.data.incidents import Incident
from oddflow.data.records import to_json
from oddflow.events.home import Home
from oddflow.events.traces import Trace
from oddflow.hunting.behaviours import kinds_of
from oddflow.hunting.hunter import Report
from oddflow.identity.machines import machine_of
from oddflow.store import case_history, outbox
from oddflow.store.cases import book_for, put_book, put_ties, stored_leads
from oddflow.store.event_files import ENDS
from oddflow.store.rows import Row, StoredIncident, report_in, rows_with, stored_groups, upsert, with_bodies
from oddflow.store.search import label_candidates, spaced
from oddflow.store.tables import bodies, cases, further_addresses, groups, incidents
from oddflow.triage.findings import incident_of_group
from oddflow.triage.labels import Label
from oddflow.triage.rulings import Rulings, status_under

_AGAIN_AT_ONCE = 1000
_row = incidents.c


@dataclass
class IncidentWriter:
    """It lasts for one transaction, which holds the write lock."""

    connection: sql.Connection
    rulings: Rulings
    notifies: bool  # whether this process has a receiver
    cases_per_day: float
    opened: int = 0  # incidents that it listed for the first time

    def put(
        self, reports: Sequence[Report], replaced: Mapping[str, str | None], is_quiet: bool = False
    ) -> None:
        """Reports are totals, so storing one twice does no harm."""
        if not (reports or replaced):
            return
        ids, leads = [report.incident.id for report in reports], [report.lead for report in reports]
        before = {row.id: row for row in rows_with(self.connection, _row.id, ids)}
        totals = stored_groups(self.connection, ids)
        found = [
            StoredIncident(each.incident, totals.get(each.incident.id), before.get(each.incident.id))
            for each in reports
        ]
        rows = list(map(columns_of, found, self._labels(found)))
        news = [(lead, row["status"]) for lead, row in zip(leads, rows, strict=True)]
        concerned = [*ids, *replaced, *filter(None, replaced.values())]
        book = book_for(self.connection, self.cases_per_day, concerned, news)
        gone = self._replace(replaced, book)
        upsert(self.connection, bodies, [_body(*each) for each in reports])
        upsert(self.connection, incidents, rows, keep=["notify"])
        self._put_addresses(found, {each.incident.id: each.traces for each in reports})
        self.opened += len(rows) - len(before)
        put_ties(self.connection, leads)
        book.add(news, gone, is_quiet)
        put_book(self.connection, book)
        outbox.queue(self.connection, book.news, self.notifies)
        going_on = [
            case for case in book.changed if (it := book.standings[case]).stage and it.status != "normal"
        ]
        outbox.wake(self.connection, going_on, has_news=True)

    def apply(self, labels: Sequence[Label], alike: Collection[str], are_new: bool = True) -> None:
        """Labels that have come into force, and the groups of records that they reach.

        New ones come after all the others, so they can take no incident from any.
        """
        for is_ruled in (False,) if are_new else (False, True):
            self._rule(label_candidates(self.connection, labels, alike, is_ruled))

    def report_again(self, change: Callable[[Report], Report], after: str) -> str:
        """Quietly change the next few incidents, in order of id. Returns the id of the last, if any."""
        query = bodies.select().join(incidents, _row.id == bodies.c.id)
        query = (
            query.where(_row.id > after, _row.replaced_by.is_(None)).order_by(_row.id).limit(_AGAIN_AT_ONCE)
        )
        reports = list(map(report_in, self.connection.execute(query)))
        self.put([new for old in reports if (new := change(old)) != old], {}, is_quiet=True)
        return reports[-1].incident.id if reports else ""

    def withdraw_stale_labels(self) -> None:
        """Those that were undone or replaced, or have lapsed or expired."""
        used = self.connection.scalars(sql.select(_row.label).where(_row.label > "").distinct())
        stale = set(used) - {label.id for label in self.rulings.in_force}
        self._rule(rows_with(self.connection, _row.label, stale))

    def restore_missing(self, home: Home) -> None:
        """Quietly list what lacks a body, a row or a case: after an upgrade, or in a salvaged database."""
        lacking = sql.select(groups.c.id).where(groups.c.listed).except_(sql.select(bodies.c.id))
        totals = stored_groups(self.connection, self.connection.scalars(lacking).all())
        made = [incident_of_group(each, home) for each in totals.values()]
        made = [msgspec.structs.replace(each, notify=each.severity >= USUAL_THRESHOLD) for each in made]
        upsert(self.connection, bodies, [{"id": each.id, "body": to_json(each)} for each in made])
        is_whole = _row.replaced_by.is_not(None) | _row.case_id.in_(sql.select(cases.c.id))
        ids = self.connection.execute(
            sql.select(bodies.c.id).except_(sql.select(_row.id).where(is_whole))
        ).all()
        rows = {row.id: row for row in rows_with(self.connection, _row.id, [each.id for each in ids])}
        found = [each._replace(row=rows.get(each.incident.id)) for each in with_bodies(self.connection, ids)]
        leads, book = [_lead_from(each) for each in found], Casebook(self.cases_per_day)
        # A row keeps its ruling: the bundle that a label on records needs may not be loaded yet.
        history = self.rulings.history
        labels = (
            history.get(each.row.label) if each.row else label
            for each, label in zip(found, self._labels(found), strict=True)
        )
        restored = list(map(columns_of, found, labels))
        book.adopt(
            [
                Entry(lead, row["status"], notify=(each.row or each.incident).notify)
                for each, lead, row in zip(found, leads, restored, strict=True)
            ]
        )
        if leads:
            changes = [{"key": lead.id, "lead": to_json(lead)} for lead in leads]
            self.connection.execute(bodies.update().where(bodies.c.id == sql.bindparam("key")), changes)
        upsert(self.connection, incidents, restored)
        self._put_addresses(found, {})
        put_ties(self.connection, leads)
        put_book(self.connection, book)

    def _labels(self, found: Sequence[StoredIncident]) -> list[Label | None]:
        return self.rulings.on([each.subject for each in found])

    def _rule(self, rows: Sequence[Row]) -> None:
        """Only news can notify, so a ruling changes rows quietly."""
        found = with_bodies(self.connection, rows)
        changes = {
            each.row: _ruled(each.incident, label)
            for each, label in zip(found, self._labels(found), strict=True)
            if each.row and each.row.label != (label and label.id)
        }
        if not changes:
            return
        statuses = {row.id: change["status"] for row, change in changes.items()}
        reopened = stored_leads(self.connection, [row.id for row in changes if row.status == "normal"])
        news = [(lead, statuses[lead.id]) for lead in reopened]
        book = book_for(self.connection, self.cases_per_day, statuses, news)
        book.rule({name: status for name, status in statuses.items() if name in book.entries})
        self.connection.execute(
            incidents.update().where(_row.id == sql.bindparam("key")),
            [{"key": row.id, **change} for row, change in changes.items()],
        )
        put_book(self.connection, book)
        outbox.wake(self.connection, book.changed, has_news=False)

    def _replace(self, replaced: Mapping[str, str | None], book: Casebook) -> dict[str, str | None]:
        """Their ids go on resolving.

        One that was ruled or worked on, or that people were told of, never comes to nothing.
        """
        gone, has_vanished = {}, None in replaced.values()
        worked_on = set(self.connection.scalars(case_history.worked_on()) if has_vanished else ())
        for row in rows_with(self.connection, _row.id, replaced, _row.replaced_by.is_(None)):
            was_told = row.notify and book.standings[row.case_id].is_sent
            if replaced[row.id] or not (row.label or was_told or row.id in worked_on):
                gone[row.id] = replaced[row.id]
                change = {"replaced_by": replaced[row.id] or row.id, "notify": False}
                self.connection.execute(incidents.update().where(_row.id == row.id).values(change))
        return gone

    def _put_addresses(self, found: Sequence[StoredIncident], traces: Mapping[str, Sequence[Trace]]) -> None:
        """Those beside a row's host and its one peer.

        A group of records knows more than its incident lists, and traces know the host's earlier addresses.
        """
        wanted = set()
        for incident, total, _ in found:
            counted = [*total.tally.sources, *total.tally.destinations] if total else []
            counted += [
                str(each.equal[end])
                for each in traces.get(incident.id, ())
                for end in ENDS
                if end in each.equal
            ]
            in_row = {incident.host, _only_peer(incident)}
            wanted |= {
                (incident.id, pack(each))
                for each in {*incident.peers, *counted} - in_row
                if each and is_address(each)
            }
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
    names = {*incident.names.values(), incident.host_name, incident.mac, *incident.users}
    is_unchanged = before and (before.records, before.last_seen) == (incident.records, last_seen)
    return {
        "id": incident.id,
        "replaced_by": None,
        **_ruled(incident, label),
        "quieted": bool(incident.quieted),
        "severity": incident.severity,
        "notify": False,  # until its case says so
        "synthetic": bool(total and total.group.example.synthetic),
        "behaviours": spaced(incident.behaviours),
        "host": pack(incident.host) if incident.host else None,
        "machine": machine_of(incident),
        "at_home": bool(incident.host and incident.direction),
        "peer": pack(peer) if peer else None,
        # Its peers are those of a few of its flows.
        "is_wide": not peer or bool(incident.names),
        "names": " ".join(sorted(filter(None, names))).lower().replace("\0", "") or None,
        "first_seen": incident.first_seen.timestamp(),
        "last_seen": last_seen,
        "records": incident.records,
        "listed": before.listed if before else time.time(),
        "changed": before.changed if before and is_unchanged else time.time(),
    }


def _ruled(incident: Incident, label: Label | None) -> dict[str, Any]:
    return {"status": status_under(label, incident), "label": label and label.id}


def _lead_from(found: StoredIncident) -> Lead:
    """Of one that was stored without."""
    incident, is_demo = found.incident, bool(found.total and found.total.group.example.synthetic)
    return Lead(
        id=incident.id,
        machine=None if is_demo else machine_of(incident),
        first=incident.first_seen.timestamp(),
        last=incident.last_seen.timestamp(),
        alarm=incident.severity,
        kinds=kinds_of((each.behaviour, each.severity) for each in incident.evidence),
        is_telling=incident.severity >= TELLING,
        is_demo=is_demo,
    )


def _only_peer(incident: Incident) -> str | None:
    is_one = len(incident.peers) == 1 >= incident.peer_count and is_address(incident.peers[0])
    return incident.peers[0] if is_one else None


def _body(incident: Incident, lead: Lead, traces: Sequence[Trace]) -> dict[str, Any]:
    return {
        "id": incident.id,
        "body": to_json(incident),
        "lead": to_json(lead),
        "traces": to_json(traces) if traces else None,
    }
