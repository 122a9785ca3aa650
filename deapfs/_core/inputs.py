"""The arguments that every weighting shares."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from deapfs._core.table import Table, as_rows_and_columns, read_table
from deapfs._core.target import code_target, is_continuous, is_plain, read_target

_BLOCK_CELLS = 1 << 21


def read_inputs(X: Any, y: Any, nominal: Any, continuous: bool | None) -> tuple[Table, Any, bool]:
    """Return the table, the target as class numbers or values, and whether it is continuous."""
    table = read_table(as_rows_and_columns(X))
    if nominal is not None:
        table = Table(table.values, np.asarray(nominal, bool))
    labels = read_target(y, table.values.shape[0])
    continuous = is_continuous(labels) if continuous is None else continuous
    target = code_target(y, labels, as_classes=not continuous).coded
    if target is None:
        raise ValueError("y holds records other than (event, time), which no weight can use.")
    return table, target, continuous or not is_plain(labels)


def dense_blocks(values: Any) -> Iterator[tuple[slice, NDArray[np.float64]]]:
    """Yield a few columns at a time, so that sparse data is never dense as a whole."""
    step = max(1, _BLOCK_CELLS // values.shape[0])
    for start in range(0, values.shape[1], step):
        where = slice(start, start + step)
        yield where, values[:, where].toarray() if sparse.issparse(values) else values[:, where]


def by_rank(order: NDArray[np.intp]) -> NDArray[np.float64]:
    """Turn an order of the columns into the weights ``1 / (rank + 10)``."""
    return 1 / (order.argsort() + 10)
