"""A case as people read it: its title, and its story in a few sentences."""

from collections.abc import Sequence
from typing import NamedTuple, get_args

from oddflow.cases.book import Standing
from oddflow.data.cases import TELLING, Case, CaseHost, HistoryEntry, Tactic
from oddflow.data.incidents import Incident, moment
from oddflow.data.words import count, listed
from oddflow.hunting.behaviours import behaviour_of

MOST_HOSTS = 20
MOST_SENTENCES = 10
_IN_TITLES: dict[Tactic, str] = {
    "initial-access": "a fetched program",
    "execution": "remote execution",
    "command-and-control": "C2",
}


class Extent(NamedTuple):
    """Of a whole case. What was ruled normal is not counted, unless all of it was."""

    incidents: int
    counted: int
    hosts: int
    first: float
    last: float


def case_of(standing: Standing, incidents: Sequence[Incident], whole: Extent | None = None) -> Case:
    """With `whole`, the incidents are only its worst of each kind."""
    in_order = sorted(incidents, key=lambda each: (each.first_seen, each.id))
    counted = [each for each in in_order if each.status != "normal"] or in_order
    worst = max(counted, key=lambda each: (each.notify, each.severity))
    hosts = {
        each.machine or each.host: CaseHost(each.host, each.machine, each.host_name)
        for each in counted
        if each.host
    }
    shown = {
        behaviour_of(evidence).tactic
        for each in counted
        for evidence in each.evidence
        if evidence.severity >= min(TELLING, each.evidence[0].severity)
    }
    tactics = [tactic for tactic in get_args(Tactic) if tactic in shown]
    first, last = in_order[0].first_seen, max(each.last_seen for each in in_order)
    if whole:
        first, last = moment(whole.first), moment(whole.last)
    whole = whole or Extent(len(in_order), len(counted), len(hosts), first.timestamp(), last.timestamp())
    return Case(
        id=standing.id,
        status=standing.status,
        severity=standing.severity,
        threshold=standing.threshold,
        notify=standing.notify,
        title=_title(worst, list(hosts.values()), whole.hosts, tactics),
        summary=worst.summary if whole.counted == 1 else _story(counted, whole),
        hosts=list(hosts.values())[:MOST_HOSTS],
        host_count=whole.hosts,
        users=sorted({user for each in counted for user in each.users})[:MOST_HOSTS],
        tactics=tactics,
        first_seen=first,
        last_seen=last,
        incident=worst.id,
        synthetic=standing.is_demo,
        incident_count=whole.incidents,
    )


def in_words(entry: HistoryEntry) -> str:
    who, ruling = entry.author or "Somebody", "an attack" if entry.ruling == "attack" else "normal"
    what = f"incident {entry.incident}" if entry.incident else "the case"
    assigned = "took it" if entry.text == entry.author else f"assigned it to {entry.text or 'nobody'}"
    return {
        "note": f"{who} wrote:",
        "assignment": f"{who} {assigned}.",
        "investigation-started": f"{who} started investigating.",
        "investigation-ended": f"{who} stopped investigating.",
        "notification": f"It notified, at severity {entry.text}.",
        "merge": f"The case {entry.text} joined it.",
        "ruling": f"{who} ruled {what} {ruling}{':' if entry.text else '.'}",
        "ruling-undone": f"The ruling of {what} as {ruling} was undone.",
        "removal": f"Its earlier incidents were removed, past their retention; {entry.text}.",
    }[entry.kind]


def _title(worst: Incident, hosts: Sequence[CaseHost], number: int, tactics: Sequence[Tactic]) -> str:
    names = [each.name or each.address for each in hosts]
    who = listed(names) if number == len(names) <= 3 else count(number, "host")
    if len(tactics) > 1:
        stages = [_IN_TITLES.get(each, each.replace("-", " ")) for each in tactics]
        return f"{who}: {listed(stages, len(stages))}"
    return f"{who}: {_doing(worst)}" if who else worst.summary.partition(". ")[0].removesuffix(".")


def _story(incidents: Sequence[Incident], whole: Extent) -> str:
    """The first time that each host did each thing. Where many did just one thing, that is said once."""
    worst = max(incidents, key=lambda each: each.severity)
    if whole.hosts > 3 and len({each.behaviours[0] for each in incidents}) == 1:
        return f"{count(whole.hosts, 'host')} do the same. {worst.summary}"
    steps: dict[object, list[Incident]] = {}
    for incident in incidents:
        steps.setdefault((incident.machine, incident.behaviours[0]), []).append(incident)
    ranked = sorted(steps.values(), key=lambda some: -max(each.severity for each in some))
    sentences = [
        _sentence(some) for some in sorted(ranked[:MOST_SENTENCES], key=lambda some: some[0].first_seen)
    ]
    rest = whole.counted - sum(map(len, ranked[:MOST_SENTENCES]))
    return " ".join(sentences + [f"The case has {count(rest, 'more incident')}."] * bool(rest))


def _sentence(alike: Sequence[Incident]) -> str:
    first = alike[0]
    who, users = first.host_name or first.host or "an unknown host", listed(first.users)
    return f"From {first.first_seen:%Y-%m-%d %H:%M} UTC, {who}{f' ({users})' * bool(users)} {_doing(*alike)}."


def _doing(*alike: Incident) -> str:
    """Such as `calls at regular intervals (cdn.example)`."""
    first = alike[0]
    peers = list(
        dict.fromkeys(each.names.get(peer, peer) for each in alike for peer in each.domains or each.peers)
    )
    number = max([len(peers), *(each.peer_count for each in alike if not (each.names or each.domains))])
    others = count(number, "peer") if number > 2 else listed(peers)
    behaviour = behaviour_of(first.evidence[0])
    verb = (first.direction == "inbound" and behaviour.suffers) or behaviour.does
    return verb + f" ({others})" * bool(others)
