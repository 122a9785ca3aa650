"""Whether test folds are too small for a metric, so that its mean over them would mislead."""

import math
import warnings
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer
from sklearn.utils import get_tags

from deapfs._core.target import Target, columns_of
from deapfs._core.task import Task
from deapfs._scoring.replay import methods_of, stand_in

# The mean of R2 over folds of three rows has no expectation, and over four it is still far off.
FEWEST_VALUES = 5
_TRIALS = 3


def are_too_small(task: Task, scoring: Any) -> bool:
    """A fold is too small if it lacks a class or has few values, but not for a mean over rows."""
    if scoring == "accuracy" or len(task.splits) < 2:
        return False
    if get_tags(task.estimator).estimator_type not in ("classifier", "regressor", None):
        return False  # Each fold's clusters have numbers of their own.
    tests, target = [test for _, test in task.splits], task.target

    def variety(rows: Any) -> list[int]:
        return [len(np.unique(column)) for column in columns_of(target.coded[rows])]

    if target.classes:
        full = variety(np.concatenate(tests))
        small = (place for place, test in enumerate(tests) if variety(test) != full)
    else:
        is_loss = str(scoring).startswith("neg_")  # Other scores divide by the fold's spread.
        small = (
            place
            for place, test in enumerate(tests)
            if len(test) < FEWEST_VALUES or not (is_loss or min(variety(test)) > 1)
        )
    if (place := next(small, None)) is None:
        return False
    parts = tests.pop(place), np.concatenate(tests)
    return not all(_is_mean_of_rows(task, scoring, parts, seed) for seed in range(_TRIALS))


def _is_mean_of_rows(task: Task, scoring: Any, parts: Any, seed: int) -> bool:
    """Try on made-up predictions whether the whole's score is the weighted mean of the parts'."""

    def total(rows: Any) -> float:
        answer = partial(_made_up, task.target, rows, seed)
        model = stand_in(task.target, methods_of(task.estimator), answer)
        return len(rows) * get_scorer(scoring)(model, rows[:, None], task.target.labels[rows])

    with warnings.catch_warnings(action="ignore"):
        try:
            whole = total(np.concatenate(parts))
        except Exception:  # Then pooling cannot help, and the real folds will show the error.
            return True
        try:
            return math.isclose(whole, sum(map(total, parts)))
        except Exception:
            return False


def _made_up(target: Target, rows: Any, seed: int, method: str) -> Any:
    rng, labels = np.random.default_rng(seed), target.labels
    if method == "predict":
        own = np.arange(len(labels))
        return labels[np.where(rng.random(len(own)) < 0.3, own, rng.permutation(own))[rows]]
    shares = [rng.dirichlet(np.ones(len(each)), len(labels))[rows] for each in target.classes]
    if method == "decision_function" and (target.n_classes == 2 or not target.is_single):
        return np.column_stack([each[:, -1] for each in shares]).reshape(labels[rows].shape)
    outputs = list(map(np.log, shares)) if method == "predict_log_proba" else shares
    return outputs[0] if target.is_single else outputs
