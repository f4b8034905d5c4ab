"""Finding incidents and hosts. It only reads, so it never waits for a writer."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import msgspec
import sqlalchemy as sql

from oddflow.data.addresses import is_block, pack, spell
from oddflow.data.incidents import Behaviour, Direction, Incident, Status, moment
from oddflow.events.traces import Trace
from oddflow.hunting.behaviours import BY_NAME
from oddflow.store.cases import IS_LISTED as CASE_IS_LISTED
from oddflow.store.cases import StoredCase, present_id, stored_cases
from oddflow.store.database import Database
from oddflow.store.rows import (
    Row,
    StoredIncident,
    in_pieces,
    rows_with,
    stored_groups,
    traces_where,
    with_bodies,
)
from oddflow.store.tables import bodies, cases, further_addresses, incidents, labels
from oddflow.triage.groups import GroupUpdate
from oddflow.triage.hosts import HostRow
from oddflow.triage.labels import Label, span

Sort: TypeAlias = Literal["first_seen", "last_seen", "severity", "records"]

_MOST_BLOCKS = 64
_MOST_MERGES = 8
_LARGE_BLOCK = 1024  # addresses
_DAY = 86400

_row = incidents.c
IS_SUSPECT = ~_row.synthetic & ((_row.status == "attack") | ((_row.status == "open") & _row.notify))
_IS_LISTED = _row.replaced_by.is_(None)
_COUNT = sql.func.count()


@dataclass(frozen=True)
class Filters:
    status: Status | None = None
    behaviour: Behaviour | None = None
    notify: bool | None = None
    quieted: bool | None = None
    min_severity: float | None = None
    address: str | None = None  # or a block
    host: str | None = None
    machine: str | None = None
    besides: str | None = None  # a machine, whose own are left out
    case: str | None = None
    text: str | None = None  # an address, a block, an id, or part of a name
    since: float | None = None
    until: float | None = None
    sort: Sort = "first_seen"
    # For `address` and `text`: the incidents that only their events show to involve it.
    wide: Mapping[str, Collection[str]] = field(default_factory=dict)


class _Way(msgspec.Struct):
    """Of an incident's body."""

    direction: Direction | None = None


_way = msgspec.json.Decoder(_Way).decode


class IncidentTotals(NamedTuple):
    open: int = 0
    open_notifying: int = 0
    by_behaviour: dict[str, int] = {}  # noqa: RUF012
    by_status: dict[str, int] = {}  # noqa: RUF012
    notifying_cases: int = 0  # of the open ones
    quieted: int = 0
    cases_by_status: dict[str, int] = {}  # noqa: RUF012


