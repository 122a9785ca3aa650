"""The user's model and scorer on one fold at a time, since each fold ranks the columns anew."""

import math
from dataclasses import replace

import numpy as np

from deapfs._core.fingerprint import digest
from deapfs._core.task import Task
from deapfs._core.types import Masks, Split
from deapfs._engine.measure import Measure, Outcome
from deapfs._families import choose_measure
from deapfs._scoring.constant import constant_score
from deapfs._scoring.sampling import joined

_MOST_FOLDS = 10


class FoldScores(Measure):
    """A mask is the columns, and then a bit for each fold."""

    n_fits = 1

    def __init__(self, task: Task) -> None:
        folds = [replace(task, splits=[split]) for split in _few(task)]
        constants = np.array(list(map(constant_score, folds)))
        # The metric may be undefined on a fold, such as one that lacks a class.
        is_sound = ~np.isnan(constants) | np.isnan(constants).all()
        folds = [fold for fold, is_kept in zip(folds, is_sound, strict=True) if is_kept]
        self.constant = float(constants[is_sound].mean())
        self.splits = [fold.splits[0] for fold in folds]
        self.measures = [choose_measure(fold)[0] for fold in folds]
        self.key, self.extra_bits = f"folds {digest(self.splits)}{task.sample}", len(folds)
        self.releases_gil = all(measure.releases_gil for measure in self.measures)

    def score(self, masks: Masks) -> list[Outcome]:
        outcomes: list[Outcome] = [math.nan] * len(masks)
        for measure, is_own in zip(self.measures, masks[:, -self.extra_bits :].T, strict=True):
            if len(rows := np.flatnonzero(is_own)):
                scores = measure.score(masks[rows, : -self.extra_bits])
                for row, outcome in zip(rows, scores, strict=True):
                    outcomes[row] = outcome
        return outcomes


def _few(task: Task) -> list[Split]:
    """Join many small splits, as leave-one-out's are, into five. Of other ones, take the last."""
    if len(task.splits) <= _MOST_FOLDS:
        return task.splits
    five = [joined(task.splits[start::5]) for start in range(5)]
    is_a_partition = sum(len(test) for _, test in task.splits) <= task.X.shape[0]
    can_join = is_a_partition and all(len(train) >= 2 * len(test) for train, test in five)
    return five if can_join else task.splits[-_MOST_FOLDS:]
