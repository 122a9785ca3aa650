"""Operators for the alias ``mate``."""

from typing import Any

from deapfs._core.individual import get_bits, set_bits
from deapfs._core.types import Bits, Rng
from deapfs.operators._state import generator, unmasked


def cx_one_point(
    first: Any, second: Any, *, allowed: Bits | None = None, rng: Rng | None = None
) -> tuple[Any, Any]:
    """Swap the tails that begin at a random unmasked bit other than the first (Li et al. 2021).

    It differs from ``deap.tools.cxOnePoint`` in cutting only where a cut can matter, and in
    leaving parents with fewer than two unmasked bits as they are.
    """
    points = unmasked(first, allowed)
    if len(points) > 1:
        cut = points[generator(rng).integers(1, len(points))]
        a, b = get_bits(first), get_bits(second)
        swapped = a != b
        swapped[:cut] = False
        set_bits(first, a ^ swapped)
        set_bits(second, b ^ swapped)
    return first, second
