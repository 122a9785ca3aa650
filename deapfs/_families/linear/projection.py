"""Rankings and a guide for linear models, from one ridge fit to all the columns."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from sklearn.linear_model import Ridge, RidgeClassifier, RidgeCV
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from deapfs._core.clock import out_of_time
from deapfs._core.inputs import by_rank
from deapfs._core.table import Table, with_indicators
from deapfs._core.target import indicators
from deapfs._core.task import Task
from deapfs._core.types import Masks, Vector
from deapfs._engine.confinement import as_worker
from deapfs._families.calls import studied
from deapfs._scoring.context import Context, Formula
from deapfs._scoring.proposing import sample_weights
from deapfs._scoring.sampling import few_splits

_MOST_COLUMNS, _MOST_GREEDY_STEPS, _FINE_STEPS_BELOW = 2000, 200, 100
_PENALTIES_PER_ROW = np.logspace(-6, 2, 17)
_TRUST_IN_FULL_MODEL, _SHARE_OF_ITS_PENALTY = 0.5, 1 / 3


def forward_ridge(
    X: Any,
    y: Any,
    estimator: Any = None,
    *,
    random_state: int | None = None,
    _context: Context | None = None,
) -> NDArray[np.float64]:
    """Weigh features for a linear model: ``1 / (r + 10)``, by their rank r in forward selection.

    Each step adds the feature that most improves the ridge fit of `deapfs.guides.ridge_projection`.
    After 200 steps, the rest follow by what each explains alone.

    Parameters
    ----------
    X, y : arrays
        All the features, and one target or several.
    estimator : estimator, optional
        A linear model, whose own penalty is the least that is used. In a search, it is the
        selector's.
    random_state : int, optional
        Seeds the folds. In a search, the folds are the selector's.
    """
    return by_rank(studied(RidgePath, _context, X, y, estimator, random_state).order)


def backward_ridge(
    X: Any,
    y: Any,
    estimator: Any = None,
    *,
    random_state: int | None = None,
    _context: Context | None = None,
) -> NDArray[np.float64]:
    """Weigh features for a linear model: ``1 / (r + 10)``, by their rank r in elimination.

    Each step drops the features that the ridge fit of `deapfs.guides.ridge_projection` would miss
    least: a quarter of them down to 100, and then a tenth.

    Parameters
    ----------
    X, y : arrays
        All the features, and one target or several.
    estimator : estimator, optional
        A linear model, whose own penalty is the least that is used. In a search, it is the
        selector's.
    random_state : int, optional
        It has no effect on the order.
    """
    return by_rank(studied(RidgePath, _context, X, y, estimator, random_state).backward_order())


def ridge_projection(
    X: Any,
    y: Any,
    estimator: Any = None,
    *,
    optimism: float = 0.7,
    random_state: int | None = None,
    _context: Context | None = None,
) -> Callable[[Masks], Vector]:
    """Judge subsets for a linear model, by how well they mimic a model of all the features.

    The full model is ridge regression on standardised columns, with classes and nominal values as
    indicators, and the penalty that leave-one-out prefers. A subset is fitted, with a third of that
    penalty, to the mean of the target and the full model's predictions, which is less noisy than
    the target (Piironen, Paasiniemi and Vehtari 2020). Its value is the share of the variance that
    it explains, less a share of the optimism at its size, which is measured by repeating forward
    selection inside each fold. Only the 2,000 columns most correlated with the target count.

    Parameters
    ----------
    X, y : arrays
        All the features, and one target or several.
    estimator : estimator, optional
        A linear model, whose own penalty is the least that is used. In a search, it is the
        selector's.
    optimism : float, default=0.7
        That share. It is under 1 because the measurement is noisy. Among subsets of one size it
        makes no difference, and 0 saves the time.
    random_state : int, optional
        Seeds the folds. In a search, the folds are the selector's.

    Returns
    -------
    callable
        Takes boolean masks, a row for each subset, and returns a value for each.
    """
    path = studied(RidgePath, _context, X, y, estimator, random_state)
    worth = partial(path.worth, optimism)
    return _context.answer(Formula(worth)) if _context else worth


class RidgePath:
    @as_worker()
    def __init__(self, context: Context) -> None:
        self._task, self._problem = context.task, _LeastSquares(context.task, context.kept)
        self._n_steps = int(min(_MOST_GREEDY_STEPS, context.max_size))
        self._fit = _Projection(
            self._problem, np.arange(self._task.X.shape[0]), self._n_steps, None
        )
        self.order = self._completed(self._fit.order)

    @as_worker()
    def backward_order(self) -> NDArray[np.intp]:
        return self._completed(self._fit.backward())

    def _completed(self, order: NDArray[np.intp]) -> NDArray[np.intp]:
        return np.concatenate([order, np.setdiff1d(np.arange(self._task.X.shape[1]), order)])

    def worth(self, share: float, masks: Masks) -> Vector:
        """Return what each subset explains, less a share of the optimism at its size."""
        optimism = np.interp(masks.sum(axis=1), *self._optimism) if share else 0
        return np.array(list(map(self._fit.explained, masks))) - share * optimism

    @cached_property
    def _optimism(self) -> tuple[NDArray[np.intp], Vector]:
        """Return some sizes, and by how much the fit of each prefix flatters it."""
        fit = self._fit
        sizes = np.unique(np.geomspace(1, max(1, len(fit.order)), 40).round()).astype(int)
        errors = np.zeros(len(sizes) + 1)
        for train, test in few_splits(self._task):
            if not out_of_time():
                inner = _Projection(self._problem, train, self._n_steps, fit.penalty)
                errors += inner.errors(test, sizes)
        if not errors[0] > 0:
            return sizes, np.zeros(len(sizes))
        return sizes, fit.explained_by_prefixes(sizes) - (1 - errors[1:] / errors[0])


class _LeastSquares:
    """A task as numeric columns, numeric targets and row weights."""

    def __init__(self, task: Task, kept: Sequence[int]) -> None:
        self.kept = kept
        nominal = task.table.nominal | task.view.one_hot_columns(task.X)
        self.values, self.feature = with_indicators(Table(task.table.values, nominal))
        self.targets = indicators(task.target.coded, not task.target.classes)
        self.weights = sample_weights(task)
        self.own_penalty = _own_penalty(task.view.model)
        kinds = set(map(type, task.view.transformers))
        self.is_standardised = bool(kinds & {StandardScaler, RobustScaler})
        self.is_range_scaled = bool(kinds & {MinMaxScaler, MaxAbsScaler})


def _own_penalty(model: Any) -> float:
    """Return roughly the ridge penalty that a linear model puts on its coefficients."""
    if isinstance(model, Ridge | RidgeClassifier):
        return float(np.min(model.alpha))
    return 1 / model.C if hasattr(model, "C") and getattr(model, "penalty", "") is not None else 0


class _Projection:
    """Ridge fits of subsets, on some rows, to a blend of the target and the full model's fit."""

    def __init__(
        self, problem: _LeastSquares, rows: NDArray[np.intp], n_steps: int, penalty: float | None
    ) -> None:
        self.problem, weights = problem, problem.weights[rows]
        self.target_mean = np.average(problem.targets[rows], 0, weights)
        Y = (problem.targets[rows] - self.target_mean) * np.sqrt(weights)[:, None]
        self.columns = _most_correlated(problem.values, rows, Y)
        X = self._take(rows)
        self.mean = np.average(X, 0, weights)
        span, X = np.ptp(X, axis=0), (X - self.mean) * np.sqrt(weights)[:, None]
        self.scale = np.where(span > 0, np.sqrt((X * X).mean(axis=0)), np.inf)
        self.scale[self.scale == 0] = np.inf
        X /= self.scale

        if penalty is None and len(rows) > 2:
            penalty = RidgeCV(len(rows) * _PENALTIES_PER_ROW).fit(X, Y).alpha_
        self.penalty = penalty or 1.0
        fitted = Ridge(self.penalty, fit_intercept=False).fit(X, Y).predict(X).reshape(Y.shape)
        self.total = (Y * Y).sum() or 1.0
        self.products = X.T @ (Y + _TRUST_IN_FULL_MODEL * (fitted - Y))
        self.plain_products = X.T @ Y
        unit = np.where(span > 0, span, 1) if problem.is_range_scaled else 1
        own = problem.own_penalty * (1 if problem.is_standardised else (unit / self.scale) ** 2)
        self.penalties = np.maximum(own, _SHARE_OF_ITS_PENALTY * self.penalty) * np.ones(len(span))
        self.design, self.targets = np.asfortranarray(X), Y
        self._whole_gram = X.T @ X if len(X) >= len(span) else None
        self.feature = problem.feature[self.columns]
        self.is_kept = np.isin(self.feature, problem.kept)
        self.order = self._forward(n_steps)

    def _gram(self, columns: NDArray[np.intp]) -> Vector:
        """Return X'X of these columns, with the penalties. A wide table's is never held whole."""
        if self._whole_gram is not None:
            return self._whole_gram[columns[:, None], columns] + np.diag(self.penalties[columns])
        block = self.design[:, columns]
        return block.T @ block + np.diag(self.penalties[columns])

    def _gram_row(self, column: Any) -> Vector:
        X = self.design
        row = X[:, column] @ X if self._whole_gram is None else self._whole_gram[column].copy()
        row[column] += self.penalties[column]
        return row

    def _take(self, rows: NDArray[np.intp]) -> Vector:
        block = self.problem.values[np.ix_(rows, self.columns)]
        return block.toarray() if sparse.issparse(block) else block

    def _forward(self, n_steps: int) -> NDArray[np.intp]:
        """Add the feature that explains most of what is left; the rest follow by their own gain."""
        residual, variance = self.products.copy(), (self.design**2).sum(axis=0) + self.penalties
        alone = (residual**2).sum(axis=1) / variance
        order: list[int] = []
        most_taken = np.sort(np.bincount(self.feature))[-n_steps:].sum()
        factor, n_taken = np.empty((most_taken, len(variance))), 0
        is_free = np.ones(len(variance), bool)
        while len(order) < n_steps and is_free.any():
            gains = np.where(is_free, (residual**2).sum(axis=1) / variance.clip(1e-300), -1)
            gains[is_free & self.is_kept] = np.inf
            order.append(self.feature[gains.argmax()])
            for column in np.flatnonzero(self.feature == order[-1]):
                root = np.sqrt(max(variance[column], 1e-300))
                row = self._gram_row(column)
                row = (row - factor[:n_taken, column] @ factor[:n_taken]) / root
                residual -= np.outer(row, residual[column] / root)
                variance -= row**2
                factor[n_taken], n_taken, is_free[column] = row, n_taken + 1, False
        rest = self.feature[np.argsort(-alone, kind="stable")].tolist()
        return np.array(list(dict.fromkeys([*map(int, order), *rest])), np.intp)

    def backward(self) -> NDArray[np.intp]:
        """Order the features by how long they last, when those that would be missed least go."""
        order = np.unique(self.feature)
        size = len(order)
        while size > 1 and not out_of_time():
            columns = np.flatnonzero(np.isin(self.feature, order[:size]))
            losses = np.where(self.is_kept[columns], np.inf, self._losses(columns))
            losses = np.bincount(self.feature[columns], losses)[order[:size]]
            order[:size] = order[np.argsort(-losses, kind="stable")]
            size = min(size - 1, round(size * (0.75 if size > _FINE_STEPS_BELOW else 0.9)))
        return order

    def _losses(self, columns: NDArray[np.intp]) -> Vector:
        """Return by how much the fit to these columns would worsen without each."""
        X, penalties = self.design[:, columns], self.penalties[columns]
        if len(columns) <= len(X):
            inverse = np.linalg.inv(self._gram(columns))
            coef, diagonal = inverse @ self.plain_products[columns], inverse.diagonal()
        else:  # Woodbury's identity needs a system only as large as the rows.
            eased = X / penalties
            solved = np.linalg.solve(eased @ X.T + np.eye(len(X)), eased)
            coef, diagonal = solved.T @ self.targets, 1 / penalties - (solved * eased).sum(axis=0)
        return (coef**2).sum(axis=1) / diagonal.clip(1e-300)

    def _prefixes(self, sizes: NDArray[np.intp]) -> tuple[Any, Any, Any]:
        """Return the columns in the path's order, their Cholesky factor, and where prefixes end."""
        rank = np.empty(self.feature.max() + 1, np.intp)
        rank[self.order] = np.arange(len(self.order))
        columns = np.argsort(rank[self.feature], kind="stable")
        factor = linalg.cholesky(self._gram(columns), lower=True)
        return columns, factor, rank[self.feature[columns]].searchsorted(sizes)

    def explained_by_prefixes(self, sizes: NDArray[np.intp]) -> Vector:
        columns, factor, ends = self._prefixes(sizes)
        parts = linalg.solve_triangular(factor, self.products[columns], lower=True)
        return (parts**2).sum(axis=1).cumsum()[ends - 1] / self.total

    def errors(self, rows: NDArray[np.intp], sizes: NDArray[np.intp]) -> Vector:
        """Return the squared error on other rows of no feature, and then of each prefix."""
        columns, factor, ends = self._prefixes(sizes)
        X = ((self._take(rows) - self.mean) / self.scale)[:, columns]
        X = linalg.solve_triangular(factor, X.T, lower=True).T
        parts = linalg.solve_triangular(factor, self.plain_products[columns], lower=True)
        residual, errors = self.problem.targets[rows] - self.target_mean, []
        for start, stop in zip([0, 0, *ends], [0, *ends], strict=False):
            residual = residual - X[:, start:stop] @ parts[start:stop]
            errors.append(self.problem.weights[rows] @ (residual**2).sum(axis=1))
        return np.array(errors)

    def explained(self, mask: NDArray[np.bool_]) -> float:
        columns = mask[self.feature].nonzero()[0]
        if not len(columns):
            return 0.0
        products = self.products[columns]
        solution = linalg.lapack.dposv(self._gram(columns), products)[1]
        return float(np.vdot(products, solution)) / self.total


def _most_correlated(values: Any, rows: NDArray[np.intp], centred: Vector) -> NDArray[np.intp]:
    if values.shape[1] <= _MOST_COLUMNS:
        return np.arange(values.shape[1])
    block = values[rows]
    variance = np.ravel((block * block).mean(axis=0)) - np.ravel(block.mean(axis=0)) ** 2
    strength = ((block.T @ centred) ** 2).sum(axis=1) / np.where(variance > 0, variance, np.inf)
    return np.sort(np.argsort(-strength, kind="stable")[:_MOST_COLUMNS])
