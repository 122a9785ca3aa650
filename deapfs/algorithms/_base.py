"""What every recipe starts from."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

from deap.base import Toolbox

from deapfs.operators import init_random, init_uniform

Decoder = Callable[..., Any]
Bounds = tuple[float, float]


def binary(size: int, generations: int, smallest: int = 1) -> Toolbox:
    for name, value, least in ("size", size, smallest), ("generations", generations, 0):
        if not isinstance(value, Integral) or value < least:
            raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    toolbox = Toolbox()
    toolbox.register("generations", int, generations)
    toolbox.register("population", init_random, n=size)
    return toolbox


def real_valued(
    size: int, generations: int, decode: Decoder, bounds: Bounds, smallest: int = 1
) -> Toolbox:
    toolbox = binary(size, generations, smallest)
    toolbox.register("bounds", tuple, bounds)
    toolbox.register("decode", decode)
    toolbox.register("population", init_uniform, n=size)
    return toolbox
