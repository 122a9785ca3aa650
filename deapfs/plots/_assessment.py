"""The plots of an assessment."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from deapfs.plots import _style
from deapfs.plots._frequency import share_bars

MOST_BARS = 20


def by_size(assessment: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the held-out score at each size, beside the selection's own and all features'."""
    ax = _style.axes_for(ax)
    curve, n_features = assessment.by_size.iloc[:-1], assessment.supports.shape[1]
    size, (low, high) = assessment.supports.to_numpy().sum(axis=1).mean(), assessment.interval
    if len(curve):
        look: dict[str, Any] = {"color": _style.ACCENT, "marker": "o", "markersize": 4}
        ax.plot(curve.index, curve, label="best subset up to this size", **look)
    ax.errorbar(
        size,
        assessment.score,
        [[assessment.score - low], [high - assessment.score]],
        fmt="D",
        color="#d62728",
        capsize=4,
        label="as selected, with 95% interval",
    )
    label = f"all {n_features:,} features"
    ax.axhline(assessment.all_features_score, color=_style.MUTED, linestyle="--", label=label)
    _style.size_axis(ax, np.append(curve.index, size))
    ax.set(xlabel="features", ylabel=f"held-out {_style.text(assessment.scoring)}")
    ax.grid(alpha=0.25)
    ax.legend(frameon=False)
    return ax


def deciding_curve(selector: Any, scoring: str, *, ax: Axes | None = None) -> Axes:
    """Draw a selector's ``curve_`` with its standard errors, and the size that is selected."""
    ax, curve = _style.axes_for(ax), selector.curve_
    look: dict[str, Any] = {"color": _style.ACCENT, "marker": "o", "markersize": 4, "capsize": 2}
    ax.errorbar(curve["n_selected"], curve["score"], curve["standard_error"], **look)
    ax.axvline(selector.support_.sum(), color=_style.MUTED, linestyle="--", label="selected")
    _style.size_axis(ax, curve["n_selected"].to_numpy())
    ax.set(xlabel="features", ylabel=_style.text(scoring))
    ax.grid(alpha=0.25)
    ax.legend(frameon=False)
    return ax


def recurrence(assessment: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the share of outer folds that select each of the most frequent features."""
    shares = assessment.frequency.head(MOST_BARS)
    shares = shares[shares > 0]
    ax = share_bars(shares, ax)
    ax.set_yticks(range(len(shares)), [_style.text(name) for name in shares.index], size="small")
    ax.invert_yaxis()
    ax.set_xlabel(f"share of {len(assessment.splits)} repeats that select it")
    return ax
