"""Bee colonies. `size` counts the bees, which work half as many sources."""

from functools import partial

from deap.base import Toolbox

from deapfs import operators as ops
from deapfs.algorithms._base import Bounds, Decoder, real_valued, recipe
from deapfs.steps import (
    employed_phase,
    keep_better_half,
    onlooker_phase,
    perturb_best,
    scout_phase,
    sequence,
)

_PRESETS = {"paper": ((0.0, 1.0), 0.5), "wide": ((-10.0, 10.0), 0.8)}


@recipe
def abc(
    size: int = 10,
    generations: int = 100,
    *,
    limit: float | None = None,
    decode: Decoder = ops.decode_threshold,
    bounds: Bounds = (0.0, 1.0),
    asynchronous: bool = False,
) -> Toolbox:
    """Artificial bee colony (Karaboga 2005).

    Parameters
    ----------
    size : int, default=10
        The number of bees, which work half as many sources.
    generations : int, default=100
        The run's length.
    limit : float, default=None
        The failed visits after which a source is given up; by default, sources times bits.
    decode : callable, default=decode_threshold
        Turns a position into bits.
    bounds : (float, float), default=(0.0, 1.0)
        The box of the positions.
    asynchronous : bool, default=False
        Whether to score one individual at a time.
    """
    toolbox = real_valued(size, generations, decode, bounds, smallest=4)
    toolbox.register("start", keep_better_half)
    toolbox.register("forage", ops.mut_bee)
    toolbox.register("recruit", ops.sel_onlookers)
    employed = partial(employed_phase, asynchronous=asynchronous)
    onlookers = partial(onlooker_phase, asynchronous=asynchronous)
    toolbox.register("generation", sequence(employed, onlookers, partial(scout_phase, limit=limit)))
    return toolbox


@recipe
def gabc(
    size: int = 10,
    generations: int = 100,
    *,
    guidance: float = 1.5,
    limit: float | None = None,
    decode: Decoder = ops.decode_threshold,
    bounds: Bounds = (0.0, 1.0),
    asynchronous: bool = False,
) -> Toolbox:
    """Bee colony guided by the global best (Zhu and Kwong 2010).

    Parameters
    ----------
    size : int, default=10
        The number of bees, which work half as many sources.
    generations : int, default=100
        The run's length.
    guidance : float, default=1.5
        The greatest pull of the global best.
    limit : float, default=None
        The failed visits after which a source is given up; by default, sources times bits.
    decode : callable, default=decode_threshold
        Turns a position into bits.
    bounds : (float, float), default=(0.0, 1.0)
        The box of the positions.
    asynchronous : bool, default=False
        Whether to score one individual at a time.
    """
    toolbox = abc(
        size, generations, limit=limit, decode=decode, bounds=bounds, asynchronous=asynchronous
    )
    toolbox.register("forage", ops.mut_bee, guidance=guidance)
    return toolbox


@recipe
def qabc(
    size: int = 10,
    generations: int = 100,
    *,
    radius: float = 1.0,
    limit: float | None = None,
    decode: Decoder = ops.decode_threshold,
    bounds: Bounds = (0.0, 1.0),
    asynchronous: bool = False,
) -> Toolbox:
    """Quick bee colony, whose onlookers go to the best source nearby (Karaboga, Gorkemli 2014).

    Parameters
    ----------
    size : int, default=10
        The number of bees, which work half as many sources.
    generations : int, default=100
        The run's length.
    radius : float, default=1.0
        The neighbourhood's reach, in mean distances.
    limit : float, default=None
        The failed visits after which a source is given up; by default, sources times bits.
    decode : callable, default=decode_threshold
        Turns a position into bits.
    bounds : (float, float), default=(0.0, 1.0)
        The box of the positions.
    asynchronous : bool, default=False
        Whether to score one individual at a time.
    """
    toolbox = abc(
        size, generations, limit=limit, decode=decode, bounds=bounds, asynchronous=asynchronous
    )
    toolbox.register("refer", ops.best_neighbour, radius=radius)
    return toolbox


@recipe
def bstabc_dcm(
    size: int = 10,
    generations: int = 100,
    *,
    preset: str = "wide",
    rate: float | None = None,
    bounds: Bounds | None = None,
    roulette: bool = False,
    gamma: float = 1.0,
    limit: float | None = None,
    asynchronous: bool = False,
) -> Toolbox:
    """Superior-tracking bee colony with dynamic Cauchy mutation (Chu et al. 2020; reconstructed).

    Only the paper's prose was available, so results are no reproduction of it. The preset "wide"
    has ``bounds=(-10, 10)`` and ``rate=0.8``. "paper" has ``(0, 1)`` and 0.5; there the sigmoid
    is nearly flat, and the search no better than random.

    Parameters
    ----------
    size : int, default=10
        The number of bees, which work half as many sources.
    generations : int, default=100
        The run's length.
    preset : {"wide", "paper"}, default="wide"
        The source of `rate` and `bounds`, unless they are given.
    rate : float, default=None
        The chance that a coordinate follows a superior source.
    bounds : (float, float), default=None
        The box of the positions.
    roulette : bool, default=False
        Whether superior sources are drawn by the onlookers' odds.
    gamma : float, default=1.0
        The scale of the Cauchy step.
    limit : float, default=None
        The failed visits after which a source is given up; by default, sources times bits.
    asynchronous : bool, default=False
        Whether to score one individual at a time.
    """
    if preset not in _PRESETS:
        raise ValueError(f"preset must be 'paper' or 'wide', not {preset!r}.")
    bounds = _PRESETS[preset][0] if bounds is None else bounds
    rate = _PRESETS[preset][1] if rate is None else rate
    toolbox = abc(size, generations, decode=ops.decode_sigmoid, bounds=bounds)
    toolbox.register("forage", ops.mut_superior_tracking, rate=rate, roulette=roulette)
    toolbox.register("perturb", ops.mut_cauchy, gamma=gamma)
    employed = partial(employed_phase, asynchronous=asynchronous)
    onlookers = partial(onlooker_phase, asynchronous=asynchronous)
    scout = partial(scout_phase, limit=limit)
    toolbox.register("generation", sequence(employed, onlookers, perturb_best, scout))
    return toolbox
