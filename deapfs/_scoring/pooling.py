"""Scoring the predictions of several folds together."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, get_scorer, make_scorer
from sklearn.utils.metaestimators import available_if

from deapfs._core.table import take
from deapfs._core.target import Target
from deapfs._core.task import Task
from deapfs._scoring.cross_validation import rows_of, scoring_name

_METRIC_SCORER = type(make_scorer(accuracy_score))
_METHODS = ("predict", "predict_proba", "decision_function")


def pooled_score(task: Task, method: str, rows: np.ndarray, outputs: np.ndarray) -> float:
    """Score what the model's method gave for these rows, whichever folds they were tested in."""
    model, scorer = _stand_in(task.target, method, outputs), get_scorer(scoring_name(task))
    params = rows_of(task.score_params, rows, task.X.shape[0])
    return float(scorer(model, rows[:, None], take(task.target.given, rows), **params))


def method_needed(task: Task) -> str | None:
    """Name the model's method whose output is all that the scorer needs, if there is one."""
    target, scoring = task.target, scoring_name(task)
    if not (target.is_plain and isinstance(scoring, str | _METRIC_SCORER)):
        return None
    if task.scoring is None and target.classes and not target.is_single:
        return None  # scikit-learn's accuracy refuses most such targets.
    classes_line_up = target.is_single and all(
        len(np.unique(target.coded[train])) == target.n_classes for train, _ in task.splits
    )
    for method in _METHODS if classes_line_up else _METHODS[:1]:
        if hasattr(task.estimator, method):
            try:
                get_scorer(scoring)(_stand_in(target, method, None), None, target.given)
            except _Asked:
                return method
            except AttributeError:
                continue
    return None


class _Asked(Exception):
    """The scorer called the stand-in's one method."""


def _stand_in(target: Target, method: str, output: np.ndarray | None) -> "_Replay":
    model = (_ClassifierReplay if target.classes else _RegressorReplay)(method, output)
    if target.classes:
        model.classes_ = target.classes[0] if target.is_single else list(target.classes)
    return model


class _Replay(BaseEstimator):
    """A model with one method, which gives a recorded output."""

    classes_: Any

    def __init__(self, method: str, output: np.ndarray | None) -> None:
        self.method, self.output = method, output

    def _replay(self) -> np.ndarray:
        if self.output is None:
            raise _Asked
        return self.output

    @available_if(lambda self: self.method == "predict")
    def predict(self, X: Any) -> np.ndarray:
        return self._replay()

    @available_if(lambda self: self.method == "predict_proba")
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._replay()

    @available_if(lambda self: self.method == "decision_function")
    def decision_function(self, X: Any) -> np.ndarray:
        return self._replay()


class _ClassifierReplay(ClassifierMixin, _Replay):
    pass


class _RegressorReplay(RegressorMixin, _Replay):
    pass
