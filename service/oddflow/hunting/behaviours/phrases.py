"""The parts of a sentence about one activity."""

from collections.abc import Callable
from typing import Any

from oddflow.data.addresses import to_texts
from oddflow.data.incidents import moment
from oddflow.data.words import count, duration, shortened
from oddflow.events.flows import ICMP, PROTOCOL_NAMES
from oddflow.features.ports import service_name
from oddflow.hunting.behaviours.base import Subjects
from oddflow.hunting.summaries.usage import TRUSTED_AFTER


def other_hosts(number: Any, verb: str) -> str:
    """Hosts are counted roughly, and not at all beyond a hundred."""
    if number < 2:
        return f"{'One' if number else 'No'} other host {verb}s"
    return f"{'Over 100' if number > 100 else f'About {number:.0f}'} other hosts {verb}"


class Phrases:
    """The parts of a sentence about one row."""

    def __init__(self, subject: Subjects) -> None:
        self.row = row = subject.rows[0]
        self.source, self.address = to_texts(subject.rows["src_ip"])[0], to_texts(subject.rows["dst_ip"])[0]
        self._texts = subject.site.names.texts
        self._history = subject.site.history - (subject.site.latest - row["first"])  # when it began
        self.since = f"from {moment(row['first']):%Y-%m-%d %H:%M} UTC"
        self.span = f"in {duration(row['latest'] - row['first'])} {self.since}"

    def text(self, field: str) -> str:
        return self._texts.get(int(self.row[field]), "")

    def quoted(self, field: str) -> str:
        return f'"{shortened(self.text(field), 120)}"'

    @property
    def example(self) -> str:
        return shortened(self.text("example"))

    @property
    def members(self) -> str:
        """Its one peer, or how many."""
        return count(self.row["members"], "host") if self.row["members"] > 1 else self.address

    @property
    def port(self) -> str:
        """Such as `port 445 (SMB)`."""
        return "ICMP" if self.row["protocol"] == ICMP else f"port {self.row['port']}{self._service}"

    @property
    def endpoint(self) -> str:
        """Such as `192.0.2.1:443 (HTTPS)`, by name if the conversation has one."""
        peer = self.text("name") if "name" in self.row.dtype.names else ""
        if self.row["protocol"] == ICMP:
            return f"{peer or self.address} by ICMP"
        way = " through the proxy" * ("is_proxied" in self.row.dtype.names and bool(self.row["is_proxied"]))
        peer = peer or (f"[{self.address}]" if ":" in self.address else self.address)
        return f"{peer}:{self.row['port']}{self._service}{way}"

    @property
    def _service(self) -> str:
        protocol = PROTOCOL_NAMES.get(int(self.row["protocol"]), "other protocol")
        name = service_name(protocol, int(self.row["port"])) or (
            "" if protocol == "tcp" else protocol.upper()
        )
        return f" ({name})" if name else ""

    def against_past(self, amount: str, said: Callable[[Any], str], never: str, each: str = "a day") -> str:
        """How this compares with the row's earlier stretches. `said` puts an amount into words."""
        past = self.row[f"past_{amount}"]
        if past:
            return f"Before, it was up to {said(past)} {each}."
        return never if self._history >= TRUSTED_AFTER else "The history is too short to say if that is new."
