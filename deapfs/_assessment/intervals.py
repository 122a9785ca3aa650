"""95% intervals for a held-out score and its gain. docs/reference/assess.md explains the method.

The variance has two parts: that of the tested rows, and that of the subset which a selection
happens to end on. Both have degrees of freedom of their own, which Satterthwaite's rule joins.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.stats import t as student

from deapfs._assessment.judge import Judge
from deapfs._core.target import standardised
from deapfs._core.types import Vector
from deapfs._scoring.cross_validation import scoring_name
from deapfs._studies.held_out import Answer

Interval = tuple[float, float]

# A row that is tested in one fold trains the others, so the rows' variance is too small, the more
# so where a smooth score is moved by nothing but overfitting. The factors are from simulations.
_SHARED_ROWS, _SHARED_ROWS_IF_OVERFITTED = 1.5, 2.5
_CLEAR_SIGNAL = 3
_TAIL_FACTORS = {
    "r2": 1.5,
    "explained_variance": 1.5,
    "neg_mean_squared_error": 6,
    "neg_root_mean_squared_error": 2.5,
}
_SHARES = (
    *("accuracy", "balanced_accuracy", "top_k_accuracy", "f1", "precision", "recall", "jaccard"),
    *("roc_auc", "average_precision"),
)
_ONE_LESS_AN_ERROR = ("r2", "d2", "explained")


def intervals(
    judge: Judge,
    selected: Sequence[Answer],
    everything: Sequence[Answer],
    between: float,
    n_units: int,
) -> tuple[Interval, Interval]:
    """Return the intervals of the score and of the gain.

    `between` is the variance in score between the folds' subsets, and `n_units` the number of
    rows, or of groups, that were tested.
    """
    score, n_folds = judge.score(selected), len(selected)
    gain = score - judge.score(everything)
    own, others = map(judge.scores_without_parts, (selected, everything))
    if len(own) < 2 or not np.isfinite([own, others]).all():
        return (math.nan, math.nan), (math.nan, math.nan)
    of_score, of_gain = (judge.overlap * _jackknife(each) for each in (own, own - others))
    name = scoring_name(judge.task)
    name = name if isinstance(name, str) else ""
    is_share = name.startswith(_SHARES)
    if is_share:
        n_units = _telling_rows(judge, name, n_units)
        # Two models may agree on every row of a small sample: allow a row's difference each way.
        of_gain = max(of_gain, 2 / n_units**2)

    is_smooth = not (judge.task.target.classes and judge.method == "predict")
    is_clear = score - judge.constant_score > _CLEAR_SIGNAL * math.sqrt(of_score)
    of_score *= _SHARED_ROWS_IF_OVERFITTED if is_smooth and not is_clear else _SHARED_ROWS
    of_gain *= _SHARED_ROWS_IF_OVERFITTED if is_smooth else _SHARED_ROWS
    # The selection on all rows is one more draw, beside those whose mean is the score.
    of_subsets = between * (1 + 1 / n_folds), n_folds - 1
    reach = half_width((of_score, len(own) - 1), of_subsets)
    gain_reach = half_width((of_gain, len(own) - 1), of_subsets)
    gains = gain - gain_reach, gain + gain_reach
    if is_share:
        return wilson(score, reach, n_units), (max(-1.0, gains[0]), min(gains[1], 1.0))
    if name.startswith(("neg_", *_ONE_LESS_AN_ERROR)):
        best = 0.0 if name.startswith("neg_") else 1.0
        least, most = _of_error(best - score, reach)
        return (best - most * _unseen_tail(judge, name, score), best - least), gains
    best = 1.0 if name == "matthews_corrcoef" else math.inf
    return (score - reach, min(score + reach, best)), gains


def _of_error(error: float, reach: float) -> Interval:
    """A mean of errors is skewed, and its cube root nearly normal (Wilson and Hilferty)."""
    step = reach / (3 * error) if error > 0 else 0.0
    return error * max(0.0, 1 - step) ** 3, error * (1 + step) ** 3


def _unseen_tail(judge: Judge, name: str, score: float) -> float:
    """Most samples of a heavy-tailed target lack its extremes, which hold most of the error."""
    factor = _TAIL_FACTORS.get(name, 0)
    if not factor or not judge.task.target.is_plain:
        return 1.0
    if name.startswith(_ONE_LESS_AN_ERROR):  # A model that explains nothing has nothing to lose.
        factor *= min(max(3 * score, 0.0), 1.0)
    values = standardised(judge.task.target.coded)
    return 1 + factor * math.sqrt(max(0, np.mean(values**4) - 3) / len(values))


def _jackknife(scores_without_parts: Vector) -> float:
    return float((len(scores_without_parts) - 1) * scores_without_parts.var())


def _telling_rows(judge: Judge, name: str, n_units: int) -> int:
    """Most scores other than accuracy rest on the rarest class."""
    target = judge.task.target
    if name.endswith(("accuracy", "micro", "weighted")) and name != "balanced_accuracy":
        return n_units
    if not (target.classes and target.is_single):
        return n_units
    return min(n_units, target.n_classes * int(np.bincount(target.coded).min()))


def half_width(*parts: tuple[float, int]) -> float:
    """Return half a 95% interval, from variances with their degrees of freedom."""
    total = sum(variance for variance, _ in parts)
    if not total:
        return 0.0
    freedom = 1 / sum((variance / total) ** 2 / n for variance, n in parts if variance)
    return float(student.ppf(0.975, freedom)) * math.sqrt(total)


def wilson(share: float, reach: float, n_units: int) -> Interval:
    """Return Wilson's interval, for a sample of the size that would give this half-width."""
    spread = share * (1 - share)
    is_inside = spread > 1e-12 and reach > 0
    weight = reach**2 / spread if is_inside else _SHARED_ROWS * 1.96**2 / n_units
    middle, half = share + weight / 2, math.sqrt(weight * max(spread, 0) + weight**2 / 4)
    low, high = (middle - half) / (1 + weight), (middle + half) / (1 + weight)
    return max(0.0, min(low, share)), min(1.0, max(high, share))
