"""Neighbours' votes for a batch of feature subsets on fixed splits."""

import math
import threading
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deapfs._core.table import Table
from deapfs._core.target import columns_of
from deapfs._core.types import Split
from deapfs._families.neighbours.batch import Batch, plan_batch, sparse_entries
from deapfs._families.neighbours.layout import (
    STRIP,
    Columns,
    Fold,
    build_fold,
    lay_out,
    padded_shape,
    stack,
)
from deapfs._families.neighbours.products import Words, blank_words
from deapfs._families.neighbours.rows import Rows, blank_rows
from deapfs._families.neighbours.rules import ALL_TIED, BY_DISTANCE, BY_RANK
from deapfs._families.neighbours.screen import blank_screen
from deapfs._families.neighbours.settling import Candidates
from deapfs._families.neighbours.sweep import vote_folds
from deapfs._families.neighbours.voting import Voting

# Past this size, the folds' scaled copies are made for each batch, from the columns that it uses.
_KEPT_FOLD_BYTES = 1 << 30
_BATCH_BYTES = 32 << 20
_KEPT_WORKSPACES = 4
_FIRST_CREDIT = 1e4
# Up to this many rows of folds are swept in one call, since a small fold costs less than a call.
_STACKED_POSITIONS = 3000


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
        self.stacks = _stacks(splits, k + leaves_out, _STACKED_POSITIONS * self.keeps_folds)
        most_tested = max(len(test) for _, test in splits) * max(map(len, self.stacks))
        self.subset_bytes = 32 * max(n_positions) + 8 * self.n_outputs * most_tested
        self._forget()

    def _forget(self) -> None:
        self._folds: dict[range, Fold] = {}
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
            tolerance = np.zeros((len(self.splits), len(column_masks)))
            if tolerances is not None:
                tolerance[:] = tolerances[:, some]
            for splits in self.stacks:
                folds = self._stacked(columns, splits)
                votes, doubt = self._vote(folds, batch, tolerance[splits.start : splits.stop])
                for place, split in enumerate(splits):
                    yield some, split, votes[place, :, : len(self.splits[split][1])], doubt[place]

    def _stacked(self, columns: Columns, splits: range) -> Fold:
        folds = self._folds.get(splits)
        if folds is None:
            folds = stack([self._fold(columns, split) for split in splits])
            if self.keeps_folds:
                self._folds[splits] = folds
        return folds

    def _fold(self, columns: Columns, split: int) -> Fold:
        scale = None if self.scales is None else self.scales[split]
        return build_fold(columns, *self.splits[split], self.label, self.amount, scale)

    def _vote(self, folds: Any, batch: Batch, tolerance: NDArray[np.float64]) -> tuple[Any, Any]:
        """Return the votes and doubts of a stack of folds, with a first axis of folds."""
        space = self._workspace(folds)
        shape = *tolerance.shape, max(folds.n_queries.tolist())
        votes, own_share = np.zeros((*shape, self.n_outputs)), np.zeros(shape)
        doubt, (rows, words) = np.zeros(shape[:2], np.int8), space.fit_to(folds, batch)
        rules = self.rule, self.is_continuous, space.rank_weight, tolerance
        voting = Voting(*rules, votes, doubt, own_share)
        vote_folds(folds, batch, rows, space.screen, words, voting, *space.scratch)
        if self.leaves_out:
            fold, subset, query = tied = own_share.nonzero()
            for target in range(len(self.label)):
                own = np.s_[fold, target, query]
                votes[fold, subset, query, folds.label[own]] -= own_share[tied] * folds.amount[own]
        if self.rule == BY_DISTANCE and self.n_outputs > 1:
            # Dividing by their own sum makes a unanimous vote exactly 1, as it is in scikit-learn.
            votes /= votes.sum(-1, keepdims=True).clip(1e-300)
        else:
            votes /= space.total_weight
        return votes.reshape(shape + self.output_shape), doubt

    def _workspace(self, folds: Any) -> "_Workspace":
        k = min(self.k + self.leaves_out, int(folds.n_train[0]))
        spaces: dict[Any, _Workspace] = vars(self._scratch)
        shape = folds.first_query, folds.row.shape[1], k
        if shape not in spaces:
            if len(spaces) >= _KEPT_WORKSPACES:
                spaces.clear()
            rank_weight = np.arange(k, 0.0, -1) if self.rule == BY_RANK else np.ones(k)
            rank_weight[0] *= not self.leaves_out
            spaces[shape] = _Workspace(*shape[:2], rank_weight, self.n_outputs)
        return spaces[shape]


def _stacks(splits: Sequence[Split], k: int, most_positions: int) -> list[range]:
    """Group consecutive splits that can share a workspace."""
    shapes = [(*padded_shape(train, test), min(k, len(train))) for train, test in splits]
    stacks: list[range] = []
    for (_, n_positions, _), alike in groupby(range(len(splits)), shapes.__getitem__):
        numbers, step = list(alike), max(1, most_positions // n_positions)
        run = range(numbers[0], numbers[-1] + 1)
        stacks += [run[start : start + step] for start in range(0, len(run), step)]
    return stacks


class _Workspace:
    """One thread's scratch memory for folds of one shape. Fresh memory costs page faults."""

    def __init__(
        self, n_known: int, n_positions: int, rank_weight: NDArray[np.float64], n_outputs: int
    ) -> None:
        k = len(rank_weight)
        self.rank_weight, self.total_weight = rank_weight, rank_weight.sum()
        self.screen = blank_screen(n_known, n_positions, k)
        found = Candidates(
            np.empty(n_positions, np.intp),
            np.empty(n_positions),
            np.empty(k),
            np.empty((2, max(k, n_outputs))),
        )
        seen, credit = np.empty(2 << n_positions.bit_length(), np.int32), np.full(1, _FIRST_CREDIT)
        self.scratch = found, np.zeros((3, n_positions)), seen, credit
        self._n_positions, self._n_copied = n_positions, n_known + self.screen.n_strips * STRIP
        self._rows, self._words = blank_rows(0, n_positions, 0), blank_words(0, 0, 0, 0)
        self._n_dense = 0

    def fit_to(self, folds: Fold, batch: Batch) -> tuple[Rows, Words]:
        n_entries, n_dense = sparse_entries(folds, batch), folds.raw.shape[1]
        if batch.n_lists > len(self._rows.offset) or n_entries > len(self._rows.entry_raw):
            self._rows = blank_rows(batch.n_lists, self._n_positions, 2 * n_entries)
        n_columns = batch.longest
        if n_columns >= len(self._words.next_entry) or min(n_columns, n_dense) > self._n_dense:
            n_columns += 1 + n_columns // 4
            self._n_dense = min(n_columns, n_dense)
            self._words = blank_words(self._n_copied, self._n_positions, self._n_dense, n_columns)
        return self._rows, self._words
