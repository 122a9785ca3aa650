"""A guide and a ranking for tree models, from a small booster that is fitted in milliseconds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from deapfs._core.clock import out_of_time
from deapfs._core.inputs import by_rank, dense_blocks, read_inputs
from deapfs._core.target import indicators
from deapfs._core.types import Bits, Vector
from deapfs._engine.measure import Measure
from deapfs._families.general.f_score import f_score
from deapfs._families.general.importances import less_redundant
from deapfs._families.trees.kernel import N_BINS, boost
from deapfs._scoring.context import Context
from deapfs._scoring.proposing import as_the_model_sees

_N_TREES, _RATE, _N_FOLDS = 15, 0.3, 3
_ROWS_FOR_DEEP_TREES, _MOST_JUDGED_ROWS, _MOST_RANKED_ROWS = 300, 2000, 6000
_MOST_COLUMNS, _FEW_COLUMNS, _OVERLAP_POWER = 1000, 60, 32

Rows = NDArray[np.intp]


def boosted_score(
    X: Any,
    y: Any,
    *,
    splits: Sequence[tuple[Any, Any]] | None = None,
    continuous: bool | None = None,
    row_weights: Any = None,
    random_state: int | None = 0,
    _context: Context | None = None,
) -> float:
    """Return the cross-validated R2 of a small compiled booster, as a guide for tree models.

    Each column is cut into 32 bins by rank. Fifteen trees of depth 4, or 3 on up to 300 rows, are
    boosted on squared error at a rate of 0.3. Classes are indicators, so the value is then the
    Brier skill. There are three folds, or the last three of `splits`, on at most 2,000 rows.

    Parameters
    ----------
    X, y : arrays
        A subset's columns, and one target or several.
    splits, continuous, row_weights, random_state
        Facts that the search supplies: see `deapfs.weights`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(600, 2))
    >>> y = X[:, 0] * X[:, 1] > 0
    >>> boosted_score(X, y) > 0.7 > 0.1 > boosted_score(X[:, :1], y)
    True
    """

    def prepare(values: Any, target: Any, continuous: Any) -> _BoostedScore:
        booster = _Booster(values, target, continuous, row_weights, _MOST_JUDGED_ROWS, random_state)
        return _BoostedScore(booster, splits)

    if _context and _context.covers(X):
        task = _context.once(as_the_model_sees, lambda: as_the_model_sees(_context.task))
        inputs = task.table.values, task.target.coded, continuous
        return _context.answer(_context.once(boosted_score, lambda: prepare(*inputs)))
    table, target, continuous = read_inputs(X, y, None, continuous)
    return prepare(table.values, target, continuous).score_one(np.ones(len(table.nominal), bool))


def boosted_elimination(
    X: Any,
    y: Any,
    *,
    nominal: Any = None,
    continuous: bool | None = None,
    row_weights: Any = None,
    random_state: int | None = 0,
    _kept: Sequence[int] = (),
) -> Vector:
    """Weigh features by how long the booster of `boosted_score` keeps them: ``1 / (rank + 10)``.

    It starts from the 1,000 best by `f_score`, on at most 6,000 rows. After each fit the columns
    whose splits gained least are dropped: 60% of them down to 60, and then 30%. Among those 60, a
    column that correlates by r with a stronger one passes ``r ** 32`` of its gain on to it, so that
    near copies do not crowd out a column with news.

    Parameters
    ----------
    X, y : arrays
        The features, and one target or several.
    nominal, continuous, row_weights, random_state
        Facts that the search supplies: see `deapfs.weights`.
    """
    table, target, continuous = read_inputs(X, y, nominal, continuous)
    facts = {"nominal": table.nominal, "continuous": continuous, "row_weights": row_weights}
    is_kept = np.isin(np.arange(len(table.nominal)), _kept)
    order = np.lexsort((-f_score(table.values, target, **facts), ~is_kept))
    best = order[:_MOST_COLUMNS].copy()
    values = table.values[:, best]
    booster = _Booster(values, target, continuous, row_weights, _MOST_RANKED_ROWS, random_state)
    places, rows = np.arange(len(best)), np.arange(len(booster.rows))
    n_kept = int(is_kept[best].sum())
    n_free = len(best) - n_kept
    while n_free > 1 and not out_of_time():
        left = places[: n_kept + n_free]
        gains, stays = booster.fit(left, rows, rows[:0])[0], left < n_kept
        gains[stays] = 2 * gains.sum() + 1
        if n_free <= _FEW_COLUMNS:
            gains = less_redundant(gains, values[:, left][booster.rows], stays, _OVERLAP_POWER)
        left[:] = left[np.argsort(-gains, kind="stable")]
        n_free = min(n_free - 1, round(n_free * (0.4 if n_free > _FEW_COLUMNS else 0.7)))
    order[: len(best)] = best[places]
    return by_rank(order)


for _function in (boosted_score, boosted_elimination):
    vars(_function).update(multi_output=True)


class _Booster:
    """A sample of the rows, binned once."""

    def __init__(
        self, values: Any, target: Any, continuous: bool, weights: Any, most_rows: int, seed: Any
    ) -> None:
        self.rng = np.random.default_rng(seed)
        weights = np.ones(len(target)) if weights is None else np.asarray(weights, float)
        targets = indicators(target, continuous)
        # Rows are drawn by how much they tell, which keeps a rare class, and weighted back.
        chances = weights * (1e-9 + np.linalg.norm(targets - targets.mean(axis=0), axis=1))
        chances = np.minimum(1, most_rows * (chances / chances.sum() + 1 / len(target)) / 2)
        chances[:] = chances if len(target) > most_rows else 1
        self.rows = np.flatnonzero((self.rng.random(len(target)) < chances) & (weights > 0))
        self.weights = weights[self.rows] / chances[self.rows]
        self.weights /= self.weights.mean()
        is_binary = not continuous and target.ndim == 1 and targets.shape[1] == 2
        self.targets = targets[self.rows, int(is_binary) :]
        self.bins = np.empty((values.shape[1], len(self.rows)), np.uint8)
        for columns, block in dense_blocks(values[self.rows]):
            ranks = rankdata(np.nan_to_num(block, nan=-np.inf), axis=0)
            self.bins[columns] = (N_BINS * (ranks - 1) // len(block)).T

    def fit(self, columns: Any, train: Rows, test: Rows) -> tuple[Vector, Vector]:
        """Return the columns' gains, and the test rows' squared error without and with them."""
        rows, weights = np.concatenate([train, test]), self.weights[train]
        residuals = self.targets[rows] - np.average(self.targets[train], 0, weights)
        before, gains = residuals[len(train) :] ** 2, np.zeros(len(columns))
        depth = 4 if len(self.rows) > _ROWS_FOR_DEEP_TREES else 3
        bins = self.bins[columns].take(rows, axis=1)
        boost(bins, weights, residuals, gains, _N_TREES, depth, _RATE)
        return gains, np.sum([before, residuals[len(train) :] ** 2], axis=2) @ self.weights[test]


class _BoostedScore(Measure):
    releases_gil = True

    def __init__(self, booster: _Booster, splits: Sequence[tuple[Any, Any]] | None) -> None:
        if splits:
            sides = [[np.isin(booster.rows, side) for side in split] for split in splits]
        else:
            folds = booster.rng.permutation(len(booster.rows)) % _N_FOLDS
            sides = [[folds != fold, folds == fold] for fold in range(_N_FOLDS)]
        sides = [[train, test] for train, test in sides if train.any() and test.any()]
        self.booster = booster
        self.splits = [(a.nonzero()[0], b.nonzero()[0]) for a, b in sides[-_N_FOLDS:]]

    def score_one(self, mask: Bits) -> float:
        errors = [self.booster.fit(mask.nonzero()[0], *split)[1] for split in self.splits]
        before, after = np.sum(errors, axis=0)
        return float(1 - after / before) if before else 0.0
