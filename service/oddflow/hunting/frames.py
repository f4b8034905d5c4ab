"""`hunt` for Python, on data frames."""

import logging
from collections.abc import Sequence
from typing import Any

from oddflow.data import defaults
from oddflow.data.incidents import Incident
from oddflow.hunting import hunt as hunts
from oddflow.hunting.hunter import Hunter
from oddflow.sources.flow_order import FLOW_ROWS
from oddflow.sources.sensors.frames import read_frame


def hunt(
    connections: Any,
    *,
    baseline: Any = None,
    names: Any = None,
    home: str | Sequence[str] = (),
    incidents_per_day: float = defaults.INCIDENTS_PER_DAY,
) -> list[Incident]:
    """The incidents in a pandas, Polars or Arrow table of a sensor's log, the most severe first.

    `baseline` is a table of earlier connections, and `names` one of DNS or TLS events. What was left out
    is logged at the level INFO, by the logger `oddflow`.
    """
    hunter = Hunter([home] if isinstance(home, str) else home, incidents_per_day)
    outcome = hunts.hunt(hunter, _logs(connections, names), None if baseline is None else _logs(baseline))
    for note in outcome.notes:
        logging.getLogger("oddflow").info(note)
    return outcome.incidents


def _logs(*frames: Any) -> hunts.Logs:
    readings = [read_frame(frame) for frame in frames if frame is not None]
    names = sorted(event for reading in readings for event in reading.names)
    return hunts.Logs(readings[0].flows.pieces(FLOW_ROWS), [names])
