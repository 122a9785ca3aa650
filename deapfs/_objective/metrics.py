"""Common scorers for many subsets at once; scikit-learn's spend longer checking than the kernel
spends predicting. Each takes one split's true targets and the votes, subsets by rows by classes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

Array = NDArray[Any]
Metric = Callable[[Array, Array], Array]


def _winners(votes: Array) -> Array:
    # argmax is slow along a short axis.
    return votes[:, :, 1] > votes[:, :, 0] if votes.shape[2] == 2 else votes.argmax(axis=2)


def _accuracy(true: Array, votes: Array) -> Array:
    return np.count_nonzero(_winners(votes) == true, axis=1) / len(true)


def _counts(true: Array, votes: Array) -> tuple[Array, Array, Array]:
    """Return, by class, the right predictions, all predictions, and the true rows."""
    n_subsets, _, n_classes = votes.shape
    predicted = _winners(votes)
    cells = predicted + n_classes * np.arange(n_subsets)[:, None]
    hits, guesses = (
        np.bincount(counted, minlength=n_subsets * n_classes).reshape(n_subsets, -1)
        for counted in (cells[predicted == true], cells.ravel())
    )
    return hits, guesses, np.bincount(true, minlength=n_classes)


def _balanced_accuracy(true: Array, votes: Array) -> Array:
    hits, _, actual = _counts(true, votes)
    return (hits / np.maximum(actual, 1)).sum(axis=1) / np.count_nonzero(actual)


def _f1_by_class(true: Array, votes: Array) -> tuple[Array, Array, Array]:
    hits, guesses, actual = _counts(true, votes)
    return 2 * hits / np.maximum(guesses + actual, 1), guesses, actual


def _f1(true: Array, votes: Array) -> Array:
    return _f1_by_class(true, votes)[0][:, 1]


def _f1_macro(true: Array, votes: Array) -> Array:
    f1, guesses, actual = _f1_by_class(true, votes)
    return f1.sum(axis=1) / np.count_nonzero(guesses + actual, axis=1)


def _f1_weighted(true: Array, votes: Array) -> Array:
    f1, _, actual = _f1_by_class(true, votes)
    return (f1 * actual).sum(axis=1) / len(true)


def _matthews(true: Array, votes: Array) -> Array:
    hits, guesses, actual = _counts(true, votes)
    n = float(len(true))
    covariance = n * hits.sum(axis=1) - guesses @ actual
    variances = (n**2 - (guesses**2).sum(axis=1)) * (n**2 - actual @ actual)
    return covariance / np.sqrt(np.where(variances > 0, variances, np.inf))


def _roc_auc(true: Array, votes: Array) -> Array:
    n_positive = true.sum()
    rank_sum = rankdata(votes[:, :, 1], axis=1)[:, true == 1].sum(axis=1)
    return (rank_sum - n_positive * (n_positive + 1) / 2) / (n_positive * (len(true) - n_positive))


def _neg_mse(true: Array, votes: Array) -> Array:
    return -((votes[:, :, 0] - true) ** 2).mean(axis=1)


def _neg_rmse(true: Array, votes: Array) -> Array:
    return -np.sqrt(-_neg_mse(true, votes))


def _neg_mae(true: Array, votes: Array) -> Array:
    return -np.abs(votes[:, :, 0] - true).mean(axis=1)


def _r2(true: Array, votes: Array) -> Array:
    return 1 + _neg_mse(true, votes) / true.var()


_FOR_CLASSES = {
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
    "f1_macro": _f1_macro,
    "f1_weighted": _f1_weighted,
    "matthews_corrcoef": _matthews,
}
_FOR_VALUES = {
    "neg_mean_absolute_error": _neg_mae,
    "neg_mean_squared_error": _neg_mse,
    "neg_root_mean_squared_error": _neg_rmse,
}


def batch_metric(name: Any, classes: Array | None, train: Array, test: Array) -> Metric | None:
    """Return the metric for a split with these targets, or None to leave it to scikit-learn."""
    if not isinstance(name, str):
        return None
    if classes is None:
        return _r2 if name == "r2" and np.ptp(test) > 0 else _FOR_VALUES.get(name)
    is_binary = len(classes) == 2 and np.ptp(test) > 0 and np.ptp(train) > 0
    if name == "f1" and is_binary and classes[1] == 1:
        return _f1
    return _roc_auc if name == "roc_auc" and is_binary else _FOR_CLASSES.get(name)
