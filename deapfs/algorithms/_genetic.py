"""Genetic algorithms."""

from deap import tools
from deap.base import Toolbox

from deapfs import operators as ops
from deapfs.algorithms._base import binary, for_fronts, recipe
from deapfs.steps import breed


@recipe
def ga(
    size: int = 30, generations: int = 100, *, cxpb: float = 0.9, indpb: float = 0.02
) -> Toolbox:
    """An elitist genetic algorithm whose selection, crossover and mutation are DEAP's own.

    Parameters
    ----------
    size : int, default=30
        The population's size.
    generations : int, default=100
        The run's length.
    cxpb : float, default=0.9
        The chance that a pair is crossed.
    indpb : float, default=0.02
        The chance that a mutation flips each bit.
    """
    toolbox = binary(size, generations)
    toolbox.register("select", tools.selTournament, tournsize=2)
    toolbox.register("mate", tools.cxTwoPoint)
    toolbox.register("mutate", tools.mutFlipBit, indpb=indpb)
    toolbox.register("survive", tools.selBest)
    toolbox.register("generation", breed, cxpb=cxpb)
    return toolbox


@recipe
def nsga2(size: int = 30, generations: int = 100, *, cxpb: float = 0.9) -> Toolbox:
    """NSGA-II on score against size, from a sparse start, without duplicates (Deb et al. 2002).

    Parameters
    ----------
    size : int, default=30
        The population's size.
    generations : int, default=100
        The run's length.
    cxpb : float, default=0.9
        The chance that a pair is crossed.
    """
    toolbox = for_fronts(binary(size, generations))
    toolbox.register("population", ops.init_sparse, n=size)
    toolbox.register("select", ops.sel_crowded_tournament)
    toolbox.register("mate", ops.cx_one_point)
    toolbox.register("mutate", ops.mut_flip_unmasked)
    toolbox.register("survive", ops.sel_nsga2)
    toolbox.register("generation", breed, cxpb=cxpb, distinct=True)
    return toolbox
