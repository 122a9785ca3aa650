"""A batch of subsets, as lists of columns.

Subsets of one batch have much in common. The products of their shared columns, the base, are
summed once, and each subset adds and removes only the columns in which it differs.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deapfs._core.compile import part
from deapfs._families.neighbours.layout import Fold

_SIGNS = np.array([-1, 1], np.float32)
_ONE_SUBSET = np.array([0, 0, 1, 1, 2], np.intp)


class Batch(NamedTuple):
    """Lists of columns, as slices of a flat array.

    List 0 is the base, and the subsets' own columns follow. Then, in the same order, come the
    columns in which each differs from the base.
    """

    n_lists: int
    """The number of subsets, and one for the base."""
    longest: int
    """The most columns that a subset or the base has."""
    start: NDArray[np.intp]
    column: NDArray[np.intp]
    sign: NDArray[np.float32]
    """1 for a listed column that is added, and -1 for one that is removed."""


def plan_batch(masks: NDArray[np.bool_]) -> Batch:
    if len(masks) == 1:  # There is no base, so the subset differs from it in all its columns.
        column = masks[0].nonzero()[0]
        start, sign = _ONE_SUBSET * len(column), _SIGNS[1:].repeat(2 * len(column))
        return Batch(2, len(column), start, np.concatenate([column, column]), sign)
    base = 2 * np.add.reduce(masks, dtype=np.int32) > len(masks) + 1
    own = np.concatenate([base[None], masks])
    lists = np.concatenate([own, own ^ base])
    listed = lists.ravel().nonzero()[0]
    start = listed.searchsorted(np.arange(len(lists) + 1) * len(base))
    column = listed - listed // len(base) * len(base)  # NumPy's remainder is much slower.
    sign = _SIGNS.take(np.concatenate([own, own]).take(listed))
    longest = max((start[1 : len(own) + 1] - start[: len(own)]).tolist())
    return Batch(len(own), longest, start, column, sign)


def sparse_entries(folds: Fold, batch: Batch) -> int:
    """Count the most entries that `gather_sparse_rows` will copy on any of a stack of folds."""
    if not len(folds.entry_raw):
        return 0
    own = batch.column[batch.start[1] : batch.start[batch.n_lists]] - folds.raw.shape[1]
    sizes = np.diff(folds.column_start)
    return (sizes @ np.bincount(own[own >= 0], minlength=sizes.shape[1])).max()


@part
def length(start: Any, number: int) -> Any:
    return start[number + 1] - start[number]


@part
def dense_length(batch: Batch, number: int, n_dense: int) -> Any:
    """Count a list's dense columns, which come first."""
    low, high = batch.start[number], batch.start[number + 1]
    while high > low and batch.column[high - 1] >= n_dense:
        high -= 1
    return high - low
