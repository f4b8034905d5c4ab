"""Hosts as the API shows them."""

import datetime

import msgspec

from oddflow.data.incidents import Behaviour, HostProfile, Tenancy
from oddflow.triage.views import IncidentView


class Host(msgspec.Struct, kw_only=True):
    """Incidents that are ruled normal count only in the totals. `summary` is that of the worst.

    Of its `behaviours`, it `does` some, and `suffers` those that came from outside. One may be both.
    """

    address: str  # its latest
    machine: str
    name: str | None = None
    users: list[str] = []
    roles: list[str] = []
    addresses: list[Tenancy] = []
    severity: float = 0.0
    notify: bool = False  # whether any of its incidents does
    open_incidents: int = 0
    behaviours: list[Behaviour] = []
    does: list[Behaviour] = []
    suffers: list[Behaviour] = []
    last_seen: datetime.datetime
    summary: str | None = None


class HostRow(Host, kw_only=True):
    incidents: int = 0


class HostView(Host, kw_only=True):
    incidents: list[IncidentView]
    total_incidents: int
    profile: HostProfile | None


class HostPage(msgspec.Struct):
    items: list[HostRow]
    total: int
