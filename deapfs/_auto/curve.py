"""What each size is worth on held-out rows, from the fold scores of the rankings' prefixes."""

from typing import Any

import numpy as np
import pandas as pd

from deapfs._core.types import Vector

_PLAIN_DIFFERENCE = 3.0
"""In standard errors. A neighbour that differs by as much has a third of its usual weight."""
_CREDIT = 5.0
"""At full caution, a step from a to b features gains 5 (a^-0.5 - b^-0.5) of its standard errors."""
_DOUBT, _DOUBTED_BELOW = 0.3, 2.0
"""Without caution, a step of under 2 standard errors shrinks by 0.3 of one."""
_MOST_MOVED = 2.0
"""No score moves by more of its own standard errors, so a plain lead is never overturned."""
_WIDTH_ABOVE = 0.6
"""A gap above the chosen size counts for less, since a probe there can only add features."""


def ladder(least: int, most: int, n_sizes: int) -> list[int]:
    """Return `most`, and up to `n_sizes` smaller sizes down to `least`, even on a log scale."""
    sizes = [least]
    for n_left in range(min(n_sizes, most - least), 0, -1):
        sizes.append(max(sizes[-1] + 1, round(sizes[-1] * (most / sizes[-1]) ** (1 / n_left))))
    return sizes[::-1]


def curve_of(scores: list[dict[int, Vector]], caution: float) -> pd.DataFrame:
    """Return, by rising size, the best ranking's number and its smoothed score."""
    rows = [
        (size, score, _standard_error(by_size[size]), ranking)
        for ranking, by_size in enumerate(scores)
        for size, score in zip(sorted(by_size), _smoothed(by_size, caution), strict=True)
    ]
    table = pd.DataFrame(rows, columns=["n_selected", "score", "standard_error", "ranking"])
    return table.loc[table.groupby("n_selected")["score"].idxmax()].reset_index(drop=True)


def fewest_within(scores: Any, tolerance: float) -> int:
    """Return the place of the first score, of some by rising size, that is near enough the best."""
    return int(np.argmax(scores >= scores.max() - tolerance - 1e-12 * abs(scores.max())))


def next_probe(sizes: list[int], row: int) -> int | None:
    """Return the size in the middle of the wider gap beside a row, if there is a gap."""
    gaps = [
        (np.log(sizes[upper] / sizes[upper - 1]) * share, sizes[upper - 1], sizes[upper])
        for upper, share in ((row, 1), (row + 1, _WIDTH_ABOVE))
        if 0 < upper < len(sizes) and sizes[upper] - sizes[upper - 1] > 1
    ]
    return round((max(gaps)[1] * max(gaps)[2]) ** 0.5) if gaps else None


def _smoothed(by_size: dict[int, Vector], caution: float) -> Vector:
    """Even out luck, but keep real steps. Each step is judged by its standard error over the folds.

    On few rows a step up gets credit, most between small sizes: where the folds cannot tell, a
    second feature likely helps. On many rows, a step that is not plain is made smaller.
    """
    if not by_size:
        return np.empty(0)
    sizes = np.array(sorted(by_size))
    table = np.array([by_size[size] for size in sizes])
    raw, own_errors = table.mean(axis=1), np.nan_to_num(list(map(_standard_error, table)))
    errors = np.nan_to_num(list(map(_standard_error, np.diff(table, axis=0))))
    # One size may be wild, as least squares is with as many columns as rows.
    errors = np.minimum(errors, _PLAIN_DIFFERENCE * np.median(own_errors))
    credits = np.r_[0, caution * _CREDIT * -np.diff(sizes**-0.5) * errors].cumsum()
    means = raw + credits - credits[-1]
    rises = _evened(np.diff(means), errors)
    doubts = (1 - caution) * _DOUBT * errors * (abs(rises) < _DOUBTED_BELOW * errors)
    curve = np.r_[0, rises - rises.clip(-doubts, doubts)].cumsum()
    leeway = _MOST_MOVED * own_errors
    return (curve + np.median(means - curve)).clip(raw - leeway, raw + leeway)


def _evened(rises: Vector, errors: Vector) -> Vector:
    """Return the steps after averaging with weights of up to 1, 2, 1.

    A neighbour counts less, the more plainly it differs, and no step moves by more than its error.
    """
    with np.errstate(all="ignore"):
        weights = np.nan_to_num(np.exp(-((rises / errors / _PLAIN_DIFFERENCE) ** 2))) / 2
    below, above = np.r_[0, weights], np.r_[weights, 0]
    shifts = (above * np.r_[rises, 0] - below * np.r_[0, rises]) / (1 + below + above)
    return rises + np.diff(shifts).clip(-errors, errors)


def _standard_error(scores: Vector) -> float:
    return float(scores.std(ddof=1) / len(scores) ** 0.5) if len(scores) > 1 else np.nan
