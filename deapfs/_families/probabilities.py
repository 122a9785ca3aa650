"""Probabilities from decisions, rounded as scikit-learn's are, and how far they may be off."""

from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.utils.extmath import softmax

from deapfs._core.types import Vector
from deapfs._scoring.predictions import Predictions


def softmax_of(decisions: Vector) -> Vector:
    """A single column of decisions is the log-odds of the second class."""
    if decisions.shape[-1] == 1:
        second = expit(decisions)
        return np.concatenate([1 - second, second], axis=-1)
    rows = np.array(decisions, order="C").reshape(-1, decisions.shape[-1])
    return softmax(rows, copy=False).reshape(decisions.shape)


def add_probabilities(
    predicted: Predictions, shares: Vector, log_slack: Any, step: Any, seen: Any, n_classes: int
) -> None:
    """Set the probabilities of the classes `seen`.

    The log-odds may be off by `log_slack`, and the results are rounded to a relative `step`.
    """
    drift = (1 - shares) * np.minimum(2 * log_slack, 1)
    # Close to 1, an error is so small a part of a step that it rounds away.
    slack = shares * (drift + step) * (drift > 1e-4 * step)
    predicted.probabilities, predicted.probability_slack = shares, slack
    if len(seen) < n_classes:
        both = np.zeros((2, *shares.shape[:2], n_classes))
        both[..., seen] = shares, slack
        predicted.probabilities, predicted.probability_slack = both
