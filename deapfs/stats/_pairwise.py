"""Rank tests of one algorithm against each of the others."""

from typing import Any, Literal

import numpy as np
import pandas as pd
import scipy
from numpy.lib import NumpyVersion
from scipy import stats

from deapfs.stats._results import check_alpha, check_reference, settle_ties, sign_of, tidy

Test = Literal["wilcoxon", "mannwhitney"]

_OUTCOMES = {"+": "win", "=": "draw", "-": "loss"}
_MOST_ENUMERATED_PAIRS = 13
_NORMAL_APPROXIMATION = "approx" if NumpyVersion(scipy.__version__) < "1.15.0" else "asymptotic"


def pairwise(
    results: Any,
    reference: Any,
    measure: str = "test_score",
    *,
    test: Test = "wilcoxon",
    alpha: float = 0.05,
    greater_is_better: bool | None = None,
) -> pd.DataFrame:
    """Test one algorithm against every other, on each data set.

    Parameters
    ----------
    results : Study or DataFrame
        See `deapfs.stats`.
    reference : str
        The algorithm that the others are compared with.
    measure : str
        The column to compare.
    test : {"wilcoxon", "mannwhitney"}
        Wilcoxon's signed-rank test pairs the runs by number, and needs six unequal pairs to
        reach 5%. The Mann-Whitney U test treats them as independent. Both are two-sided.
    alpha : float
        The level of each single test.
    greater_is_better : bool, optional
        By default True, except for ``n_selected``, ``n_evals`` and ``seconds``.

    Returns
    -------
    DataFrame
        ``dataset``, ``algorithm``, ``difference`` (the reference's mean less the algorithm's),
        ``p_value`` and ``mark``: ``+`` where the reference is significantly better, ``-`` where
        it is significantly worse, else ``=``.

    Examples
    --------
    >>> runs = pd.DataFrame({"new": [91, 92, 93, 94, 95, 96], "old": [90] * 6})
    >>> pairwise(runs, "new").loc[0, ["algorithm", "p_value", "mark"]].to_dict()
    {'algorithm': 'old', 'p_value': 0.03125, 'mark': '+'}
    """
    if test not in _TESTS:
        raise ValueError(f"test must be one of {', '.join(_TESTS)}, not {test!r}.")
    check_alpha(alpha)
    frame = tidy(results, measure)
    check_reference(frame, reference)
    sign = sign_of(measure, greater_is_better)
    rows = []
    for dataset, on_dataset in frame.groupby("dataset", sort=False):
        samples = {
            algorithm: runs.set_index("run")[measure]
            for algorithm, runs in on_dataset.groupby("algorithm", sort=False)
        }
        if reference not in samples:
            continue
        for algorithm, theirs in samples.items():
            if algorithm == reference:
                continue
            ours = samples[reference]
            if test == "wilcoxon":
                ours, theirs = ours.align(theirs, join="inner")
                if ours.empty:
                    raise ValueError(
                        f"{reference!r} and {algorithm!r} share no run number on {dataset!r}. "
                        "For unpaired runs, pass test='mannwhitney'."
                    )
            p_value, lead = _TESTS[test](ours.to_numpy(), theirs.to_numpy())
            mark = "=" if p_value >= alpha else "+" if sign * lead > 0 else "-"
            rows.append((dataset, algorithm, ours.mean() - theirs.mean(), p_value, mark))
    return pd.DataFrame(rows, columns=["dataset", "algorithm", "difference", "p_value", "mark"])


def _wilcoxon(ours: np.ndarray, theirs: np.ndarray) -> tuple[float, float]:
    gaps = settle_ties(ours - theirs, np.abs([ours, theirs]).max())
    gaps = gaps[gaps != 0]
    if len(gaps) < 2:
        return 1.0, 0.0
    lead = np.sign(gaps) @ stats.rankdata(np.abs(gaps))
    # Left to itself, SciPy treats ties differently from release to release.
    method: Any = "auto"
    if len(np.unique(np.abs(gaps))) < len(gaps):
        every_sign = stats.PermutationMethod(n_resamples=2**_MOST_ENUMERATED_PAIRS)
        method = every_sign if len(gaps) <= _MOST_ENUMERATED_PAIRS else _NORMAL_APPROXIMATION
    return float(stats.wilcoxon(gaps, method=method).pvalue), lead


def _mann_whitney(ours: np.ndarray, theirs: np.ndarray) -> tuple[float, float]:
    pooled = np.concatenate([ours, theirs])
    pooled = settle_ties(pooled, np.abs(pooled).max())
    if np.ptp(pooled) == 0:
        return 1.0, 0.0
    result = stats.mannwhitneyu(pooled[: len(ours)], pooled[len(ours) :])
    return float(result.pvalue), result.statistic - len(ours) * len(theirs) / 2


_TESTS = {"wilcoxon": _wilcoxon, "mannwhitney": _mann_whitney}


def win_draw_loss(marks: pd.DataFrame) -> pd.DataFrame:
    """Count the data sets on which the reference beats, ties with and loses to each algorithm.

    Parameters
    ----------
    marks : DataFrame
        The result of `pairwise`.

    Returns
    -------
    DataFrame
        ``algorithm``, ``win``, ``draw`` and ``loss``.
    """
    if not isinstance(marks, pd.DataFrame) or not {"algorithm", "mark"} <= set(marks.columns):
        raise TypeError("win_draw_loss takes the table that pairwise returns.")
    rows = [
        (algorithm, *(int((against["mark"] == mark).sum()) for mark in _OUTCOMES))
        for algorithm, against in marks.groupby("algorithm", sort=False)
    ]
    return pd.DataFrame(rows, columns=["algorithm", *_OUTCOMES.values()])
