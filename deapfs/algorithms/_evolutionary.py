"""Evolution on bits, other than by the classic genetic algorithm."""

from deap import tools
from deap.base import Toolbox

from deapfs import operators as ops
from deapfs.algorithms._base import binary, recipe
from deapfs.steps import climb, estimate, outbreed


@recipe
def chc(size: int = 50, generations: int = 100, *, divergence: float = 0.35) -> Toolbox:
    """CHC: elitist crossing of dissimilar parents, with restarts (Eshelman 1991).

    Parameters
    ----------
    size : int, default=50
        The population's size.
    generations : int, default=100
        The run's length.
    divergence : float, default=0.35
        The chance that a restart flips each bit.
    """
    toolbox = binary(size, generations, smallest=2)
    toolbox.register("mate", ops.cx_half_uniform)
    toolbox.register("survive", tools.selBest)
    toolbox.register("mutate", tools.mutFlipBit, indpb=divergence)
    toolbox.register("generation", outbreed, restart_threshold=divergence * (1 - divergence))
    return toolbox


@recipe
def pbil(
    size: int = 30, generations: int = 100, *, rate: float = 0.1, negative_rate: float = 0.075
) -> Toolbox:
    """Population-based incremental learning of a probability for each bit (Baluja 1994).

    Parameters
    ----------
    size : int, default=30
        The population's size.
    generations : int, default=100
        The run's length.
    rate : float, default=0.1
        How fast the probabilities move towards the fittest sample.
    negative_rate : float, default=0.075
        The extra rate at which they move away from the least fit.
    """
    toolbox = binary(size, generations)
    toolbox.register("update", ops.update_incremental, rate=rate, negative_rate=negative_rate)
    toolbox.register("generation", estimate)
    return toolbox


@recipe
def binary_de(
    size: int = 10, generations: int = 300, *, rate: float = 0.1, asynchronous: bool = False
) -> Toolbox:
    """Binary differential evolution (Too, Abdullah and Mohd Saad 2019).

    Parameters
    ----------
    size : int, default=10
        The population's size.
    generations : int, default=300
        The run's length.
    rate : float, default=0.1
        The crossover rate, CR. Mutants tend to be large, so a high rate searches poorly.
    asynchronous : bool, default=False
        Whether to score one individual at a time.
    """
    toolbox = binary(size, generations, smallest=4)
    toolbox.register("move", ops.mut_binary_differential, rate=rate)
    toolbox.register("generation", climb, asynchronous=asynchronous)
    return toolbox


@recipe
def sfe(
    size: int = 1, generations: int = 6000, *, share: tuple[float, float] = (0.3, 0.001)
) -> Toolbox:
    """SFE: one subset that sheds features, for very wide data (Ahadzadeh et al. 2023).

    Parameters
    ----------
    size : int, default=1
        The number of subsets, each of which searches alone.
    generations : int, default=6000
        The run's length.
    share : (float, float), default=(0.3, 0.001)
        The number of draws of features to drop, as a share of all, at the start and at the end.
    """
    toolbox = binary(size, generations)
    toolbox.register("move", ops.mut_drop_share, share=ops.Linear(*share))
    toolbox.register("generation", climb)
    return toolbox
