"""One score from all the outer folds.

Where it can, the judge pools the held-out predictions and scores them once, because a mean of R²
or F1 over folds of a few rows is far off. Otherwise it takes the mean of the folds' scores.
"""

import math
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from deapfs._assessment.splits import IN_ORDER
from deapfs._core.task import Task
from deapfs._core.types import Vector
from deapfs._scoring.constant import constant_score
from deapfs._scoring.pooling import method_needed, pooled_score
from deapfs._studies.held_out import Answer

_PARTS, _BLOCKS = 40, 20


@dataclass(frozen=True)
class FoldJudge:
    """Takes the mean of the folds' scores."""

    task: Task
    method = None

    def score(self, answers: Sequence[Answer]) -> float:
        return float(np.mean(answers))

    def scores_without_parts(self, answers: Sequence[Answer]) -> Vector:
        """Return the score with each fold left out in turn."""
        scores = np.array(answers)
        return (scores.sum() - scores) / max(1, len(scores) - 1)

    @property
    def overlap(self) -> float:
        """How often a tested row is tested. The folds tell that much less than they seem to."""
        rows = np.concatenate([test for _, test in self.task.splits])
        return len(rows) / len(np.unique(rows))

    @cached_property
    def constant_score(self) -> float:
        return constant_score(self.task)


class PooledJudge:
    """Scores the predictions of all folds together."""

    overlap = 1.0

    def __init__(self, task: Task, method: str, units: np.ndarray, manner: str) -> None:
        self.task, self.method = task, method
        self.rows = np.concatenate([test for _, test in task.splits])
        tested, unit = np.unique(units[self.rows], return_inverse=True)
        if manner in IN_ORDER:  # Neighbours tell much the same, so they are left out together.
            self.parts = unit * min(_BLOCKS, len(tested)) // len(tested)
        else:
            self.parts = np.random.RandomState(task.seed).permutation(len(tested))[unit] % _PARTS

    def score(self, answers: Sequence[Answer]) -> float:
        return self._score(np.concatenate(answers), slice(None))

    def scores_without_parts(self, answers: Sequence[Answer]) -> Vector:
        """Return the score with each of up to 40 parts of the rows or groups left out in turn."""
        pooled, scores = np.concatenate(answers), np.full(self.parts.max() + 1, math.nan)
        with warnings.catch_warnings(action="ignore"):
            for part in range(len(scores)):
                with suppress(ValueError):  # The part holds a whole class, or every row.
                    scores[part] = self._score(pooled, self.parts != part)
        return scores

    @cached_property
    def constant_score(self) -> float:
        return constant_score(replace(self.task, splits=[(self.rows, self.rows)]))

    def _score(self, pooled: np.ndarray, kept: slice | np.ndarray) -> float:
        return pooled_score(self.task, self.method, self.rows[kept], pooled[kept])


Judge = FoldJudge | PooledJudge


def choose_judge(task: Task, units: np.ndarray, manner: str) -> Judge:
    # Pooled over time, a drift in the target would count as variance that the model explains.
    is_series = len(task.splits) > 1 and manner == "later"
    method = None if is_series else method_needed(task)
    return FoldJudge(task) if method is None else PooledJudge(task, method, units, manner)
