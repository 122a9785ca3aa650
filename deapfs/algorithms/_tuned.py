"""Hybrids that `deapfs.tune` found."""

from deap.base import Toolbox

from deapfs import operators as ops
from deapfs.algorithms._base import recipe
from deapfs.algorithms._binary_swarms import isbpso
from deapfs.weights import combined_rank


@recipe
def ranked_swarm(size: int = 60, generations: int = 50) -> Toolbox:
    """ISBPSO that starts from the best-ranked features, and breeds where the bests differ.

    Parameters
    ----------
    size : int, default=60
        The population's size.
    generations : int, default=50
        The run's length.
    """
    toolbox = isbpso(size, generations)
    toolbox.register("weigh", combined_rank)
    toolbox.register("population", ops.init_ranked, n=size)
    toolbox.register("mate", ops.cx_differing)
    toolbox.register("mutate", ops.mut_balanced)
    return toolbox
