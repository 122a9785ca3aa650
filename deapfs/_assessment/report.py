"""What `assess` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from deapfs._assessment import wording
from deapfs._assessment.doubts import Doubt
from deapfs._assessment.substitutes import substitutes
from deapfs._core.table import Table
from deapfs._core.types import Split
from deapfs._studies.models import support_of
from deapfs.stats import selection_frequency, stability

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NEGLIGIBLE = 0.02


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Assessment:
    """What selecting is worth on rows that took no part in it. Print it for a summary.

    Attributes
    ----------
    score : float
        The held-out score of selecting and then fitting the model.
    interval : (float, float)
        A 95% interval for what that procedure, applied to all rows, scores on new ones.
    all_features_score, constant_score : float
        The scores of the model with all features, and of a prediction that uses none.
    gain : float
        `score` less `all_features_score`, on the same rows.
    gain_interval : (float, float)
        Its 95% interval.
    verdict : {"better", "worse", "as good", "cannot tell"}
        How selecting compares with all features.
    frequency : Series
        The share of folds that select each feature, the most frequent first.
    stability : float
        Nogueira's index: 1 if all folds select the same, and about 0 if they agree by chance.
    lost_without : Series
        The held-out score that each feature's removal costs, in the folds that select it. It is
        NaN if none does, and for subsets of more than 50 features.
    by_size : Series
        The held-out score of the selector's best subset of at most each size. The last entry is
        that of all features.
    supports : DataFrame
        Each fold's selection.
    splits : list of (train, test)
        The outer folds.
    warnings : tuple of str
        Each reason to doubt the scores, with its remedy; then what the repeats warned of.
    scoring, target, n_rows, seed
        The names of the score and of the target, if it has one; the rows; and the seed.
    """

    score: float
    interval: tuple[float, float]
    all_features_score: float
    gain_interval: tuple[float, float]
    constant_score: float
    by_size: pd.Series
    lost_without: pd.Series
    supports: pd.DataFrame
    splits: list[Split]
    scoring: str
    target: str | None
    n_rows: int
    seed: int
    warnings: tuple[str, ...] = ()
    _scale: float
    """What a constant prediction loses, if the score is a loss; else 1."""
    _sample: Table
    _manner: str
    _q_values: Any = None
    _doubts: tuple[Doubt, ...] = ()
    _tolerance: float | None = None
    _chosen_size: int | None = None

    @property
    def gain(self) -> float:
        """The held-out score less that of all features."""
        return self.score - self.all_features_score

    @property
    def verdict(self) -> Literal["better", "worse", "as good", "cannot tell"]:
        """What `gain_interval` shows, unless the rows give reason to doubt it.

        "as good" rules out a loss beyond the selector's ``tolerance``, or else of over 0.02.
        """
        low, high = self.gain_interval
        if any(doubt.spoils for doubt in self._doubts):
            return "cannot tell"
        if low > 0:
            return "better"
        margin = _NEGLIGIBLE if self._tolerance is None else self._tolerance
        # A loss that is certain is excused only by a tolerance of the user's own.
        if low >= -margin * self._scale and (high >= 0 or self._tolerance is not None):
            return "as good"
        return "worse" if high < 0 else "cannot tell"

    @property
    def frequency(self) -> pd.Series:
        """The share of folds that select each feature, the most frequent first."""
        return selection_frequency(self.supports)

    @property
    def stability(self) -> float:
        """Nogueira's index of the folds' selections."""
        return stability(self.supports)

    def features(self, selected: Any) -> pd.DataFrame:
        """Describe the features of a selection, those that recur most first.

        Parameters
        ----------
        selected : fitted selector, mask or list of names
            Usually the selector that was assessed, fitted to all rows.

        Returns
        -------
        DataFrame
            For each feature its ``frequency``, ``lost_without``, ``q_value`` and ``substitutes``.
            Of all columns with a q-value under 0.1, at most a tenth are expected to be unrelated
            to the target. Substitutes are up to three columns that were left out and have a rank
            correlation of 0.9 or more with the feature.
        """
        names, columns = self.supports.columns, self._columns_of(selected)
        near = [list(names[close]) for close in substitutes(self._sample, columns)]
        table = pd.DataFrame(
            {
                "frequency": self.supports.to_numpy()[:, columns].mean(axis=0),
                "lost_without": self.lost_without.to_numpy()[columns],
                "q_value": self._q_values[columns],
                "substitutes": near,
            },
            names[columns],
        )
        return table.sort_values(["frequency", "lost_without"], ascending=False)

    def plot(
        self, kind: Literal["by_size", "frequency"] = "by_size", *, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the held-out score by size, or how often the most frequent features recur.

        Parameters
        ----------
        kind : {"by_size", "frequency"}, default="by_size"
            Which of the two.
        ax : Axes, default=None
            By default, those of a new figure.

        Returns
        -------
        Axes
        """
        from deapfs.plots._assessment import by_size, recurrence

        if kind not in ("by_size", "frequency"):
            raise ValueError(f"kind must be 'by_size' or 'frequency', not {kind!r}.")
        return (by_size if kind == "by_size" else recurrence)(self, ax=ax)

    def _columns_of(self, selected: Any) -> np.ndarray:
        names = self.supports.columns
        given = np.ravel(
            support_of(selected, list(names)) if hasattr(selected, "fit") else selected
        )
        if given.dtype == bool:
            if len(given) != len(names):
                raise ValueError(f"The selection is of {len(given)} features, not {len(names)}.")
            return np.flatnonzero(given)
        if len(unknown := given[~np.isin(given.astype(str), names)].tolist()):
            raise ValueError(f"{unknown[0]!r} is not the name of a feature.")
        return np.flatnonzero(names.isin(given.astype(str)))

    @property
    def _words(self) -> wording.Words:
        return wording.Words(self)

    def __repr__(self) -> str:
        return self._words.as_text()

    def _repr_html_(self) -> str:
        return self._words.as_html()