class Search:
    def __init__(self, database: Database) -> None:
        self._database = database

    def page(self, filters: Filters, limit: int, offset: int) -> tuple[list[StoredIncident], int]:
        with self._database.transaction() as connection:
            ids = connection.scalars(_ordered(filters).limit(limit).offset(offset)).all() if limit else []
            total = offset + len(ids)
            if not 0 < len(ids) < limit:
                total = connection.execute(
                    sql.select(_COUNT).where(*incident_conditions(filters))
                ).scalar_one()
        return self.listed(ids), total

    def ids(self, filters: Filters) -> list[str]:
        with self._database.transaction() as connection:
            return list(connection.scalars(_ordered(filters)))

    def listed(self, ids: Sequence[str]) -> list[StoredIncident]:
        """In the order of the ids."""
        with self._database.transaction() as connection:
            rows = {row.id: row for row in rows_with(connection, _row.id, ids)}
            return with_bodies(connection, [rows[each] for each in ids if each in rows])

    def one(self, incident_id: str) -> StoredIncident | GroupUpdate | None:
        """Any stored incident or group, or the one that took it in."""
        with self._database.transaction() as connection:
            for _ in range(_MOST_MERGES):
                rows = rows_with(connection, _row.id, [incident_id])
                total = None if rows else stored_groups(connection, [incident_id]).get(incident_id)
                successor = rows[0].replaced_by if rows else total.merged_into if total else None
                if not successor or successor == incident_id:
                    break
                incident_id = successor
            return next(iter(with_bodies(connection, rows)), total)

    def cases_by_id(self, ids: Collection[str]) -> dict[str, StoredCase]:
        with self._database.transaction() as connection:
            return stored_cases(connection, ids)

    def traces(self, incident_ids: Collection[str]) -> list[Trace]:
        with self._database.transaction() as connection:
            found = (traces_where(connection, _row.id.in_(piece)) for piece in in_pieces(incident_ids))
            return [trace for some in found for traces in some.values() for trace in traces]

    def wide_traces(
        self,
        block: str | None = None,
        filters: Filters | None = None,
        of_many: bool = False,
        near: Collection[str] | None = None,
    ) -> dict[str, list[Trace]]:
        """In the filters' span of time, but for those whose host is in the block, which match already.

        `of_many` leaves out the incidents that have one peer, and `near` those without any such address.
        """
        conditions = incident_conditions(
            Filters(since=filters.since, until=filters.until) if filters else Filters()
        )
        conditions += [_row.host.is_(None) | ~_row.host.between(*span(block))] if block else []
        conditions += [_row.peer.is_(None)] if of_many else []
        if near is not None:
            packed, further, other = list(map(pack, near)), further_addresses.c, incidents.alias().c
            listing = sql.select(further.incident).where(further.address.in_(packed))
            conditions.append(
                _row.id.in_(sql.union_all(listing, sql.select(other.id).where(other.host.in_(packed))))
            )
        with self._database.transaction() as connection:
            return traces_where(connection, _row.is_wide, *conditions)

    def machines_in(self, block: str) -> set[str]:
        """Those that had an incident at such an address."""
        machine = sql.func.coalesce(_row.machine, "")  # keeps it from walking the index
        query = sql.select(machine).distinct().where(_row.at_home, *incident_conditions(Filters(host=block)))
        with self._database.transaction() as connection:
            return set(connection.scalars(query))

    def latest(self, behaviours: Sequence[Behaviour], limit: int) -> list[StoredIncident]:
        """So many of each behaviour that are not quieted, and so many that are ruled attacks. In one scan."""
        shows = sql.or_(*(_row.behaviours.contains(spaced([each])) for each in behaviours))
        query = sql.select(_row.id, _row.behaviours, _row.status, _row.quieted).where(
            _IS_LISTED, (_row.status == "attack") | (~_row.quieted & shows)
        )
        found: dict[str, list[str]] = {each: [] for each in (*behaviours, "attack")}
        with self._database.transaction() as connection:
            for key, shown, status, is_quieted in connection.execute(query.order_by(_row.last_seen.desc())):
                for kind in found.keys() & {status, *(() if is_quieted else shown.split())}:
                    found[kind].append(key)
        return self.listed(list(dict.fromkeys(key for some in found.values() for key in some[:limit])))

    def suspects(self) -> list[tuple[Incident, list[Trace]]]:
        """The incidents that notified and are not ruled normal, and those ruled attacks."""
        with self._database.transaction() as connection:
            traces = traces_where(connection, IS_SUSPECT)
            rows = connection.execute(incidents.select().where(IS_SUSPECT, _IS_LISTED)).all()
            return [
                (msgspec.structs.replace(incident, status=row.status), traces.get(incident.id, []))
                for incident, _, row in with_bodies(connection, rows)
                if row and incident.host
            ]

    def rulings(self) -> dict[str, Status]:
        with self._database.transaction() as connection:
            ruled = connection.execute(sql.select(_row.id, _row.status).where(_row.label > ""))
            return {row.id: row.status for row in ruled}

    def machines_under(self, label_ids: Collection[str]) -> dict[str, set[str]]:
        """For each label, the machines whose incidents it rules."""
        found: dict[str, set[str]] = {}
        with self._database.transaction() as connection:
            for row in rows_with(connection, _row.label, label_ids):
                found.setdefault(row.label, set()).add(row.machine)
        return found

    def candidates(
        self, labels: Sequence[Label], alike: Collection[str], replaced: Collection[str], limit: int
    ) -> list[StoredIncident]:
        """All that these labels might cover, ruled or not, and all that the `replaced` ones rule."""
        with self._database.transaction() as connection:
            rows = [
                *label_candidates(connection, labels, alike, False, limit),
                *label_candidates(connection, labels, alike, True, limit),
                *rows_with(connection, _row.label, replaced, _IS_LISTED)[:limit],
            ]
            return with_bodies(connection, list({row.id: row for row in rows}.values()))

    def hosts(self, block: str | None, text: str | None) -> list[str]:
        """Every home machine that has such an incident: by its worst one, and then by all of them."""
        severity = sql.case((_row.status == "normal", 0.0), else_=_row.severity)
        worst_first = sql.func.max(severity).desc(), sql.func.sum(severity).desc(), _row.machine
        query = sql.select(_row.machine).where(_row.at_home, _IS_LISTED)
        if block or text:  # apart, so that the ranking needs only its index
            chosen = sql.select(_row.machine).where(*incident_conditions(Filters(host=block, text=text)))
            query = query.where(_row.machine.in_(chosen.correlate(None)))
        with self._database.transaction() as connection:
            return list(connection.scalars(query.group_by(_row.machine).order_by(*worst_first)))

    def host_rows(self, machines: Collection[str]) -> dict[str, tuple[HostRow, str | None]]:
        """Of those that have an incident: its row, still without a summary, and its worst incident."""
        columns = _row.id, _row.machine, _row.host, _row.status, _row.behaviours, _row.severity, _row.notify
        query = sql.select(*columns, _row.last_seen, bodies.c.body).join(bodies, bodies.c.id == _row.id)
        found: dict[str, list[Any]] = {}
        with self._database.transaction() as connection:
            for row in connection.execute(query.where(_row.machine.in_(machines), _IS_LISTED)).all():
                found.setdefault(row.machine, []).append(row)
            return {machine: _host_row(rows) for machine, rows in found.items()}

    def label_effects(self, ids: Collection[str]) -> dict[str, tuple[int, int]]:
        """For each label, the verdicts that it overturned and the incidents that it rules."""
        ruled = sql.select(_row.label, _COUNT).where(_row.label.in_(ids), _IS_LISTED).group_by(_row.label)
        overturned = sql.select(labels.c.id, labels.c.overturned).where(labels.c.id.in_(ids))
        with self._database.transaction() as connection:
            rules = {row[0]: row[1] for row in connection.execute(ruled)}
            return {
                label: (verdicts, rules.get(label, 0)) for label, verdicts in connection.execute(overturned)
            }

    def totals(self) -> IncidentTotals:
        columns = _row.status, _row.notify, _row.behaviours, _row.quieted
        with self._database.transaction() as connection:
            kinds = connection.execute(
                sql.select(*columns, _COUNT).where(_IS_LISTED).group_by(*columns)
            ).all()
            groups = cases.c.status, cases.c.notify
            of_cases = connection.execute(
                sql.select(*groups, _COUNT).where(CASE_IS_LISTED).group_by(*groups)
            ).all()
        urgent = sum(number for status, notify, number in of_cases if notify and status == "open")
        by_case = {
            each: sum(number for status, _, number in of_cases if status == each) for each in get_args(Status)
        }
        by_status, by_behaviour = dict.fromkeys(get_args(Status), 0), dict.fromkeys(BY_NAME, 0)
        notifying = quieted = 0
        for status, notify, shown, is_quieted, number in kinds:
            by_status[status] += number
            quieted += number * is_quieted
            if status == "open":
                notifying += number * notify
                for behaviour in shown.split():
                    by_behaviour[behaviour] = by_behaviour.get(behaviour, 0) + number
        return IncidentTotals(by_status["open"], notifying, by_behaviour, by_status, urgent, quieted, by_case)

    def notified_by_day(self, days: int, until: float) -> list[tuple[float, int, int]]:
        """Of the latest days with any before `until`: the start, the cases, and those not ruled attacks."""
        case = cases.c
        day = sql.func.floor(case.first_seen / _DAY).label("date")
        benign = sql.func.sum(sql.case((case.status == "attack", 0), else_=1))
        query = sql.select(day, _COUNT, benign).where(
            case.notify, CASE_IS_LISTED, ~case.is_demo, case.first_seen < until
        )
        with self._database.transaction() as connection:
            latest = connection.execute(query.group_by("date").order_by(day.desc()).limit(days)).all()
        return [(float(at) * _DAY, notified, others) for at, notified, others in reversed(latest)]


