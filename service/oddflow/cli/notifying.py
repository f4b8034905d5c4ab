"""`notify-test`, and the options of every command that notifies."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from oddflow.cli.options import option, tell
from oddflow.data.errors import OddflowError
from oddflow.data.words import count, listed

if TYPE_CHECKING:
    from oddflow.runtime.notifying.direct import Delivery
    from oddflow.runtime.notifying.receiver import Receiver, ReceiverOptions

_HEADER_VARIABLE = "ODDFLOW_WEBHOOK_HEADER"

Notify = Annotated[
    list[str] | None,
    option("notify", "Tell of cases at this Apprise URL: chat, mail, syslog or push. Repeatable."),
]
Webhooks = Annotated[
    list[str] | None, option("webhook", "Post cases here, in Alertmanager's format. Repeatable.")
]
# Typer would split the variable at every space.
WebhookHeaders = Annotated[
    list[str] | None,
    typer.Option(
        "--webhook-header",
        help="'Name: value', for the webhook's secret. Several webhooks get one each, in order; - is none.  "
        f"[env var: {_HEADER_VARIABLE}, one a line]",
    ),
]
PublicUrl = Annotated[
    str | None, option("public-url", "Where people reach the console, for the links in notifications.")
]
SilenceMinutes = Annotated[
    float, option("silence-minutes", "Without input, before that notifies; 0 is never.")
]


def notify_test(
    notify: Notify = None,
    webhook: Webhooks = None,
    webhook_header: WebhookHeaders = None,
    public_url: PublicUrl = None,
) -> None:
    """Send a test notification to each receiver, and say which took it."""
    from oddflow.runtime.notifying import direct
    from oddflow.runtime.notifying.webhook import checked_url

    if not (receivers := receivers_of(webhook, webhook_header, notify)):
        raise OddflowError("give --notify or --webhook, or set ODDFLOW_NOTIFY or ODDFLOW_WEBHOOK")
    if public_url:
        checked_url(public_url, "--public-url")
    report(direct.send(receivers, [direct.trial_notice()], public_url, patience=0), 1)


def receiver_options(
    webhooks: list[str] | None, headers: list[str] | None, apprise_urls: list[str] | None
) -> "ReceiverOptions":
    from oddflow.runtime.notifying.receiver import ReceiverOptions

    lines = os.environ.get(_HEADER_VARIABLE, "").strip().splitlines() if webhooks else []
    given = webhooks, headers or lines, apprise_urls
    return ReceiverOptions(*([each.strip() for each in some or () if each.strip()] for some in given))


def receivers_of(
    webhooks: list[str] | None, headers: list[str] | None, apprise_urls: list[str] | None
) -> list["Receiver"]:
    if not (webhooks or headers or apprise_urls):
        return []
    from oddflow.runtime.notifying.configuring import receivers_from

    return receivers_from(receiver_options(webhooks, headers, apprise_urls))


def report(deliveries: Sequence["Delivery"], total: int) -> None:
    """Fails if any receiver did."""
    for receiver, sent, problem in deliveries:
        if problem:
            tell(f"{receiver}: {count(total - sent, 'notification')} not sent: {problem}")
        else:
            tell(f"{receiver}: sent {count(sent, 'notification')}")
    if failed := [each.receiver for each in deliveries if each.problem]:
        raise OddflowError(f"could not notify {listed(failed, len(failed))}")
