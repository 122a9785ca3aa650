"""Cross-validation of any estimator, less the splitting and checking that need no repeating."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import config_context, get_config
from sklearn.base import ClassifierMixin, clone
from sklearn.metrics import check_scoring
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from deapfs._loop.measure import Measure
from deapfs._objective.task import Task


class CrossValidation(Measure):
    """Gives what ``cross_val_score(...).mean()`` gives on the selected columns."""

    def __init__(self, task: Task) -> None:
        self.X, self.y, self.splits, self.estimator = task.X, task.y, task.splits, task.estimator
        self.scorer = check_scoring(task.estimator, task.scoring)
        self.is_accuracy = scoring_name(task) == "accuracy" and not task.score_params
        self.fit_params, self.score_params = task.fit_params, task.score_params
        self.config = get_config()
        self.has_worked = False

    def score_one(self, mask: NDArray[np.bool_]) -> float:
        X = self.columns(mask)
        return float(np.mean([self.score_split(X, split) for split in range(len(self.splits))]))

    def columns(self, mask: NDArray[np.bool_]) -> Any:
        return _take(self.X, np.flatnonzero(mask), axis=1)

    def score_split(self, X: Any, split: int) -> float:
        train, test = self.splits[split]
        unchecked = {"skip_parameter_validation": True} if self.has_worked else {}
        with config_context(**self.config | unchecked):
            model = clone(self.estimator)
            model.fit(_take(X, train), self.y[train], **self._rows_of(self.fit_params, train))
            X_test, y_test = _take(X, test), self.y[test]
            if self.is_accuracy:
                score = np.mean(np.reshape(model.predict(X_test), y_test.shape) == y_test)
            else:
                score = self.scorer(model, X_test, y_test, **self._rows_of(self.score_params, test))
        self.has_worked = True
        return float(score)

    def _rows_of(self, params: dict[str, Any], rows: NDArray[np.intp]) -> dict[str, Any]:
        return {
            name: _safe_indexing(value, rows) if self._is_per_row(value) else value
            for name, value in params.items()
        }

    def _is_per_row(self, value: Any) -> bool:
        shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
        return shape[:1] == self.y.shape


def scoring_name(task: Task) -> Any:
    """Return the task's scoring, with "accuracy" for None where that is what it means."""
    model = task.estimator
    while type(model) is Pipeline:
        model = model[-1]
    if task.scoring is None and getattr(type(model), "score", None) is ClassifierMixin.score:
        return "accuracy"
    return task.scoring


def _take(X: Any, indices: NDArray[np.intp], axis: int = 0) -> Any:
    if isinstance(X, np.ndarray) or sparse.issparse(X):
        return X[:, indices] if axis else X[indices]
    return _safe_indexing(X, indices, axis=axis)
