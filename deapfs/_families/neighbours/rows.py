"""What the kernel works out about each row before it looks for neighbours, and exact distances."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deapfs._core.compile import part
from deapfs._families.neighbours.batch import Batch, dense_length, length
from deapfs._families.neighbours.layout import Fold
from deapfs._families.neighbours.simd import (
    LANES,
    add,
    add_widened,
    load,
    load_splat,
    multiply,
    multiply_add,
    prefetch,
    splat,
)

CHUNK = 64
"""Products summed before the total is stored. It bounds both rounding error and cache use."""

FLOAT32_ROUNDOFF = 2.0**-24
_UNDERFLOW = 1e-30
_SQUARES_AT_ONCE = 12

_PLAN = np.dtype(
    [
        ("terms", np.intp),  # The list whose products make the keys: own columns, or changes.
        ("n_dense", np.intp),  # The number of its dense columns.
        ("reach", np.float64),  # The longest that a row is in those columns.
        ("most_slack", np.float64),  # The largest slack of a training row.
        ("has_twins", np.bool_),
        ("is_in_quarters", np.bool_),  # Whether every distance is a multiple of 1/4.
        ("seating", np.intp),  # Its row of `place` and `position`.
        ("n_known", np.intp),  # The places of training rows, padded to whole vectors.
        ("n_asked", np.intp),  # The places of queries.
    ],
    align=True,
)


class Rows(NamedTuple):
    """Facts about each position, in each subset, on one fold.

    A row is screened at a place. That is its position, unless twins have been left out.
    """

    plan: NDArray[Any]
    offset: NDArray[np.float32]
    """By place: the squared norm less the slack, so that a screening key is a lower bound."""
    slack: NDArray[np.float32]
    """This row's part of the bound on a key's rounding error."""
    copies: NDArray[np.int32]
    """The number of equal training rows that this one stands for; 0 if another stands for it."""
    twin: NDArray[np.int32]
    """A training row's next copy, or the earlier query that a query equals, or -1."""
    own_share: NDArray[np.float64]
    """Leaving one out, the vote that a query got from itself, among equal rows."""
    place: NDArray[np.int32]
    """Each position's place, or -1. Row 0 leaves nothing out."""
    position: NDArray[np.int32]
    entry_start: NDArray[np.intp]
    entry_column: NDArray[np.intp]
    entry_raw: NDArray[np.float64]


def blank_rows(n_lists: int, n_positions: int, n_entries: int) -> Rows:
    shape = n_lists, n_positions
    place, position = np.empty((2, *shape), np.int32)
    place[:1] = position[:1] = np.arange(n_positions)
    return Rows(
        plan=np.zeros(n_lists, _PLAN),
        offset=np.empty(shape, np.float32),
        slack=np.empty(shape, np.float32),
        copies=np.empty(shape, np.int32),
        twin=np.empty(shape, np.int32),
        own_share=np.zeros(shape),
        place=place,
        position=position,
        entry_start=np.zeros((n_lists, n_positions + 2), np.intp),
        entry_column=np.empty(n_entries, np.intp),
        entry_raw=np.empty(n_entries),
    )


@part
def begin_plan(fold: Fold, batch: Batch, rows: Rows, subset: int) -> None:
    """Plan for a subset in which no two rows are equal."""
    plan, changes = rows.plan[subset], batch.n_lists + subset
    # Reading the base's sums costs about as much as two more columns.
    is_near = length(batch.start, changes) + 2 < length(batch.start, subset)
    plan.terms = changes if subset and length(batch.start, 0) and is_near else subset
    plan.n_dense = dense_length(batch, plan.terms, len(fold.packed))
    plan.has_twins, plan.seating = False, 0
    plan.n_known, plan.n_asked = fold.first_query, fold.n_queries
    at, end = batch.start[subset], batch.start[subset + 1]
    while at < end and fold.is_in_quarters[batch.column[at]]:
        at += 1
    plan.is_in_quarters = at == end
    for position in range(len(fold.row)):
        rows.copies[subset, position], rows.twin[subset, position] = 1, -1


