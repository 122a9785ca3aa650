"""Single-objective recipes for thousands of features."""

from collections.abc import Callable
from functools import partial

from deap.base import Toolbox

from deapfs import operators as ops
from deapfs import steps, weights
from deapfs._core.checks import check_whole
from deapfs.algorithms._base import real_valued, recipe
from deapfs.algorithms._evolutionary import sfe


@recipe
def vlpso(
    size: int | None = None, generations: int = 100, *, divisions: int = 12, patience: float = 0.09
) -> Toolbox:
    """Variable-length PSO: particles reach only the best-ranked features (Tran et al. 2019).

    Parameters
    ----------
    size : int, default=None
        The population's size. By default it is N / 20, held within 100 and 300.
    generations : int, default=100
        The run's length.
    divisions : int, default=12
        The number of different lengths.
    patience : float, default=0.09
        The share of the run without a new best, after which the lengths change.
    """
    toolbox = _swarm(1 if size is None else size, generations)
    toolbox.register("weigh", weights.symmetric_uncertainty)
    toolbox.register("population", ops.init_reaches, n=size, divisions=divisions)
    toolbox.register("move", ops.mut_variable_length)
    shortening = steps.when_stalled(patience, steps.shorten_reaches)
    toolbox.register("generation", steps.sequence(shortening, steps.fly_together))
    return toolbox


@recipe
def pso_emt(size: int = 50, generations: int = 100, *, transfer: float = 0.6) -> Toolbox:
    """PSO-EMT: one swarm on the promising features, and one on all (Chen et al. 2022).

    Parameters
    ----------
    size : int, default=50
        The number of particles in each swarm.
    generations : int, default=100
        The run's length.
    transfer : float, default=0.6
        The chance that a particle follows the other swarm's best too.
    """
    swapping = steps.when_stalled(0.1, steps.swap_columns)
    promising, everything = _part(steps.sequence(swapping, steps.fly)), _part(steps.fly)
    promising.register("columns", ops.mask_at_knee)
    everything.register("population", ops.init_capped, n=size)

    toolbox = _multitask(_swarm(size, generations), promising, everything)
    toolbox.register("weigh", weights.relieff)
    toolbox.register("move", ops.mut_multitask_velocity, transfer=transfer)
    return toolbox


@recipe
def mtpso(
    size: int = 25, generations: int = 100, *, n_tasks: int = 8, transfer: float = 0.6
) -> Toolbox:
    """MTPSO: swarms on random sets of mostly promising features (Chen et al. 2022).

    Parameters
    ----------
    size : int, default=25
        The number of particles in each swarm.
    generations : int, default=100
        The run's length.
    n_tasks : int, default=8
        The number of swarms.
    transfer : float, default=0.6
        The chance that a particle follows a blend of several swarms' bests.
    """
    swarms = [_part(steps.fly)] * check_whole("n_tasks", n_tasks, least=1)
    toolbox = _multitask(_swarm(size, generations), *swarms)
    toolbox.register("weigh", weights.relieff)
    toolbox.register("columns", ops.mask_around_knee)
    toolbox.register("move", ops.mut_blended_velocity, transfer=transfer)
    return toolbox


@recipe
def mf_cso(size: int = 70, generations: int = 70, *, transfer: float = 0.5) -> Toolbox:
    """MF-CSO: competitive swarms on what three filters pick, and on all (Li et al. 2023).

    Parameters
    ----------
    size : int, default=70
        The number of particles in each of the four swarms.
    generations : int, default=70
        The run's length.
    transfer : float, default=0.5
        The chance that a loser learns from the other swarms' winners too.
    """
    swarms = [_part(steps.compete_and_refine) for _ in range(4)]
    for swarm in swarms[:3]:
        swarm.register("columns", ops.mask_at_knee)
    swarms[1].register("weigh", weights.variance)
    swarms[2].register("weigh", weights.correlation)

    toolbox = _multitask(_swarm(size, generations, cut=0.5, smallest=2), *swarms)
    toolbox.register("weigh", weights.relieff, n_neighbors=1)
    toolbox.register("population", ops.init_zeroed, n=size)
    toolbox.register("learn", ops.mut_multitask_competitive, transfer=transfer)
    toolbox.register("mutate", ops.mut_polynomial)
    return toolbox


@recipe
def sfe_pso(size: int = 50, generations: int = 6000) -> Toolbox:
    """SFE-PSO: SFE until it stalls, then binary PSO on what is left (Ahadzadeh et al. 2023).

    Parameters
    ----------
    size : int, default=50
        The number of particles.
    generations : int, default=6000
        The run's length. A generation is one evaluation.
    """
    shedding, swarm = _part(steps.sequence(steps.climb, steps.hand_over)), _part(steps.fly_in_turn)
    swarm.register("population", ops.init_random, n=check_whole("size", size, least=1))
    swarm.register("move", ops.mut_binary_velocity, cognitive=1.5, social=2.0, max_speed=3.0)

    toolbox = sfe(1, generations)
    toolbox.register("generation", steps.phases(shedding, swarm, shares=(1, 0)))
    return toolbox


@recipe
def sapso(size: int = 100, generations: int = 100) -> Toolbox:
    """Self-adaptive PSO: five moves, drawn by their recent success (Xue, Xue and Zhang 2019).

    Parameters
    ----------
    size : int, default=100
        The population's size.
    generations : int, default=100
        The run's length. The paper's is 10,000.
    """
    strategies = (
        ops.mut_around_elite,
        partial(ops.mut_mixed_bests, own=0.5),
        ops.mut_mixed_bests,
        ops.mut_constricted,
        ops.mut_random_blend,
    )
    toolbox = _swarm(size, generations)
    toolbox.register("population", ops.init_some_large, n=size)
    # A strategy has about 2 * size uses in the paper's period of ten generations.
    choice = ops.adaptive(*strategies, credit="success", rate=1 / size, floor=0.01)
    toolbox.register("move", choice)
    toolbox.register("generation", steps.fly_together)
    return toolbox


def _swarm(size: int, generations: int, cut: float = 0.6, smallest: int = 1) -> Toolbox:
    toolbox = real_valued(size, generations, ops.decode_threshold, (0.0, 1.0), smallest)
    toolbox.register("decode", ops.decode_threshold, cut=cut)
    return toolbox


def _part(generation: Callable[..., None]) -> Toolbox:
    """Return a task or phase, which takes the aliases that it lacks from the outer toolbox."""
    part = Toolbox()
    part.register("generation", generation)
    return part


def _multitask(toolbox: Toolbox, *swarms: Toolbox) -> Toolbox:
    together = steps.tasks(*swarms, n_migrants=0)
    toolbox.register("start", together)
    toolbox.register("generation", together)
    return toolbox
