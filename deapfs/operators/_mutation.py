"""Mutations that suit any family."""

from collections.abc import Callable
from typing import Any

import numpy as np

from deapfs._core.individual import get_bits, set_bits
from deapfs._core.types import Bits, Rng
from deapfs.operators._space import UNIT_BOX, Space
from deapfs.operators._state import flip, generator, unmasked


def mut_flip_unmasked(
    individual: Any, flips: float = 1.0, *, allowed: Bits | None = None, rng: Rng | None = None
) -> tuple[Any]:
    """Flip each of the M unmasked bits with probability ``flips / M`` (Li et al. 2021)."""
    rate = flips / max(1, len(unmasked(individual, allowed)))
    flip(individual, generator(rng).random(len(individual)) < rate, allowed)
    return (individual,)


def mut_add_drop_swap(
    individual: Any,
    focus: float = 1.0,
    mean_count: float = 1.7,
    *,
    ranks: Any = None,
    allowed: Bits | None = None,
    min_size: int = 1,
    max_size: int | None = None,
    rng: Rng | None = None,
) -> tuple[Any]:
    """Add, drop or swap a few features, however many there are to choose from.

    The three are equally likely, and their count is geometric with mean `mean_count`. Features are
    dropped uniformly, and added in proportion to ``(rank + 10) ** -focus``, or uniformly without
    `ranks`. In the loop those are the ranks by ``weigh``, 0 being the best. A move that would
    break a size limit becomes a swap.
    """
    rng, bits = generator(rng), get_bits(individual).copy()
    present, absent = (
        bits.nonzero()[0],
        (~bits if allowed is None else allowed & ~bits).nonzero()[0],
    )
    kind, count = int(3 * rng.random()), rng.geometric(1 / mean_count)
    n_added = min(count, len(absent), (max_size or len(bits)) - len(present)) if kind == 0 else 0
    n_dropped = min(count, len(present) - min_size) if kind == 1 else 0
    if n_added <= 0 and n_dropped <= 0:
        n_added = n_dropped = min(count, len(absent), len(present))
    if n_added > 0:
        # The first exponential clocks to ring are a weighted sample without replacement.
        clocks = rng.standard_exponential(len(absent))
        clocks *= 1 if ranks is None else (ranks[absent] + 10.0) ** focus
        bits[absent[clocks.argpartition(n_added - 1)[:n_added]]] = True
    if n_dropped > 0:
        bits[rng.permutation(present)[:n_dropped]] = False
    set_bits(individual, bits)
    return (individual,)


def _harmonic_decay(t: float, generations: float, uniform: float) -> float:
    return uniform / (t + 1)


def mut_cauchy(
    individual: Any,
    gamma: float = 1.0,
    delta: Callable[[float, float, float], float] = _harmonic_decay,
    *,
    progress: float = 0.0,
    generations: float = 100,
    allowed: Bits | None = None,
    space: Space = UNIT_BOX,
    rng: Rng | None = None,
) -> tuple[Any]:
    """Take a heavy-tailed step that shrinks with time: dynamic Cauchy mutation (Chu et al. 2020).

    One unmasked coordinate moves by ``step = delta(t, T, U) * gamma * tan(pi * (U - 0.5))``. An
    individual with no real position flips ``1 + floor(|step|)`` unmasked bits instead. The default
    ``delta = U / (t + 1)`` is reconstructed from the paper's prose.
    """
    rng, free = generator(rng), unmasked(individual, allowed)
    # A run that ends by its own rule has infinite length and no progress.
    scale = delta(progress and progress * generations, generations, rng.random())
    step = scale * gamma * np.tan(np.pi * (rng.random() - 0.5))
    if not hasattr(individual, "position"):
        flips = np.zeros(len(individual), bool)
        flips[rng.choice(free, min(len(free), 1 + int(abs(step))), replace=False)] = True
        flip(individual, flips, allowed)
    elif len(free):
        position = space.position(individual).copy()
        position[rng.choice(free)] += step
        space.place(individual, position, rng)
    return (individual,)
