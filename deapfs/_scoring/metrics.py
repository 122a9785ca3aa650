"""Common scorers for many subsets at once; scikit-learn's spend longer checking than a fast model
spends predicting. Each takes one split's coded targets and predictions, and scores every subset.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from deapfs._core.target import Target
from deapfs._core.types import Split
from deapfs._models.protocol import ORDER_IN_DOUBT, VALUES_IN_DOUBT, WINNERS_IN_DOUBT, Predictions

Array = NDArray[Any]


class Metric(NamedTuple):
    function: Callable[[Array, Predictions], Array]
    least_doubt: int = WINNERS_IN_DOUBT
    """The lowest level of doubt that could change its value."""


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


def _roc_auc(true: Array, predicted: Predictions) -> Array:
    support = predicted.probabilities if predicted.decisions is None else predicted.decisions
    n_positive = true.sum()
    rank_sum = rankdata(support[..., -1], axis=1)[:, true == 1].sum(axis=1)
    return (rank_sum - n_positive * (n_positive + 1) / 2) / (n_positive * (len(true) - n_positive))


def _squared_errors(true: Array, predicted: Predictions) -> Array:
    return ((predicted.values - true) ** 2).mean(axis=1)


_BY_TARGET: dict[str, Callable[[Array, Predictions], Array]] = {
    "neg_mean_absolute_error": lambda true, predicted: -abs(predicted.values - true).mean(axis=1),
    "neg_mean_squared_error": lambda *both: -_squared_errors(*both),
    "neg_root_mean_squared_error": lambda *both: -np.sqrt(_squared_errors(*both)),
    "r2": lambda true, predicted: 1 - _squared_errors(true, predicted) / true.var(axis=0),
}


def _mean_over_targets(name: str, true: Array, predicted: Predictions) -> Array:
    scores = _BY_TARGET[name](true, predicted)
    return scores if true.ndim == 1 else scores.mean(axis=1)


def batch_metric(name: Any, target: Target, split: Split) -> Metric | None:
    """Return the metric of this name for a split, or None to leave it to scikit-learn."""
    if not isinstance(name, str):
        return None
    train, test = (target.coded[rows] for rows in split)
    if target.classes:
        has_both = target.n_classes == 2 and np.ptp(test) > 0 and np.ptp(train) > 0
        return _for_classes(name, target, has_both)
    if name in _BY_TARGET and (name != "r2" or np.ptp(test, axis=0).all()):
        return Metric(partial(_mean_over_targets, name), VALUES_IN_DOUBT)
    return None


def _for_classes(name: str, target: Target, has_both_classes: bool) -> Metric | None:
    rate, _, average = name.partition("_")
    if target.is_single:
        has_positive = has_both_classes and target.classes[0][1] == 1
        averages = ["macro", "micro", "weighted", *[""] * bool(has_positive)]
    else:
        is_indicator = all(each.tolist() in ([0], [0, 1]) for each in target.classes)
        averages = ["macro", "micro", "weighted"] * is_indicator
    if rate in _RATES and average in averages:
        return Metric(partial(_rate, rate, average, target.n_classes))
    if name == "accuracy":
        return Metric(_accuracy)
    for_one_target = {
        "balanced_accuracy": Metric(partial(_balanced_accuracy, target.n_classes)),
        "matthews_corrcoef": Metric(partial(_matthews, target.n_classes)),
        "roc_auc": Metric(_roc_auc, ORDER_IN_DOUBT) if has_both_classes else None,
    }
    return for_one_target.get(name) if target.is_single else None