def _host_row(rows: Sequence[Row]) -> tuple[HostRow, str | None]:
    def behaviours(some: Iterable[Row]) -> list[Behaviour]:
        return list(dict.fromkeys(name for row in some for name in row.behaviours.split()))

    latest = max(rows, key=lambda row: row.last_seen)
    counted = sorted((row for row in rows if row.status != "normal"), key=lambda row: (-row.severity, row.id))
    inbound = {row.id for row in counted if _way(row.body).direction == "inbound"}
    host = HostRow(
        address=spell(latest.host),
        machine=latest.machine,
        severity=counted[0].severity if counted else 0.0,
        notify=any(row.notify for row in counted),
        incidents=len(rows),
        open_incidents=sum(row.status == "open" for row in rows),
        behaviours=behaviours(counted),
        does=behaviours(row for row in counted if row.id not in inbound),
        suffers=behaviours(row for row in counted if row.id in inbound),
        last_seen=moment(latest.last_seen),
    )
    return host, counted[0].id if counted else None


def label_candidates(
    connection: sql.Connection,
    labels: Sequence[Label],
    alike: Collection[str],
    is_ruled: bool = False,
    limit: int | None = None,
) -> list[Row]:
    """The incidents that they were given on, and those with no label that they might cover.

    A label on records that names no address can cover only the groups that are `alike`.
    """
    is_wanted = _IS_LISTED, _row.label.is_not(None) if is_ruled else _row.label.is_(None)
    own, near = {incident for label in labels for incident in label.incidents}, set(alike)
    for label in (each for each in labels if not each.draw and (each.cover.names_ends or not each.example)):
        query = sql.select(_row.id).where(*is_wanted, *_might_cover(label))
        near.update(connection.scalars(query.order_by(_row.changed.desc()).limit(limit)))
    return (
        rows_with(connection, _row.id, own) + rows_with(connection, _row.id, near - own, *is_wanted)[:limit]
    )


