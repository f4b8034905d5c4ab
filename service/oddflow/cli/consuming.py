"""`consume`: a worker for NATS JetStream."""

from dataclasses import replace
from functools import partial
from typing import Annotated

from oddflow.cli.notifying import (
    Notify,
    PublicUrl,
    SilenceMinutes,
    WebhookHeaders,
    Webhooks,
    receiver_options,
)
from oddflow.cli.options import (
    Budget,
    Detector,
    Frozen,
    Home,
    IncidentsPerDay,
    Mmdb,
    Model,
    Site,
    Subject,
    option,
)
from oddflow.cli.sending import Authority, Credentials, PartitionCount
from oddflow.cli.serving import (
    EventPlace,
    Host,
    KeepDays,
    KeepGigabytes,
    Shadows,
    State,
    settings_from,
)
from oddflow.data import defaults
from oddflow.data.errors import OddflowError


def consume(
    nats: Annotated[str, option("nats", "Server URLs, separated by commas.")],
    subject: Subject = None,
    partitions: PartitionCount = None,
    partition: Annotated[int | None, option("partition", "Which of them this is, from 0.", min=0)] = None,
    home: Home = None,
    site: Site = None,
    incidents_per_day: IncidentsPerDay = defaults.INCIDENTS_PER_DAY,
    mmdb: Mmdb = None,
    verdicts: Annotated[str, option("verdicts", "The subject for verdicts.")] = "oddflow.verdicts",
    dead_letter: Annotated[str, option("dead-letter", "The subject for bad records.")] = "oddflow.dead",
    durable: Annotated[str, option("durable", "Consumers of one name share the work.")] = "oddflow",
    replicas: Annotated[
        int,
        option(
            "replicas",
            "Of the streams made here; one a server, up to 3, if not given.",
            min=0,
            max=5,
            show_default=False,
        ),
    ] = 0,
    model: Model = None,
    state: State = None,
    events: EventPlace = None,
    keep_days: KeepDays = defaults.KEEP_DAYS,
    keep_gb: KeepGigabytes = defaults.KEEP_GB,
    budget: Budget = defaults.BUDGET,
    frozen: Frozen = False,
    detector: Detector = None,
    shadow: Shadows = None,
    notify: Notify = None,
    webhook: Webhooks = None,
    webhook_header: WebhookHeaders = None,
    public_url: PublicUrl = None,
    silence_minutes: SilenceMinutes = defaults.SILENCE_MINUTES,
    host: Host = "127.0.0.1",
    metrics_port: Annotated[
        int | None, option("metrics-port", "Serve /metrics here.", min=1, max=65535)
    ] = None,
    ca_file: Authority = None,
    creds: Credentials = None,
) -> None:
    """Score records from NATS JetStream and publish the verdicts, or hunt through a partition of flows."""
    from oddflow.transports.broker.connecting import Servers
    from oddflow.transports.broker.consumer import RecordConsumer, Routing
    from oddflow.transports.broker.partitions import PartitionConsumer
    from oddflow.transports.broker.worker import work

    settings = settings_from(model, detector, budget, frozen, shadow, state)
    settings = replace(
        settings,
        home=home or (),
        site=site,
        incidents_per_day=incidents_per_day,
        mmdb=mmdb or (),
        events=events,
        keep_days=keep_days,
        keep_gb=keep_gb,
        receivers=receiver_options(webhook, webhook_header, notify),
        public_url=public_url,
        silence_minutes=silence_minutes,
        watches_drift=bool(metrics_port),
    )
    servers, metrics = Servers(nats, ca_file, creds), (host, metrics_port) if metrics_port else None
    if partitions is None and partition is None:
        routing = Routing(subject or defaults.RECORDS_SUBJECT, verdicts, dead_letter, durable, replicas)
        return work(partial(RecordConsumer, routing), settings, servers, metrics)
    if partitions is None or partition is None or partition >= partitions:
        raise OddflowError("give both --partitions N and --partition, which is from 0 to N - 1")
    settings = replace(settings, model=model, partition=(partition, partitions))
    job = partial(PartitionConsumer, subject or defaults.FLOWS_SUBJECT, replicas)
    return work(job, settings, servers, metrics)
