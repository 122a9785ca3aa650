"""The data as the kernel reads it: columns of two kinds, and one scaled copy per fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from deapfs._core.table import Table, column_means
from deapfs._core.types import Split
from deapfs._models.knn.simd import LANES

TILE = 8
"""Training rows whose products with one vector of queries are summed together."""

# Below this share of non-zeros, multiplying only the non-zeros beats the vector code.
_SPARSE_DENSITY = 0.1
# Squares of this size still sum within float32. A clipped query is always settled in float64.
_LARGEST_SCALED = 1e15
_COLUMNS_AT_ONCE = 512
_SAMPLE_PAIRS = 512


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

    def take(self, used: NDArray[np.bool_]) -> "Columns":
        n_dense = self.dense.shape[1]
        return Columns(
            np.ascontiguousarray(self.dense[:, used[:n_dense]]),
            self.sparse[:, used[n_dense:]],
            self.feature[used],
            self.indicator[used],
            self.differing[used],
            self.centre[used[:n_dense]],
        )


class Fold(NamedTuple):
    """One split. Its rows stand at positions: training rows, padding, then the queries."""

    n_train: int
    first_query: int
    n_queries: int
    row: NDArray[np.intp]
    packed: NDArray[np.float32]
    """Dense columns by positions, filled, centred and scaled."""
    raw: NDArray[np.float64]
    fill: NDArray[np.float64]
    scale: NDArray[np.float64]
    differing: NDArray[np.int64]
    column_start: NDArray[np.intp]
    """Where each sparse column's entries begin."""
    entry_position: NDArray[np.intp]
    entry_raw: NDArray[np.float64]
    entry_scaled: NDArray[np.float32]
    label: NDArray[np.intp]
    """Targets by training rows: the output, one for each target and class, that gets the vote."""
    amount: NDArray[np.float64]
    """A training row's vote: 1, or the value of a continuous target."""


def lay_out(table: Table) -> Columns:
    values, feature = table.values, np.flatnonzero(~table.nominal)
    blocks = [values[:, feature] if table.nominal.any() else values]
    features = [feature]
    for nominal in np.flatnonzero(table.nominal):
        blocks.append(_indicators(_dense(values[:, [nominal]])[:, 0]))
        features.append(np.full(blocks[-1].shape[1], nominal))

    thin = [_is_thin(block) for block in blocks]
    pairs = list(zip(blocks, thin, strict=True))
    dense = np.hstack([_dense(block[:, ~is_thin]) for block, is_thin in pairs])
    rest = sparse.hstack([sparse.csc_array(block[:, is_thin]) for block, is_thin in pairs], "csc")
    feature = np.concatenate(features)[np.argsort(np.concatenate(thin), kind="stable")]

    dense = np.ascontiguousarray(dense)
    rng = np.random.default_rng(0)
    rows = rng.integers(len(dense), size=_SAMPLE_PAIRS)
    others = (rows + rng.integers(1, max(2, len(dense)), size=_SAMPLE_PAIRS)) % len(dense)
    differing = np.vstack([_differing(kind[rows], kind[others]) for kind in (dense, rest)])
    return Columns(
        dense, rest, feature, table.nominal[feature], differing, _modes(dense[rows[:128]])
    )


