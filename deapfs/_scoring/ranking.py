"""Batch metrics of the order of a classifier's outputs. Each class or label is ranked by itself."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deapfs._scoring.predictions import Predictions

Array = NDArray[Any]


class _Ranking(NamedTuple):
    """Subsets by classes by rows, in rising order of the outputs."""

    is_positive: Array
    is_tied: Array
    """Whether a row's output equals the next one's."""
    is_near: Any
    """Whether rounding could tie, part or swap the two; or None if it could for no pair."""
    n_positive: Array


def _rank(true: Array, predicted: Predictions, of_probabilities: bool) -> _Ranking:
    outputs, slack = predicted.decisions, predicted.slack
    if of_probabilities or outputs is None:
        outputs, slack = predicted.probabilities, predicted.probability_slack
    is_by_class = true.ndim == 1 and outputs.shape[-1] > 2

    def by_class(array: Array) -> Array:
        array = array if is_by_class else array[..., -1].reshape(*array.shape[:2], -1)
        return np.ascontiguousarray(array.transpose(0, 2, 1))

    if is_by_class:
        labels = true == np.arange(outputs.shape[-1])[:, None]
    else:
        labels = true.reshape(len(true), -1).T == 1
    outputs = by_class(outputs)
    order = outputs.argsort(axis=-1)
    starts = np.arange(0, outputs.size, len(true)).reshape(*outputs.shape[:2], 1)
    is_positive, cells = labels.take(order + starts[0]), order + starts
    ordered, is_near = outputs.take(cells), None
    gaps = ordered[..., 1:] - ordered[..., :-1]
    if slack is not None:
        slack = by_class(slack)
        if slack.shape[-1] > 1:
            slack = slack.take(cells)
            slack = slack[..., 1:] + slack[..., :-1]
        is_near = gaps < slack
        is_near = is_near if is_near.any() else None
    return _Ranking(is_positive, gaps == 0, is_near, labels.sum(axis=1))


def _first_of_ties(is_tied: Array) -> Array:
    """Return, for each place, the first place that has the same output."""
    places = np.arange(is_tied.shape[-1] + 1)
    if not is_tied.any():
        return places
    first = np.zeros((*is_tied.shape[:2], len(places)), np.intp)
    np.multiply(places[1:], ~is_tied, out=first[..., 1:])
    return np.maximum.accumulate(first, axis=-1)


def roc_auc(
    true: Array, predicted: Predictions, of_probabilities: bool = False, weighted: bool = False
) -> Array:
    is_positive, is_tied, is_near, n_positive = _rank(true, predicted, of_probabilities)
    last = len(true) - 1 - _first_of_ties(is_tied[..., ::-1])[..., ::-1]
    below = ((_first_of_ties(is_tied) + last) * is_positive).sum(axis=-1) / 2
    areas = (below - n_positive * (n_positive - 1) / 2) / (n_positive * (len(true) - n_positive))
    if is_near is not None:
        areas[(is_near & (is_positive[..., 1:] != is_positive[..., :-1])).any(axis=-1)] = np.nan
    weights = n_positive if weighted else np.ones(len(n_positive))
    return (areas * weights).sum(axis=1) / weights.sum()


def average_precision(true: Array, predicted: Predictions) -> Array:
    is_positive, is_tied, is_near, n_positive = _rank(true, predicted, of_probabilities=False)
    hits = n_positive[:, None] - is_positive.cumsum(axis=-1) + is_positive
    precision, first = hits / np.arange(len(true), 0, -1), _first_of_ties(is_tied)
    at_threshold = precision if first.ndim == 1 else np.take_along_axis(precision, first, axis=-1)
    scores = (at_threshold * is_positive).sum(axis=-1) / n_positive
    if is_near is not None:
        matters = (is_positive[..., 1:] | is_positive[..., :-1]) & (precision[..., :-1] < 1)
        scores[(is_near & matters).any(axis=-1)] = np.nan
    return scores.mean(axis=1)


def has_near_ties(outputs: Array, slack: Array) -> bool:
    """Tell whether rounding could change the order of any two of one subset's rows."""
    order = outputs.argsort(axis=0)
    slack = np.take_along_axis(np.broadcast_to(slack, outputs.shape), order, axis=0)
    gaps = np.diff(np.take_along_axis(outputs, order, axis=0), axis=0)
    return bool((gaps < slack[1:] + slack[:-1]).any())
