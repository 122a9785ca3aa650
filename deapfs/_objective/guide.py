"""A toolbox's ``guide`` as a measure."""

import inspect
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deapfs._core.introspection import unwrapped
from deapfs._knn.smooth import SmoothScore
from deapfs._loop.measure import Measure
from deapfs._objective.task import Task
from deapfs.guides import smooth_score


class GuideScore(Measure):
    """Calls ``guide(X, y)`` on each subset's columns."""

    def __init__(self, guide: Any, task: Task) -> None:
        self.guide, self.task = guide, task

    def score_one(self, mask: NDArray[np.bool_]) -> float:
        value = self.task.apply("guide", self.guide, np.flatnonzero(mask))
        if np.size(value) != 1 or value is None:
            raise TypeError(f"'guide' must return one number for a subset, not {value!r:.60}.")
        return float(np.ravel(value)[0])


def guide_measure(guide: Any, task: Task) -> Measure:
    if unwrapped(guide) is not smooth_score:
        return GuideScore(guide, task)
    given = {name: p.default for name, p in inspect.signature(guide).parameters.items()}
    settings = (given[name] for name in ("n_neighbors", "softness", "balanced"))
    splits = given["splits"] or task.guidance_splits
    return SmoothScore(task.table, task.target, not task.n_classes, splits, *settings)
