"""Defaults that the command line shows, kept free of heavy imports."""

from pathlib import Path

BUDGET = 0.02
DETECTOR = "default"
INCIDENTS_PER_DAY = 10.0
SILENCE_MINUTES = 15.0  # longer than the intervals at which collectors and clouds write their flows
KEEP_DAYS, KEEP_GB = 30.0, 20.0
LEARN_HOURS = 24.0
MAX_REQUESTS = 512
GC_THRESHOLD = 50_000  # more objects than a batch holds, so that batches come and go uncollected
URL = "http://127.0.0.1:8000"
RECORDS_SUBJECT = "oddflow.records"
FLOWS_SUBJECT = "oddflow.flows"
NSL_KDD_MIRROR = (
    "https://raw.githubusercontent.com/jmnwong/NSL-KDD-Dataset/9d544d0eb9b87d7e2f43ff65733bdb644631d12f"
)


def shipped_bundle() -> Path:
    """The NSL-KDD bundle: in `models/` when run from a checkout, else inside the package."""
    package = Path(__file__).parents[1]
    packaged = package / "models" / "nsl-kdd.bundle"
    return packaged if packaged.exists() else package.parents[1] / "models" / packaged.name
