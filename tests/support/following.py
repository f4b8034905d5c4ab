"""Asking a real service what it has made of its flows, for tests and benchmarks."""

import msgspec

from oddflow.data.incidents import Incident
from tests.support.processes import eventually


def flow_count(server):
    return server.get("/v1/status")["flows"]["count"]


def judged(server, count, seconds=120):
    """Waits for this many flows, and returns how many there then are."""
    eventually(lambda: flow_count(server) >= count, seconds)
    return flow_count(server)


def incidents_of(server, **query):
    """The most severe first."""
    items = server.get("/v1/incidents", sort="severity", limit=5000, **query)["items"]
    return msgspec.convert(items, list[Incident])


def trained(server, after=None):
    """Waits for a training later than the attempt `after`, and returns its attempt."""

    def attempt():
        learning = server.get("/v1/model")["learning"]
        return not learning["training"] and learning["last_attempt"] != after and learning["last_attempt"]

    return eventually(attempt, 600)
