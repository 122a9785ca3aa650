"""Two-sided rank tests of two samples.

SciPy's exact distributions assume that nothing ties, yet accuracies on a few dozen rows tie all
the time. So for small samples the distribution of the rank sum is counted here.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from deapfs.stats._results import settle_ties

_MOST_COUNTED_RUNS = 30
# Counting takes time in the square of (smaller sample * both samples).
_MOST_COUNTED_PRODUCT = 10_000


class Verdict(NamedTuple):
    """`lead` is positive if ours rank higher. No untied samples of these sizes beat `least_p`."""

    p_value: float
    lead: float
    least_p: float


def wilcoxon(ours: np.ndarray, theirs: np.ndarray) -> Verdict:
    least_p = 2.0 ** (1 - len(ours))
    gaps = settle_ties(ours - theirs, np.abs([ours, theirs]).max())
    gaps = gaps[gaps != 0]
    ranks = _doubled_ranks(np.abs(gaps))
    lead = float(np.sign(gaps) @ ranks)
    if len(gaps) <= _MOST_COUNTED_RUNS:
        ways = _ways_to_sum(ranks, len(ranks)).sum(axis=0)
        return Verdict(_tails(ways, ranks.sum() / 2, lead / 2), lead, least_p)
    if len(np.unique(ranks)) == len(ranks):
        return Verdict(float(stats.wilcoxon(gaps).pvalue), lead, least_p)
    # Left to itself, SciPy treats ties differently from release to release.
    z = lead / math.sqrt(np.square(ranks, dtype=float).sum())
    return Verdict(float(2 * stats.norm.sf(abs(z))), lead, least_p)


def mann_whitney(ours: np.ndarray, theirs: np.ndarray) -> Verdict:
    pooled = np.concatenate([ours, theirs])
    ranks = _doubled_ranks(settle_ties(pooled, np.abs(pooled).max()))
    total, fewer = len(pooled), min(len(ours), len(theirs))
    least_p = 2 / math.comb(total, fewer)
    lead = float(ranks[: len(ours)].sum() - len(ours) * (total + 1))
    if lead == 0:
        return Verdict(1.0, lead, least_p)
    if fewer <= _MOST_COUNTED_RUNS and fewer * total <= _MOST_COUNTED_PRODUCT:
        ways = _ways_to_sum(ranks, fewer)[fewer]
        return Verdict(_tails(ways, fewer * (total + 1), lead), lead, least_p)
    result = stats.mannwhitneyu(ranks[: len(ours)], ranks[len(ours) :], method="asymptotic")
    return Verdict(float(result.pvalue), lead, least_p)


def holm(p_values: pd.Series) -> pd.Series:
    """Return Holm's adjusted p-values for one family of tests."""
    rising = p_values.sort_values(kind="stable")
    return (rising * np.arange(len(rising), 0, -1)).cummax().clip(upper=1).reindex(p_values.index)


def _doubled_ranks(values: np.ndarray) -> np.ndarray:
    """Tied values share their mean rank, which is whole once it is doubled."""
    return (2 * stats.rankdata(values)).astype(int)


def _ways_to_sum(ranks: np.ndarray, most: int) -> np.ndarray:
    """Count, at [k, s], the choices of k ranks that add up to s, for k up to `most`."""
    ways = np.zeros((most + 1, np.sort(ranks)[len(ranks) - most :].sum() + 1))
    ways[0, 0] = 1
    for rank in ranks:
        ways[1:, rank:] += ways[:-1, :-rank].copy()
    return ways


def _tails(ways: np.ndarray, centre: float, distance: float) -> float:
    """Return the share of sums that lie at least this far from the centre."""
    return float(ways[np.abs(np.arange(len(ways)) - centre) >= abs(distance)].sum() / ways.sum())
