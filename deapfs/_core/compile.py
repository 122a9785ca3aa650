"""Compilation by numba, cached on disk."""

import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit
from numba.core import event
from tqdm import tqdm

# Parts allocate nothing, so they can do without reference counting, which is slow in hot loops.
# They are inlined because a real call copies every field of the tuples that it is given.
part = njit(
    error_model="numpy",
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
    _nrt=False,
    forceinline=True,
)
"""Decorates a function that only other compiled functions call."""


def entry_point(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls. It releases the GIL."""
    try:
        compiled = njit(function, cache=True, nogil=True, error_model="numpy")
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written.
        compiled = njit(function, nogil=True, error_model="numpy")
    event.register("numba:compile", _Announcer(compiled))
    return compiled


def source_digest(module_file: str) -> int:
    """Hash a module's folder: numba's cache would miss a change in a file that it calls into."""
    paths = [*sorted(Path(module_file).parent.glob("*.py")), Path(__file__)]
    sources = b"".join(path.read_bytes() for path in paths)
    return int(hashlib.sha256(sources).hexdigest()[:12], 16)


class _Announcer(event.Listener):
    announced = False

    def __init__(self, dispatcher: Any) -> None:
        self.dispatcher = dispatcher

    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"] is self.dispatcher and not _Announcer.announced:
            _Announcer.announced = True
            tqdm.write("deapfs: compiling for this machine, about ten seconds, once.", sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass
