"""A toolbox's ``guide`` as a measure."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from deapfs._loop.measure import Measure
from deapfs._objective.task import Task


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
    return GuideScore(guide, task)
