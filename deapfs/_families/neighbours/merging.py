"""Many small splits that share out the rows, such as those of leave-one-out, swept as one fold.

Every row is both a training row and a query, in the same order. The columns take the scale that
most splits give them. The keys are then mended: a query's own split is struck out, and where that
split scales a column otherwise, the change is added. Min-max scales change in at most two splits.

A change adds ratio * (t^2 - 2 q t) to a Euclidean key. Where it is mild, the second term goes into
the queries' own values, once and for all, and the first is *shared* by all queries of the split.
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
from deapfs._families.neighbours.rows import CHUNK, FLOAT32_ROUNDOFF, Rows
from deapfs._families.neighbours.screen import Screen, base_sums_at
from deapfs._families.neighbours.simd import (
    LANES,
    add,
    if_less,
    lesser,
    load,
    load_splat,
    multiply,
    multiply_add,
    splat,
    store,
    subtract,
)

# A larger change would overflow float32. Its query's slack is so wide that float64 settles it.
_LARGEST_RATIO = 1e20
_LARGEST_SHARED_RATIO = 3
_SMALL_SPLIT, _FEW_ROWS = 8, 5 * LANES


def gains_by_merging(columns: Columns, splits: Sequence[Split], k: int) -> bool:
    """Tell whether the splits can be merged, and are too small to be swept one by one."""
    tested = np.sort(np.concatenate([test for _, test in splits]))
    return (
        len(splits) > 2
        and len(tested) <= max(_SMALL_SPLIT * len(splits), _FEW_ROWS)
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
    starts, ends = np.cumsum(sizes) - sizes, np.cumsum(sizes)
    scales = np.empty((len(splits), len(columns.feature))) if given is None else given
    common, changes, counts = np.empty(len(columns.feature)), [], [np.zeros(1, np.intp)]
    centres = np.r_[columns.centre, np.zeros(columns.sparse.shape[1])]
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
            column, changed = ratios.T.nonzero()
            ratio = ratios[changed, column].clip(max=_LARGEST_RATIO)
            spread = np.ptp(np.vstack([block, centres[where]]), axis=0) * common[where]
            size, run = abs(ratio) * spread[column] ** power, (starts[changed], ends[changed])
            changes.append(np.rec.fromarrays([*run, ratio, size, 0 * column], CHANGE))
            counts.append(np.bincount(column, minlength=block.shape[1]))
    fold = build_fold(columns, (rows, rows), ballots, common, power)
    fold.split[fold.first_query :][: len(rows)] = np.repeat(np.arange(len(splits)), sizes)
    fold = fold._replace(
        scale=np.ascontiguousarray(scales),
        is_in_quarters=columns.is_integer & keeps_quarters(scales, columns.indicator).all(0),
        change_start=np.concatenate(counts).cumsum(),
        changes=np.concatenate(changes).astype(CHANGE),
    )
    if power == 2:
        _share_mild_changes(fold)
    return fold


def _share_mild_changes(fold: Fold) -> None:
    """Spare the columns in quarters, whose distances are read off the queries' own squares."""
    changes, n_dense = fold.changes, len(fold.packed)
    column = np.arange(len(fold.is_in_quarters)).repeat(np.diff(fold.change_start))
    lengths = changes["end"] - changes["first"]
    is_mild = (changes["ratio"] <= _LARGEST_SHARED_RATIO) & (lengths > 1)
    changes["is_shared"] = is_shared = is_mild & (column < n_dense) & ~fold.is_in_quarters[column]
    for step in range(lengths[is_shared].max(initial=0)):
        some = is_shared & (step < lengths)
        cells = column[some], fold.first_query + changes["first"][some] + step
        fold.packed[cells] *= 1 + changes["ratio"][some]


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
    scratch: Any,
) -> None:
    """Sum the changes of a panel's queries, and widen their slacks.

    Each query has a slot, and as many more follow for what runs share. `scratch` gets the sum of
    the changes' sizes, and their number, in the first slot of each run; and each query's number.
    """
    terms, n_known, (n_dense, n_positions) = (
        rows.plan[subset].terms,
        fold.first_query,
        fold.packed.shape,
    )
    stop, sums, sizes, counts = (
        min(stop, fold.n_queries),
        screen.change_sums,
        scratch[0],
        scratch[1],
    )
    for slot in range(2 * (stop - start)):
        sizes[slot] = counts[slot] = 0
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
            first, end = max(start, change.first), min(stop, change.end)
            if first < end:
                slot = first - start + change.is_shared * (stop - start)
                asked = screen.zeros[:1] if change.is_shared else values[first:end]
                own = sums[slot * n_known : (slot + len(asked)) * n_known]
                for cell in range(0, 0 if counts[slot] else len(own), LANES):
                    store(own, cell, splat(0))
                ratio = splat(batch.sign[at] * change.ratio)
                _add_gaps(own, values[:n_known], asked, ratio, fold.power)
                sizes[slot] += change.size
                counts[slot] += 1

    # The base's sums are rounded again with every chunk of products, and every sparse one.
    later = 16 + batch.longest // (1 if len(fold.entry_raw) else CHUNK // 2)
    slack, split, run = rows.slack[:, n_known + start :], fold.split[n_known + start :], 0
    for query in range(stop - start):
        run = run if split[query] == split[run] else query
        shared, error = run + stop - start, 0.0
        for slot in (run, shared):
            error += 1.5 * (counts[slot] + later) * FLOAT32_ROUNDOFF * sizes[slot]
        inherited = slack[0, query] if terms != subset else 0
        slack[subset, query] = (slack[subset, query] if subset else 0) + inherited + error
        for row in range(0, n_known if counts[shared] else 0, LANES):
            alone = load(sums, query * n_known + row) if counts[run] else splat(0)
            store(sums, query * n_known + row, add(alone, load(sums, shared * n_known + row)))
        scratch[2, query] = counts[run] + counts[shared]


@part
def _add_gaps(sums: Any, known: Any, asked: Any, ratio: Any, power: int) -> None:
    """Add one column's share of each distance, times the ratio. `sums` is asked by known."""
    for row in range(0, len(known), LANES):
        values = load(known, row)
        for query in range(len(asked)):
            gap, to = subtract(values, load_splat(asked, query)), query * len(known) + row
            other = gap if power == 2 else if_less(gap, splat(0), splat(-1), splat(1))
            store(sums, to, multiply_add(multiply(gap, other), ratio, load(sums, to)))


@part
def mend_keys(fold: Fold, screen: Screen, subset: int, start: int, first: int, counts: Any) -> None:
    """Mend the strip from query `first` on, in the panel from `start` on."""
    n_known, split = fold.first_query, fold.split[fold.first_query :]
    keys = screen.keys[0 if subset else base_sums_at(screen, n_known, first) :]
    low, high = n_known, 0
    for query in range(first, min(first + STRIP, fold.n_queries)):
        if counts[query - start]:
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
