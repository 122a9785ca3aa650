"""The path of any model: in each fold, drop the columns on which it leans least, and refit."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.isotonic import isotonic_regression

from deapfs._core.clock import out_of_time
from deapfs._core.fingerprint import digest
from deapfs._core.inputs import by_rank
from deapfs._core.table import take, without_missing
from deapfs._core.target import columns_of, indicators
from deapfs._core.task import Task
from deapfs._core.types import Bits, Masks, Vector
from deapfs._engine.measure import Measure
from deapfs._families.calls import studied
from deapfs._families.general.importances import (
    has_coarse_column,
    less_redundant,
    outputs,
    own_importances,
    prefer_gain,
    shuffling_importances,
)
from deapfs._scoring.context import Context, Formula
from deapfs._scoring.cross_validation import CrossValidation
from deapfs._scoring.sampling import few_splits

_HALVED_ABOVE, _KEPT_SHARE, _OVERLAP_POWER = 60, 0.62, 4
_FEW_COLUMNS, _MOST_SHUFFLED, _SAMPLED_ROWS = 60, 1000, 2000
_PLAIN_LOSS_OF_SKILL, _HOPELESS_LOSS_OF_SKILL = 0.05, 0.08
_ROWS_FOR_A_FINE_CURVE, _REFINEMENTS, _NEGLIGIBLE_SKILL = 2000, 3, 0.0007


def elimination(
    X: Any,
    y: Any,
    estimator: Any = None,
    *,
    random_state: int | None = None,
    _context: Context | None = None,
) -> NDArray[np.float64]:
    """Weigh features by how long a model keeps them: ``1 / (r + 10)``, by their rank r.

    In each fold the model is fitted, its least important columns are dropped, and so on: half of
    them at a time down to 60, then 38%. The folds' ranks are averaged on a log scale. A column that
    correlates by r with a more important one passes ``r ** 4`` of its own importance on to it.

    Importance is how far the model's predictions move when a column is shuffled. The quicker
    ``feature_importances_`` are used where the model has them, except among 60 columns or fewer
    of which one has few values. Without them, extra trees stand in above 1,000 columns.

    Parameters
    ----------
    X, y : arrays
        All the features, and one target or several.
    estimator : estimator, optional
        Any classifier or regressor. In a search, it is the selector's.
    random_state : int, optional
        Seeds the folds. In a search, the folds are the selector's.
    """
    return by_rank(studied(EliminationPath, _context, X, y, estimator, random_state).order)


def elimination_curve(
    X: Any,
    y: Any,
    estimator: Any = None,
    *,
    random_state: int | None = None,
    _context: Context | None = None,
) -> Callable[[Masks], Vector]:
    """Judge subsets for a slow model, with no more fits than `deapfs.weights.elimination` makes.

    Each round of that elimination is scored on the fold's test rows by its skill: the correlation
    of its predictions, or probabilities, with the truth. That gives a curve of skill against size,
    which is made concave. A feature is worth the curve's slope at its rank, and a subset the sum of
    its features.

    Parameters
    ----------
    X, y : arrays
        All the features, and one target or several.
    estimator : estimator, optional
        Any classifier or regressor. In a search, it is the selector's.
    random_state : int, optional
        Seeds the folds. In a search, the folds are the selector's.

    Returns
    -------
    callable
        Takes boolean masks, a row for each subset, and returns a value for each.
    """
    worth = studied(EliminationPath, _context, X, y, estimator, random_state).worth
    return _context.answer(Formula(worth)) if _context else worth


class EliminationPath:
    def __init__(self, context: Context) -> None:
        task = replace(context.task, splits=few_splits(context.task))
        n_columns, self._evaluator = task.X.shape[1], context.evaluator
        self._round = _Round(task, context.kept)
        self._evaluator.add(self._round.key, self._round, context.toolbox_map)
        self._orders = np.tile(np.arange(n_columns), (len(task.splits), 1))
        self._skills: dict[int, float] = {}
        self._eliminate(n_columns, context.max_size)
        self._refine(sum(len(test) for _, test in task.splits) >= _ROWS_FOR_A_FINE_CURVE)
        gains = _gains_by_rank(self._skills, n_columns)
        self.order = self._agreed_order(
            task, n_useful=np.count_nonzero(gains > _NEGLIGIBLE_SKILL / 2)
        )
        self._worths = gains[self.order.argsort()]

    def _agreed_order(self, task: Task, n_useful: Any) -> NDArray[np.intp]:
        """Average the folds' ranks on a log scale. Where they chose different copies, one wins."""
        logs, is_kept = np.log(self._orders.argsort(axis=1) + 3), self._round.is_kept
        votes = (np.log(2 * n_useful + 3) - logs).clip(0).mean(axis=0)
        sample = task.table.values[:: 1 + task.X.shape[0] // _SAMPLED_ROWS]
        votes = less_redundant(votes, sample, is_kept, _OVERLAP_POWER)
        return np.lexsort((logs.mean(axis=0), -votes, ~is_kept))

    def worth(self, masks: Masks) -> Vector:
        """Return, for each subset, the sum of the held-out gains at its columns' ranks."""
        return np.multiply(masks, self._worths, order="C").sum(axis=1)

    def _eliminate(self, size: int, max_size: float) -> None:
        while size and not (self._skills and out_of_time()):
            skill = self._measure(size)
            best = max(self._skills.values(), default=-math.inf)
            if size <= max_size and best > 0 and skill < (1 - _HOPELESS_LOSS_OF_SKILL) * best:
                return
            size = size // 2 if size > _HALVED_ABOVE else min(size - 1, round(_KEPT_SHARE * size))

    def _refine(self, is_precise: bool) -> None:
        """Bisect towards the least size that loses next to nothing, if the loss is not noise."""
        for _ in range(_REFINEMENTS if self._skills else 0):
            best = max(self._skills.values())
            large = min(n for n, skill in self._skills.items() if skill >= best - _NEGLIGIBLE_SKILL)
            small = max((size for size in self._skills if size < large), default=large)
            is_plain = is_precise or self._skills[small] < (1 - _PLAIN_LOSS_OF_SKILL) * best
            if large - small < 2 or not is_plain or out_of_time():
                return
            self._measure((small + large) // 2)

    def _measure(self, size: int) -> float:
        """Fit each fold's best columns, note the held-out skill, and reorder those columns."""
        folds, n_columns = np.eye(len(self._orders), dtype=bool), self._orders.shape[1]
        masks = self._orders.argsort(axis=1) < size
        values = self._evaluator(np.hstack([masks, folds]), self._round.key)
        smaller = max((each for each in self._skills if each < size), default=0)
        for order, importances in zip(self._orders, values[:, :n_columns], strict=True):
            unsettled = order[smaller:size]
            unsettled[:] = unsettled[np.argsort(-importances[unsettled], kind="stable")]
        products, squares, true_squares = np.nansum(values[:, n_columns:], axis=0)
        if not true_squares:
            return -math.inf
        self._skills[size] = products / math.sqrt(squares * true_squares) if squares else 0.0
        return self._skills[size]


class _Round(Measure):
    """One fit. A mask is the columns and then a bit for each fold.

    The values are the columns' importances, and the three sums that give the skill: the
    correlation of predictions and truth on test rows. Unlike a loss, it is fair to a model that
    ranks well but is overconfident, or is trained with class weights.
    """

    n_fits = 1

    def __init__(self, task: Task, kept: Any) -> None:
        estimator = clone(task.estimator)
        prefer_gain(estimator)
        self.task, self.fitter = task, CrossValidation(replace(task, estimator=estimator))
        self.is_kept = np.isin(np.arange(task.X.shape[1]), kept)
        self.key = f"elimination {digest([task.seed, kept])}{task.sample}"
        self.directions = (1.0,) * (task.X.shape[1] + 3)
        self.extra_bits = len(task.splits)
        self.truth = indicators(task.target.coded, not task.target.classes)

    def score_one(self, mask: Bits) -> list[float]:
        n_columns = self.task.X.shape[1]
        columns, split = mask[:n_columns], int(mask[n_columns:].argmax())
        (train, test), subset = self.task.splits[split], self.fitter.columns(columns)
        model, importances = self.fitter.fit_split(subset, split), np.zeros(n_columns)
        rows = train[:: 1 + len(train) // _SAMPLED_ROWS]
        sample = self.task.table.values[np.ix_(rows, columns.nonzero()[0])]
        with config_context(**self.fitter.config):
            predicted = self._predict(model, take(subset.X, test))
            found = self._importances(model, take(subset.X, rows), sample, self.truth[rows])
        found = np.where(self.is_kept[columns], 2 * found.sum() + 1, found)
        importances[columns] = less_redundant(found, sample, self.is_kept[columns], _OVERLAP_POWER)
        guess, truth = (each - each.mean(axis=0) for each in (predicted, self.truth[test]))
        sums = [float(np.vdot(a, b)) for a, b in ((guess, truth), (guess, guess), (truth, truth))]
        return [float(f"{value:.6g}") for value in importances] + sums

    def _predict(self, model: Any, X: Any) -> Vector:
        """Return predictions in the form of `truth`."""
        target = self.task.target
        if not target.classes:
            values = columns_of(target.coded)
            return (outputs(model, X) - values.mean(axis=1)) / _spread(values)
        if target.is_single and hasattr(model, "classes_"):
            shares = outputs(model, X)
            if shares.shape[1] == len(model.classes_):
                return shares @ (np.asarray(model.classes_)[:, None] == target.classes[0])
        labels = columns_of(np.asarray(model.predict(X)))
        return np.hstack(
            [each[:, None] == known for each, known in zip(labels, target.classes, strict=True)]
        )

    def _importances(self, model: Any, X: Any, values: Any, truth: Vector) -> Vector:
        """`X` holds training rows as the model takes them, and `values` the same as numbers."""
        own, n_columns = own_importances(model, X.shape[1]), X.shape[1]
        # A tree's own importances favour noise with many values over a true column with few.
        if own is not None and not (n_columns <= _FEW_COLUMNS and has_coarse_column(values)):
            return own
        if n_columns > _MOST_SHUFFLED:
            forest = ExtraTreesRegressor(max_features="sqrt", random_state=self.task.seed)
            return forest.fit(without_missing(values), np.squeeze(truth)).feature_importances_
        return shuffling_importances(model, X, np.random.default_rng([self.task.seed, n_columns]))


def _spread(values: Vector) -> Vector:
    return np.where(np.ptp(values, axis=1) > 0, values.std(axis=1), 1)


def _gains_by_rank(skills: dict[int, float], n_columns: int) -> Vector:
    """Return the slopes of the least concave curve above the measured ones, from size 0."""
    sizes = np.array([0, *sorted(skills)])
    widths, gains = np.diff(sizes), np.zeros(n_columns)
    if skills:
        slopes = np.diff([0, *(skills[size] for size in sizes[1:])]) / widths
        slopes = isotonic_regression(slopes, sample_weight=widths, increasing=False)
        gains[: sizes[-1]] = np.repeat(slopes, widths)
    return gains + 1e-9 * np.linspace(1, 0, n_columns)  # Of equal gains, the earlier rank's wins.
