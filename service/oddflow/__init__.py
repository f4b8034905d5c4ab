"""A streaming network anomaly detector that keeps a false-alarm budget."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from oddflow.data.errors import OddflowError, RecordError
from oddflow.version import __version__

if TYPE_CHECKING:
    from oddflow.api import Model
    from oddflow.estimators.river import RiverDetector
    from oddflow.estimators.sklearn import OutlierDetector
    from oddflow.pipeline.hunt import hunt

__all__ = ["Model", "OddflowError", "OutlierDetector", "RecordError", "RiverDetector", "__version__", "hunt"]

# Imported on first use, so that `oddflow --help` does not wait for NumPy and Numba.
_MODULE_OF = {
    "Model": "api",
    "hunt": "pipeline.hunt",
    "OutlierDetector": "estimators.sklearn",
    "RiverDetector": "estimators.river",
}


def __getattr__(name: str) -> Any:
    if name in _MODULE_OF:
        return getattr(import_module(f"oddflow.{_MODULE_OF[name]}"), name)
    raise AttributeError(f"module 'oddflow' has no attribute {name!r}")
