"""Ranking the features by how well each does alone, as SparseEA and MOEA/D do."""

from functools import partial
from typing import Any

import numpy as np
from scipy.stats import rankdata

from deapfs._core.individual import Individual
from deapfs._core.types import Vector
from deapfs._engine.search import Search
from deapfs._engine.usage import as_a_recipes
from deapfs.operators._pareto import front_numbers, objective_table
from deapfs.weights import mutual_information

_SINGLETONS_AT_ONCE = 512
_FILTER = as_a_recipes("weigh", partial(mutual_information))


def ranks_and_singletons(search: Search) -> tuple[Vector, list[Any]]:
    """Return each bit's rank, and the fittest subsets of one feature.

    The first call scores every unmasked feature alone, and ranks them by their fronts. If ``weigh``
    is registered, its ranks are taken instead, at no cost and with no subsets. So are those of
    mutual information, if the features would take over half of the evaluations that are left.
    """
    if search.ranks is not None:
        return search.ranks, []
    if ranks_and_singletons not in search.state:
        free = np.flatnonzero(search.allowed)
        if len(free) > (search._run.limit - search.n_evals) / 2:
            search.state[ranks_and_singletons] = rankdata(-search._weights_by(_FILTER)) - 1, []
        else:
            search.state[ranks_and_singletons] = _score_alone(search, free)
    return search.state[ranks_and_singletons]


def _score_alone(search: Search, free: Any) -> tuple[Vector, list[Any]]:
    rows = []
    fittest: list[Any] = []
    for start in range(0, len(free), _SINGLETONS_AT_ONCE):
        indices = free[start : start + _SINGLETONS_AT_ONCE]
        batch: list[Any] = [Individual(np.arange(search.n_bits) == index) for index in indices]
        search.evaluate(batch, repair=False)
        failed = np.isnan([[single.score] for single in batch])
        rows.append(np.where(failed, -np.finfo(float).max, objective_table(batch)))
        fittest = sorted(fittest + batch, key=lambda single: single.fitness, reverse=True)
        del fittest[_SINGLETONS_AT_ONCE:]
    ranks = np.full(search.n_bits, float(search.n_bits))
    ranks[free] = front_numbers(np.concatenate(rows))
    return ranks, fittest[: len(search.population)]
