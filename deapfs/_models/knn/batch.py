"""What the kernel works out about a batch of subsets before it looks for neighbours.

Subsets of one batch have much in common. The products of their shared columns, the base, are
summed once, and each subset adds and removes only the columns in which it differs.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deapfs._core.compile import part
from deapfs._models.knn.layout import Fold

CHUNK = 64
"""Columns summed before the total is stored. It bounds both rounding error and cache use."""

_FLOAT32_ROUNDOFF = 2.0**-24
_UNDERFLOW = 1e-30


class Batch(NamedTuple):
    """Lists of columns, as slices of flat arrays. Number 0 is the base; the subsets follow."""

    own_start: NDArray[np.intp]
    own: NDArray[np.intp]
    change_start: NDArray[np.intp]
    change: NDArray[np.intp]
    sign: NDArray[np.float32]
    from_base: NDArray[np.bool_]


class Rows(NamedTuple):
    """Facts about each position, in each subset, on one fold."""

    offset: NDArray[np.float32]
    """The squared norm less the slack, so that a screening key is a lower bound."""
    slack: NDArray[np.float32]
    """This row's part of the bound on a key's rounding error."""
    most_slack: NDArray[np.float32]
    """The largest slack of a training row, or infinity where rows have been merged."""
    copies: NDArray[np.int32]
    """The number of equal training rows that this one stands for."""
    twin: NDArray[np.int32]
    """A training row's next copy, or the earlier query that a query equals, or -1."""
    entry_start: NDArray[np.intp]
    entry_column: NDArray[np.intp]
    entry_raw: NDArray[np.float64]


def plan_batch(masks: NDArray[np.bool_]) -> Batch:
    base = 2 * masks.sum(axis=0) > len(masks) + 1
    own = np.concatenate([base[None], masks])
    difference = own ^ base
    # Reading the base's sums costs about as much as two more columns.
    from_base = difference.sum(axis=1) + 2 < own.sum(axis=1)
    from_base[0] = False
    change = np.where(from_base[:, None], difference, own)
    starts = np.arange(len(own) + 1) * own.shape[1]
    own_at, change_at = np.flatnonzero(own), np.flatnonzero(change)
    return Batch(
        own_start=own_at.searchsorted(starts),
        own=own_at % own.shape[1],
        change_start=change_at.searchsorted(starts),
        change=change_at % own.shape[1],
        sign=np.where(own.ravel()[change_at], np.float32(1), np.float32(-1)),
        from_base=from_base,
    )


def sparse_entries(fold: Fold, batch: Batch) -> int:
    """Count the entries that `gather_sparse_rows` will copy."""
    if not len(fold.entry_raw):
        return 0
    sparse_columns = batch.own[batch.own >= len(fold.packed)] - len(fold.packed)
    return np.diff(fold.column_start)[sparse_columns].sum()


def blank_rows(n_lists: int, n_positions: int, n_entries: int) -> Rows:
    shape = n_lists, n_positions
    return Rows(
        offset=np.empty(shape, np.float32),
        slack=np.empty(shape, np.float32),
        most_slack=np.empty(n_lists, np.float32),
        copies=np.empty(shape, np.int32),
        twin=np.empty(shape, np.int32),
        entry_start=np.zeros((n_lists, n_positions + 2), np.intp),
        entry_column=np.empty(n_entries, np.intp),
        entry_raw=np.empty(n_entries),
    )


