"""Swarms on real positions, which `decode` turns into bits."""

from deap.base import Toolbox

from deapfs import operators as ops
from deapfs.algorithms._base import Bounds, Decoder, real_valued
from deapfs.operators._schedule import Scheduled
from deapfs.steps import brainstorm, compete, fly, hunt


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
    """Particle swarm optimisation (Kennedy and Eberhart 1995)."""
    toolbox = real_valued(size, generations, decode, bounds)
    toolbox.register("move", ops.mut_velocity, inertia=inertia, cognitive=cognitive, social=social)
    toolbox.register("generation", fly, asynchronous=asynchronous)
    return toolbox


def cpso(
    size: int = 30, generations: int = 100, *, cut: float = 0.6, asynchronous: bool = False
) -> Toolbox:
    """PSO with a mixed small and large start, or PSO(4-2) (Xue, Zhang and Browne 2014)."""
    toolbox = pso(size, generations, asynchronous=asynchronous)
    toolbox.register("decode", ops.decode_threshold, cut=cut)
    toolbox.register("population", ops.init_mixed, n=size, cut=cut)
    toolbox.register(
        "move", ops.mut_velocity, inertia=0.7298, cognitive=1.49618, social=1.49618, max_speed=4.0
    )
    return toolbox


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
    """Comprehensive-learning PSO (Liang et al. 2006)."""
    toolbox = pso(size, generations, decode=decode, bounds=bounds, asynchronous=asynchronous)
    toolbox.register("move", ops.mut_comprehensive_learning, gap=gap, learning=learning)
    return toolbox


def cso(
    size: int = 30,
    generations: int = 200,
    *,
    phi: float = 0.1,
    decode: Decoder = ops.decode_threshold,
    bounds: Bounds = (0.0, 1.0),
) -> Toolbox:
    """Competitive swarm optimiser (Cheng and Jin 2015; Gu, Cheng and Jin 2018)."""
    toolbox = real_valued(size, generations, decode, bounds, smallest=2)
    toolbox.register("learn", ops.mut_competitive, phi=phi)
    toolbox.register("generation", compete)
    return toolbox


def gwo(
    size: int = 10,
    generations: int = 100,
    *,
    decode: Decoder = ops.decode_threshold,
    bounds: Bounds = (0.0, 1.0),
) -> Toolbox:
    """Grey wolf optimiser (Mirjalili, Mirjalili and Lewis 2014)."""
    toolbox = real_valued(size, generations, decode, bounds, smallest=3)
    toolbox.register("move", ops.mut_grey_wolf)
    toolbox.register("generation", hunt)
    return toolbox


def bso(
    size: int = 10,
    generations: int = 100,
    *,
    n_clusters: int = 5,
    decode: Decoder = ops.decode_threshold,
    bounds: Bounds = (0.0, 1.0),
    asynchronous: bool = False,
) -> Toolbox:
    """Brain storm optimisation (Shi 2011)."""
    toolbox = real_valued(size, generations, decode, bounds)
    toolbox.register("imagine", ops.mut_brainstorm)
    toolbox.register("generation", brainstorm, n_clusters=n_clusters, asynchronous=asynchronous)
    return toolbox
