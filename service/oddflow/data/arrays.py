"""Array types, a quick test for ports, and the decorator for compiled loops."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from oddflow.data.caching import TolerantCache

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Column = NDArray[Any]

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. Sums may be reordered; NaN keeps its meaning."""
    compiled = numba.njit(error_model="numpy", fastmath={"reassoc", "contract", "nsz"})(function)
    compiled._cache = TolerantCache(function)  # what `cache=True` does, with our class
    return cast(Function, compiled)


def are_among(codes: Ints, wanted: tuple[int, ...]) -> Mask:
    """As `np.isin`, for numbers of 16 bits, and many times as fast on short arrays."""
    return _marks(wanted).take(codes)


@cache
def _marks(wanted: tuple[int, ...]) -> Mask:
    marks = np.zeros(1 << 16, bool)
    marks[list(wanted)] = True
    return marks