@part
def add_squares(fold: Fold, batch: Batch, subset: int, norm: Any, magnitude: Any) -> int:
    """Add a subset's changes to the squared norms; return the number of float32 roundings."""
    n_dense, n_positions = fold.packed.shape
    dense_terms = sparse_terms = 0
    for at in range(batch.change_start[subset], batch.change_start[subset + 1]):
        column, sign = batch.change[at], batch.sign[at]
        if column < n_dense:
            dense_terms += 1
            for position in range(n_positions):
                square = np.float64(fold.packed[column, position]) ** 2
                norm[position] += sign * square
                magnitude[position] += square
        else:
            sparse_terms += 1
            column -= n_dense
            for entry in range(fold.column_start[column], fold.column_start[column + 1]):
                square = np.float64(fold.entry_scaled[entry]) ** 2
                norm[fold.entry_position[entry]] += sign * square
                magnitude[fold.entry_position[entry]] += square
    return min(dense_terms, CHUNK) + 2 * (dense_terms // CHUNK) + sparse_terms


@part
def bound_errors(
    fold: Fold, rows: Rows, subset: int, norm: Any, magnitude: Any, roundings: int
) -> None:
    """Set the offsets and slacks. No partial sum of a key exceeds twice the two magnitudes."""
    relative_error = (roundings + 16) * _FLOAT32_ROUNDOFF * 1.5
    for position in range(len(norm)):
        slack = relative_error * magnitude[position] + _UNDERFLOW
        rows.slack[subset, position] = slack
        rows.offset[subset, position] = norm[position] - slack
        rows.copies[subset, position] = 1
        rows.twin[subset, position] = -1
    for position in range(fold.n_train, fold.first_query):
        rows.offset[subset, position] = np.inf
    most = np.int32(0)  # Positive floats order as their bits do, and integer maxima vectorise.
    for position in range(fold.n_train):
        most = max(most, np.float32(rows.slack[subset, position]).view(np.int32))
    rows.most_slack[subset] = np.int32(most).view(np.float32)


@part
def gather_sparse_rows(fold: Fold, batch: Batch, rows: Rows, subset: int) -> None:
    """Copy the subset's sparse entries out row by row, for exact distances."""
    n_dense, n_positions = fold.packed.shape
    start = rows.entry_start
    for position in range(n_positions + 2):
        start[subset, position] = 0
    for at in range(batch.own_start[subset], batch.own_start[subset + 1]):
        column = batch.own[at] - n_dense
        if column >= 0:
            for entry in range(fold.column_start[column], fold.column_start[column + 1]):
                start[subset, fold.entry_position[entry] + 2] += 1
    start[subset, 0] = start[subset, 1] = start[subset - 1, n_positions + 1]
    for position in range(n_positions):
        start[subset, position + 2] += start[subset, position + 1]
    for at in range(batch.own_start[subset], batch.own_start[subset + 1]):
        column = batch.own[at] - n_dense
        if column >= 0:
            for entry in range(fold.column_start[column], fold.column_start[column + 1]):
                free = start[subset, fold.entry_position[entry] + 1]
                rows.entry_column[free] = column + n_dense
                rows.entry_raw[free] = fold.entry_raw[entry]
                start[subset, fold.entry_position[entry] + 1] += 1


@part
def exact_distance(fold: Fold, batch: Batch, rows: Rows, subset: int, a: int, b: int) -> float:
    """Return the squared distance of two positions in float64, differences before scaling."""
    total = 0.0
    row_a, row_b = fold.row[a], fold.row[b]
    for at in range(batch.own_start[subset], batch.own_start[subset + 1]):
        column = batch.own[at]
        if column >= len(fold.fill):
            break
        x, y = fold.raw[row_a, column], fold.raw[row_b, column]
        difference = x - y
        if difference != difference:
            difference = (x if x == x else fold.fill[column]) - (y if y == y else fold.fill[column])
        total += (difference * fold.scale[column]) ** 2

    at_a, end_a = rows.entry_start[subset, a], rows.entry_start[subset, a + 1]
    at_b, end_b = rows.entry_start[subset, b], rows.entry_start[subset, b + 1]
    while at_a < end_a or at_b < end_b:
        column_a = rows.entry_column[at_a] if at_a < end_a else len(fold.scale)
        column_b = rows.entry_column[at_b] if at_b < end_b else len(fold.scale)
        column, difference = min(column_a, column_b), 0.0
        if column_a == column:
            difference += rows.entry_raw[at_a]
            at_a += 1
        if column_b == column:
            difference -= rows.entry_raw[at_b]
            at_b += 1
        total += (difference * fold.scale[column]) ** 2
    return total


@part
def expects_twins(fold: Fold, batch: Batch, subset: int) -> bool:
    """Tell whether some sampled pair of rows is equal in all of a subset's columns."""
    for word in range(fold.differing.shape[1]):
        differing, at = 0, batch.own_start[subset]
        while differing != -1 and at < batch.own_start[subset + 1]:
            differing |= fold.differing[batch.own[at], word]
            at += 1
        if differing != -1:
            return True
    return False


@part
def merge_twins(fold: Fold, batch: Batch, rows: Rows, subset: int, digest: Any, seen: Any) -> None:
    """Let one row stand for all that equal it, so that a thousand ties cost as much as one."""
    n_dense, n_positions = fold.packed.shape
    for position in range(n_positions):
        digest[position] = 0.0
        for at in range(rows.entry_start[subset, position], rows.entry_start[subset, position + 1]):
            column = rows.entry_column[at]
            digest[position] += rows.entry_raw[at] * fold.scale[column] * np.sqrt(column + np.pi)
    for at in range(batch.own_start[subset], batch.own_start[subset + 1]):
        column = batch.own[at]
        if column < n_dense:
            salt = np.sqrt(column + np.pi)
            for position in range(n_positions):
                digest[position] += salt * fold.packed[column, position]

    rows.most_slack[subset] = np.inf
    last_bucket = len(seen) - 1
    for start, stop in ((0, fold.n_train), (fold.first_query, fold.first_query + fold.n_queries)):
        for bucket in range(len(seen)):
            seen[bucket] = -1
        for position in range(start, stop):
            mixed = int(np.float64(digest[position]).view(np.int64)) * 0x2545F4914F6CDD1D
            bucket = mixed >> 36 & last_bucket
            while seen[bucket] >= 0 and digest[seen[bucket]] != digest[position]:
                bucket = (bucket + 1) & last_bucket
            first = np.intp(seen[bucket])
            if first < 0:
                seen[bucket] = position
            elif exact_distance(fold, batch, rows, subset, first, position) > 0:
                continue
            elif position < fold.n_train:
                rows.copies[subset, first] += 1
                rows.offset[subset, position] = np.inf
                rows.twin[subset, position] = rows.twin[subset, first]
                rows.twin[subset, first] = position
            else:
                rows.twin[subset, position] = first
