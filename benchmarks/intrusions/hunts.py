"""Hunting through a set with all its logs, or with some left out."""

import os
from functools import cache
from pathlib import Path

from oddflow.events.events import Events
from oddflow.events.home import Home
from oddflow.hunting.hunter import Rules
from oddflow.pipeline.hunt import hunt_through
from oddflow.pipeline.pipeline import Pipeline
from oddflow.sources.inputs import Inputs

HOMES = {"apt29": ["10.0.0.0/16"]}
LOGS = {
    "all": lambda kind: True,
    "without alerts": lambda kind: kind != "alert",
    "connections alone": lambda kind: kind in ("flow", "one-way"),
}


def real_folder():
    return Path(os.environ["ODDFLOW_DATA"], "real")


def real_sets():
    """`company` is not scored with the rest."""
    return sorted(each.name for each in real_folder().iterdir() if each.is_dir() and each.name != "company")


def events_in(folder):
    return list(Inputs([folder], lambda _: None).events())


@cache
def real_events(name):
    return events_in(real_folder() / name)


def hunted(events, logs="all", home=()):
    chosen = (Events(*(table for table in part.tables if LOGS[logs](table.kind))) for part in events)
    return hunt_through(Pipeline(Rules(Home(home))), chosen)
