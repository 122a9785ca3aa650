"""The searches behind ``algorithm="auto"``."""

from deap.base import Toolbox

from deapfs.algorithms._base import binary, for_fronts, recipe
from deapfs.guides import smooth_score
from deapfs.operators import (
    cx_differing,
    init_ranked,
    mut_add_drop_swap,
    sel_crowded_tournament,
    sel_nsga2,
)
from deapfs.steps import anneal, breed
from deapfs.weights import combined_rank


@recipe
def guided_annealing(
    size: int = 30, generations: int = 100, *, temperature: float = 0.006, focus: float = 1.0
) -> Toolbox:
    """Small moves from the best-ranked features, judged by a smooth k-NN score.

    Parameters
    ----------
    size : int, default=30
        The number of subsets in a batch.
    generations : int, default=100
        The run's length.
    temperature : float, default=0.006
        The typical loss of fitness that is accepted at the start.
    focus : float, default=1.0
        How strongly additions favour well-ranked features.
    """
    toolbox = binary(size, generations)
    toolbox.register("weigh", combined_rank)
    toolbox.register("guide", smooth_score)
    toolbox.register("population", init_ranked, n=size)
    toolbox.register("mutate", mut_add_drop_swap, focus=focus)
    toolbox.register("generation", anneal, n=size, temperature=temperature)
    return toolbox


@recipe
def guided_front(
    size: int = 30, generations: int = 100, *, cxpb: float = 0.5, focus: float = 1.0
) -> Toolbox:
    """The start, moves and smooth score of `guided_annealing`, breeding a whole front.

    Parameters
    ----------
    size : int, default=30
        The population's size.
    generations : int, default=100
        The run's length.
    cxpb : float, default=0.5
        The chance that a pair is crossed.
    focus : float, default=1.0
        How strongly additions favour well-ranked features.
    """
    toolbox = for_fronts(guided_annealing(size, generations, focus=focus))
    toolbox.register("select", sel_crowded_tournament)
    toolbox.register("mate", cx_differing)
    toolbox.register("survive", sel_nsga2)
    toolbox.register("generation", breed, cxpb=cxpb, distinct=True)
    return toolbox