def _might_cover(label: Label) -> list[Any]:
    cover, conditions = label.cover, [_row.synthetic == label.is_synthetic]
    # A machine, and a name, may since have had other addresses.
    moved = [_row.machine == cover.machine] * bool(cover.machine)
    named = [_row.names.contains(each, autoescape=True) for each in label.names]
    for side, others in ((cover.hosts, moved), (cover.peers, named), (cover.either, [])):
        if 0 < len(side) <= _MOST_BLOCKS:
            conditions.append(sql.or_(*map(_involves, filter(is_block, side)), *others, sql.false()))
    if not (label.example or (label.label == "attack" and cover.names_ends)):
        conditions.append(sql.or_(*(_row.behaviours.contains(spaced([each])) for each in cover.behaviours)))
    return conditions


def spaced(behaviours: Iterable[Behaviour]) -> str:
    return f" {' '.join(behaviours)} "


def _ordered(filters: Filters) -> sql.Select[Any]:
    order: list[Any] = [_row[filters.sort].desc(), _row.id.desc()]
    if filters.sort == "severity":
        order.insert(0, _row.synthetic)
    return sql.select(_row.id).where(*incident_conditions(filters)).order_by(*order)


def incident_conditions(filters: Filters) -> list[Any]:
    conditions: list[Any] = [_IS_LISTED]
    if filters.status:
        conditions.append(_row.status == filters.status)
    if filters.behaviour:
        conditions.append(_row.behaviours.contains(spaced([filters.behaviour])))
    if filters.notify is not None:
        conditions.append(_row.notify == filters.notify)
    if filters.min_severity:
        conditions.append(_row.severity >= filters.min_severity)
    if filters.quieted is not None:
        conditions.append(_row.quieted == filters.quieted)
    if filters.address:
        conditions.append(_involves(filters.address) | _row.id.in_(filters.wide.get(filters.address, ())))
    if filters.host:
        # The function keeps a large block away from the index.
        host = _row.host if _is_small(filters.host) else sql.func.coalesce(_row.host, b"")
        conditions.append(host.between(*span(filters.host)))
    if filters.machine:
        conditions.append(_row.machine == filters.machine)
    if filters.besides:
        conditions.append(_row.machine.is_distinct_from(filters.besides))
    if filters.case:
        conditions.append(_row.case_id == present_id(filters.case))
    if filters.text:
        conditions.append(_mentions(filters.text.strip().lower(), filters.wide.get(filters.text, ())))
    if filters.since is not None:
        conditions.append(_row.last_seen >= filters.since)
    if filters.until is not None:
        conditions.append(_row.first_seen <= filters.until)
    return conditions


def _mentions(text: str, wide: Collection[str]) -> Any:
    with suppress(ValueError):
        return _involves(text) | _row.id.in_(wide)
    successor = sql.select(_row.replaced_by).where(_row.id == text).correlate(None).scalar_subquery()
    is_its_id = (
        (_row.id == text)
        | (_row.id == successor)
        | (_row.case_id == present_id(text))
        | (_row.machine == text)
    )
    return _row.names.contains(text, autoescape=True) | is_its_id


def _is_small(block: str) -> bool:
    low, high = span(block)
    return int.from_bytes(high) - int.from_bytes(low) < _LARGE_BLOCK


def _involves(block: str) -> Any:
    """A small block is looked up in the indexes. For a large one, it is quicker to test each row."""
    low, high = span(block)
    further = sql.select(further_addresses.c.incident).where(further_addresses.c.address.between(low, high))
    if _is_small(block):
        other = incidents.alias().c
        ends = (sql.select(other.id).where(end.between(low, high)) for end in (other.host, other.peer))
        return _row.id.in_(sql.union_all(further, *ends))
    has_further = _row.peer.is_(None) | _row.host.is_(None)
    is_further = has_further & further.where(further_addresses.c.incident == _row.id).exists()
    return _row.host.between(low, high) | _row.peer.between(low, high) | is_further
