"""Large objects that travel to each process once, and are then known there by a key."""

import hashlib
import sys
import threading
import uuid
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

import cloudpickle

from deapfs._engine.confinement import in_worker

_KEPT_OBJECTS = 4
_SCOOP_PATIENCE = 600

_own: WeakValueDictionary[str, Any] = WeakValueDictionary()
_received: dict[str, Any] = {}
_broadcast: set[str] = set()


def scoop_is_running() -> bool:
    """Tell whether SCOOP's workers can be used from here."""
    scoop = sys.modules.get("scoop")
    return (
        getattr(scoop, "IS_RUNNING", False)
        and getattr(scoop, "IS_ORIGIN", False)
        and threading.current_thread() is threading.main_thread()
        and not in_worker()
    )


def new_key(content: Any) -> str:
    """Return a key by which this process finds `content`, for as long as that lives."""
    key = uuid.uuid4().hex
    _own[key] = content
    return key


def find(key: str, pickled: bytes | None = None) -> Any:
    """Return what a key stands for, unpickling it if need be; None if it is not here."""
    content = _own.get(key) or _received.get(key)
    if content is None and pickled is not None:
        for stale in list(_received)[: 1 - _KEPT_OBJECTS]:
            _received.pop(stale, None)
        content = _received[key] = cloudpickle.loads(pickled)
    return content


class _RepeatError(Exception):
    pass


class _SentOnce:
    """Arrives as its bytes. SCOOP would send them every 0.1 s until it hears them come back."""

    def __init__(self, pickled: bytes) -> None:
        self._unsent = [pickled]

    def __reduce__(self) -> tuple[Any, ...]:
        if not self._unsent:
            raise _RepeatError
        return bytes, (self._unsent.pop(),)


def broadcast(content: Any) -> str:
    """Send an object to every SCOOP worker, and return the key for `from_broadcast`."""
    from scoop import shared

    # A constant can be set only once and is never freed, so equal contents share one.
    pickled = cloudpickle.dumps(content)
    key = f"deapfs_{hashlib.sha256(pickled).hexdigest()}"
    if key not in _broadcast:
        if not _broadcast:
            shared.setConst(deapfs_is_heard=True)  # After this, the broker's answers arrive.
        with suppress(_RepeatError):
            shared.setConst(**{key: _SentOnce(pickled)})
        _broadcast.add(key)
    _own[key] = content
    return key


def from_broadcast(key: str) -> Any:
    from scoop import shared

    content = find(key) or find(key, shared.getConst(key, timeout=_SCOOP_PATIENCE))
    if content is None:
        raise TimeoutError(f"The data did not reach a SCOOP worker in {_SCOOP_PATIENCE} seconds.")
    return content
