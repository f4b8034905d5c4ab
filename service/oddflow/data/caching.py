"""Numba's cache of compiled code, made to load quickly, and to work on a read-only or full disk."""

import logging
from functools import cache
from typing import Any

from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.runtime import rtsys

_WRITABLE = CompileResultCacheImpl._locator_classes
_READ_ONLY = [type(each.__name__, (each,), {"ensure_cache_path": lambda _: None}) for each in _WRITABLE]


class _CachePlaces(CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (*_WRITABLE, *_READ_ONLY)


class TolerantCache(FunctionCache):  # type: ignore[misc]
    _impl_class = _CachePlaces

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own first imports its whole compiler, and SciPy. Compiled code needs only the runtime.
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except OSError:
            return None

    def save_overload(self, *arguments: Any) -> None:
        try:
            super().save_overload(*arguments)
        except OSError:
            _warn_once()


@cache
def _warn_once() -> None:
    logging.getLogger("oddflow").warning(
        "compiled code cannot be saved, so each start is slow; set NUMBA_CACHE_DIR to a writable folder"
    )