@part
def sum_squares(fold: Fold, batch: Batch, rows: Rows, subset: int, sums: Any) -> int:
    """Sum the terms' squares, without and with their signs; return the roundings of a key."""
    plan, (n_dense, n_positions) = rows.plan[subset], fold.packed.shape
    first_sparse, end = batch.start[plan.terms] + plan.n_dense, batch.start[plan.terms + 1]
    for position in range(n_positions):
        sums[0, position] = sums[1, position] = 0
    # Several columns are read at once, so that their waits for memory overlap.
    for first in range(batch.start[plan.terms], first_sparse, _SQUARES_AT_ONCE):
        for position in range(0, n_positions, LANES):
            gross = net = splat(0)
            for at in range(first, min(first + _SQUARES_AT_ONCE, first_sparse)):
                value = load(fold.packed, batch.column[np.uintp(at)] * n_positions + position)
                ahead = batch.column[np.uintp(min(at + _SQUARES_AT_ONCE, first_sparse - 1))]
                prefetch(fold.packed, ahead * n_positions + position)
                square = multiply(value, value) if fold.power == 2 else value
                gross, net = (
                    add(gross, square),
                    multiply_add(square, load_splat(batch.sign, at), net),
                )
            add_widened(sums[0], position, gross)
            add_widened(sums[1], position, net)
    for at in range(first_sparse, end):
        column = batch.column[at] - n_dense
        for entry in range(fold.column_start[column], fold.column_start[column + 1]):
            position, term = fold.entry_position[entry], _term(fold, fold.entry_scaled[entry])
            sums[0, position] += term
            sums[1, position] += term * batch.sign[at]
    in_a_row = min(plan.n_dense, CHUNK) + min(plan.n_dense, _SQUARES_AT_ONCE)
    return in_a_row + 2 * (plan.n_dense // CHUNK) + end - first_sparse


@part
def bound_errors(fold: Fold, rows: Rows, subset: int, sums: Any, roundings: int) -> None:
    """Set the offsets and slacks. No partial sum of a key exceeds twice the two magnitudes."""
    plan, offset, slack = rows.plan[subset], rows.offset[subset], rows.slack[subset]
    gross, net, base, uses_base = sums[0], sums[1], sums[2], plan.terms != subset
    relative_error = (roundings + 16) * FLOAT32_ROUNDOFF * 1.5
    for position in range(len(slack)):
        inherited = base[position] * uses_base
        error = relative_error * (inherited + gross[position]) + _UNDERFLOW
        slack[position], offset[position] = error, inherited + net[position] - error
    # Positive floats order as their bits do, and integer maxima vectorise.
    longest = most = np.int32(0)
    for position in range(len(slack)):
        longest = max(longest, np.float32(gross[position]).view(np.int32))
    for position in range(fold.n_train):
        most = max(most, np.float32(slack[position]).view(np.int32))
    plan.reach = np.sqrt(np.int32(longest).view(np.float32))
    plan.most_slack = np.int32(most).view(np.float32)

    n_placed = fold.n_train
    if plan.has_twins:
        n_placed = 0
        for position in range(fold.n_train):
            offset[n_placed] = offset[position] if rows.copies[subset, position] else np.inf
            n_placed += rows.place[plan.seating, position] >= 0
    for place in range(n_placed, min(n_placed + LANES, fold.first_query)):
        offset[place] = np.inf


@part
def gather_sparse_rows(fold: Fold, batch: Batch, rows: Rows, subset: int) -> None:
    """Copy the subset's sparse entries out row by row, for exact distances."""
    n_dense, n_positions = fold.packed.shape
    start = rows.entry_start
    for position in range(n_positions + 2):
        start[subset, position] = 0
    for at in range(batch.start[subset], batch.start[subset + 1]):
        column = batch.column[at] - n_dense
        if column >= 0:
            for entry in range(fold.column_start[column], fold.column_start[column + 1]):
                start[subset, fold.entry_position[entry] + 2] += 1
    start[subset, 0] = start[subset, 1] = start[subset - 1, n_positions + 1]
    for position in range(n_positions):
        start[subset, position + 2] += start[subset, position + 1]
    for at in range(batch.start[subset], batch.start[subset + 1]):
        column = batch.column[at] - n_dense
        if column >= 0:
            for entry in range(fold.column_start[column], fold.column_start[column + 1]):
                free = start[subset, fold.entry_position[entry] + 1]
                rows.entry_column[free] = column + n_dense
                rows.entry_raw[free] = fold.entry_raw[entry]
                start[subset, fold.entry_position[entry] + 1] += 1


@part
def exact_distance(fold: Fold, batch: Batch, rows: Rows, subset: int, a: int, b: int) -> float:
    """Return the distance of two positions in float64, at the scale of the second's split."""
    total, scale = 0.0, fold.scale[fold.split[b]]
    row_a, row_b = fold.row[a], fold.row[b]
    for at in range(batch.start[subset], batch.start[subset + 1]):
        column = batch.column[at]
        if column >= len(fold.fill):
            break
        x, y = fold.raw[row_a, column], fold.raw[row_b, column]
        difference = x - y
        if difference != difference:
            difference = (x if x == x else fold.fill[column]) - (y if y == y else fold.fill[column])
        total += _term(fold, difference * scale[column])

    at_a, end_a = rows.entry_start[subset, a], rows.entry_start[subset, a + 1]
    at_b, end_b = rows.entry_start[subset, b], rows.entry_start[subset, b + 1]
    while at_a < end_a or at_b < end_b:
        column_a = rows.entry_column[at_a] if at_a < end_a else len(scale)
        column_b = rows.entry_column[at_b] if at_b < end_b else len(scale)
        column, difference = min(column_a, column_b), 0.0
        if column_a == column:
            difference += rows.entry_raw[at_a]
            at_a += 1
        if column_b == column:
            difference -= rows.entry_raw[at_b]
            at_b += 1
        total += _term(fold, difference * scale[column])
    return total


@part
def _term(fold: Fold, difference: float) -> float:
    return np.float64(difference) ** 2 if fold.power == 2 else abs(np.float64(difference))
