"""An incident: one host doing one thing. `hunt`, the HTTP API, exports and webhooks all show this shape."""

import datetime
from typing import Literal

import msgspec

Behaviour = str  # the name of one in `hunting.behaviours`
Direction = Literal["outbound", "inbound", "internal"]
Status = Literal["open", "normal", "attack"]

MOST_RECORD_IDS = 20
MOST_SEVERITY = 10.0


class Technique(msgspec.Struct, frozen=True):
    """An entry of MITRE ATT&CK."""

    id: str
    name: str


class Evidence(msgspec.Struct, frozen=True):
    """Why one behaviour was reported. `scores` are the named parts that add up to its severity."""

    behaviour: Behaviour
    severity: float
    sentence: str
    scores: dict[str, float] = {}
    technique: Technique | None = None
    quieted: str | None = None  # the entry of the site file that excuses it


class Peak(msgspec.Struct, frozen=True):
    """The most records that came in an hour, and the most bytes in about a day."""

    records: float
    bytes_sent: float
    bytes_received: float


class Timeline(msgspec.Struct, frozen=True):
    """Records in each step of time."""

    start: datetime.datetime
    step_seconds: float
    records: list[int]


class PeerFacts(msgspec.Struct, frozen=True, omit_defaults=True):
    """What is known of an outside peer. `owner` and `country` come from the user's MMDB files."""

    domain: str | None = None
    popularity: Literal["popular", "known", "obscure"] | None = None
    hosting: Literal["shared", "dynamic-dns"] | None = None
    cloud: str | None = None
    public_resolver: bool = False
    scanner: bool = False
    owner: str | None = None
    country: str | None = None


class Incident(msgspec.Struct, kw_only=True):
    """Severity runs from 0 to 10, on one scale for every behaviour."""

    id: str
    status: Status = "open"
    severity: float
    notify: bool
    behaviours: list[Behaviour]  # the most severe first
    host: str | None
    peers: list[str]  # the main ones
    ports: list[int]
    summary: str
    first_seen: datetime.datetime
    last_seen: datetime.datetime
    records: int
    record_ids: list[str] = []
    protocol: str | None = None
    direction: Direction | None = None
    peer_count: int = 0
    port_count: int = 0
    names: dict[str, str] = {}  # of the peers that have one
    bytes_sent: float = 0  # by the host
    bytes_received: float = 0
    evidence: list[Evidence] = []
    timeline: Timeline | None = None
    case: str | None = None
    machine: str | None = None  # the host's id, which it keeps when its address changes
    mac: str | None = None
    host_name: str | None = None
    users: list[str] = []
    peer_facts: dict[str, PeerFacts] = {}
    domains: list[str] = []  # that its DNS queries are about
    peak: Peak | None = None
    quieted: str | None = None  # the entries of the site file that excuse all of it


class Habit(msgspec.Struct, frozen=True):
    """A service that a host uses or offers."""

    protocol: str
    port: int
    connections: int
    peers: int


class Tenancy(msgspec.Struct, frozen=True):
    """A machine's time at one address. An end that is null is not known, or has not come."""

    address: str
    since: datetime.datetime | None = None
    until: datetime.datetime | None = None


class HostProfile(msgspec.Struct, frozen=True):
    """What a home host usually does."""

    address: str
    first_seen: datetime.datetime
    last_seen: datetime.datetime
    connections: int
    bytes_sent: float
    bytes_received: float
    uses: list[Habit] = []
    serves: list[Habit] = []
    machine: str | None = None
    mac: str | None = None
    name: str | None = None
    users: list[str] = []
    roles: list[str] = []
    addresses: list[Tenancy] = []  # in order of time


def moment(seconds: float) -> datetime.datetime:
    return datetime.datetime.fromtimestamp(seconds, datetime.UTC)
