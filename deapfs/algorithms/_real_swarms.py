"""Swarms on real positions, which `decode` turns into bits."""

from deap.base import Toolbox

from deapfs import operators as ops
from deapfs.algorithms._base import Bounds, Decoder, real_valued, recipe
from deapfs.operators._schedule import Scheduled
from deapfs.steps import brainstorm, compete, fly, hunt


@recipe
def pso(
    size: int = 10,
    generations: int = 100,
    *,
    inertia: Scheduled = 0.9,
    cognitive: float = 2.0,
    social: float = 2.0,
    decode: Decoder = ops.decode_threshold,
    bounds: Bounds = (0.0, 1.0),
    asynchronous: bool = False,
) -> Toolbox:
    """Particle swarm optimisation (Kennedy and Eberhart 1995).

    Parameters
    ----------
    size : int, default=10
        The population's size.
    generations : int, default=100
        The run's length.
    inertia : float or callable, default=0.9
        The weight of the old velocity, or a function of the progress that gives it.
    cognitive : float, default=2.0
        The pull of the personal best.
    social : float, default=2.0
        The pull of the global best.
    decode : callable, default=decode_threshold
        Turns a position into bits.
    bounds : (float, float), default=(0.0, 1.0)
        The box of the positions.
    asynchronous : bool, default=False
        Whether to score one individual at a time.
    """
    toolbox = real_valued(size, generations, decode, bounds)
    toolbox.register("move", ops.mut_velocity, inertia=inertia, cognitive=cognitive, social=social)
    toolbox.register("generation", fly, asynchronous=asynchronous)
    return toolbox


@recipe
def cpso(
    size: int = 30, generations: int = 100, *, cut: float = 0.6, asynchronous: bool = False
) -> Toolbox:
    """PSO with a mixed small and large start, or PSO(4-2) (Xue, Zhang and Browne 2014).

    Parameters
    ----------
    size : int, default=30
        The population's size.
    generations : int, default=100
        The run's length.
    cut : float, default=0.6
        The position above which a feature is selected.
    asynchronous : bool, default=False
        Whether to score one individual at a time.
    """
    toolbox = pso(size, generations, asynchronous=asynchronous)
    toolbox.register("decode", ops.decode_threshold, cut=cut)
    toolbox.register("population", ops.init_mixed, n=size, cut=cut)
    toolbox.register(
        "move", ops.mut_velocity, inertia=0.7298, cognitive=1.49618, social=1.49618, max_speed=4.0
    )
    return toolbox


@recipe
def clpso(
    size: int = 10,
    generations: int = 100,
    *,
    gap: int = 5,
    learning: tuple[float, float, float] = (0.0, 0.5, 5.0),
    decode: Decoder = ops.decode_threshold,
    bounds: Bounds = (0.0, 1.0),
    asynchronous: bool = False,
) -> Toolbox:
    """Comprehensive-learning PSO (Liang et al. 2006).

    Parameters
    ----------
    size : int, default=10
        The population's size.
    generations : int, default=100
        The run's length.
    gap : int, default=5
        The failures after which exemplars are drawn again.
    learning : (float, float, float), default=(0.0, 0.5, 5.0)
        The constants (a, b, s) of the learning probability.
    decode : callable, default=decode_threshold
        Turns a position into bits.
    bounds : (float, float), default=(0.0, 1.0)
        The box of the positions.
    asynchronous : bool, default=False
        Whether to score one individual at a time.
    """
    toolbox = pso(size, generations, decode=decode, bounds=bounds, asynchronous=asynchronous)
    toolbox.register("move", ops.mut_comprehensive_learning, gap=gap, learning=learning)
    return toolbox


@recipe
def cso(
    size: int = 30,
    generations: int = 200,
    *,
    phi: float = 0.1,
    decode: Decoder = ops.decode_threshold,
    bounds: Bounds = (0.0, 1.0),
) -> Toolbox:
    """Competitive swarm optimiser (Cheng and Jin 2015; Gu, Cheng and Jin 2018).

    Parameters
    ----------
    size : int, default=30
        The population's size.
    generations : int, default=200
        The run's length.
    phi : float, default=0.1
        The pull of the swarm's centre.
    decode : callable, default=decode_threshold
        Turns a position into bits.
    bounds : (float, float), default=(0.0, 1.0)
        The box of the positions.
    """
    toolbox = real_valued(size, generations, decode, bounds, smallest=2)
    toolbox.register("learn", ops.mut_competitive, phi=phi)
    toolbox.register("generation", compete)
    return toolbox


@recipe
def gwo(
    size: int = 10,
    generations: int = 100,
    *,
    decode: Decoder = ops.decode_threshold,
    bounds: Bounds = (0.0, 1.0),
) -> Toolbox:
    """Grey wolf optimiser (Mirjalili, Mirjalili and Lewis 2014).

    Parameters
    ----------
    size : int, default=10
        The population's size.
    generations : int, default=100
        The run's length.
    decode : callable, default=decode_threshold
        Turns a position into bits.
    bounds : (float, float), default=(0.0, 1.0)
        The box of the positions.
    """
    toolbox = real_valued(size, generations, decode, bounds, smallest=3)
    toolbox.register("move", ops.mut_grey_wolf)
    toolbox.register("generation", hunt)
    return toolbox


@recipe
def bso(
    size: int = 10,
    generations: int = 100,
    *,
    n_clusters: int = 5,
    decode: Decoder = ops.decode_threshold,
    bounds: Bounds = (0.0, 1.0),
    asynchronous: bool = False,
) -> Toolbox:
    """Brain storm optimisation (Shi 2011).

    Parameters
    ----------
    size : int, default=10
        The population's size.
    generations : int, default=100
        The run's length.
    n_clusters : int, default=5
        The number of clusters.
    decode : callable, default=decode_threshold
        Turns a position into bits.
    bounds : (float, float), default=(0.0, 1.0)
        The box of the positions.
    asynchronous : bool, default=False
        Whether to score one individual at a time.
    """
    toolbox = real_valued(size, generations, decode, bounds)
    toolbox.register("imagine", ops.mut_brainstorm)
    toolbox.register("generation", brainstorm, n_clusters=n_clusters, asynchronous=asynchronous)
    return toolbox
