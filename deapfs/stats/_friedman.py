"""The Friedman test, with Holm's correction of the comparisons that follow it."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from deapfs.stats._results import check_alpha, check_reference, settle_ties, sign_of, tidy


@dataclass(frozen=True)
class Friedman:
    """The result of `friedman`."""

    statistic: float
    p_value: float
    n_blocks: int
    ranks: pd.Series
    pairs: pd.DataFrame
    critical_difference: float


def friedman(
    results: Any,
    measure: str = "test_score",
    *,
    reference: Any = None,
    alpha: float = 0.05,
    greater_is_better: bool | None = None,
) -> Friedman:
    """Rank three or more algorithms over data sets, and test which ranks differ.

    Each data set is a block, in which the algorithms' means are ranked. With a single data
    set, each run is a block. Blocks that lack an algorithm are left out. Two mean ranks are
    compared by ``z = gap / sqrt(k (k + 1) / (6 n))``, for k algorithms and n blocks.

    Parameters
    ----------
    results : Study or DataFrame
        See `deapfs.stats`.
    measure : str
        The column to rank.
    reference : str, optional
        Compare this algorithm with each other one, instead of all pairs.
    alpha : float
        The level for the whole family of comparisons.
    greater_is_better : bool, optional
        By default True, except for ``n_selected``, ``n_evals`` and ``seconds``.

    Returns
    -------
    result
        It has ``statistic``, ``p_value``, ``n_blocks``, ``ranks`` (mean ranks, best first),
        ``pairs`` (``better``, ``worse``, ``rank_gap``, ``p_value``, ``p_holm``, ``significant``)
        and ``critical_difference``, the gap that a pair must exceed under Holm's procedure.
        No pair is significant unless the Friedman test itself is.
    """
    check_alpha(alpha)
    blocks = _blocks(tidy(results, measure), measure, reference)
    n, k = blocks.shape
    gains = sign_of(measure, greater_is_better) * blocks.to_numpy()
    gains = np.array([settle_ties(block, np.abs(block).max()) for block in gains])
    statistic, p_value = stats.friedmanchisquare(*gains.T) if np.ptp(gains, 1).any() else (0, 1)
    ranks = pd.Series(stats.rankdata(-gains, axis=1).mean(axis=0), blocks.columns, name="rank")
    ranks = ranks.sort_values(kind="stable")

    pairs = pd.DataFrame(
        [
            (better, worse, ranks.loc[worse] - ranks.loc[better])
            for better, worse in combinations(ranks.index, 2)
            if reference is None or reference in (better, worse)
        ],
        columns=["better", "worse", "rank_gap"],
    ).sort_values("rank_gap", ascending=False, kind="stable", ignore_index=True)
    error = np.sqrt(k * (k + 1) / (6 * n))
    pairs["p_value"] = 2 * stats.norm.sf(pairs["rank_gap"] / error)
    pairs["p_holm"] = (pairs["p_value"] * np.arange(len(pairs), 0, -1)).cummax().clip(upper=1)
    pairs["significant"] = (pairs["p_holm"] < alpha) & (p_value < alpha)
    standing = max(1, int((pairs["p_holm"] >= alpha).sum()))
    critical = error * stats.norm.isf(alpha / (2 * standing))
    return Friedman(float(statistic), float(p_value), n, ranks, pairs, float(critical))


def _blocks(frame: pd.DataFrame, measure: str, reference: Any) -> pd.DataFrame:
    if reference is not None:
        check_reference(frame, reference)
    block = "dataset" if frame["dataset"].nunique() > 1 else "run"
    means = frame.pivot_table(measure, index=block, columns="algorithm", sort=False).dropna()
    if means.shape[1] < 3:
        raise ValueError("The Friedman test needs three algorithms. For two, use pairwise.")
    if len(means) < 2:
        raise ValueError("The Friedman test needs two data sets, or runs, with every algorithm.")
    return means
