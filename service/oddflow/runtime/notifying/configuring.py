"""From the options to the receivers."""

from collections import Counter

from oddflow.data.errors import OddflowError
from oddflow.runtime.notifying.receiver import Receiver, ReceiverOptions
from oddflow.runtime.notifying.webhook import Webhook

NO_HEADER = "-"


def receivers_from(options: ReceiverOptions) -> list[Receiver]:
    """A lone webhook gets every header. Several get one each, in order, so none sees another's secret."""
    webhooks, headers, apprise_urls = options
    if headers and len(webhooks) != 1 and len(headers) > len(webhooks):
        raise OddflowError("there are more of --webhook-header than of --webhook")
    receivers: list[Receiver] = []
    for at, url in enumerate(webhooks):
        own = headers[at : at + 1] if webhooks[1:] else headers
        receivers.append(Webhook(url, [each for each in own if each != NO_HEADER]))
    for number, url in enumerate(apprise_urls, 1):
        from oddflow.runtime.notifying.apprise import AppriseReceiver

        receivers.append(
            AppriseReceiver(url, f"--notify number {number}" if apprise_urls[1:] else "--notify")
        )
    receivers, alike = list({each.id: each for each in receivers}.values()), Counter[str]()
    for receiver in receivers:
        alike[kind := receiver.name] += 1
        receiver.name += f"-{alike[kind]}" * (alike[kind] > 1)
    return receivers
