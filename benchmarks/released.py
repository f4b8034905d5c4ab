"""Version 0.1.0, from the repository's history, to be measured in the same run."""

import subprocess
import tempfile
from functools import cache

from benchmarks.common import ROOT
from tests.support.processes import oddflow

COMMIT = "2869f57"


@cache
def _checkout():
    folder = tempfile.TemporaryDirectory()
    archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x", "-C", folder.name], input=archive, check=True)
    oddflow("compile", env={"PYTHONPATH": f"{folder.name}/service"})
    return folder


def released():
    """The variables with which a process runs it."""
    return {"PYTHONPATH": f"{_checkout().name}/service"}
