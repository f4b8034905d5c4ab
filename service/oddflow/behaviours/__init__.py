"""What a host can be found doing, one behaviour a file. They know summaries and nothing else."""

from oddflow.behaviours.background_scanning import BackgroundScanning
from oddflow.behaviours.base import Behaviour
from oddflow.behaviours.beacon import Beacon
from oddflow.behaviours.dns_tunnel import DnsTunnel, TunnelDomain
from oddflow.behaviours.generated_names import GeneratedNames
from oddflow.behaviours.guessing import Guessing, Spraying
from oddflow.behaviours.lateral_movement import LateralMovement
from oddflow.behaviours.long_connection import LongConnection
from oddflow.behaviours.odd_connections import Flood, FloodFromMany, OddConnections
from oddflow.behaviours.port_scan import PortScan
from oddflow.behaviours.sweep import AnsweredSweep, Sweep
from oddflow.behaviours.upload import Upload

BEHAVIOURS: tuple[Behaviour, ...] = (
    *(Beacon(), LongConnection(), Upload(), DnsTunnel(), TunnelDomain(), GeneratedNames()),
    *(Sweep(), AnsweredSweep(), PortScan(), Guessing(), Spraying(), LateralMovement()),
    *(OddConnections(), Flood(), FloodFromMany(), BackgroundScanning()),
)
