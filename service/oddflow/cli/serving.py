"""`serve`, and `compile`, which readies it."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
    Token,
    TokenFile,
    option,
    token_from,
)
from oddflow.data import defaults

if TYPE_CHECKING:
    from oddflow.runtime.settings import Settings

State = Annotated[
    str | None, option("state", "A folder or a postgresql:// URL; your state folder if not given.")
]
Shadows = Annotated[
    list[str] | None, option("shadow", "Also run this detector, for the metrics only. Repeatable.")
]
EventPlace = Annotated[
    str | None,
    option("events", "Where events are kept: a folder or an s3:// URL; with the state if not given."),
]
KeepDays = Annotated[float, option("keep-days", "Of events, counted back from the traffic's own time.")]
KeepGigabytes = Annotated[float, option("keep-gb", "Beyond this size, the oldest events go.")]
Host = Annotated[str, option("host", "The address to listen on.")]


def serve(
    follow: Annotated[
        list[Path] | None,
        option("follow", "A sensor's log, or its folder of logs, to read as it grows. Repeatable."),
    ] = None,
    learn: Annotated[
        bool,
        option(
            "learn", "Train on the flows that come, and retrain daily. --follow without --model implies it."
        ),
    ] = False,
    learn_hours: Annotated[
        float, option("learn-hours", "Of traffic, in its own time, before the first training.")
    ] = defaults.LEARN_HOURS,
    home: Home = None,
    site: Site = None,
    incidents_per_day: IncidentsPerDay = defaults.INCIDENTS_PER_DAY,
    mmdb: Mmdb = None,
    lookup_url: Annotated[
        list[str] | None,
        option("lookup-url", "A link on each peer's page, with {} for its address or name. Repeatable."),
    ] = None,
    model: Model = None,
    state: State = None,
    host: Host = "127.0.0.1",
    port: Annotated[int, option("port", "0 picks a free one.", min=0, max=65535)] = 8000,
    workers: Annotated[int, option("workers", "Processes.", min=1, max=256)] = 1,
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
    token: Token = None,
    token_file: TokenFile = None,
    score_token: Annotated[
        str | None, option("score-token", "A second token, which may only score and send flows.")
    ] = None,
    tls_cert: Annotated[
        Path | None, option("tls-cert", "Serve HTTPS with this PEM certificate chain.")
    ] = None,
    tls_key: Annotated[Path | None, option("tls-key", "Its private key.")] = None,
    max_requests: Annotated[
        int, option("max-requests", "At once, in each worker.", min=1)
    ] = defaults.MAX_REQUESTS,
) -> None:
    """Run the HTTP service and the triage page. Off loopback it needs a token, and makes one."""
    from oddflow.transports.http import launch

    settings = settings_from(model, detector, budget, frozen, shadow, state)
    learn = learn or bool(follow and not model)
    settings = replace(
        settings,
        model=model if learn else settings.model,
        follow=follow or (),
        learn=learn,
        learn_hours=learn_hours,
        home=home or (),
        site=site,
        incidents_per_day=incidents_per_day,
        mmdb=mmdb or (),
        lookup_urls=lookup_url or (),
        events=events,
        keep_days=keep_days,
        keep_gb=keep_gb,
        receivers=receiver_options(webhook, webhook_header, notify),
        public_url=public_url,
        silence_minutes=silence_minutes,
    )
    listener = launch.Listener(host, port, workers, max_requests, tls_cert, tls_key)
    launch.serve(settings, listener, token_from(token, token_file), score_token)


def compile_kernels() -> None:
    """Compile the numeric loops now, rather than on first use."""
    from oddflow.api import Model as Library
    from oddflow.engine import Policy
    from oddflow.runtime.warming import warm_up, warm_up_readers

    library = Library.load()
    library.score_one(library.bundle.schema.example)
    warm_up(library.bundle, Policy())
    warm_up_readers()


def settings_from(
    model: Path | None,
    detector: str | None,
    budget: float,
    frozen: bool,
    shadows: list[str] | None,
    state: str | None,
) -> "Settings":
    from oddflow.engine import Policy
    from oddflow.runtime.settings import Settings

    policy = Policy(detector, budget, frozen, shadows or ())
    return Settings(model or defaults.shipped_bundle(), policy, state)