def _differing(first: Any, second: Any) -> NDArray[np.int64]:
    if sparse.issparse(first):
        pair, column = (first != second).nonzero()
        packed = np.zeros((first.shape[1], _SAMPLE_PAIRS // 8), np.uint8)
        np.bitwise_or.at(packed, (column, pair // 8), (128 >> pair % 8).astype(np.uint8))
    else:
        packed = np.packbits((first != second) & ~(np.isnan(first) & np.isnan(second)), axis=0).T
    return np.ascontiguousarray(packed).view(np.int64)


def _modes(sample: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the middle of the narrowest interval that holds a quarter of each column."""
    ordered, width = np.sort(sample.T), len(sample) // 4
    spans = ordered[:, width:] - ordered[:, : len(sample) - width]
    narrowest = np.fmin(spans, np.inf).argmin(axis=1)
    return np.nan_to_num(ordered[np.arange(len(ordered)), narrowest + width // 2])


def _dense(block: Any) -> NDArray[np.float64]:
    return block.toarray() if sparse.issparse(block) else block


def _indicators(codes: NDArray[np.float64]) -> Any:
    value = np.unique(codes, return_inverse=True)[1]  # Missing is one more value.
    return sparse.csc_array((np.ones(len(codes)), (np.arange(len(codes)), value)))


def _is_thin(block: Any) -> NDArray[np.bool_]:
    is_complete = ~np.isnan(block.sum(axis=0))
    return is_complete & ((block != 0).sum(axis=0) <= _SPARSE_DENSITY * block.shape[0])


def arrange(
    splits: Sequence[Split], table: Table, target: NDArray[Any], n_classes: int
) -> list[Split]:
    """Order each split's rows as the kernel likes them. No result depends on it.

    Like queries in one vector share their neighbours, so fewer rows need sorting; and unlike
    training rows in one tile keep the tiles' minima a tight bound.
    """
    level = np.nan_to_num(np.ravel(table.values.sum(axis=1)))
    rank = np.lexsort((level, target if n_classes and target.ndim == 1 else level)).argsort()
    rng = np.random.default_rng(0)
    return [(rng.permutation(train), test[rank[test].argsort()]) for train, test in splits]


def build_fold(
    columns: Columns,
    train: NDArray[np.intp],
    test: NDArray[np.intp],
    label: NDArray[np.intp],
    amount: NDArray[np.float64],
    feature_scale: NDArray[np.float64] | None,
) -> Fold:
    """Prepare one split; without `feature_scale`, the training rows' ranges scale it."""
    first_query = round_up(len(train), TILE)
    padding = round_up(len(test), LANES) - len(test)
    row = np.concatenate([np.resize(train, first_query), test, np.zeros(padding, np.intp)])
    n_dense = columns.dense.shape[1]
    packed = np.empty((n_dense, len(row)), np.float32)
    fill = np.zeros(n_dense)
    scale = np.empty(len(columns.feature))

    def set_scale(where: slice, span: NDArray[np.float64]) -> None:
        if feature_scale is not None:
            scale[where] = feature_scale[columns.feature[where]]
        else:
            by_range = np.divide(1, span, out=np.zeros(len(span)), where=span > 1e-300)
            # Two indicators differ when a nominal value does, so each counts for a half.
            scale[where] = np.where(columns.indicator[where], np.sqrt(0.5), by_range)

    for start in range(0, n_dense, _COLUMNS_AT_ONCE):
        where = slice(start, min(start + _COLUMNS_AT_ONCE, n_dense))
        block = columns.dense[row, where]
        known = block[: len(train)]
        span = np.fmax.reduce(known) - np.fmin.reduce(known)
        if np.isnan(block).any():
            fill[where] = column_means(known)
            block = np.where(np.isnan(block), fill[where], block)
        set_scale(where, span)
        block -= columns.centre[where]
        packed[where] = _scaled(block, scale[where]).T

    entries = sparse.csc_array(columns.sparse[row]) if columns.sparse.shape[1] else columns.sparse
    if entries.shape[1]:
        entries.sort_indices()
        known = entries[: len(train)]
        set_scale(slice(n_dense, None), (known.max(axis=0) - known.min(axis=0)).toarray().ravel())
    entry_scale = np.repeat(scale[n_dense:], np.diff(entries.indptr))
    return Fold(
        n_train=len(train),
        first_query=first_query,
        n_queries=len(test),
        row=row,
        packed=packed,
        raw=columns.dense,
        fill=fill,
        scale=scale,
        differing=columns.differing,
        column_start=entries.indptr.astype(np.intp),
        entry_position=entries.indices.astype(np.intp),
        entry_raw=entries.data.astype(np.float64),
        entry_scaled=_scaled(entries.data, entry_scale),
        label=label.take(train, axis=1),
        amount=amount.take(train, axis=1),
    )


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def _scaled(values: NDArray[np.float64], scale: NDArray[np.float64]) -> NDArray[np.float32]:
    scaled = values * scale
    return scaled.clip(-_LARGEST_SCALED, _LARGEST_SCALED, out=scaled).astype(np.float32)
