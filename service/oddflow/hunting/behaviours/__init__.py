"""What a host can be found doing, one behaviour a file. They know summaries and nothing else."""

from oddflow.hunting.behaviours.background_scanning import BackgroundScanning
from oddflow.hunting.behaviours.base import Behaviour
from oddflow.hunting.behaviours.beacon import Beacon
from oddflow.hunting.behaviours.dns_tunnel import DnsTunnel, TunnelDomain
from oddflow.hunting.behaviours.generated_names import GeneratedNames
from oddflow.hunting.behaviours.guessing import Guessing, Spraying
from oddflow.hunting.behaviours.lateral_movement import LateralMovement
from oddflow.hunting.behaviours.long_connection import LongConnection
from oddflow.hunting.behaviours.odd_connections import Flood, FloodFromMany, OddConnections
from oddflow.hunting.behaviours.port_scan import PortScan
from oddflow.hunting.behaviours.sweep import AnsweredSweep, Sweep
from oddflow.hunting.behaviours.upload import Upload

BEHAVIOURS: tuple[Behaviour, ...] = (
    *(Beacon(), LongConnection(), Upload(), DnsTunnel(), TunnelDomain(), GeneratedNames()),
    *(Sweep(), AnsweredSweep(), PortScan(), Guessing(), Spraying(), LateralMovement()),
    *(OddConnections(), Flood(), FloodFromMany(), BackgroundScanning()),
)


BY_NAME = {each.name: each for each in BEHAVIOURS}
