"""The Internet's scanning of an open address: real, endless, and one quiet line for each host."""

import numpy as np

from oddflow.data.arrays import Mask
from oddflow.data.incidents import Technique
from oddflow.data.keyed import Rows
from oddflow.data.words import count
from oddflow.hunting.behaviours.base import Behaviour, Subjects, Terms, log_ramp
from oddflow.hunting.behaviours.phrases import Phrases

OPEN_SOURCES = 10  # an address that so many strangers probe is open to the Internet


class BackgroundScanning(Behaviour):
    """Floods, and all but the first logins of any one source, are kept out of it."""

    name = "background-scanning"
    does = "is probed from the Internet"
    technique = Technique("T1595", "Active Scanning")
    tactic = "reconnaissance"
    theme = "background"
    reads = "exposures"

    def may_show(self, rows: Rows) -> Mask:
        return np.asarray(rows["members"] >= OPEN_SOURCES)

    def measure(self, subjects: Subjects) -> tuple[Mask | bool, Terms]:
        rows = subjects.rows
        return True, {"open to the Internet": (1 + log_ramp(rows["members"], OPEN_SOURCES, 1e4)) / 2}

    def describe(self, subject: Subjects) -> str:
        said = Phrases(subject)
        sources = count(said.row["members"], "outside address", "outside addresses")
        return (
            f"{sources} probed {said.address} {count(said.row['records'], 'time')} {said.span}. "
            "The Internet does this to every open address."
        )
