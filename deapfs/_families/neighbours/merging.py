"""Many small splits that share out the rows, such as those of leave-one-out, swept as one fold.

Every row is both a training row and a query, in the same order. The columns take the scale that
most splits give them. The keys are then mended: a query's own split is struck out, and where that
split scales a column otherwise, the change is added. Min-max scales change in at most two splits.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from deapfs._core.compile import part
from deapfs._core.types import Split, Vector
from deapfs._families.neighbours.batch import Batch
from deapfs._families.neighbours.layout import (
    CHANGE,
    STRIP,
    TILE,
    Columns,
    Fold,
    as_dense,
    build_fold,
    by_range,
    column_blocks,
    keeps_quarters,
)
from deapfs._families.neighbours.products import Words
from deapfs._families.neighbours.rows import FLOAT32_ROUNDOFF, Rows
from deapfs._families.neighbours.screen import Screen, base_sums_at
from deapfs._families.neighbours.simd import (
    LANES,
    add,
    if_less,
    lesser,
    load,
    multiply,
    multiply_add,
    splat,
    store,
)

# A larger change would overflow float32. Its query's slack is so wide that float64 settles it.
_LARGEST_RATIO = 1e20


def gains_by_merging(columns: Columns, splits: Sequence[Split], k: int) -> bool:
    """Tell whether the splits can be merged, and would each leave most of a strip empty."""
    tested = np.sort(np.concatenate([test for _, test in splits]))
    return (
        len(splits) > 2
        and len(tested) <= LANES * len(splits)
        and bool(np.diff(tested).all())
        and all(np.array_equal(np.sort(np.concatenate(split)), tested) for split in splits)
        and k <= min(len(train) for train, _ in splits)
        and not np.isnan(columns.dense).any()  # Each split fills a gap with its own mean.
    )


def merge_folds(
    columns: Columns, splits: Sequence[Split], ballots: Any, given: Vector | None, power: int
) -> Fold:
    """Prepare the splits as one fold. The scales, if `given`, are splits by columns."""
    rows, sizes = np.concatenate([test for _, test in splits]), [len(test) for _, test in splits]
    split, starts = np.repeat(np.arange(len(splits)), sizes), np.cumsum(sizes) - sizes
    scales = np.empty((len(splits), len(columns.feature))) if given is None else given
    common, changes, counts = np.empty(len(columns.feature)), [], [np.zeros(1, np.intp)]
    for values, offset in ((columns.dense, 0), (columns.sparse, columns.dense.shape[1])):
        for own in column_blocks(values.shape[1], len(rows)):
            block, where = (
                as_dense(values[:, own])[rows],
                slice(own.start + offset, own.stop + offset),
            )
            if given is None:
                spans = _greatest_of_others(block, starts) + _greatest_of_others(-block, starts)
                scales[:, where] = by_range(spans, columns.indicator[where], power)
            common[where] = np.median(scales[:, where], axis=0)
            with np.errstate(all="ignore"):
                ratios = np.nan_to_num((scales[:, where] / common[where]) ** power - 1)
            column, query = ratios[split].T.nonzero()
            ratio = ratios[split[query], column].clip(max=_LARGEST_RATIO)
            size = abs(ratio) * (np.ptp(block, axis=0) * common[where])[column] ** power
            changes.append(np.rec.fromarrays([query, ratio, size], CHANGE))
            counts.append(np.bincount(column, minlength=block.shape[1]))
    fold = build_fold(columns, (rows, rows), ballots, common, power)
    fold.split[fold.first_query :][: len(rows)] = split
    return fold._replace(
        scale=np.ascontiguousarray(scales),
        is_in_quarters=columns.is_integer & keeps_quarters(scales, columns.indicator).all(0),
        change_start=np.concatenate(counts).cumsum(),
        changes=np.concatenate(changes).astype(CHANGE),
    )


def _greatest_of_others(block: Vector, starts: Any) -> Vector:
    """Return, for each run of rows, the greatest value of each column outside it."""
    greatest = np.maximum.reduceat(block, starts)
    top = np.partition(greatest, -2, axis=0)
    return np.where(greatest == top[-1], top[-2], top[-1])


@part
def sum_changes(
    fold: Fold,
    batch: Batch,
    rows: Rows,
    screen: Screen,
    words: Words,
    subset: int,
    start: int,
    stop: int,
    sizes: Any,
) -> None:
    """Sum the changes of a panel's queries, and their `sizes`, by which the slacks widen."""
    terms, n_known, (n_dense, n_positions) = (
        rows.plan[subset].terms,
        fold.first_query,
        fold.packed.shape,
    )
    for query in range(start, stop):
        sizes[query] = 0
    for at in range(batch.start[terms], batch.start[terms + 1] if len(fold.changes) else 0):
        column = batch.column[at]
        changes = fold.changes[fold.change_start[column] : fold.change_start[column + 1]]
        values = fold.packed[column] if column < n_dense else words.gathered[0]
        if column >= n_dense and len(changes):
            for position in range(n_positions):
                values[position] = 0
            for entry in range(
                fold.column_start[column - n_dense], fold.column_start[column - n_dense + 1]
            ):
                values[fold.entry_position[entry]] = fold.entry_scaled[entry]
        for change in changes:
            if start <= change.query < stop:
                own, ratio = splat(-values[change.query]), splat(batch.sign[at] * change.ratio)
                to, is_first = (change.query - start) * n_known, sizes[change.query] == 0
                for row in range(0, n_known, LANES):
                    gap = add(load(values, row), own)
                    other = gap if fold.power == 2 else if_less(gap, splat(0), splat(-1), splat(1))
                    total = splat(0) if is_first else load(screen.change_sums, to + row)
                    store(
                        screen.change_sums,
                        to + row,
                        multiply_add(multiply(gap, other), ratio, total),
                    )
                sizes[change.query] += change.size + 1e-30

    relative_error, slack = (2 * batch.longest + 16) * FLOAT32_ROUNDOFF, rows.slack[:, n_known:]
    for query in range(start, stop):
        inherited = slack[0, query] if terms != subset else 0
        earlier = slack[subset, query] if subset else 0
        slack[subset, query] = earlier + inherited + relative_error * sizes[query]


@part
def mend_keys(fold: Fold, screen: Screen, subset: int, start: int, first: int, sizes: Any) -> None:
    """Mend the strip from query `first` on, in the panel from `start` on."""
    n_known, split = fold.first_query, fold.split[fold.first_query :]
    keys = screen.keys[0 if subset else base_sums_at(screen, n_known, first) :]
    low, high = n_known, 0
    for query in range(first, min(first + STRIP, fold.n_queries)):
        if sizes[query]:
            low, high, sums = 0, n_known, screen.change_sums[(query - start) * n_known :]
            for row in range(n_known):
                keys[np.uintp(row * STRIP + query - first)] += sums[row]
        for step in (-1, 1):
            row = query
            while 0 <= row < fold.n_queries and split[row] == split[query]:
                keys[row * STRIP + query - first] = np.inf
                low, high, row = min(low, row), max(high, row + 1), row + step
    for tile in range(low // TILE, -(-high // TILE)):
        for lanes in (0, LANES):
            least = splat(np.inf)
            for row in range(tile * TILE, (tile + 1) * TILE):
                least = lesser(least, load(keys, row * STRIP + lanes))
            store(screen.tile_least, tile * STRIP + lanes, least)
