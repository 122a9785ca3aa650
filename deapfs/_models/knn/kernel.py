"""Neighbours' votes for a batch of feature subsets on fixed splits."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deapfs._core.compile import entry_point, source_digest
from deapfs._core.table import Table
from deapfs._core.target import columns_of
from deapfs._core.types import Split
from deapfs._models.knn.batch import (
    Batch,
    Rows,
    add_squares,
    blank_rows,
    bound_errors,
    expects_twins,
    gather_sparse_rows,
    merge_twins,
    plan_batch,
    sparse_entries,
)
from deapfs._models.knn.layout import Columns, Fold, build_fold, lay_out
from deapfs._models.knn.screen import Screen, blank_screen, rank_nearest, sum_keys
from deapfs._models.knn.simd import LANES
from deapfs._models.knn.voting import ALL_TIED, BY_DISTANCE, BY_RANK, Voting, vote_block

# Past this size, the folds' scaled copies are made for each batch, from the columns that it uses.
_KEPT_FOLD_BYTES = 1 << 30
_BATCH_BYTES = 32 << 20
_KEPT_WORKSPACES = 4


def _compile_kernel(sources: int) -> Callable[..., None]:
    def vote_fold(
        fold: Fold, batch: Batch, rows: Rows, screen: Screen, voting: Voting, sums: Any, seen: Any
    ) -> int:
        n_subsets, n_positions = len(batch.from_base), len(fold.row)
        base_norm, norm, magnitude = sums[0], sums[1], sums[2]
        for position in range(n_positions):
            base_norm[position] = 0
        base = np.intp(0)
        base_roundings = add_squares(fold, batch, base, base_norm, magnitude)
        for subset in range(1, n_subsets):
            from_base = batch.from_base[subset]
            for position in range(n_positions):
                norm[position] = magnitude[position] = base_norm[position] * from_base
            roundings = add_squares(fold, batch, subset, norm, magnitude)
            roundings += base_roundings * from_base
            bound_errors(fold, rows, subset, norm, magnitude, roundings)
            if len(rows.entry_raw):
                gather_sparse_rows(fold, batch, rows, subset)
            if expects_twins(fold, batch, subset):
                merge_twins(fold, batch, rows, subset, norm, seen)

        uses_base = False
        for subset in range(n_subsets):
            uses_base |= batch.from_base[subset]
        for start in range(fold.first_query, n_positions, screen.n_blocks * LANES):
            n_blocks = min(screen.n_blocks, (n_positions - start) // LANES)
            if uses_base:
                sum_keys(fold, batch, screen, base, screen.zeros, start, n_blocks)
            for subset in range(1, n_subsets):
                sum_keys(fold, batch, screen, subset, rows.offset[subset], start, n_blocks)
                for block in range(n_blocks):
                    rank_nearest(fold, screen, block)
                    first = start + block * LANES
                    vote_block(fold, batch, rows, screen, voting, subset, block, first)
        return sources  # A closure's variables are part of numba's cache key.

    return entry_point(vote_fold)


_vote_fold = _compile_kernel(source_digest(__file__))


class Kernel:
    """Exact k-nearest-neighbour votes.

    `target` holds class numbers, or values if `n_classes` is 0, in a column for each of several
    targets. `scales` has one factor per split and feature; without it, features are min-max scaled
    by each split's training rows. Under the rule BY_RANK, `leaves_out` says that the test rows are
    the first training rows, and do not vote for themselves.
    """

    def __init__(
        self,
        table: Table,
        target: NDArray[Any],
        n_classes: int,
        splits: Sequence[Split],
        k: int,
        rule: int = ALL_TIED,
        scales: NDArray[np.float64] | None = None,
        leaves_out: bool = False,
    ) -> None:
        self.columns = lay_out(table)
        self.splits, self.k, self.rule, self.scales = splits, k, rule, scales
        self.leaves_out, self.is_continuous = leaves_out, not n_classes
        self.output_shape = (*target.shape[1:], max(n_classes, 1))
        self.n_outputs, targets = math.prod(self.output_shape), columns_of(target)
        first_outputs = max(n_classes, 1) * np.arange(len(targets))[:, None]
        self.label = first_outputs + (targets if n_classes else np.zeros(len(target), np.intp))
        self.amount = np.ones(targets.shape) if n_classes else targets.astype(np.float64)
        n_positions = [len(train) + len(test) for train, test in splits]
        self.keeps_folds = 4 * sum(n_positions) * self.columns.dense.shape[1] <= _KEPT_FOLD_BYTES
        self.subset_bytes = 24 * max(n_positions) + 8 * self.n_outputs * max(
            len(test) for _, test in splits
        )
        self._forget()

    def _forget(self) -> None:
        self._folds: dict[int, Fold] = {}
        self._scratch = threading.local()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._forget()

    def votes(
        self, masks: NDArray[np.bool_], tolerances: NDArray[np.float64] | None = None
    ) -> Iterator[tuple[slice, int, NDArray[np.float64], NDArray[np.int8]]]:
        """Yield some of the subsets, a split's number, their votes on it, and their doubts.

        Votes are subsets by test rows (by targets, if several) by classes, as shares; for a
        continuous target the last axis holds the prediction. `tolerances` are splits by subsets,
        for scikit-learn's rules.
        """
        n_entries = len(self.columns.sparse.data) and self.columns.sparse.nnz * masks.mean()
        step = max(1, int(_BATCH_BYTES // (self.subset_bytes + 32 * n_entries)))
        for start in range(0, len(masks), step):
            some = slice(start, start + step)
            columns, column_masks = self.columns, masks[some].take(self.columns.feature, axis=1)
            if not self.keeps_folds:
                used = np.logical_or.reduce(column_masks)
                columns, column_masks = columns.take(used), column_masks[:, used]
            batch = plan_batch(column_masks)
            tolerance = np.zeros(len(column_masks) + 1)
            for split in range(len(self.splits)):
                if tolerances is not None:
                    tolerance[1:] = tolerances[split, some]
                yield some, split, *self._vote(self._fold(columns, split), batch, tolerance)

    def _fold(self, columns: Columns, split: int) -> Fold:
        fold = self._folds.get(split)
        if fold is None:
            scale = None if self.scales is None else self.scales[split]
            fold = build_fold(columns, *self.splits[split], self.label, self.amount, scale)
            if self.keeps_folds:
                self._folds[split] = fold
        return fold

    def _vote(self, fold: Fold, batch: Batch, tolerance: NDArray[np.float64]) -> tuple[Any, Any]:
        space = self._workspace(fold)
        rows, n_subsets = space.rows_for(fold, batch), len(tolerance) - 1
        votes = np.zeros((n_subsets, fold.n_queries, self.n_outputs))
        doubt, own_share = np.zeros(n_subsets, np.int8), np.zeros(votes.shape[:2])
        rules = self.rule, self.is_continuous, space.rank_weight, tolerance
        voting = Voting(*rules, votes, doubt, own_share, *space.query)
        _vote_fold(fold, batch, rows, space.screen, voting, space.sums, space.seen)
        if self.leaves_out:
            subset, query = own_share.nonzero()
            for label, amount in zip(fold.label, fold.amount, strict=True):
                votes[subset, query, label[query]] -= own_share[subset, query] * amount[query]
        if self.rule == BY_DISTANCE and self.n_outputs > 1:
            # Dividing by their own sum makes a unanimous vote exactly 1, as it is in scikit-learn.
            votes /= votes.sum(2, keepdims=True).clip(1e-300)
        else:
            votes /= space.total_weight
        return votes.reshape(*own_share.shape, *self.output_shape), doubt

    def _workspace(self, fold: Fold) -> "_Workspace":
        k = min(self.k + self.leaves_out, fold.n_train)
        spaces: dict[Any, _Workspace] = vars(self._scratch)
        shape = fold.first_query, len(fold.row), k
        if shape not in spaces:
            if len(spaces) >= _KEPT_WORKSPACES:
                spaces.clear()
            rank_weight = np.arange(k, 0.0, -1) if self.rule == BY_RANK else np.ones(k)
            rank_weight[0] *= not self.leaves_out
            spaces[shape] = _Workspace(fold, rank_weight, self.n_outputs)
        return spaces[shape]


class _Workspace:
    """One thread's scratch memory for folds of one shape. Fresh memory costs page faults."""

    def __init__(self, fold: Fold, rank_weight: NDArray[np.float64], n_outputs: int) -> None:
        k, n_positions = len(rank_weight), len(fold.row)
        self.rank_weight, self.total_weight = rank_weight, rank_weight.sum()
        self.screen = blank_screen(fold.n_train, fold.n_queries, k)
        self.query = (
            np.empty(max(n_positions, k * LANES), np.intp),
            np.empty(n_positions),
            np.empty(k),
            np.empty((2, max(k, n_outputs))),
        )
        self.sums = np.zeros((3, n_positions))
        self.seen = np.empty(2 << n_positions.bit_length(), np.int32)
        self._rows = blank_rows(0, n_positions, 0)

    def rows_for(self, fold: Fold, batch: Batch) -> Rows:
        n_lists, n_entries = len(batch.from_base), sparse_entries(fold, batch)
        if n_lists > len(self._rows.offset) or n_entries > len(self._rows.entry_raw):
            self._rows = blank_rows(n_lists, len(fold.row), 2 * n_entries)
        return self._rows
