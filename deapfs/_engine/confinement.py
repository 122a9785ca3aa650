"""Scoring runs on one thread: workers then do not oversubscribe, and all round alike."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

_IN_WORKER = ContextVar("in_worker", default=False)


def in_worker() -> bool:
    return _IN_WORKER.get()


@contextmanager
def as_worker() -> Iterator[None]:
    """Make the fits inside serial and single-threaded."""
    token = _IN_WORKER.set(True)
    try:
        with _ONE_BLAS_THREAD, _pools("openmp", len(sys.modules)).limit(limits=1):
            yield
    finally:
        _IN_WORKER.reset(token)


@lru_cache(maxsize=2)
def _pools(api: str, n_modules: int) -> Any:
    """Find the thread pools. That takes milliseconds, and only an import can add one."""
    return ThreadpoolController().select(user_api=api)


class _SharedLimit:
    """BLAS has one limit for the whole process, so the last thread to leave restores it."""

    def __init__(self) -> None:
        self._lock, self._holders = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._limit = _pools("blas", len(sys.modules)).limit(limits=1)
            self._holders += 1

    def __exit__(self, *_: Any) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._limit.restore_original_limits()


_ONE_BLAS_THREAD = _SharedLimit()
