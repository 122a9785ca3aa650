"""Each column by itself, against the target."""

from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.stats import rankdata

from deapfs._core.inputs import read_inputs
from deapfs._core.table import with_indicators
from deapfs._core.target import indicators
from deapfs._core.types import Vector


def f_score(
    X: Any,
    y: Any,
    *,
    nominal: Any = None,
    continuous: bool | None = None,
    row_weights: Any = None,
) -> Vector:
    """Return how plainly each column goes with the target, as a standard normal score.

    Numeric columns come in the order of their F statistics: against the classes, or against the
    ranks of a continuous target. A nominal column is tested as a whole, so many values are no
    advantage. The rows times Pillai's trace is taken for a chi-squared, and converted by Wilson
    and Hilferty's cube root.

    Parameters
    ----------
    X, y : arrays
        The features, and one target or several.
    nominal, continuous, row_weights
        Facts that the search supplies: see `deapfs.weights`.

    Examples
    --------
    >>> int(f_score([[0, 5], [1, 1], [8, 6], [9, 2]], [0, 0, 1, 1]).argmax())
    0
    """
    table, target, continuous = read_inputs(X, y, nominal, continuous)
    shares = np.ones(len(target)) if row_weights is None else np.asarray(row_weights, float)
    shares = shares / shares.sum()
    targets = indicators(rankdata(target, axis=0) if continuous else target, continuous)
    axes = linalg.orth((targets - shares @ targets) * np.sqrt(shares)[:, None], 1e-8)
    values, feature = with_indicators(table)
    is_level = table.nominal[feature]
    values = values if sparse.issparse(values) else values - values[0] * ~is_level
    means, explained = shares @ values, ((values.T @ (axes.T * np.sqrt(shares)).T) ** 2).sum(axis=1)
    spreads = np.where(is_level, means, shares @ values**2 - means**2)
    parts = np.divide(explained, spreads, out=np.zeros(len(means)), where=spreads > 0)
    n_features = len(table.nominal)
    freedom = (np.bincount(feature, spreads > 0, n_features) - table.nominal) * axes.shape[1]
    freedom = freedom.clip(1)
    ratios = np.bincount(feature, parts, n_features) / (shares @ shares) / freedom
    return (np.cbrt(ratios) - 1 + 2 / (9 * freedom)) / np.sqrt(2 / (9 * freedom))


vars(f_score).update(multi_output=True)
