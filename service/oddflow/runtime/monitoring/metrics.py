"""The whole service's metrics in Prometheus's form. No label value comes from a request."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from oddflow.data.errors import StorageError
from oddflow.runtime.flows.owner import UNKEPT_EVENTS
from oddflow.runtime.flows.status import EventsView
from oddflow.runtime.monitoring import counters as layout
from oddflow.runtime.monitoring.drift import signals
from oddflow.runtime.monitoring.notified import WEEK
from oddflow.runtime.monitoring.rates import drifted, rates
from oddflow.runtime.notifying.status import Deliveries
from oddflow.runtime.service import Service
from oddflow.store.search import IncidentTotals
from oddflow.version import __version__

# Rows of label values, each followed by the sample's value.
Samples = Iterable[Sequence[Any]]


async def snapshot(service: Service) -> "Snapshot":
    """It works while storage fails, with the totals that were last read."""
    totals, per_day = await service.queries.totals(), None
    await service.flows.refresh()
    if not service.sync.failing:
        with suppress(StorageError):
            per_day = (await service.notified(WEEK)).per_day
    service.note_gauges()
    return Snapshot(service, totals, per_day, await service.flows.events_view(), await service.deliveries())


class Snapshot(Collector):
    """Incidents and flows come from the state, and so are the same on replicas that share it."""

    def __init__(
        self,
        service: Service,
        totals: IncidentTotals,
        notified_per_day: float | None,
        events: EventsView,
        deliveries: Deliveries,
    ) -> None:
        self._events, self._deliveries = events, deliveries
        engine, counters = service.engine, service.counters
        self._engine, self._blocks, self._living = engine, counters.blocks(), counters.living()
        self._totals, self._per_day, self._budget = (
            totals,
            notified_per_day,
            service.settings.incidents_per_day,
        )
        self._flows, self._is_learning = service.flows.view(), service.models.learning
        self._site = service.flows.stored.site_view(totals.quieted)
        used = self._total_by_detector("verdicts", layout.DETECTOR_NAMES)
        always = (engine.detector, *engine.shadows)
        self._names = [name for name, verdicts in used if name in always or verdicts.any()]

    def collect(self) -> Iterator[Metric]:
        yield from self._verdicts()
        yield from self._rates()
        yield from self._triage()
        yield from self._incidents()
        yield from self._receivers()
        yield from self._input()
        if not self._is_learning:
            yield from self._model()
        yield from self._service()

    def _verdicts(self) -> Iterator[Metric]:
        for name, text, field, label, values in (
            ("records", "Records scored", "verdicts", "verdict", ("normal", "anomaly")),
            ("labelled_records", "Records that came with a label", "outcomes", "outcome", layout.OUTCOMES),
            ("alerts", "Alerts by likely attack family", "families", "family", layout.FAMILY_NAMES),
        ):
            samples = [
                (detector, *pair)
                for detector, totals in self._total_by_detector(field, self._names)
                for pair in zip(values, totals, strict=True)
            ]
            yield _counter(name, text, ("detector", label), samples)
        for name, text, field in (
            ("suppressed_alerts", "Alerts that feedback turned into normal verdicts", "suppressed"),
            ("synthetic_records", "Demo records among those scored", "synthetic"),
        ):
            yield _counter(name, text, ("detector",), self._total_by_detector(field, self._names))
        for name, text, bounds in (
            ("score", "Anomaly scores", layout.SCORE_BOUNDS),
            ("p_value", "P-values; uniform on traffic like the training data", layout.P_VALUE_BOUNDS),
        ):
            yield _histogram(name, text, "detector", bounds, self._total_by_detector(f"{name}s", self._names))

    def _rates(self) -> Iterator[Metric]:
        triage = self._engine.triage
        measured = {name: rates(self._blocks, name, triage) for name in self._names}
        for name, text, field in (
            ("alert_rate", "Share of recent records that alerted", "alert_rate"),
            (
                "false_positive_rate",
                "Share of recent known-normal records that alerted",
                "false_positive_rate",
            ),
            ("detection_rate", "Share of recent known attacks that alerted", "detection_rate"),
            ("alert_precision", "Share of labelled alerts that were attacks", "precision"),
        ):
            values = [(detector, getattr(each, field).value) for detector, each in measured.items()]
            yield _gauge(name, text, ("detector",), [row for row in values if row[1] is not None])
        bounds = [
            (detector, *bound)
            for detector, each in measured.items()
            if each.false_positive_rate.total
            for bound in zip(("lower", "upper"), each.false_positive_rate.interval(), strict=True)
        ]
        yield _gauge(
            "false_positive_rate_bound", "Its 95% confidence interval", ("detector", "bound"), bounds
        )
        yield _gauge("false_positive_budget", "The budget that was set", (), [[triage.budget]])
        yield _gauge(
            "effective_budget", "The p-value at which records alert now", (), [[triage.effective_budget]]
        )

    def _triage(self) -> Iterator[Metric]:
        triage = self._engine.triage
        normal, attack = triage.audit.rate("normal"), triage.audit.rate("attack")
        outcomes = normal.total - normal.hits, normal.hits, attack.total - attack.hits, attack.hits
        samples = [(triage.detector, *pair) for pair in zip(layout.OUTCOMES, outcomes, strict=True)]
        yield _gauge("audit_labels", "The latest audit labels, weighted", ("detector", "outcome"), samples)
        rulings = [label.label for label in triage.labels]
        by_ruling = [(ruling, rulings.count(ruling)) for ruling in ("normal", "attack")]
        yield _gauge("feedback_labels", "Labels in force", ("label",), by_ruling)

    def _incidents(self) -> Iterator[Metric]:
        totals = self._totals
        yield _gauge("incidents", "Incidents, by their label", ("status",), totals.by_status.items())
        yield _gauge("cases", "Cases, by their status", ("status",), totals.cases_by_status.items())
        yield _gauge(
            "open_incidents", "Open incidents that show it", ("behaviour",), totals.by_behaviour.items()
        )
        yield from _known(
            (
                "notifying_incidents",
                "Open incidents that a notifying case puts forward",
                totals.open_notifying,
            ),
            ("notifying_cases", "Open cases that notify", totals.notifying_cases),
            ("quieted_incidents", "Incidents that the site file excuses", self._site.quieted),
            ("indicators", "Those that the site file's feeds list", self._site.indicators),
            ("site_file_failing", "1 while the site file has a mistake", bool(self._site.problem)),
            ("incident_budget", "Benign cases a day that may notify", self._budget),
            ("incident_threshold", "The severity from which a case notifies", self._flows.threshold),
            ("notified_per_day", "Cases, over the traffic's last week, less ruled attacks", self._per_day),
            ("notifications_waiting", "Notifications not sent yet", self._deliveries.waiting),
        )
        for name, text in (
            ("incidents_opened", "Incidents that began to alert"),
            ("incidents_dropped", "Incidents removed by retention, or never stored"),
            ("notifications", "Notifications that a receiver took"),
            ("webhook_failures", "Notifications that were given up"),
        ):
            yield _counter(name, text, (), [[self._total(name)]])

    def _receivers(self) -> Iterator[Metric]:
        """Processes with different receivers can give two the same name, and those are summed."""
        receivers = self._deliveries.receivers
        configured = [each for each in receivers if each.configured]
        for family, name, text in (
            (_gauge, "waiting", "Notifications that it has not taken yet"),
            (_counter, "sent", "Notifications that it took"),
            (_counter, "failures", "Attempts that failed"),
            (_counter, "given_up", "Notifications that it did not take within a day"),
        ):
            totals = Counter[str]()
            for each in configured:
                totals[each.name] += getattr(each, name)
            yield family(f"receiver_{name}", text, ("receiver",), totals.items())
        failing = {each.name for each in configured if each.failing_since}
        samples = {each.name: each.name in failing for each in configured}
        yield _gauge("receiver_failing", "1 while it is being tried again", ("receiver",), samples.items())
        stranded = sum(each.waiting for each in receivers if not each.configured)
        yield from _known(
            ("notifications_stranded", "Notifications for receivers that no process has", stranded),
            ("silent_sources", "Sources that have given nothing for too long", len(self._deliveries.silent)),
        )

    def _input(self) -> Iterator[Metric]:
        flows = self._flows
        yield _counter("flows", "Flows judged", (), [[flows.count]])
        yield _counter(
            "flows_left_out", "Input that was skipped or dropped", (), [[sum(flows.skipped.values())]]
        )
        lost = flows.skipped.get(UNKEPT_EVENTS, 0)
        yield _counter("events_lost", "Judged, but never kept: too many were waiting", (), [[lost]])
        lag = max(time.time() - flows.latest.timestamp(), 0) if flows.latest else None
        oldest = self._events.oldest
        yield from _known(
            ("stray_events", "Events whose time was far from the site's clock", flows.strays),
            ("kept_events", "Events in the store", self._events.count),
            ("events_waiting", "Judged, and not in the store yet", self._events.waiting),
            ("kept_event_bytes", "The size of their files", self._events.bytes),
            (
                "kept_since_timestamp_seconds",
                "How far back they reach",
                oldest.timestamp() if oldest else None,
            ),
            ("kept_event_bytes_limit", "The size from which the oldest go", self._events.keep_gb * 1e9),
            ("event_store_failing", "1 while events cannot be kept or read", bool(self._events.problem)),
            (
                "input_unusable",
                "1 while the input has no flows, or most have no home end",
                bool(flows.problem),
            ),
            ("input_lag_seconds", "How far the latest flow is behind the clock", lag),
            (
                "input_behind_bytes",
                "Of followed logs, not read yet",
                sum(log.behind_bytes for log in flows.followed),
            ),
            ("learning", "1 until there is a bundle to score with", self._is_learning),
        )

    def _model(self) -> Iterator[Metric]:
        bundle, schema = self._engine.bundle, self._engine.bundle.schema
        identity = bundle.id, self._engine.detector, bundle.provenance.source, __version__, 1
        yield _gauge("model_info", "What is loaded", ("model", "detector", "source", "version"), [identity])
        moved = drifted(self._living.values(), schema)
        yield _gauge("drift", "1 if anything drifted in the last 15 minutes", (), [[bool(moved)]])
        samples = [(signal, signal in moved) for signal in signals(schema)]
        yield _gauge("feature_drift", "1 if this feature, or the score, did", ("feature",), samples)
        learned = [(worker, block["learned"]) for worker, block in self._living.items()]
        yield _gauge(
            "normaliser_learned_records", "Records that the normaliser took in", ("worker",), learned
        )
        texts = "Running mean, on the encoded scale", "Running variance", "Mean's move in training deviations"
        for row, (name, text) in enumerate(zip(("mean", "variance", "shift"), texts, strict=True)):
            values = [
                (worker, *pair)
                for worker, block in self._living.items()
                for pair in zip(schema.numeric_names, block["normaliser"][row], strict=False)
            ]
            yield _gauge(f"normaliser_{name}", text, ("worker", "feature"), values)

    def _service(self) -> Iterator[Metric]:
        yield _gauge("workers", "Workers alive", (), [[len(self._living)]])
        failing = any(block["storage_failing"] for block in self._living.values())
        yield _gauge("storage_failing", "1 while the state cannot be written", (), [[failing]])
        rejected = zip(layout.REFUSALS, self._total("rejected"), strict=True)
        yield _counter("rejected", "Requests and rows refused", ("reason",), rejected)
        seconds = zip(layout.ROUTES, self._total("seconds"), strict=True)
        yield _histogram(
            "request_seconds", "Time to answer a call under /v1", "route", layout.SECONDS_BOUNDS, seconds
        )

    def _total(self, field: str) -> Any:
        return sum(block[field] for block in self._blocks)

    def _total_by_detector(self, field: str, names: Iterable[str]) -> list[tuple[str, Any]]:
        totals: Any = sum(block["detectors"][field] for block in self._blocks)
        return [(name, totals[layout.DETECTOR_NAMES.index(name)]) for name in names]


def _counter(name: str, text: str, labels: Sequence[str], samples: Samples) -> Metric:
    return _filled(CounterMetricFamily(f"oddflow_{name}", text, labels=labels), samples)


def _gauge(name: str, text: str, labels: Sequence[str], samples: Samples) -> Metric:
    return _filled(GaugeMetricFamily(f"oddflow_{name}", text, labels=labels), samples)


def _known(*gauges: tuple[str, str, float | None]) -> Iterator[Metric]:
    return (_gauge(name, text, (), [[value]]) for name, text, value in gauges if value is not None)


def _filled(family: CounterMetricFamily | GaugeMetricFamily, samples: Samples) -> Metric:
    for *labels, value in samples:
        family.add_metric(list(map(str, labels)), float(value))
    return family


def _histogram(name: str, text: str, label: str, bounds: Iterable[float], samples: Samples) -> Metric:
    family = HistogramMetricFamily(f"oddflow_{name}", text, labels=[label])
    limits = [*(str(float(bound)) for bound in bounds), "+Inf"]
    for value, histogram in samples:
        buckets = list(zip(limits, np.cumsum(histogram[:-1]).tolist(), strict=True))
        family.add_metric([value], buckets, float(histogram[-1]))
    return family
