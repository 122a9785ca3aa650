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
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import accuracy_score, get_scorer, make_scorer
from sklearn.utils.metaestimators import available_if

from deapfs._assessment.splits import go_forward
from deapfs._core.table import take
from deapfs._core.target import Target
from deapfs._core.task import Task
from deapfs._core.types import Vector
from deapfs._scoring.constant import constant_score
from deapfs._scoring.cross_validation import scoring_name
from deapfs._studies.held_out import HeldOut

Answer = Any
"""What one subset gives on one fold: its predictions, or its score."""

_METRIC_SCORER = type(make_scorer(accuracy_score))
_METHODS = ("predict", "predict_proba", "decision_function")
_PARTS = 40


def answer(held_out: HeldOut, support: np.ndarray, method: str | None) -> Answer:
    """Fit the model to a subset, and ask it about the held-out rows."""
    if not support.any():
        return _constant_answer(held_out, ~support, method)
    if method is None:
        return held_out.score(support)
    return np.asarray(getattr(held_out.fitted(support), method)(held_out.test.columns(support).X))


def _constant_answer(held_out: HeldOut, every_column: np.ndarray, method: str | None) -> Answer:
    if scoring_name(held_out) is None:
        raise ValueError("The selector chose no feature.")
    constant = DummyClassifier() if is_classifier(held_out.estimator) else DummyRegressor()
    held_out = replace(held_out, estimator=constant)
    if method != "decision_function":
        return answer(held_out, every_column, method)
    shares = answer(held_out, every_column, "predict_proba")
    return shares[:, 1] - 0.5 if shares.shape[1] == 2 else shares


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

    def __init__(self, task: Task, method: str, units: np.ndarray) -> None:
        self.task, self.method, self.scorer = task, method, get_scorer(scoring_name(task))
        self.rows = np.concatenate([test for _, test in task.splits])
        tested, unit = np.unique(units[self.rows], return_inverse=True)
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

    def _score(self, pooled: np.ndarray, kept: Any) -> float:
        target, rows = self.task.target, self.rows[kept]
        model = _stand_in(target, self.method, pooled[kept])
        return float(self.scorer(model, rows[:, None], take(target.given, rows)))


Judge = FoldJudge | PooledJudge


def choose_judge(task: Task, units: np.ndarray) -> Judge:
    # Pooled over time, a drift in the target would count as variance that the model explains.
    is_series = len(task.splits) > 1 and go_forward(task.splits)
    method = None if is_series else _method_needed(task)
    return FoldJudge(task) if method is None else PooledJudge(task, method, units)


def _method_needed(task: Task) -> str | None:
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
