"""Sending with no outbox, for commands that end: a hunt's cases, and the test."""

import asyncio
import socket
import time
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from oddflow.data.cases import Case
from oddflow.data.errors import AwayError
from oddflow.data.incidents import Incident, moment
from oddflow.runtime.notifying.notifications import CaseNews, News, Notice, Notification
from oddflow.runtime.notifying.receiver import Receiver
from oddflow.runtime.retrying import patiently
from oddflow.triage.views import incident_view

PATIENCE_SECONDS = 20  # of a hunt with a receiver that fails


class Delivery(NamedTuple):
    receiver: str
    sent: int
    problem: str | None  # why the rest were not


def news_of(cases: Sequence[Case], incidents: Sequence[Incident], is_demo: bool) -> list[News]:
    by_id = {each.id: each for each in incidents}
    views = ((case, incident_view(by_id[case.incident], None, None)) for case in cases if case.notify)
    return [CaseNews(case, msgspec.structs.replace(view, synthetic=is_demo), 1) for case, view in views]


def trial_notice() -> Notice:
    host = socket.gethostname()
    text = f"Someone ran oddflow notify-test on {host}. Cases will arrive here in the same way."
    return Notice("test", host, moment(time.time()), "this is a test", text)


def send(
    receivers: Sequence[Receiver], news: Sequence[News], console: str | None, patience: float
) -> list[Delivery]:
    """To all at once. One that fails for `patience` seconds gets no more."""
    notifications = [Notification(each, time.time(), console) for each in news]

    async def to(receiver: Receiver) -> Delivery:
        for at in range(0, len(notifications), receiver.most_at_once):
            try:
                some = notifications[at : at + receiver.most_at_once]
                await patiently(lambda _: None, patience)(receiver.deliver, some)
            except AwayError as error:
                return Delivery(receiver.name, at, str(error))
        return Delivery(receiver.name, len(notifications), None)

    async def to_all() -> list[Delivery]:
        return await asyncio.gather(*map(to, receivers))

    return asyncio.run(to_all())
