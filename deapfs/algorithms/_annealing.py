"""The search behind ``algorithm="auto"``."""

from deap.base import Toolbox

from deapfs.algorithms._base import binary
from deapfs.guides import smooth_score
from deapfs.operators import init_ranked, mut_add_drop_swap
from deapfs.steps import anneal
from deapfs.weights import combined_rank


def guided_annealing(
    size: int = 30, generations: int = 100, *, temperature: float = 0.006, focus: float = 1.0
) -> Toolbox:
    """Small moves from the best-ranked features, judged by a smooth k-NN score.

    `size` is the number of subsets in a batch.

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
