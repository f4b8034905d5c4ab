"""One hunt over finished logs: the baseline, if there is one, and then the traffic in question."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from oddflow.data.errors import OddflowError, TooFewRowsError
from oddflow.data.incidents import Incident
from oddflow.data.times import HOUR
from oddflow.data.words import count, duration
from oddflow.events.flows import Flows, NameEvent
from oddflow.events.home import CHATTER, NO_HOME
from oddflow.hunting.hunter import Hunter
from oddflow.hunting.summaries.names import EARLY_SECONDS

if TYPE_CHECKING:
    from oddflow.hunting.oddness import Oddness
    from oddflow.model.bundle import Bundle


class Logs(NamedTuple):
    flows: Iterable[Flows]  # in start order
    names: Iterable[Sequence[NameEvent]] = ()  # roughly in order of time


class Outcome(NamedTuple):
    incidents: list[Incident]
    threshold: float
    notes: list[str]  # what was read, and what was left out


def hunt(
    hunter: Hunter,
    logs: Logs,
    baseline: Logs | None = None,
    bundle: "Bundle | None" = None,
    show: Callable[[str], None] = lambda _: None,
) -> Outcome:
    notes: list[str] = []
    oddness = _oddness(hunter, baseline, bundle, notes, show)
    flows_before, hours_before = hunter.flow_count, hunter.history_hours
    for flows, names in _in_step(logs, hunter, notes):
        hunter.observe(flows, oddness.p_values(flows) if oddness and len(flows) else None, names)
        show(f"hunting: {hunter.flow_count - flows_before:,} flows")
    incidents, read, dropped = hunter.incidents(), hunter.flow_count - flows_before, hunter.dropped
    if dropped[NO_HOME] and dropped[NO_HOME] + dropped[CHATTER] == read:
        raise OddflowError(f"none of the {read:,} flows has a home address; check --home")
    hours = duration(HOUR * (hunter.history_hours - hours_before))
    notes.insert(0, f"Read {count(read, 'flow')}{f' over {hours}' if read else ''}.")
    notes += [f"Left out {number:,} {reason}." for reason, number in dropped.most_common()]
    return Outcome(incidents, hunter.threshold, notes)


def _oddness(
    hunter: Hunter,
    baseline: Logs | None,
    bundle: "Bundle | None",
    notes: list[str],
    show: Callable[[str], None],
) -> "Oddness | None":
    """Reads the baseline, and on the way trains a record detector on it unless one was given."""
    if not (baseline or bundle):
        notes.append("With no baseline, only the log's own earlier hours say what is new.")
        return None
    from oddflow.hunting.oddness import Oddness

    def watched(logs: Logs) -> Iterator[Flows]:
        for flows, names in _in_step(logs, hunter, notes):
            hunter.observe(flows, names=names)
            show(f"baseline: {hunter.flow_count:,} flows")
            if len(flows):
                yield flows
        hunter.end_baseline()
        hours = duration(HOUR * hunter.history_hours)
        notes.append(f"The baseline has {count(hunter.flow_count, 'flow')} over {hours}.")

    stream = watched(baseline) if baseline else iter(())
    if bundle:
        for _ in stream:
            pass
        return Oddness(bundle)
    try:
        return Oddness.trained_on(stream)
    except TooFewRowsError:
        notes.append("The baseline is too small to train on, so odd connections were not looked for.")
        return None


def _in_step(logs: Logs, hunter: Hunter, notes: list[str]) -> Iterator[tuple[Flows, list[NameEvent]]]:
    """Each piece of flows, with the names up to its end. Last come the names that are later than any flow."""
    batches, waiting, time = iter(logs.names), list[NameEvent](), attrgetter("time")
    for flows in filter(len, logs.flows):
        if not hunter.flow_count and (block := hunter.home.guess(flows)):
            notes.append(f"No address is private or marked as local, so {block} counts as home; see --home.")
        until, due = flows.start.max() + EARLY_SECONDS, list[NameEvent]()
        while not waiting or waiting[0].time <= until:
            ready = bisect_right(waiting, until, key=time)
            due, waiting = due + waiting[:ready], waiting[ready:]
            if waiting or (batch := next(batches, None)) is None:
                break
            waiting = sorted(batch, key=time)
        yield flows, due
    for rest in chain([waiting], batches):
        yield Flows.of([]), list(rest)
