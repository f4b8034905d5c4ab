"""Earlier commits, to take turns with."""

import io
import subprocess
import tarfile
import tempfile
from contextlib import contextmanager

from benchmarks.common import ROOT


@contextmanager
def released(commit="fdbf1fb"):
    """The environment in which `python -m oddflow` is that commit. The default is release 0.2.0."""
    archive = subprocess.check_output(["git", "archive", commit, "service", "models"], cwd=ROOT)
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
        yield {"PYTHONPATH": f"{folder}/service"}
