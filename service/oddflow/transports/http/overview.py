"""The service as a whole, as `/v1/model` and `/v1/status` show it."""

import datetime
from typing import Literal

import msgspec

from oddflow.data.incidents import moment
from oddflow.data.schema import Schema
from oddflow.model.bundle import Provenance
from oddflow.model.calibration import smallest_budget
from oddflow.runtime.flows.status import EventsView, FlowsView, SiteView
from oddflow.runtime.learning.schedule import LearningView
from oddflow.runtime.monitoring.history import Step
from oddflow.runtime.monitoring.notified import Day
from oddflow.runtime.monitoring.rates import drifted, rates
from oddflow.runtime.notifying.status import Deliveries, ReceiverView
from oddflow.runtime.service import Service
from oddflow.store.search import IncidentTotals
from oddflow.triage.rate import Rate


class Drift(msgspec.Struct):
    """What moved in the last 15 minutes; `score` counts as a feature."""

    drifted: bool
    features: list[str]


class Statistics(msgspec.Struct):
    """On the encoded scale. `shift` is the mean's move in training deviations."""

    mean: float
    variance: float
    training_mean: float
    training_variance: float
    shift: float


class Normalisation(msgspec.Struct):
    adapting: bool
    learned_records: int
    features: dict[str, Statistics]


class ModelView(msgspec.Struct, omit_defaults=True):
    """`learning` is null without `--learn`. What follows it is left out until there is a bundle."""

    state: Literal["learning", "ready"]
    id: str | None
    budget: float
    learning: LearningView | None
    detector: str | None = None
    detectors: list[str] | None = None
    shadows: list[str] | None = None
    effective_budget: float | None = None
    smallest_budget: float | None = None
    provenance: Provenance | None = None
    schema: Schema | None = None
    normalisation: Normalisation | None = None
    drift: Drift | None = None


class KeptView(msgspec.Struct):
    """A bundle that was `refused` never took over; `reason` says why."""

    id: str
    in_force: bool
    origin: str
    kept: datetime.datetime
    refused: bool
    reason: str
    rows: int


class KeptPage(msgspec.Struct):
    items: list[KeptView]
    total: int


class Measured(msgspec.Struct):
    """`hits` of `total`, with a 95% confidence interval. Audit samples count by their weights."""

    value: float | None
    lower: float
    upper: float
    hits: int
    total: int


class StatusView(msgspec.Struct):
    """`synthetic` says that only demo traffic has come, and that the rates describe it."""

    model: str | None
    detector: str
    budget: float
    effective_budget: float
    alert_rate: Measured
    false_positive_rate: Measured
    detection_rate: Measured
    precision: Measured
    synthetic: bool
    open_incidents: int
    storage_failing: bool
    drift: Drift
    flows: FlowsView
    events: EventsView
    site: SiteView
    notifying_incidents: int  # of the open ones
    notifying_cases: int
    waiting_notifications: int
    receivers: list[ReceiverView]
    silent_sources: list[str]
    incidents_per_day: float
    incident_threshold: float  # the severity from which a case notifies
    last_input: datetime.datetime | None  # a flow or a record, by the clock
    scores_records: bool  # false if it follows logs or gets flows, and was never sent a real record


class HistoryView(msgspec.Struct):
    """`steps` follow the clock and `days` the traffic. `notified_per_day` leaves out ruled attacks."""

    step_seconds: int
    steps: list[Step]
    days: list[Day]
    notified_per_day: float | None


def model_view(service: Service) -> ModelView:
    engine, triage = service.engine, service.engine.triage
    learning = service.flows.learning_view()
    if service.models.learning:
        return ModelView("learning", None, triage.budget, learning)
    scorer = engine.scorers[engine.detector]
    live = scorer.normaliser
    columns = (
        column.tolist() for column in (live.mean, live.variance, *live.baseline.moments[:2], live.shift)
    )
    features = dict(zip(engine.bundle.schema.numeric_names, map(Statistics, *columns), strict=True))
    return ModelView(
        "ready",
        engine.bundle.id,
        triage.budget,
        learning,
        engine.detector,
        list(engine.scorers),
        engine.shadows,
        triage.effective_budget,
        smallest_budget(len(scorer.calibration)),
        engine.bundle.provenance,
        engine.bundle.schema,
        Normalisation(not scorer.frozen, live.learned, features),
        _drift(service),
    )


def status_view(
    service: Service, incidents: IncidentTotals, events: EventsView, deliveries: Deliveries
) -> StatusView:
    engine, triage = service.engine, service.engine.triage
    blocks, flows = service.counters.blocks(), service.flows.view()
    recent = rates(blocks, engine.detector, triage)
    scored = [moment(block["scored_at"]) for block in blocks if block["scored_at"]]
    return StatusView(
        None if service.models.learning else engine.bundle.id,
        engine.detector,
        triage.budget,
        triage.effective_budget,
        _measured(recent.alert_rate),
        _measured(recent.false_positive_rate),
        _measured(recent.detection_rate),
        _measured(recent.precision),
        recent.synthetic,
        incidents.open,
        service.sync.failing,
        _drift(service),
        flows,
        events,
        service.flows.stored.site_view(incidents.quieted),
        incidents.open_notifying,
        incidents.notifying_cases,
        deliveries.waiting,
        deliveries.receivers,
        deliveries.silent,
        service.settings.incidents_per_day,
        flows.threshold,
        max(filter(None, [flows.received, *scored]), default=None),
        service.flows.scores_records,
    )


def _measured(rate: Rate) -> Measured:
    return Measured(rate.value, *rate.interval(), round(rate.hits), rate.total)


def _drift(service: Service) -> Drift:
    features = drifted(service.counters.living().values(), service.engine.bundle.schema)
    return Drift(bool(features), features)
