"""Whether the columns, one by one, tell more of the target than they would of a shuffled one."""

import numpy as np
from numpy.typing import NDArray

from deapfs._core.task import Task
from deapfs._core.types import Vector
from deapfs._families.general.f_score import f_score
from deapfs._scoring.proposing import row_weights

_N_SHUFFLES = 119
"""Noise beats so many shuffles, in one of the three ways, at most once in 40 times."""


def beats_shuffled_targets(task: Task) -> bool:
    """Compare the best column's F score, and two sums that find some weak ones, or very many."""
    table, target, weights = task.table, task.target, row_weights(task)

    def evidence(rows: NDArray[np.intp]) -> Vector:
        scores = f_score(
            table.values,
            target.coded[rows],
            nominal=table.nominal,
            continuous=not target.classes,
            row_weights=None if weights is None else weights[rows],
        )
        return np.array([scores.max(), np.sum(scores.clip(0) ** 4), scores.sum()])

    rng, n_rows = np.random.default_rng([task.seed, 3]), len(target.coded)
    real, is_ahead = evidence(np.arange(n_rows)), np.ones(3, bool)
    for _ in range(_N_SHUFFLES):
        is_ahead &= real > evidence(rng.permutation(n_rows))
        if not is_ahead.any():
            return False
    return True
