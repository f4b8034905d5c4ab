"""Giving freed memory back. A service allocates in many threads, and glibc keeps a heap for each."""

import ctypes

_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Before any thread starts."""
    _call_glibc("mallopt", _M_ARENA_MAX, 1)


def return_free_memory() -> None:
    _call_glibc("malloc_trim", 0)


def _call_glibc(name: str, *arguments: int) -> None:
    if function := getattr(ctypes.CDLL(None), name, None):
        function(*arguments)
