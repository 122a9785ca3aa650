"""Searches with no evolution in them."""

from deap.base import Toolbox

from deapfs.algorithms._base import binary, recipe
from deapfs.operators import init_random
from deapfs.steps import (
    add_and_prune,
    add_best_feature,
    remove_worst_feature,
    resample,
    score_as_is,
)


@recipe
def sfs() -> Toolbox:
    """Sequential forward selection (Kohavi and John 1997)."""
    toolbox = Toolbox()
    toolbox.register("generations", float, "inf")
    toolbox.register("population", init_random, n=1, probability=0.0)
    toolbox.register("start", add_best_feature)
    toolbox.register("generation", add_best_feature)
    return toolbox


@recipe
def sbs() -> Toolbox:
    """Sequential backward selection (Kohavi and John 1997)."""
    toolbox = sfs()
    toolbox.register("population", init_random, n=1, probability=1.0)
    toolbox.register("start", score_as_is)
    toolbox.register("generation", remove_worst_feature)
    return toolbox


@recipe
def sffs(*, lookahead: float = 10) -> Toolbox:
    """Sequential floating forward selection (Pudil, Novovicova and Kittler 1994).

    Parameters
    ----------
    lookahead : float, default=10
        How many features to add without a gain. ``math.inf`` goes through every size.
    """
    toolbox = sfs()
    toolbox.register("generation", add_and_prune, lookahead=lookahead)
    return toolbox


@recipe
def random_search(size: int = 30, generations: int = 100, *, probability: float = 0.5) -> Toolbox:
    """Independent random subsets: the floor that any search should beat.

    Parameters
    ----------
    size : int, default=30
        The number of subsets in a batch.
    generations : int, default=100
        The run's length.
    probability : float, default=0.5
        The chance that each bit is set.
    """
    toolbox = binary(size, generations)
    toolbox.register("population", init_random, n=size, probability=probability)
    toolbox.register("generation", resample)
    return toolbox
