"""Array types, and the decorator for compiled loops over them."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from oddflow.data.caching import TolerantCache

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. Sums may be reordered; NaN keeps its meaning."""
    compiled = numba.njit(error_model="numpy", fastmath={"reassoc", "contract", "nsz"})(function)
    compiled._cache = TolerantCache(function)  # what `cache=True` does, with our class
    return cast(Function, compiled)


Column = NDArray[Any]
