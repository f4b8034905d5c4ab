"""Defaults that the command line shows, kept free of heavy imports."""

from pathlib import Path

BUDGET = 0.02
DETECTOR = "default"
URL = "http://127.0.0.1:8000"


def shipped_bundle() -> Path:
    """The NSL-KDD bundle: in `models/` when run from a checkout, else inside the package."""
    package = Path(__file__).parent
    packaged = package / "models" / "nsl-kdd.bundle"
    return packaged if packaged.exists() else package.parents[1] / "models" / packaged.name
