"""Scoring the predictions of several folds together."""

from typing import NoReturn

import numpy as np
from sklearn.metrics import get_scorer

from deapfs._core.table import take
from deapfs._core.task import Task
from deapfs._scoring.cross_validation import rows_of, scoring_name
from deapfs._scoring.replay import is_metric, methods_of, stand_in


def pooled_score(task: Task, method: str, rows: np.ndarray, outputs: np.ndarray) -> float:
    """Score what the model's method gave for these rows, whichever folds they were tested in."""
    model = stand_in(task.target, [method], lambda _: outputs)
    scorer = get_scorer(scoring_name(task))
    params = rows_of(task.score_params, rows, task.X.shape[0])
    return float(scorer(model, rows[:, None], take(task.target.given, rows), **params))


def method_needed(task: Task) -> str | None:
    """Name the model's method whose output is all that the scorer needs, if there is one."""
    target, scoring = task.target, scoring_name(task)
    if not (target.is_plain and is_metric(scoring)):
        return None
    if task.scoring is None and target.classes and not target.is_single:
        return None  # scikit-learn's accuracy refuses most such targets.
    classes_line_up = target.is_single and all(
        len(np.unique(target.coded[train])) == target.n_classes for train, _ in task.splits
    )
    methods = [each for each in methods_of(task.estimator) if classes_line_up or each == "predict"]
    try:
        get_scorer(scoring)(stand_in(target, methods, _ask), None, target.given)
    except _Asked as asked:
        return asked.args[0]
    except AttributeError:
        pass
    return None


class _Asked(Exception):
    """Names the method that the scorer called."""


def _ask(method: str) -> NoReturn:
    raise _Asked(method)
