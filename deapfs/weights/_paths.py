"""Weights from the order in which a model would take or keep the features."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from deapfs._paths.elimination import EliminationPath
from deapfs._paths.ridge import RidgePath
from deapfs._scoring.context import Context, path_of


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
    return _by_rank(path_of(RidgePath, _context, X, y, estimator, random_state).order)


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
    return _by_rank(path_of(EliminationPath, _context, X, y, estimator, random_state).order)


def _by_rank(order: NDArray[np.intp]) -> NDArray[np.float64]:
    return 1 / (order.argsort() + 10)
