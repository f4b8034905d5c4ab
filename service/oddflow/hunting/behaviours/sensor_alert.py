"""The sensor's own alerts, as evidence like any other."""

import numpy as np

from oddflow.data.arrays import Floats, Mask
from oddflow.data.keyed import Rows
from oddflow.data.words import count
from oddflow.events.home import INBOUND
from oddflow.events.protocols.alerts import HIGH, MEDIUM
from oddflow.hunting.behaviours.base import (
    Behaviour,
    Subjects,
    Terms,
    growth,
    log_ramp,
)
from oddflow.hunting.behaviours.phrases import Phrases, other_hosts
from oddflow.hunting.summaries import signs
from oddflow.identity.peers import KNOWN


class SensorAlert(Behaviour):
    """Its weakness: it trusts the signature's priority, and a small site has no hosts to compare with."""

    name = "sensor-alert"
    does = "sets off the sensor's signatures"
    theme = "signature"
    reads = "alarms"

    def may_show(self, rows: Rows) -> Mask:
        return np.asarray(rows["priority"] <= MEDIUM)

    def measure(self, subjects: Subjects) -> tuple[Mask | bool, Terms]:
        rows, hosts = subjects.rows, _hosts(subjects)
        terms = {
            "alert": True,
            "high priority": rows["priority"] <= HIGH,
            "rare on this site": 1 - log_ramp(hosts, 1, 4),
            "common on this site": log_ramp(hosts, 4, 32),
            "from outside": rows["direction"] == INBOUND,
            "popular name": rows["standing"] > KNOWN,
            "as before": 1 - growth(rows, "records"),
        }
        return True, terms

    def describe(self, subject: Subjects) -> str:
        row, [hosts] = (said := Phrases(subject)).row, _hosts(subject)
        return (
            f"The sensor raised {said.quoted('signature')} {count(row['records'], 'time')} {said.since}, on "
            f"{self.traffic(said)}. Its priority is {row['priority']}. {other_hosts(hosts - 1, 'set')} it "
            "off."
        )

    def traffic(self, said: Phrases) -> str:
        return f"traffic from {said.source} to {said.endpoint}"


class QueryAlert(SensorAlert):
    reads = "asked_alarms"

    def traffic(self, said: Phrases) -> str:
        return f"DNS queries of {said.source}"


class InboundAlert(SensorAlert):
    reads = "inbound_alarms"

    def traffic(self, said: Phrases) -> str:
        sources = count(said.row["members"], "outside address", "outside addresses")
        return f"traffic from {sources} to {said.address}"


def _hosts(subjects: Subjects) -> Floats:
    return signs.count_of(subjects.site.signatures.find(subjects.rows["signature"])["hosts"])
