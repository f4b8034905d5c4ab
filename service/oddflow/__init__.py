"""A streaming network anomaly detector that keeps a false-alarm budget."""

from typing import TYPE_CHECKING, Any

from oddflow.data.errors import OddflowError, RecordError
from oddflow.version import __version__

if TYPE_CHECKING:
    from oddflow.api import Model

__all__ = ["Model", "OddflowError", "RecordError", "__version__"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `oddflow --help` does not wait for NumPy and Numba.
    if name == "Model":
        from oddflow.api import Model

        return Model
    raise AttributeError(f"module 'oddflow' has no attribute {name!r}")
