"""Where each sensor keeps each field, and what it means by it."""

from collections.abc import Set

from oddflow.sources.sensors.mappings import argus, aws, capture, ecs, goflow, nfdump, suricata, zeek
from oddflow.sources.sensors.rows import Sensor

SENSORS = (
    zeek.SENSOR,
    ecs.SENSOR,
    suricata.SENSOR,
    goflow.SENSOR,
    argus.SENSOR,
    nfdump.SENSOR,
    aws.SENSOR,
    capture.SENSOR,
)


def sensor_of(names: Set[str]) -> Sensor | None:
    """From the plain names of a header or an event."""
    return next((sensor for sensor in SENSORS if sensor.recognise(names)), None)
