"""The data as the kernel reads it: columns of two kinds, and one scaled copy per fold."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from deapfs._core.compile import part
from deapfs._core.table import Table, column_means
from deapfs._core.types import Bits, Split, Vector
from deapfs._families.neighbours.simd import LANES

TILE = 8
"""Training rows whose least key is kept, so that ranking can pass over them together."""
STRIP = 2 * LANES
"""Queries whose keys are summed together: two blocks, of one vector each."""

# Below this share of non-zeros, multiplying only the non-zeros beats the vector code.
_SPARSE_DENSITY = 0.1
# Squares of this size still sum within float32. A clipped query is always settled in float64.
_LARGEST_SCALED = 1e15
_CELLS_AT_ONCE, _ROWS_AT_ONCE = 1 << 16, 64
_SAMPLE_PAIRS = 512

CHANGE = np.dtype(
    [("first", "i4"), ("end", "i4"), ("ratio", "f4"), ("size", "f4"), ("is_shared", "i4")]
)
"""A run of queries weighs a column by 1 + `ratio`, which moves no distance by more than `size`."""


@dataclass(frozen=True)
class Columns:
    """Dense columns, then sparse ones. A nominal feature has one indicator column per value."""

    dense: NDArray[np.float64]
    sparse: Any
    feature: NDArray[np.intp]
    indicator: NDArray[np.bool_]
    differing: NDArray[np.int64]
    """For each column, a bit for each sampled pair of rows that differ in it."""
    centre: NDArray[np.float64]
    """Where a dense column is most crowded. It affects no result, but float32 is finest there."""
    is_integer: NDArray[np.bool_]

    def take(self, used: NDArray[np.bool_]) -> "Columns":
        n_dense = self.dense.shape[1]
        return Columns(
            np.ascontiguousarray(self.dense[:, used[:n_dense]]),
            self.sparse[:, used[n_dense:]],
            self.feature[used],
            self.indicator[used],
            self.differing[used],
            self.centre[used[:n_dense]],
            self.is_integer[used],
        )


class Fold(NamedTuple):
    """One split, or several merged. Positions hold training rows, padding, then the queries."""

    power: int
    """A distance is a sum of differences to this power: 2 is Euclidean, and 1 Manhattan."""
    n_train: int
    first_query: int
    n_queries: int
    row: NDArray[np.intp]
    split: NDArray[np.int32]
    """Which of the merged splits tests each position's row."""
    packed: NDArray[np.float32]
    """Dense columns by positions, filled, centred and scaled."""
    raw: NDArray[np.float64]
    fill: NDArray[np.float64]
    scale: NDArray[np.float64]
    """Merged splits by columns."""
    differing: NDArray[np.int64]
    is_in_quarters: NDArray[np.bool_]
    """Whether all that a column adds to a distance is a multiple of a quarter."""
    column_start: NDArray[np.intp]
    """Where each sparse column's entries begin."""
    entry_position: NDArray[np.intp]
    entry_raw: NDArray[np.float64]
    entry_scaled: NDArray[np.float32]
    label: NDArray[np.intp]
    """Targets by training rows: the output, one for each target and class, that gets the vote."""
    amount: NDArray[np.float64]
    """A training row's vote: 1, or the value of a continuous target."""
    change_start: NDArray[np.intp]
    """Where each column's changes begin. It is empty unless splits are merged."""
    changes: NDArray[Any]


def lay_out(table: Table) -> Columns:
    values, feature = table.values, np.flatnonzero(~table.nominal)
    blocks = [values[:, feature] if table.nominal.any() else values]
    features = [feature]
    for nominal in np.flatnonzero(table.nominal):
        blocks.append(_indicators(as_dense(values[:, [nominal]])[:, 0]))
        features.append(np.full(blocks[-1].shape[1], nominal))

    thin = [_is_thin(block) for block in blocks]
    pairs = list(zip(blocks, thin, strict=True))
    dense = np.hstack([as_dense(block[:, ~is_thin]) for block, is_thin in pairs])
    rest = sparse.hstack([sparse.csc_array(block[:, is_thin]) for block, is_thin in pairs], "csc")
    feature = np.concatenate(features)[np.argsort(np.concatenate(thin), kind="stable")]

    dense = np.ascontiguousarray(dense)
    rng = np.random.default_rng(0)
    rows = rng.integers(len(dense), size=_SAMPLE_PAIRS)
    others = (rows + rng.integers(1, max(2, len(dense)), size=_SAMPLE_PAIRS)) % len(dense)
    words = list(zip(rows.reshape(-1, 64), others.reshape(-1, 64), strict=True))
    differing = np.block(
        [[_differing(kind[a], kind[b]) for a, b in words] for kind in (dense, rest)]
    )
    centre, is_integer = _modes(dense[rows[: min(128, len(dense))]]), _integer_columns(dense, rest)
    return Columns(dense, rest, feature, table.nominal[feature], differing, centre, is_integer)


