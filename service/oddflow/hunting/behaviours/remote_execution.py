"""A program started on another home host, or put there to be."""

import numpy as np

from oddflow.data.arrays import Mask
from oddflow.data.incidents import Technique
from oddflow.data.keyed import Rows
from oddflow.data.words import count
from oddflow.hunting.behaviours.base import (
    Behaviour,
    Subjects,
    Terms,
    against_past,
)
from oddflow.hunting.behaviours.phrases import Phrases


class RemoteExecution(Behaviour):
    """A service, a scheduled task or a call of WMI.

    Its weakness: software deployment is the same thing until it has a past, and encrypted SMB hides it.
    """

    name = "remote-execution"
    does = "starts programs on other hosts"
    technique = Technique("T1569.002", "System Services: Service Execution")
    tactic = "execution"
    theme = "intrusion"
    reads = "executions"

    def may_show(self, rows: Rows) -> Mask:
        return np.asarray(rows["records"] > 0)

    def measure(self, subjects: Subjects) -> tuple[Mask | bool, Terms]:
        return True, {"on another host": True, **against_past(subjects, "members", 5)}

    def describe(self, subject: Subjects) -> str:
        said = Phrases(subject)
        return f"{said.source} {self.deed(said)} {said.since}. " + said.against_past(
            "members", lambda past: count(past, "host"), "It had never done so.", "at a time"
        )

    def deed(self, said: Phrases) -> str:
        operation = said.text("example")
        what = "a service" if "Service" in operation else "WMI" if "Method" in operation else "a task"
        return f"started a program through {what} ({said.example}) on {said.members}"


class ProgramCopy(RemoteExecution):
    """A program on an administrative share."""

    technique = Technique("T1570", "Lateral Tool Transfer")
    reads = "copies"

    def deed(self, said: Phrases) -> str:
        return f"put a program, {said.example}, on an administrative share of {said.members}"
