"""Particle swarms on bits."""

from functools import partial
from math import pi

from deap import tools
from deap.base import Toolbox

from deapfs import operators as ops
from deapfs.algorithms._base import binary
from deapfs.operators._binary_swarm import transfer_name
from deapfs.operators._schedule import Scheduled
from deapfs.steps import breed_bests, every, fly, narrow, sequence, when_stalled
from deapfs.weights import mutual_information


def sbpso(
    size: int = 30,
    generations: int = 100,
    *,
    inertia: float = 0.25,
    cognitive: float = 0.25,
    social: float = 0.5,
    life: float = 50,
    asynchronous: bool = False,
) -> Toolbox:
    """Sticky binary PSO (Nguyen, Xue and Andreae 2017)."""
    toolbox = binary(size, generations)
    toolbox.register(
        "move", ops.mut_sticky_flip, inertia=inertia, cognitive=cognitive, social=social, life=life
    )
    toolbox.register("generation", fly, asynchronous=asynchronous)
    return toolbox


def isbpso(
    size: int = 30,
    generations: int = 100,
    *,
    ceiling: float = 0.5,
    steepness: float = 10,
    mu: float = 0.25,
    phi: float = 0.05,
    cxpb: float = 0.9,
    without: str | None = None,
    asynchronous: bool = False,
) -> Toolbox:
    """Sticky binary PSO with a weighted start, masking and breeding (Li, Xue and Zhang 2021).

    Parameters
    ----------
    ceiling, steepness
        The paper's lambda and sigma; see `deapfs.operators.init_weighted`.
    mu
        The share of the run between maskings.
    phi
        The share of the run without improvement after which the personal bests breed.
    without
        An ablation: "IN" (the weighted start), "DBM" (masking) or "GO" (breeding).
    """
    toolbox = sbpso(size, generations, asynchronous=asynchronous)
    toolbox.register("weigh", mutual_information)
    toolbox.register("population", ops.init_weighted, n=size, ceiling=ceiling, steepness=steepness)
    toolbox.register("mask", ops.mask_unused_bits)
    toolbox.register("select", tools.selTournament, tournsize=2)
    toolbox.register("mate", ops.cx_one_point)
    toolbox.register("mutate", ops.mut_flip_unmasked)
    flight, masking = toolbox.generation, every(mu, narrow)
    refinement = when_stalled(phi, partial(breed_bests, cxpb=cxpb), otherwise=flight)
    toolbox.register("generation", sequence(masking, refinement))

    if without == "IN":
        toolbox.register("population", ops.init_random, n=size)
    elif without == "DBM":
        toolbox.register("generation", refinement)
    elif without == "GO":
        toolbox.register("generation", sequence(masking, flight))
    elif without is not None:
        raise ValueError(f"without must be 'IN', 'DBM' or 'GO', not {without!r}.")
    return toolbox


def dynamic_sbpso(
    size: int = 30, generations: int = 100, *, alpha: float = 2.0, asynchronous: bool = False
) -> Toolbox:
    """Sticky binary PSO whose constants follow the run (Nguyen et al. 2021)."""
    toolbox = sbpso(size, generations, asynchronous=asynchronous)
    toolbox.register("move", ops.mut_dynamic_sticky_flip, alpha=alpha)
    return toolbox


def pbpso(
    size: int = 30,
    generations: int = 100,
    *,
    base: float = 0.05,
    cognitive: float = 0.35,
    social: float = 0.6,
    asynchronous: bool = False,
) -> Toolbox:
    """Probability-based binary PSO (Xue, Nguyen and Zhang 2014)."""
    toolbox = sbpso(size, generations, asynchronous=asynchronous)
    toolbox.register(
        "move", ops.mut_probability_flip, base=base, cognitive=cognitive, social=social
    )
    return toolbox


def bpso(
    size: int = 30,
    generations: int = 100,
    *,
    transfer: str = "S2",
    inertia: Scheduled = 1.0,
    cognitive: float = 2.0,
    social: float = 2.0,
    max_speed: float = 6.0,
    asynchronous: bool = False,
) -> Toolbox:
    """Binary PSO (Kennedy and Eberhart 1997), with transfer function S1 to S4 or V1 to V4."""
    toolbox = sbpso(size, generations, asynchronous=asynchronous)
    toolbox.register(
        "move",
        ops.mut_binary_velocity,
        transfer=transfer_name(transfer),
        inertia=inertia,
        cognitive=cognitive,
        social=social,
        max_speed=max_speed,
    )
    return toolbox


def ubpso(
    size: int = 30,
    generations: int = 100,
    *,
    rho: float = 0.9,
    cognitive: float = 2.0,
    social: float = 2.0,
    max_speed: float = 6.0,
    asynchronous: bool = False,
) -> Toolbox:
    """Binary PSO whose inertia rises over a share `rho` of the run (Liu, Mei and Li 2016)."""
    return bpso(
        size,
        generations,
        inertia=ops.Linear(0.4, 1.0, until=rho),
        cognitive=cognitive,
        social=social,
        max_speed=max_speed,
        asynchronous=asynchronous,
    )


def qbpso(size: int = 30, generations: int = 100, *, asynchronous: bool = False) -> Toolbox:
    """Quantum-inspired binary PSO (Jeong et al. 2010)."""
    toolbox = sbpso(size, generations, asynchronous=asynchronous)
    toolbox.register("move", ops.mut_quantum_rotation, rotation=ops.Linear(0.05 * pi, 0.01 * pi))
    return toolbox