def _integer_columns(dense: NDArray[np.float64], rest: Any) -> NDArray[np.bool_]:
    is_integer = np.ones(dense.shape[1] + rest.shape[1], bool)
    for start in range(0, len(dense), _ROWS_AT_ONCE):
        left = np.flatnonzero(is_integer[: dense.shape[1]])
        block = dense[start : start + _ROWS_AT_ONCE, left]
        is_integer[left] = (block == np.rint(block)).all(axis=0)
    fractions = np.flatnonzero(rest.data != np.rint(rest.data))
    is_integer[dense.shape[1] + rest.indptr.searchsorted(fractions, "right") - 1] = False
    return is_integer


def _differing(first: Any, second: Any) -> NDArray[np.int64]:
    if sparse.issparse(first):
        pair, column = (first != second).nonzero()
        packed = np.zeros((first.shape[1], first.shape[0] // 8), np.uint8)
        np.bitwise_or.at(packed, (column, pair // 8), (128 >> pair % 8).astype(np.uint8))
    else:
        differs = (first != second) & ~(np.isnan(first) & np.isnan(second))
        packed = np.packbits(np.ascontiguousarray(differs.T), axis=1)
    return np.ascontiguousarray(packed).view(np.int64)


def _modes(sample: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the middle of the narrowest interval that holds a quarter of each column."""
    ordered, width = np.sort(sample.T), len(sample) // 4
    spans = ordered[:, width:] - ordered[:, : len(sample) - width]
    narrowest = np.fmin(spans, np.inf).argmin(axis=1)
    return np.nan_to_num(ordered[np.arange(len(ordered)), narrowest + width // 2])


def as_dense(block: Any) -> NDArray[np.float64]:
    return block.toarray() if sparse.issparse(block) else block


def _indicators(codes: NDArray[np.float64]) -> Any:
    value = np.unique(codes, return_inverse=True)[1]  # Missing is one more value.
    return sparse.csc_array((np.ones(len(codes)), (np.arange(len(codes)), value)))


def _is_thin(block: Any) -> NDArray[np.bool_]:
    is_complete = ~np.isnan(block.sum(axis=0))
    return is_complete & ((block != 0).sum(axis=0) <= _SPARSE_DENSITY * block.shape[0])


def build_fold(
    columns: Columns, split: Split, ballots: Any, given_scale: Vector | None, power: int
) -> Fold:
    """Prepare one split; without a scale for each column, the training rows' ranges scale it."""
    (train, test), (first_query, n_positions) = split, padded_shape(*split)
    padding = n_positions - first_query - len(test)
    row = np.concatenate([np.resize(train, first_query), test, np.zeros(padding, np.intp)])
    n_dense = columns.dense.shape[1]
    packed, fill = aligned_zeros(n_dense, len(row)), np.zeros(n_dense)
    scale = np.empty(len(columns.feature)) if given_scale is None else given_scale

    for where in column_blocks(n_dense, len(row)):
        block = columns.dense[row, where]
        known = block[: len(train)]
        if given_scale is None:
            span = np.fmax.reduce(known) - np.fmin.reduce(known)
            scale[where] = by_range(span, columns.indicator[where], power)
        if np.isnan(block).any():
            fill[where] = column_means(known)
            block = np.where(np.isnan(block), fill[where], block)
        block -= columns.centre[where] if power == 2 else block.min(axis=0)
        packed[where] = _scaled(block, scale[where]).T

    entries = sparse.csc_array(columns.sparse[row]) if columns.sparse.shape[1] else columns.sparse
    entries.sort_indices()
    if entries.shape[1] and given_scale is None:
        known = entries[: len(train)]
        span = (known.max(axis=0) - known.min(axis=0)).toarray().ravel()
        scale[n_dense:] = by_range(span, columns.indicator[n_dense:], power)
    label, amount = (each.take(row[:first_query], axis=1) for each in ballots)
    return Fold(
        power=power,
        n_train=len(train),
        first_query=first_query,
        n_queries=len(test),
        row=row,
        split=np.zeros(n_positions, np.int32),
        packed=packed,
        raw=columns.dense,
        fill=fill,
        scale=scale[None],
        differing=columns.differing,
        is_in_quarters=columns.is_integer & keeps_quarters(scale, columns.indicator),
        column_start=entries.indptr.astype(np.intp),
        entry_position=entries.indices.astype(np.intp),
        entry_raw=entries.data.astype(np.float64),
        entry_scaled=_scaled(entries.data, np.repeat(scale[n_dense:], np.diff(entries.indptr))),
        label=label,
        amount=amount,
        change_start=np.empty(0, np.intp),
        changes=np.empty(0, CHANGE),
    )


def column_blocks(n_columns: int, n_rows: int) -> list[slice]:
    step = max(32, _CELLS_AT_ONCE // n_rows)
    return [slice(start, min(start + step, n_columns)) for start in range(0, n_columns, step)]


def by_range(span: Vector, is_indicator: Bits, power: int) -> Vector:
    scale = np.divide(1, span, out=np.zeros(span.shape), where=span > 1e-300)
    # Two indicators differ when a nominal value does, so each counts for a half.
    return np.where(is_indicator, 0.5 ** (1 / power), scale)


def keeps_quarters(scale: Vector, is_indicator: Bits) -> Bits:
    return (2 * scale == np.rint(2 * scale)) | is_indicator


def padded_shape(train: NDArray[np.intp], test: NDArray[np.intp]) -> tuple[int, int]:
    """Return a split's first query and its number of positions."""
    first_query = round_up(len(train), LANES)
    return first_query, first_query + round_up(len(test), STRIP)


def stack(folds: list[Fold]) -> Fold:
    """Join folds of one padded shape, so that one call sweeps them all. `unstack` parts them."""
    n_before = np.cumsum([0, *(len(fold.entry_raw) for fold in folds[:-1])])
    joined: dict[str, Any] = {}
    for name, fields in zip(Fold._fields, zip(*folds, strict=True), strict=True):
        if name.startswith("entry_"):
            joined[name] = np.concatenate(fields)
        elif name == "packed" and len(folds) > 1:
            joined[name] = np.stack(fields, out=aligned_zeros(len(folds), *fields[0].shape))
        elif name not in ("power", "first_query", "raw", "differing", "change_start", "changes"):
            joined[name] = np.stack(fields) if len(folds) > 1 else np.asarray(fields[0])[None]
    joined["column_start"] = joined["column_start"] + n_before[:, None]
    return folds[0]._replace(**joined)


@part
def unstack(folds: Any, number: int) -> Fold:
    return Fold(
        folds.power,
        folds.n_train[number],
        folds.first_query,
        folds.n_queries[number],
        folds.row[number],
        folds.split[number],
        folds.packed[number],
        folds.raw,
        folds.fill[number],
        folds.scale[number],
        folds.differing,
        folds.is_in_quarters[number],
        folds.column_start[number],
        folds.entry_position,
        folds.entry_raw,
        folds.entry_scaled,
        folds.label[number],
        folds.amount[number],
        folds.change_start,
        folds.changes,
    )


def aligned_zeros(*shape: int) -> NDArray[np.float32]:
    """Return floats that begin a cache line."""
    memory = np.zeros(math.prod(shape) + 16, np.float32)
    return memory[-memory.ctypes.data // 4 % 16 :][: math.prod(shape)].reshape(shape)


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def _scaled(values: NDArray[np.float64], scale: NDArray[np.float64]) -> NDArray[np.float32]:
    scaled = values * scale
    return scaled.clip(-_LARGEST_SCALED, _LARGEST_SCALED, out=scaled).astype(np.float32)
