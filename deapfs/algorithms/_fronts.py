"""Multi-objective recipes. Unless told other objectives, they set score against size."""

from deap import tools
from deap.base import Toolbox

from deapfs import operators as ops
from deapfs import steps, weights
from deapfs.algorithms._base import binary, for_fronts, real_valued, recipe


@recipe
def sparse_ea(size: int = 30, generations: int = 100) -> Toolbox:
    """SparseEA: moves of one feature, ranked by its score alone (Tian et al. 2020).

    Its start costs one more evaluation for each feature, unless ``weigh`` is registered. If that
    is over half of ``max_evals``, mutual information ranks the features instead.

    Parameters
    ----------
    size : int, default=30
        The population's size.
    generations : int, default=100
        The run's length.
    """
    toolbox = for_fronts(binary(size, generations))
    toolbox.register("population", ops.init_tournament, n=size)
    toolbox.register("start", steps.start_from_singletons)
    toolbox.register("select", ops.sel_crowded_tournament)
    toolbox.register("mate", ops.cx_ranked)
    toolbox.register("mutate", ops.mut_ranked)
    toolbox.register("survive", ops.sel_nsga2, distinct_objectives=True)
    toolbox.register("generation", steps.breed_pairs, ranked=True)
    return toolbox


@recipe
def daea(size: int = 30, generations: int = 100) -> Toolbox:
    """DAEA: a genetic algorithm that weeds out similar subsets (Xu, Xue and Zhang 2021).

    Parameters
    ----------
    size : int, default=30
        The population's size.
    generations : int, default=100
        The run's length.
    """
    toolbox = for_fronts(binary(size, generations))
    toolbox.register("population", ops.init_small, n=size)
    toolbox.register("select", ops.sel_neighbour_pairs)
    toolbox.register("mate", ops.cx_differing)
    toolbox.register("mutate", ops.mut_balanced)
    toolbox.register("survive", ops.sel_daea)
    toolbox.register("generation", steps.breed_pairs)
    return toolbox


@recipe
def moead(
    size: int = 30, generations: int = 100, *, scale: float = 0.7, rate: float = 0.6
) -> Toolbox:
    """MOEA/D-STAT: one subproblem for each of several caps on size (Nguyen et al. 2020).

    It ranks the features as `sparse_ea` does, at the same cost.

    Parameters
    ----------
    size : int, default=30
        The number of subproblems.
    generations : int, default=100
        The run's length.
    scale : float, default=0.7
        The weight of the difference in differential evolution, F.
    rate : float, default=0.6
        The crossover rate, CR.
    """
    toolbox = for_fronts(
        real_valued(size, generations, ops.decode_threshold, (0.0, 1.0), smallest=2)
    )
    toolbox.register("decode", ops.decode_threshold, cut=0.6)
    toolbox.register("move", ops.mut_differential, scale=scale, rate=rate)
    toolbox.register("generation", steps.decompose)
    return toolbox


@recipe
def cmdpso(size: int = 30, generations: int = 100, *, max_speed: float = 0.6) -> Toolbox:
    """CMDPSOFS: PSO with crowding, mutation and dominance (Xue, Zhang and Browne 2013).

    Parameters
    ----------
    size : int, default=30
        The population's size.
    generations : int, default=100
        The run's length.
    max_speed : float, default=0.6
        The limit on each coordinate's speed.
    """
    toolbox = for_fronts(real_valued(size, generations, ops.decode_threshold, (0.0, 1.0)))
    toolbox.register("decode", ops.decode_threshold, cut=0.6)
    toolbox.register("survive", ops.sel_nsga2)
    toolbox.register("select", ops.sel_crowded_tournament)
    toolbox.register("move", ops.mut_random_velocity, max_speed=max_speed)
    toolbox.register("mutate", ops.mut_by_thirds)
    toolbox.register("generation", steps.follow_leaders)
    return toolbox


@recipe
def porss(size: int = 30, generations: int = 100) -> Toolbox:
    """PORSS: Pareto optimisation with recombination, from nothing up (Qian, Bian and Feng 2020).

    It is meant for ``max_features=k``. The paper then breeds ``2 * e * k ** 2 * N`` children.

    Parameters
    ----------
    size : int, default=30
        The number of children in a batch. The paper's is 2.
    generations : int, default=100
        The run's length.
    """
    toolbox = for_fronts(binary(size, generations))
    toolbox.register("population", ops.init_random, n=1, probability=0.0)
    toolbox.register("mate", tools.cxUniform, indpb=0.5)
    toolbox.register("mutate", ops.mut_flip_unmasked)
    toolbox.register("generation", steps.breed_front, n=size)
    return toolbox


@recipe
def ps_nsga(size: int | None = None, generations: int = 70, *, margin: float = 0.2) -> Toolbox:
    """PS-NSGA: NSGA-III on score, size and class distance, score first (Zhou et al. 2021).

    A generation costs from two to four evaluations for each member.

    Parameters
    ----------
    size : int, default=None
        The population's size. By default it is N / 20, held within 20 and 300, or fewer if
        ``max_evals`` would not then last for about 70 generations.
    generations : int, default=70
        The run's length.
    margin : float, default=0.2
        The lead in score that dominates by itself.
    """
    toolbox = binary(1 if size is None else size, generations)
    toolbox.register("objectives", tuple, ("score", "size", "class_distance"))
    toolbox.register("population", ops.init_by_width, n=size)
    if size is None:
        toolbox.register("start", steps.start_within_budget)
    toolbox.register("select", tools.selRandom)
    toolbox.register("mate", ops.cx_union_or_half)
    toolbox.register("mutate", ops.mut_drop_or_add)
    toolbox.register("survive", ops.sel_ps_nsga, margin=margin)
    toolbox.register("generation", steps.breed_and_retry, margin=margin)
    return toolbox


@recipe
def prdh(size: int = 100, generations: int = 100) -> Toolbox:
    """PRDH: NSGA-II among subsets that beat the smallest, without look-alikes (Jiao et al. 2024).

    Parameters
    ----------
    size : int, default=100
        The population's size.
    generations : int, default=100
        The run's length.
    """
    toolbox = for_fronts(binary(size, generations))
    toolbox.register("population", ops.init_any_size, n=size)
    toolbox.register("select", ops.sel_crowded_tournament)
    toolbox.register("mate", ops.cx_uniform)
    toolbox.register("mutate", ops.mut_flip_unmasked)
    toolbox.register("survive", ops.sel_prdh)
    toolbox.register("generation", steps.breed, cxpb=1.0)
    return toolbox


@recipe
def sm_moea(size: int = 100, generations: int = 100, *, decay: float = 0.1) -> Toolbox:
    """SM-MOEA: a matrix of importances steers members towards the front (Cheng et al. 2022).

    Parameters
    ----------
    size : int, default=100
        The population's size.
    generations : int, default=100
        The run's length.
    decay : float, default=0.1
        How fast the clearing of bits fades with the generations.
    """
    toolbox = for_fronts(binary(size, generations))
    toolbox.register("weigh", weights.mutual_information)
    toolbox.register("population", ops.init_tournament, n=size)
    toolbox.register("move", ops.mut_steered, decay=decay)
    toolbox.register("generation", steps.steer)
    return toolbox
