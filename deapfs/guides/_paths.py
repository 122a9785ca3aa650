"""Guides that study the whole table once, and can then judge any subset at little cost."""

from collections.abc import Callable
from typing import Any

from deapfs._core.types import Masks, Vector
from deapfs._paths.elimination import EliminationPath
from deapfs._paths.ridge import RidgePath
from deapfs._scoring.context import Context, path_of


def ridge_projection(
    X: Any,
    y: Any,
    estimator: Any = None,
    *,
    random_state: int | None = None,
    _context: Context | None = None,
) -> Callable[[Masks], Vector]:
    """Judge subsets for a linear model, by how well they mimic a model of all the features.

    The full model is ridge regression on standardised columns, with classes and nominal values as
    indicators, and the penalty that leave-one-out prefers. A subset is fitted, with a third of that
    penalty, to the mean of the target and the full model's predictions, which is less noisy than
    the target (Piironen, Paasiniemi and Vehtari 2020). Its value is the share of the variance that
    it explains, less 0.7 of the optimism at its size. The optimism is measured by repeating forward
    selection inside each fold. Only the 2,000 columns most correlated with the target count.

    Parameters
    ----------
    X, y : arrays
        All the features, and one target or several.
    estimator : estimator, optional
        A linear model, whose own penalty is the least that is used. In a search, it is the
        selector's.
    random_state : int, optional
        Seeds the folds. In a search, the folds are the selector's.

    Returns
    -------
    callable
        Takes boolean masks, a row for each subset, and returns a value for each.
    """
    return path_of(RidgePath, _context, X, y, estimator, random_state).worth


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
    return path_of(EliminationPath, _context, X, y, estimator, random_state).worth
