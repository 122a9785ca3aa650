"""Compilation by numba, cached on disk."""

import hashlib
import sys
import textwrap
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from numba import NumbaError, njit, typeof
from numba.extending import register_jitable
from tqdm import tqdm

_MESSAGE = "deapfs: compiling for this machine, once. It can take up to a minute."
_ENTRY_POINTS: list[Callable[..., Any]] = []

# Parts allocate nothing, so they can do without reference counting, which is slow in hot loops.
# They are inlined because a real call copies every field of the tuples that it is given.
part = register_jitable(error_model="numpy", _nrt=False, forceinline=True)
"""Decorates a function that compiled functions call. It may return an array only to a caller that
counts no references either."""


class CompileError(RuntimeError):
    """numba could not compile a function."""


def entry_point(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile a function that Python calls. It releases the GIL, and may raise `CompileError`."""
    # numba looks for changes in a function's own file only, but it files the cache under its name.
    renamed = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    sources = _sources(sys.modules[function.__module__], set())
    renamed.__qualname__ += "_" + hashlib.sha256(sources).hexdigest()[:12]
    _ENTRY_POINTS.append(renamed)
    options |= {"nogil": True, "error_model": "numpy"}
    uncached = njit(renamed, **options)
    try:
        compiled = njit(renamed, cache=True, **options)
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written.
        compiled = uncached

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal compiled
        try:
            return compiled(*arguments)
        except Exception as error:
            if tuple(map(typeof, arguments)) in compiled.signatures:
                if not isinstance(error, OSError):
                    raise
                return compiled(*arguments)  # It was compiled, but a full disk did not take it.
            if compiled is uncached or isinstance(error, NumbaError):
                raise CompileError(f"{type(error).__name__}: {error}") from error
        with suppress(Exception):  # The cache may be damaged. This empties it for the next process.
            compiled.recompile()
        compiled = uncached
        return call(*arguments)

    return call


def compiled_if_possible(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make an `entry_point` that runs as plain Python if it cannot be compiled."""
    chosen = entry_point(function)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal chosen
        try:
            return chosen(*arguments)
        except CompileError as error:
            warn_of_slowness(f"{function.__module__} could not be compiled", error)
        chosen = function
        return function(*arguments)

    return call


def warn_of_slowness(cause: str, error: Exception) -> None:
    warnings.warn(
        f"deapfs will be slower, since {cause}. Another version of numba may help. "
        f"The error was: {textwrap.shorten(str(error), 300)}",
        RuntimeWarning,
        stacklevel=3,
    )


def _sources(module: ModuleType, seen: set[str]) -> bytes:
    """Return a module's source and numbers, and those of all that it imports from its package."""
    seen.add(module.__name__)
    package, sources = module.__name__.partition(".")[0], Path(str(module.__file__)).read_bytes()
    for value in list(vars(module).values()):
        home = str(getattr(value, "__module__", ""))
        if isinstance(value, int | float):
            sources += repr(value).encode()
        elif home.startswith(f"{package}.") and home not in seen:
            sources += _sources(sys.modules[home], seen)
    return sources


# Only numba's internal events tell when it compiles. Without them, the message is all that is lost.
with suppress(Exception):
    from numba.core import event

    class _Announcer(event.Listener):
        has_spoken = False

        def on_start(self, started: Any) -> None:
            with suppress(LookupError, AttributeError):
                if started.data["dispatcher"].py_func in _ENTRY_POINTS and not self.has_spoken:
                    self.has_spoken = True
                    tqdm.write(_MESSAGE, sys.stderr)

        def on_end(self, ended: Any) -> None:
            pass

    event.register("numba:compile", _Announcer())
