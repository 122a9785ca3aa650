"""Mutations that suit any family."""

from collections.abc import Callable
from typing import Any

import numpy as np

from deapfs.operators._space import UNIT_BOX, Space
from deapfs.operators._state import Bits, Rng, flip, generator, unmasked


def mut_flip_unmasked(
    individual: Any, flips: float = 1.0, *, allowed: Bits | None = None, rng: Rng | None = None
) -> tuple[Any]:
    """Flip each of the M unmasked bits with probability ``flips / M`` (Li et al. 2021)."""
    rate = flips / max(1, len(unmasked(individual, allowed)))
    flip(individual, generator(rng).random(len(individual)) < rate, allowed)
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
    scale = delta(progress * generations, generations, rng.random())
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
