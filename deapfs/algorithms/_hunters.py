"""Whales and hawks, whose real positions become bits through a transfer function."""

from functools import partial

from deap.base import Toolbox

from deapfs import operators as ops
from deapfs.algorithms._base import Bounds, real_valued, recipe
from deapfs.operators._transfer import transfer_name
from deapfs.steps import besiege, fly


@recipe
def woa(
    size: int = 30,
    generations: int = 100,
    *,
    transfer: str = "S2",
    bounds: Bounds | None = None,
    asynchronous: bool = False,
) -> Toolbox:
    """Binary whale optimisation (Mirjalili and Lewis 2016).

    Parameters
    ----------
    size : int, default=30
        The population's size.
    generations : int, default=100
        The run's length.
    transfer : str, default="S2"
        The transfer function: "S1" to "S4", or "V1" to "V4".
    bounds : (float, float), default=None
        The box of the positions: by default (-10, 10) for S1 to S4, and (0, 1) for V1 to V4.
    asynchronous : bool, default=False
        Whether to score one individual at a time.
    """
    toolbox = _transferred(size, generations, transfer, bounds)
    toolbox.register("move", ops.mut_whale)
    toolbox.register("generation", fly, asynchronous=asynchronous)
    return toolbox


@recipe
def hho(
    size: int = 30, generations: int = 100, *, transfer: str = "S2", bounds: Bounds | None = None
) -> Toolbox:
    """Binary Harris hawks optimisation (Heidari et al. 2019; Too et al. 2019).

    Parameters
    ----------
    size : int, default=30
        The population's size.
    generations : int, default=100
        The run's length.
    transfer : str, default="S2"
        The transfer function: "S1" to "S4", or "V1" to "V4".
    bounds : (float, float), default=None
        The box of the positions: by default (-10, 10) for S1 to S4, and (0, 1) for V1 to V4.
    """
    toolbox = _transferred(size, generations, transfer, bounds)
    toolbox.register("move", ops.mut_hawk)
    toolbox.register("dive", ops.mut_levy_flight)
    toolbox.register("generation", besiege)
    return toolbox


def _transferred(size: int, generations: int, transfer: str, bounds: Bounds | None) -> Toolbox:
    name = transfer_name(transfer)
    # On a narrow box an S-shaped function is nearly flat, and the search nearly random.
    bounds = bounds or ((-10.0, 10.0) if name.startswith("S") else (0.0, 1.0))
    return real_valued(size, generations, partial(ops.decode_transfer, transfer=name), bounds)
