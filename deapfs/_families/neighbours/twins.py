"""Twins: rows that are equal in all of a subset's columns."""

from typing import Any

import numpy as np

from deapfs._core.compile import part
from deapfs._families.neighbours.batch import Batch, dense_length
from deapfs._families.neighbours.layout import Fold
from deapfs._families.neighbours.rows import Rows, exact_distance
from deapfs._families.neighbours.simd import LANES

# Gathering a row costs about as much as this many queries, and ranking as this many columns.
_GATHERING, _RANKING = 24, 12


@part
def expects_twins(fold: Fold, batch: Batch, subset: int) -> bool:
    """Tell whether some sampled pair of rows is equal in all of a subset's columns."""
    for word in range(fold.differing.shape[1]):
        differing, at = 0, batch.start[subset]
        while differing != -1 and at < batch.start[subset + 1]:
            differing |= fold.differing[batch.column[at], word]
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
            salt = fold.scale[0, column] * np.sqrt(column + np.pi)
            digest[position] += salt * rows.entry_raw[at]
    for at in range(batch.start[subset], batch.start[subset + 1]):
        column = batch.column[at]
        if column < n_dense:
            salt = np.sqrt(column + np.pi)
            for position in range(n_positions):
                digest[position] += salt * fold.packed[column, position]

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
            elif exact_distance(fold, batch, rows, subset, first, position) == 0:
                rows.plan[subset].has_twins = True
                rows.copies[subset, first] += 1
                rows.copies[subset, position] = 0
                if position < fold.n_train:
                    rows.twin[subset, position] = rows.twin[subset, first]
                    rows.twin[subset, first] = position
                else:
                    rows.twin[subset, position] = first


@part
def leave_out_twins(fold: Fold, batch: Batch, rows: Rows, subset: int) -> None:
    """Seat only the rows that stand for others, if that saves more than the base would."""
    plan, place, position_at = rows.plan[subset], rows.place[subset], rows.position[subset]
    n_placed = n_known = 0
    for start, stop in ((0, fold.n_train), (fold.first_query, fold.first_query + fold.n_queries)):
        n_known, free = n_placed, start
        for position in range(start, stop):
            stands = rows.copies[subset, position] > 0
            place[position], position_at[free] = free if stands else -1, position
            free += stands
        n_placed = free - start
        for padding in range(free, len(fold.row) if start else fold.first_query):
            position_at[padding] = 0
    n_dense = dense_length(batch, subset, len(fold.packed))
    without = n_known * (n_placed + _GATHERING) * (n_dense + _RANKING)
    if without < fold.n_train * fold.n_queries * (plan.n_dense + _RANKING):
        plan.terms, plan.seating, plan.n_dense = subset, subset, n_dense
        plan.n_known, plan.n_asked = -(-n_known // LANES) * LANES, n_placed
