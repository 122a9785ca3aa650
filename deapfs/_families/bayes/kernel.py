"""The joint log-likelihoods of ``GaussianNB`` for many subsets, and their rounding errors."""

import math
from typing import Any, NamedTuple

from deapfs._core.compile import entry_point


class Moments(NamedTuple):
    """Of one split's training rows. Means and variances are classes by columns."""

    log_priors: Any
    means: Any
    variances: Any
    overall_variance: Any
    level: Any
    """A cell's rounding error, in units of the roundoff."""


@entry_point
def log_likelihoods(
    moments: Moments,
    smoothing: float,
    tested: Any,
    places: Any,
    subsets: Any,
    roundoffs: Any,
    joint: Any,
    slack: Any,
    winners: Any,
    is_clear: Any,
    scratch: Any,
) -> None:
    """Fill `joint` and `slack`, subsets by classes by rows, and say which winners are clear."""
    log_priors, means, variances, overall_variance, levels = moments
    starts, columns = subsets
    n_subsets, n_classes, n_rows = joint.shape
    for s in range(n_subsets):
        floor = 0.0
        for at in range(starts[s], starts[s + 1]):
            floor = max(floor, smoothing * overall_variance[columns[at]])
        for c in range(n_classes):
            for row in range(n_rows):
                joint[s, c, row] = 0.0
            logs, sizes, of_means, of_variances = 0.0, abs(log_priors[c]), 0.0, 0.0
            for at in range(starts[s], starts[s + 1]):
                column, place = columns[at], places[at]
                mean, precision = means[c, column], 1 / (variances[c, column] + floor)
                log = math.log(2 * math.pi / precision)
                logs, sizes = logs + log, sizes + abs(log) + 1
                noise = levels[column] ** 2 * precision
                of_means += noise
                of_variances = max(of_variances, noise * variances[c, column] * precision)
                for row in range(n_rows):
                    joint[s, c, row] += (tested[place, row] - mean) ** 2 * precision
            # An error in a variance scales a row's squares; one in a mean, their root.
            relative = roundoffs[s] * (4 + math.sqrt(of_variances) + roundoffs[s] * of_means)
            by_root = roundoffs[s] * math.sqrt(of_means)
            for row in range(n_rows):
                squares = joint[s, c, row]
                joint[s, c, row] = log_priors[c] - 0.5 * logs - 0.5 * squares
                slack[s, c, row] = relative * (squares + sizes) + by_root * math.sqrt(squares)

        for row in range(n_rows):  # The greatest lower end, and how many upper ends reach it.
            scratch[0, row], scratch[1, row], winners[s, row] = -math.inf, 0.0, 0
        for c in range(n_classes):
            for row in range(n_rows):
                least = joint[s, c, row] - slack[s, c, row]
                winners[s, row] = c if least > scratch[0, row] else winners[s, row]
                scratch[0, row] = max(scratch[0, row], least)
        for c in range(n_classes):
            for row in range(n_rows):
                scratch[1, row] += not joint[s, c, row] + slack[s, c, row] < scratch[0, row]
        n_open = 0
        for row in range(n_rows):
            n_open += scratch[1, row] != 1
        is_clear[s] = n_open == 0
