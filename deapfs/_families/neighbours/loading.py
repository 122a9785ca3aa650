"""The kernel's vectors rest on numba's internals, so it is imported and tried before it is used."""

from functools import cache
from typing import Any

import numpy as np

from deapfs._core.compile import warn_of_slowness
from deapfs._core.table import Table
from deapfs._families.neighbours.plain import PlainKernel

NO_KERNEL = "the k-NN kernel could not be compiled"


@cache
def compiled_kernel() -> Any:
    """Return the class `Kernel`, or warn and return None."""
    try:
        from deapfs._families.neighbours.kernel import Kernel

        rows = np.arange(4)
        table = Table(np.arange(8.0).reshape(4, 2), np.zeros(2, bool))
        next(Kernel(table, rows, 4, [(rows[:2], rows[2:])], 1).votes(np.ones((1, 2), bool)))
    except Exception as error:
        warn_of_slowness(NO_KERNEL, error)
        return None
    return Kernel


def any_kernel() -> Any:
    return compiled_kernel() or PlainKernel
