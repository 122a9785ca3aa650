"""What each size is worth on held-out rows, from the fold scores of the rankings' prefixes."""

from typing import Any

import numpy as np
import pandas as pd

from deapfs._core.types import Vector

_PLAIN_DIFFERENCE = 3.0
"""In standard errors. A neighbour that differs by as much has a third of its usual weight."""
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
    """Average with weights of up to 1, 2, 1. A neighbour counts less, the more plainly it differs.

    So luck is evened out, but a real step in the curve stays where it is. First each size loses
    `caution` standard errors of its difference from the largest, or the luckiest would win.
    """
    if not by_size:
        return np.empty(0)
    table = np.array([by_size[size] for size in sorted(by_size)])
    errors = np.array([_standard_error(each - table[-1]) for each in table])
    # The largest size may itself be wild, as least squares is with as many columns as rows.
    usual = np.median(list(map(_standard_error, table)))
    table -= caution * np.nan_to_num(errors.clip(max=_PLAIN_DIFFERENCE * usual))[:, None]
    means, steps = table.mean(axis=1), np.diff(table, axis=0)
    rises = steps.mean(axis=1)
    with np.errstate(all="ignore"):
        plainness = rises / np.array(list(map(_standard_error, steps))) / _PLAIN_DIFFERENCE
    weights = np.nan_to_num(np.exp(-(plainness**2))) / 2
    below, above = np.r_[0, weights], np.r_[weights, 0]
    return means + (above * np.r_[rises, 0] - below * np.r_[0, rises]) / (1 + below + above)


def _standard_error(scores: Vector) -> float:
    return float(scores.std(ddof=1) / len(scores) ** 0.5) if len(scores) > 1 else np.nan
