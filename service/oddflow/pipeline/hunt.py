"""One hunt over finished logs: the baseline, if there is one, and then the traffic in question."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from oddflow.cases.book import Casebook
from oddflow.cases.budget import check_budget
from oddflow.cases.describing import case_of
from oddflow.data import defaults
from oddflow.data.arrays import Floats
from oddflow.data.batch import Batch
from oddflow.data.cases import Case
from oddflow.data.errors import OddflowError, TooFewRowsError
from oddflow.data.incidents import Incident
from oddflow.data.schema import SENSORS
from oddflow.data.words import count, duration
from oddflow.events.events import Events
from oddflow.events.flows import Flows
from oddflow.events.home import Home
from oddflow.hunting.hunter import Report, Rules
from oddflow.identity.peers import Directory
from oddflow.model.calibration import smallest_budget
from oddflow.pipeline.gaps import NO_FLOWS, absent_logs, home_problem
from oddflow.pipeline.pipeline import Pipeline
from oddflow.site_file.reading import SiteFile, read_site_file
from oddflow.site_file.suggesting import suggestions

if TYPE_CHECKING:
    from oddflow.model.bundle import Bundle


class Hunted(NamedTuple):
    cases: list[Case]  # those that notify first, and then the most severe
    incidents: list[Incident]  # the most severe first
    threshold: float  # on the last day
    notes: list[str]  # what was read, and what was left out

    def by_case(self) -> dict[str | None, list[Incident]]:
        members = defaultdict(list)
        for incident in self.incidents:
            members[incident.case].append(incident)
        return members


def hunt(
    connections: Any,
    *,
    baseline: Any = None,
    names: Any = None,
    home: str | Sequence[str] = (),
    site: str | Path | None = None,
    incidents_per_day: float = defaults.INCIDENTS_PER_DAY,
) -> list[Incident]:
    """The incidents in a pandas, Polars or Arrow table of a sensor's log, the most severe first.

    `baseline` is a table of earlier connections, `names` one of DNS or TLS events, and `site` the path of a
    site file. What was left out is logged at the level INFO, by the logger `oddflow`.
    """
    from oddflow.sources.sensors.frames import read_frames

    pipeline = pipeline_for([home] if isinstance(home, str) else home, Path(site) if site else None)
    logs = read_frames(connections, *[names] * (names is not None))
    earlier = None if baseline is None else read_frames(baseline)
    outcome = hunt_through(pipeline, logs, earlier, cases_per_day=incidents_per_day)
    for note in outcome.notes:
        logging.getLogger("oddflow").info(note)
    return outcome.incidents


def pipeline_for(home: Sequence[str], site: Path | None, mmdb: Sequence[Path] = ()) -> Pipeline:
    known = read_site_file(site) if site else SiteFile()
    pipeline = Pipeline(Rules(Home([*home, *known.entries.home]), directory=Directory(mmdb)))
    pipeline.use(known)
    return pipeline


def hunt_through(
    pipeline: Pipeline,
    logs: Iterable[Events],
    baseline: Iterable[Events] | None = None,
    bundle: "Bundle | None" = None,
    cases_per_day: float = defaults.INCIDENTS_PER_DAY,
) -> Hunted:
    check_budget(cases_per_day)
    notes, past = [], list[Report]()
    pipeline.scoring = _Scoring(bundle) if bundle else None
    if baseline is not None:
        notes += _read_baseline(pipeline, baseline)
        past = pipeline.end_baseline()
    elif not bundle:
        notes.append("With no baseline, only the log's own earlier hours say what is new.")
    flows_before, seconds_before = pipeline.flows, pipeline.clocks.main["history"]
    for events in logs:
        pipeline.step(events)
    pipeline.pause()
    outcome, read, dropped = (
        concluded(pipeline, cases_per_day, past),
        pipeline.flows - flows_before,
        pipeline.dropped,
    )
    if not read:
        raise OddflowError(f"{NO_FLOWS}, so nothing can be said of the traffic")
    if problem := home_problem(read, dropped):
        raise OddflowError(problem)
    hours = duration(pipeline.clocks.main["history"] - seconds_before)
    notes.insert(0, f"Read {count(read, 'flow')} over {hours}.")
    if block := pipeline.rules.home.guess:
        notes.append(f"Most flows have no private or local address, so {block} counts as home; see --home.")
    if strays := pipeline.clocks.strays:
        notes.append(
            f"The time of {count(strays, 'event')} is far from that of the rest; they were judged apart."
        )
    notes += [f"Left out {number:,} {reason}." for reason, number in dropped.most_common()]
    if absent := absent_logs(pipeline.kinds):
        notes.append(f"Logs of these would show more, and are absent: {', '.join(absent)}.")
    reasons = Counter(each.quieted for each in outcome.incidents if each.quieted)
    notes += [
        f"The site file quiets {count(number, 'incident')}. {why}" for why, number in reasons.most_common()
    ]
    notes += pipeline.site.notes()
    notes += [
        f"{each.sentence} If that is its job, a site file can say so."
        for each in suggestions(outcome.incidents)
    ]
    return outcome._replace(notes=notes)


def concluded(
    pipeline: Pipeline, cases_per_day: float = defaults.INCIDENTS_PER_DAY, past: Sequence[Report] = ()
) -> Hunted:
    """All that a pipeline has found so far. The incidents of the `past` only set the threshold."""
    reports, before = pipeline.reports(), Casebook(cases_per_day)
    before.add((each.lead, each.incident.status) for each in past)
    book = Casebook(cases_per_day, earlier={f"past {key}": each for key, each in before.earlier.items()})
    book.add((each.lead, pipeline.rules.rulings.get(each.lead.id, each.incident.status)) for each in reports)
    by_case, day = defaultdict(list), pipeline.hunter.day
    for incident, *_ in reports:
        entry = book.entries[incident.id]
        incident.case, incident.notify = entry.case, entry.notify
        by_case[entry.case or ""].append(incident)
    cases = [case_of(book.standings[case], incidents) for case, incidents in by_case.items()]
    return Hunted(
        sorted(cases, key=lambda each: (not each.notify, -each.severity, -len(each.tactics), each.id)),
        sorted(
            (each.incident for each in reports), key=lambda each: (-each.severity, -each.records, each.id)
        ),
        book.threshold(max(day.number, 0), day.hosts),
        [],
    )


def _read_baseline(pipeline: Pipeline, baseline: Iterable[Events]) -> list[str]:
    """On the way it trains a record detector, unless there is one. Returns what there is to say."""
    from oddflow.features.derive import records_of
    from oddflow.model.training.fitting import Plan
    from oddflow.model.training.sample import Sample
    from oddflow.model.training.trainer import train

    given, derived, notes = pipeline.scoring, _Derived(), []
    pipeline.scoring = derived

    def records() -> Iterator[Batch]:
        for events in chain(baseline, [Events(is_last=True)]):
            pipeline.step(events)
            pieces, derived.pieces = derived.pieces, []
            yield from () if given else starmap(records_of, pieces)

    batches = list(records()) if given else records()
    try:
        pipeline.scoring = given or _Scoring(train(Sample(batches, seed=0), Plan()))
    except TooFewRowsError:
        pipeline.scoring = None
        notes.append("The baseline is too small to train on, so odd connections were not looked for.")
    return [
        f"The baseline has {count(pipeline.flows, 'flow')} over {duration(pipeline.clocks.main['history'])}.",
        *notes,
    ]


class _Derived:
    """Stands in for a detector that is still to be trained, and gathers what it would have scored."""

    is_ready = True

    def __init__(self) -> None:
        self.pieces: list[tuple[Flows, Floats]] = []

    def p_values(self, flows: Flows, numbers: Floats) -> Floats:
        self.pieces.append((flows, numbers))
        return flows.p_value


class _Scoring:
    is_ready = True

    def __init__(self, bundle: "Bundle") -> None:
        from oddflow.model.scorer import Scorer

        fitted = bundle.detectors[bundle.first_detector]
        budget = max(defaults.BUDGET, smallest_budget(len(fitted.calibration)))
        self._bundle, self._scorer = bundle, Scorer(fitted, budget, frozen=False)

    def p_values(self, flows: Flows, numbers: Floats) -> Floats:
        from oddflow.features.derive import records_of

        self._bundle.check_sources([SENSORS[flows.sensor[0]]])
        rows = self._bundle.encoder.encode(records_of(flows, numbers), self._scorer.detector.prototypes)[0]
        return self._scorer.score_and_learn(rows, np.zeros(len(rows), bool)).p_values
