"""What every kind of receiver has in common. Its URL is a secret, so nothing that is shown comes from it."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from oddflow.data.errors import AwayError
from oddflow.runtime.notifying.notifications import Notification

TIMEOUT_SECONDS = 30

_STATUS = re.compile(r"(?:error=|\()([2-5]\d\d)[.,]")  # as Apprise words HTTP's, and smtplib SMTP's
_CAUSES = {
    "certificate.verify.failed": "its certificate is not trusted",
    r"\[ssl|starttls": "TLS failed",
    "connection refused": "connection refused",
    "timed out|timeout": "no answer in time",
    "name or service not known|name resolution|no address associated": "its host name is unknown",
    "connect": "no connection",
}


class ReceiverOptions(NamedTuple):
    webhooks: Sequence[str] = ()
    headers: Sequence[str] = ()
    apprise_urls: Sequence[str] = ()


class Receiver(ABC):
    most_at_once = 1
    is_alertmanager = False

    def __init__(self, url: str, name: str) -> None:
        """The state knows it by `id`, a hash that is slow to guess a password from. People know its name."""
        secret = url.encode(errors="surrogateescape")
        self.id = hashlib.scrypt(secret, salt=b"oddflow", n=1 << 14, r=8, p=1, dklen=8).hex()
        self.name = name

    @abstractmethod
    async def deliver(self, notifications: list[Notification]) -> None:
        """Raises AwayError unless the receiver took them all."""


def failure(report: str) -> AwayError:
    """What a library said may quote the URL, so it is put in words of our own."""
    if status := _STATUS.search(report):
        return AwayError(f"status {status[1]}")
    causes = (cause for pattern, cause in _CAUSES.items() if re.search(pattern, report, re.IGNORECASE))
    return AwayError(next(causes, "it did not take the message"))
