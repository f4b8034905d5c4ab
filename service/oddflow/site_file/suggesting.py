"""Entries that would excuse what hosts do day after day. An intruder has habits too, so none is applied."""

import datetime
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from oddflow.data.incidents import Incident
from oddflow.data.words import count, listed
from oddflow.site_file.entries import Allow, Host
from oddflow.site_file.writing import as_toml, can_name

LEAST_DAYS, LEAST_SPAN = 3, 7  # on which it was done, and from the first to the last
LEAST_PEERS = 5
_WEEKDAYS = "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"
_DOES = {
    "scanner": "scans the site",
    "monitor": "polls many hosts",
    "backup": "reads much from other hosts",
    "admin": "logs in to other hosts",
}
_ROLE_OF = {"sweep": "scanner", "port-scan": "scanner", "bulk-read": "backup"}
_ROLE_OF |= dict.fromkeys(("lateral-movement", "remote-execution"), "admin")
SUGGESTIVE = (*_ROLE_OF, "upload")  # behaviours


class Suggestion(msgspec.Struct, frozen=True):
    sentence: str
    entry: str  # to paste into the site file


def suggestions(incidents: Iterable[Incident]) -> list[Suggestion]:
    """None for a host that was ruled to be in an attack. A host gets at most one role."""
    habits, attacked = defaultdict(list), set()
    for incident in incidents:
        if incident.status == "attack":
            attacked.add(incident.host)
        elif incident.host and not incident.evidence[0].quieted and (entry := _entry_for(incident)):
            habits[incident.host, entry].append(incident)
    found: dict[object, Suggestion] = {}
    for (host, entry), some in sorted(habits.items(), key=lambda each: _rank(each[0][1])):
        days = sorted({day for each in some for day in _days_of(each)})
        peers = max(len({peer for each in some for peer in each.peers}), *(each.peer_count for each in some))
        is_habit = len(days) >= LEAST_DAYS and (days[-1] - days[0]).days + 1 >= LEAST_SPAN
        if is_habit and host not in attacked and (isinstance(entry, Allow) or peers >= LEAST_PEERS):
            does = f"uploads to {entry.peer[0]}" if isinstance(entry, Allow) else _DOES[entry.roles[0]]
            suggestion = Suggestion(f"{host} {does} {_how_often(days)}.", as_toml(entry))
            found.setdefault(entry if isinstance(entry, Allow) else host, suggestion)
    return sorted(found.values(), key=lambda each: each.sentence)


def _entry_for(incident: Incident) -> Host | Allow | None:
    host, behaviour = incident.host or "", incident.behaviours[0]
    if incident.direction == "internal" and (role := _ROLE_OF.get(behaviour)):
        is_steady = incident.timeline and all(incident.timeline.records) and len(set(_days_of(incident))) > 2
        return Host(host, roles=("monitor" if role == "scanner" and is_steady else role,))
    peers = {incident.names.get(peer, peer) for peer in incident.peers}
    if behaviour == "upload" and incident.notify and len(peers) == 1 and all(map(can_name, peers)):
        return Allow((host,), tuple(peers), tuple(incident.ports), (behaviour,))
    return None


def _rank(entry: Host | Allow) -> int:
    """A scanner logs in too."""
    return list(_DOES).index(entry.roles[0]) if isinstance(entry, Host) else 0


def _days_of(incident: Incident) -> Iterator[datetime.date]:
    yield incident.first_seen.date()
    if timeline := incident.timeline:
        for at in (at for at, records in enumerate(timeline.records) if records):
            middle = timeline.start + datetime.timedelta(seconds=(at + 0.5) * timeline.step_seconds)
            yield min(middle, incident.last_seen).date()


def _how_often(days: Sequence[datetime.date]) -> str:
    span = [days[0] + datetime.timedelta(at) for at in range((days[-1] - days[0]).days + 1)]
    weekdays = sorted({day.weekday() for day in days})
    if list(days) != [day for day in span if day.weekday() in weekdays]:
        return f"on {len(days)} of {count(len(span), 'day')}"
    if len(weekdays) == len(_WEEKDAYS) or weekdays == [0, 1, 2, 3, 4]:
        return "every day" if len(weekdays) == len(_WEEKDAYS) else "every weekday"
    return f"every {listed([_WEEKDAYS[each] for each in weekdays], len(weekdays))}"
