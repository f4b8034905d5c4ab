"""Which incidents are one story, and how severe they are together."""

import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, zip_longest

from oddflow.data.cases import TELLING, Lead, worst_of
from oddflow.data.incidents import MOST_SEVERITY
from oddflow.data.times import DAY, HOUR

LONGEST_PAUSE = 2 * DAY  # within one story
# A host is drawn in by a move if it begins something so soon after. One of many must call out, and sooner.
FOLLOWS_WITHIN, FOLLOWS_MANY_WITHIN, FEW_MOVES = 6 * HOUR, HOUR, 3
CROWD = (
    8  # so many machines that begin the same at once make one story, and nothing else of theirs is part of it
)
MOST_PUT_FORWARD = 20

Link = tuple[str, str]


def stories(leads: Sequence[Lead], links: Iterable[Link] = ()) -> list[list[Lead]]:
    """Of telling incidents, which `links` may tie together already. Each is in order of time.

    Only the host that acts ties incidents together, so a server that is merely used ties none.
    """
    leads = sorted(leads, key=lambda lead: (lead.first, lead.id))
    alike, by_machine, by_peer = (defaultdict[str | None, list[Lead]](list) for _ in range(3))
    for lead in leads:
        alike[lead.likeness].append(lead)
    crowds = [_crowd_among(some) for likeness, some in alike.items() if likeness]
    in_crowds = {lead.id for crowd in crowds for lead in crowd}
    for lead in (each for each in leads if each.machine and each.id not in in_crowds):
        by_machine[lead.machine].append(lead)
        for peer in lead.rare_peers:
            by_peer[peer].append(lead)
    chained = (link for some in (*crowds, *by_machine.values(), *by_peer.values()) for link in _chained(some))
    parents = {lead.id: lead.id for lead in leads}

    def root(name: str) -> str:
        while parents[name] != name:
            parents[name] = parents[parents[name]]
            name = parents[name]
        return name

    for one, other in (*links, *chained, *_moves(by_machine)):
        parents[root(other)] = root(one)
    found = defaultdict(list)
    for lead in leads:
        found[root(lead.id)].append(lead)
    return list(found.values())


def severity_of(leads: Sequence[Lead]) -> float:
    """Each further kind of telling evidence adds to the worst. More of one kind adds nothing."""
    worst = worst_of(pair for lead in leads for pair in lead.kinds.items())
    first, *others = sorted(worst.values(), reverse=True) or [0]
    more, room = (
        sum(0.6 * (each - TELLING + 1.5) for each in others if each >= TELLING),
        MOST_SEVERITY - first,
    )
    together = first + room * more / (more + room + 1)
    return round(max([together, *(lead.alarm for lead in leads)]), 1)


def put_forward(leads: Sequence[Lead]) -> list[Lead]:
    """The worst of each kind of thing that each machine did, and then repeats while there is room."""
    doings = defaultdict(list)
    for lead in sorted(leads, key=lambda lead: (-lead.alarm, lead.id)):
        doings[lead.machine, max(lead.kinds, key=lead.kinds.__getitem__, default=None)].append(lead)
    in_turns = (lead for rank in zip_longest(*(some[1:] for some in doings.values())) for lead in rank)
    repeats = [lead for lead in in_turns if lead]
    return [*(some[0] for some in doings.values()), *repeats[: max(MOST_PUT_FORWARD - len(doings), 0)]]


def _crowd_among(alike: Sequence[Lead]) -> list[Lead]:
    """Those that began within an hour of many others."""
    starts = [lead.first for lead in alike]
    return [
        lead
        for lead in alike
        if bisect(starts, lead.first + HOUR) - bisect(starts, lead.first - HOUR) >= CROWD
    ]


def _chained(leads: Sequence[Lead]) -> Iterator[Link]:
    last = -math.inf
    for before, lead in pairwise(leads):
        if lead.first - (last := max(last, before.last)) <= LONGEST_PAUSE:
            yield before.id, lead.id


def _moves(by_machine: dict[str | None, list[Lead]]) -> Iterator[Link]:
    """A machine's story follows from the last move to it before that began. Two visitors stay two stories."""
    arrivals = defaultdict(list)
    for lead in (each for some in by_machine.values() for each in some):
        for machine, time in lead.moves.items():
            arrivals[machine].append((time, lead.id, len(lead.moves) > FEW_MOVES))
    for machine, moves in arrivals.items():
        leads = by_machine.get(machine, [])
        continued = {name for _, name in _chained(leads)}
        for lead in (each for each in leads if each.id not in continued):
            is_implant = "command-and-control" in lead.kinds
            causes = [
                (time, mover)
                for time, mover, is_wide in moves
                if 0 <= lead.first - time <= (FOLLOWS_MANY_WITHIN * is_implant if is_wide else FOLLOWS_WITHIN)
            ]
            if causes:
                yield max(causes)[1], lead.id
