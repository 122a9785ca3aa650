"""What every recipe starts from."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

from deap.base import Toolbox

from deapfs._core.checks import check_whole
from deapfs._engine.usage import mark_as_recipe
from deapfs.operators import init_random, init_uniform

Decoder = Callable[..., Any]
Bounds = tuple[float, float]
_Parameters = ParamSpec("_Parameters")


def recipe(build: Callable[_Parameters, Toolbox]) -> Callable[_Parameters, Toolbox]:
    """Let the loop tell a recipe's registrations from a user's, of which it warns if unused."""

    @wraps(build)
    def marked(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> Toolbox:
        toolbox = build(*arguments, **keywords)
        mark_as_recipe(toolbox)
        return toolbox

    return marked


def binary(size: int, generations: int, smallest: int = 1) -> Toolbox:
    check_whole("size", size, least=smallest)
    check_whole("generations", generations, least=0)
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


def for_fronts(toolbox: Toolbox) -> Toolbox:
    toolbox.register("objectives", tuple, ("score", "size"))
    return toolbox
