"""Columns that say nearly the same as a selected one."""

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from deapfs._core.table import Table, without_missing

_LEAST_CORRELATION = 0.9
_MOST_NAMED = 3
_MOST_ROWS = 2000


def sample_of(table: Table) -> Table:
    """Keep enough rows to tell correlations by."""
    rows = np.random.RandomState(0).permutation(table.values.shape[0])[:_MOST_ROWS]
    return Table(table.values[rows], table.nominal)


def substitutes(table: Table, chosen: np.ndarray) -> list[list[int]]:
    """For each chosen column, list the closest of the other columns, the closest first."""
    is_sparse = sparse.issparse(table.values)
    values = without_missing(
        table.values if is_sparse else rankdata(table.values, axis=0, nan_policy="omit")
    )
    means = values.mean(axis=0)
    variances = (values * values).mean(axis=0) - means**2
    spreads = np.sqrt(np.where(variances > 1e-12 * means**2, variances, np.inf))
    # Codes have no order: such columns agree only if they divide the rows in the same way.
    has_many_labels = table.nominal.copy()
    if has_many_labels.any():
        codes = table.values[:, table.nominal]
        codes = codes.toarray() if is_sparse else codes
        has_many_labels[table.nominal] = (codes > 1).any(axis=0)
    found = []
    for column in chosen:
        own = values[:, [column]]
        products = values.T @ (own.toarray() if is_sparse else own)[:, 0] / values.shape[0]
        closeness = abs(products - means * means[column]) / (spreads * spreads[column])
        closeness[chosen] = 0
        least = np.where(has_many_labels | has_many_labels[column], 1 - 1e-9, _LEAST_CORRELATION)
        close = np.flatnonzero(closeness >= least)
        found.append(close[np.argsort(-closeness[close], kind="stable")][:_MOST_NAMED].tolist())
    return found
