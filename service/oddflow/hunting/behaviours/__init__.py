"""What a host can be found doing, one behaviour a file. They know summaries and nothing else."""

from collections.abc import Iterable

from oddflow.data.cases import worst_of
from oddflow.data.incidents import Evidence
from oddflow.hunting.behaviours.background_scanning import BackgroundScanning
from oddflow.hunting.behaviours.base import Behaviour, Doing
from oddflow.hunting.behaviours.beacon import Beacon, RequestBeacon, RotatingBeacon
from oddflow.hunting.behaviours.bulk_read import BulkRead, DirectoryDump
from oddflow.hunting.behaviours.credential_theft import Kerberoasting, Replication
from oddflow.hunting.behaviours.dns_tunnel import DnsTunnel, TunnelDomain
from oddflow.hunting.behaviours.generated_names import GeneratedNames
from oddflow.hunting.behaviours.guessing import Guessing, Spraying
from oddflow.hunting.behaviours.icmp_flood import IcmpFlood
from oddflow.hunting.behaviours.indicator import Indicator
from oddflow.hunting.behaviours.lateral_movement import LateralMovement, ManySessions
from oddflow.hunting.behaviours.long_connection import LongConnection
from oddflow.hunting.behaviours.mass_rewrite import MassRewrite, ReadAndWrite
from oddflow.hunting.behaviours.odd_connections import Flood, FloodFromMany, OddConnections
from oddflow.hunting.behaviours.port_scan import PortScan
from oddflow.hunting.behaviours.remote_execution import ProgramCopy, RemoteExecution
from oddflow.hunting.behaviours.sensor_alert import InboundAlert, QueryAlert, SensorAlert
from oddflow.hunting.behaviours.suspect_peer import Download, SuspectPeer
from oddflow.hunting.behaviours.sweep import AnsweredSweep, Sweep
from oddflow.hunting.behaviours.upload import Upload

BEHAVIOURS: tuple[Behaviour, ...] = (
    *(Beacon(), RequestBeacon(), RotatingBeacon(), LongConnection(), SuspectPeer(), Download()),
    *(Upload(), DnsTunnel(), TunnelDomain(), GeneratedNames()),
    *(Sweep(), AnsweredSweep(), PortScan(), Guessing(), Spraying(), Kerberoasting(), Replication()),
    *(LateralMovement(), ManySessions(), RemoteExecution(), ProgramCopy()),
    *(BulkRead(), DirectoryDump(), MassRewrite(), ReadAndWrite()),
    *(SensorAlert(), QueryAlert(), InboundAlert()),
    *(OddConnections(), Flood(), FloodFromMany(), IcmpFlood(), BackgroundScanning()),
)
_DOINGS: tuple[Doing, ...] = (*BEHAVIOURS, Indicator())
BY_NAME = {each.name: next(first for first in _DOINGS if first.name == each.name) for each in _DOINGS}
_BY_TECHNIQUE = {(each.name, each.technique): each for each in _DOINGS}


def behaviour_of(evidence: Evidence) -> Doing:
    """Several may share a name."""
    return _BY_TECHNIQUE.get((evidence.behaviour, evidence.technique)) or BY_NAME[evidence.behaviour]


def kinds_of(severities: Iterable[tuple[str, float]]) -> dict[str, float]:
    """A lead's kinds, from the severities of behaviours by name."""
    return worst_of((BY_NAME[name].tactic or name, severity) for name, severity in severities)
