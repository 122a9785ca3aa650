"""Whether the columns, one by one, tell more of the target than they would of a shuffled one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from deapfs._core.clock import out_of_time
from deapfs._core.task import Task
from deapfs._core.types import Vector
from deapfs._families.general.f_score import f_score
from deapfs._scoring.proposing import row_weights
from deapfs._scoring.rows import copies_in

_N_SHUFFLES = 119
"""Noise beats so many shuffles, in one of the three ways, at most once in 40 times."""


def beats_shuffled_targets(task: Task) -> bool:
    """Rows of a group, or copies, are shuffled among themselves; and then one row of each."""
    rows = np.arange(task.X.shape[0])
    groups = copies_in(task) if task.groups is None else task.groups
    if groups is None:
        return _beats(task, rows, 0 * rows)
    firsts = np.unique(groups, return_index=True)[1]
    return _beats(task, rows, groups) or _beats(task, firsts, 0 * firsts)


def _beats(task: Task, rows: NDArray[np.intp], groups: NDArray[np.intp]) -> bool:
    """Compare the best column's F score, and two sums that find some weak ones, or very many."""
    values, target, weights = task.table.values[rows], task.target.coded[rows], row_weights(task)
    facts: dict[str, Any] = {"nominal": task.table.nominal, "continuous": not task.target.classes}
    if not (np.ptp(target, axis=0).any() and weights[rows].any()):
        return False

    def evidence(order: NDArray[np.intp]) -> Vector:
        scores = f_score(values, target[order], row_weights=weights[rows[order]], **facts)
        return np.array([scores.max(), np.sum(scores.clip(0) ** 4), scores.sum()])

    rng, places = np.random.default_rng([task.seed, 3]), groups.argsort(kind="stable").argsort()
    real, is_ahead = evidence(np.arange(len(rows))), np.ones(3, bool)
    for _ in range(_N_SHUFFLES):
        if out_of_time():
            break
        order = rng.permutation(len(rows))
        is_ahead &= real > evidence(order[groups[order].argsort(kind="stable")][places])
        if not is_ahead.any():
            return False
    return True
