"""A stand-in for a fitted model, so that a real scorer can judge predictions made elsewhere."""

from collections.abc import Callable, Collection
from typing import Any

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, make_scorer

from deapfs._core.target import Target

_METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")
_METRIC_SCORER = type(make_scorer(accuracy_score))

Answer = Callable[[str], Any]
"""Gives the output of the model's method of this name."""


def is_metric(scoring: Any) -> bool:
    """Tell a metric from a function that is handed the fitted model and may look at anything."""
    return isinstance(scoring, str | _METRIC_SCORER)


def methods_of(estimator: Any) -> list[str]:
    return [method for method in _METHODS if hasattr(estimator, method)]


def stand_in(target: Target, methods: Collection[str], answer: Answer) -> Any:
    """Return a model that knows every class, has just these methods, and ignores its input."""
    model: Any = _Classifier() if target.classes else _Regressor()
    if target.classes:
        model.classes_ = target.classes[0] if target.is_single else list(target.classes)
    for name in methods:
        setattr(model, name, _method(name, answer))
    return model


def _method(name: str, answer: Answer) -> Callable[[Any], Any]:
    def method(X: Any) -> Any:
        return answer(name)

    method.__name__ = name  # A scorer tells by it what kind of output it has got.
    return method


class _Classifier(ClassifierMixin, BaseEstimator):
    pass


class _Regressor(RegressorMixin, BaseEstimator):
    pass
