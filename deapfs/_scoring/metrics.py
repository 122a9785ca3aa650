"""Common scorers for many subsets at once; scikit-learn's spend longer checking than a fast model
spends predicting. Each takes one split's coded targets and predictions, and scores every subset.
A score of NaN leaves that subset to the real estimator.
"""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import brier_score_loss

from deapfs._core.target import Target, columns_of
from deapfs._core.types import Split
from deapfs._scoring.predictions import (
    ORDER_IN_DOUBT,
    VALUES_IN_DOUBT,
    WINNERS_IN_DOUBT,
    Predictions,
)
from deapfs._scoring.ranking import average_precision, roc_auc

Array = NDArray[Any]

_BRIER_TAKES_MANY_CLASSES = "labels" in inspect.signature(brier_score_loss).parameters


class BatchMetric(NamedTuple):
    function: Callable[[Array, Predictions], Array]
    least_doubt: int = WINNERS_IN_DOUBT
    """The lowest level of doubt that could change its value."""
    is_squared_loss: bool = False


class _Counts(NamedTuple):
    """Subsets by classes, or by the labels of a label matrix."""

    hits: Array
    guesses: Array
    actual: Array


def _accuracy(true: Array, predicted: Predictions) -> Array:
    is_right = predicted.winners == true
    return (is_right if true.ndim == 1 else is_right.all(axis=2)).sum(axis=1) / len(true)


def _counts(true: Array, predicted: Predictions, n_classes: int) -> _Counts:
    winners = predicted.winners
    if true.ndim == 2:
        return _Counts((winners & (true == 1)).sum(axis=1), winners.sum(axis=1), true.sum(axis=0))
    cells = winners + n_classes * np.arange(len(winners))[:, None]
    hits, guesses = (
        np.bincount(counted, minlength=len(winners) * n_classes).reshape(len(winners), -1)
        for counted in (cells[winners == true], cells.ravel())
    )
    return _Counts(hits, guesses, np.bincount(true, minlength=n_classes))


_RATES: dict[str, Callable[..., Array]] = {
    "precision": lambda hits, guesses, actual: hits / np.maximum(guesses, 1),
    "recall": lambda hits, guesses, actual: hits / np.maximum(actual, 1),
    "f1": lambda hits, guesses, actual: 2 * hits / np.maximum(guesses + actual, 1),
}


def _rate(name: str, average: str, n_classes: int, true: Array, predicted: Predictions) -> Array:
    counts = _counts(true, predicted, n_classes)
    if average == "micro":
        return _RATES[name](*(count.sum(axis=-1) for count in counts))
    rates = _RATES[name](*counts)
    if average == "weighted":
        return (rates * counts.actual).sum(axis=1) / max(1, counts.actual.sum())
    if average == "macro":
        is_counted = (counts.guesses + counts.actual > 0) | (true.ndim == 2)
        return rates.sum(axis=1) / is_counted.sum(axis=1)
    return rates[:, 1]


def _balanced_accuracy(n_classes: int, true: Array, predicted: Predictions) -> Array:
    counts = _counts(true, predicted, n_classes)
    return _RATES["recall"](*counts).sum(axis=1) / np.count_nonzero(counts.actual)


def _matthews(n_classes: int, true: Array, predicted: Predictions) -> Array:
    hits, guesses, actual = _counts(true, predicted, n_classes)
    n = float(len(true))
    covariance = n * hits.sum(axis=1) - guesses @ actual
    variances = (n**2 - (guesses**2).sum(axis=1)) * (n**2 - actual @ actual)
    return covariance / np.sqrt(np.where(variances > 0, variances, np.inf))


def _log_loss(true: Array, predicted: Predictions) -> Array:
    shares, least = predicted.probabilities, np.finfo(float).eps
    if shares.shape[-1] == 2:
        own = np.where(true == 1, shares[..., 1], 1 - shares[..., 1])
    else:
        own = shares[:, np.arange(len(true)), true]
    return np.log(own.clip(least, 1 - least), order="C").mean(axis=1)


def _brier(true: Array, predicted: Predictions) -> Array:
    shares = predicted.probabilities
    if shares.shape[-1] == 2:
        return -np.square(shares[..., 1] - true, order="C").mean(axis=1)
    errors = np.square(shares - (true[:, None] == np.arange(shares.shape[-1])), order="C")
    return -errors.reshape(len(errors), -1).sum(axis=1) / len(true)


def _of_probabilities(function: Any, true: Array, predicted: Predictions) -> Array:
    if predicted.probabilities is None:  # The real scorer will say what is wrong.
        return np.full(len(predicted.doubt), np.nan)
    return function(true, predicted)


def _squared_errors(true: Array, predicted: Predictions) -> Array:
    if predicted.values is None:
        return predicted.squared_errors
    return ((predicted.values - true) ** 2).mean(axis=1)


_FROM_SQUARED_ERRORS: dict[str, Callable[[Array, Array], Array]] = {
    "neg_mean_squared_error": lambda errors, variance: -errors,
    "neg_root_mean_squared_error": lambda errors, variance: -np.sqrt(errors),
    "r2": lambda errors, variance: 1 - errors / variance,
}


def _squared_loss(name: str, variance: Array, true: Array, predicted: Predictions) -> Array:
    return _over_targets(_FROM_SQUARED_ERRORS[name](_squared_errors(true, predicted), variance))


def _absolute_loss(true: Array, predicted: Predictions) -> Array:
    return _over_targets(-abs(predicted.values - true).mean(axis=1))


def _over_targets(scores: Array) -> Array:
    return scores if scores.ndim == 1 else np.ascontiguousarray(scores).mean(axis=1)


def batch_metric(name: Any, target: Target, split: Split) -> BatchMetric | None:
    """Return the metric of this name for a split, or None to leave it to scikit-learn."""
    if not isinstance(name, str):
        return None
    train, test = (target.coded[rows] for rows in split)
    if target.classes:
        seen = (len(np.unique(each)) for rows in (train, test) for each in columns_of(rows))
        has_all = min(seen) == target.n_classes
        by_outputs = _for_outputs(name, target) if has_all else None
        return by_outputs or _for_winners(name, target, has_all and target.n_classes == 2)
    if name in _FROM_SQUARED_ERRORS and (name != "r2" or np.ptp(test, axis=0).all()):
        return BatchMetric(partial(_squared_loss, name, test.var(axis=0)), VALUES_IN_DOUBT, True)
    return (
        BatchMetric(_absolute_loss, VALUES_IN_DOUBT) if name == "neg_mean_absolute_error" else None
    )


def _for_winners(name: str, target: Target, has_both_classes: bool) -> BatchMetric | None:
    rate, _, average = name.partition("_")
    if target.is_single:
        has_positive = has_both_classes and target.classes[0][1] == 1
        averages = ["macro", "micro", "weighted", *[""] * bool(has_positive)]
    else:
        is_indicator = all(each.tolist() in ([0], [0, 1]) for each in target.classes)
        averages = ["macro", "micro", "weighted"] * is_indicator
    if rate in _RATES and average in averages:
        return BatchMetric(partial(_rate, rate, average, target.n_classes))
    if name == "accuracy":
        return BatchMetric(_accuracy)
    for_one_target = {
        "balanced_accuracy": BatchMetric(partial(_balanced_accuracy, target.n_classes)),
        "matthews_corrcoef": BatchMetric(partial(_matthews, target.n_classes)),
    }
    return for_one_target.get(name) if target.is_single else None


def _for_outputs(name: str, target: Target) -> BatchMetric | None:
    """Return a metric of decisions or probabilities, for a split that has every class."""
    labels, is_binary = target.classes[0].tolist(), target.n_classes == 2
    if not (target.is_single or all(each.tolist() == [0, 1] for each in target.classes)):
        return None
    if name == "roc_auc" and is_binary:
        return BatchMetric(roc_auc, ORDER_IN_DOUBT)
    if name == "average_precision" and 1 in labels[is_binary:]:
        return BatchMetric(average_precision, ORDER_IN_DOUBT)
    if not target.is_single:
        return None
    if name in ("roc_auc_ovr", "roc_auc_ovr_weighted"):
        function = partial(roc_auc, of_probabilities=True, weighted=name.endswith("weighted"))
        return BatchMetric(partial(_of_probabilities, function), ORDER_IN_DOUBT)
    takes_brier = target.labels.dtype.kind in "biuf" if is_binary else _BRIER_TAKES_MANY_CLASSES
    if name == "neg_brier_score" and takes_brier:
        return BatchMetric(partial(_of_probabilities, _brier), VALUES_IN_DOUBT)
    if name == "neg_log_loss":
        return BatchMetric(partial(_of_probabilities, _log_loss), VALUES_IN_DOUBT)
    return None
