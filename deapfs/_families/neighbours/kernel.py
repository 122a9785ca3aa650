"""Neighbours' votes for a batch of feature subsets on fixed splits."""

import math
import threading
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deapfs._core.table import Table
from deapfs._core.target import columns_of
from deapfs._core.types import Masks, Split, Vector
from deapfs._families.neighbours.batch import Batch, plan_batch, sparse_entries
from deapfs._families.neighbours.hamming import as_bit_table
from deapfs._families.neighbours.layout import (
    STRIP,
    Columns,
    Fold,
    build_fold,
    lay_out,
    padded_shape,
    stack,
)
from deapfs._families.neighbours.merging import gains_by_merging, merge_folds
from deapfs._families.neighbours.products import blank_words
from deapfs._families.neighbours.rows import blank_rows
from deapfs._families.neighbours.rules import ALL_TIED, BY_RANK
from deapfs._families.neighbours.screen import blank_screen
from deapfs._families.neighbours.settling import Candidates
from deapfs._families.neighbours.sweep import vote_folds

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
    the first training rows, and do not vote for themselves. A distance is the sum of differences
    to the `power`, 1 or 2; no root is taken. For scikit-learn's rules, `rounding` has the most that
    each feature can add to a distance, and the precision of the data.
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
        power: int = 2,
        rounding: tuple[Vector, float] | None = None,
    ) -> None:
        self.columns, self.rounding = lay_out(table), rounding or (np.empty(0), 0.0)
        self.splits, self.k, self.rule, self.scales = splits, k, rule, scales
        self.leaves_out, self.is_continuous, self.power = leaves_out, not n_classes, power
        self.output_shape = (*target.shape[1:], max(n_classes, 1))
        self.n_outputs, targets = math.prod(self.output_shape), columns_of(target)
        first_outputs = max(n_classes, 1) * np.arange(len(targets))[:, None]
        label = first_outputs + (targets if n_classes else np.zeros(len(target), np.intp))
        self.ballots = label, np.ones(targets.shape) if n_classes else targets.astype(np.float64)
        self.edges = np.cumsum([0, *(len(test) for _, test in splits)]).tolist()
        self.merges = gains_by_merging(self.columns, splits, k)
        n_positions = [len(train) + len(test) for train, test in splits]
        n_positions = [2 * self.edges[-1]] if self.merges else n_positions
        self.keeps_folds = 4 * sum(n_positions) * self.columns.dense.shape[1] <= _KEPT_FOLD_BYTES
        self.stacks = [range(len(splits))]
        if not self.merges:
            self.stacks = _stacks(splits, k + leaves_out, _STACKED_POSITIONS * self.keeps_folds)
        self.subset_bytes = 40 * max(n_positions) + 8 * self.n_outputs * self.edges[-1]
        self.n_entries = self.columns.sparse.nnz
        counts_votes = n_classes and rule == ALL_TIED
        self.bits = as_bit_table(table.values, splits, k) if counts_votes else None
        self._forget()

    def _forget(self) -> None:
        self._folds: dict[range, Fold] = {}
        self._scratch = threading.local()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._forget()

    def votes(self, masks: Masks) -> Iterator[tuple[slice, int, Vector, NDArray[np.int8]]]:
        """Yield what `sweep` does, split by split, with each split's number."""
        for some, votes, doubt in self.sweep(masks):
            for split, (start, stop) in enumerate(pairwise(self.edges)):
                yield some, split, votes[:, start:stop], doubt[:, split]

    def sweep(self, masks: Masks) -> Iterator[tuple[slice, Vector, NDArray[np.int8]]]:
        """Yield some of the subsets, their votes, and their doubts on each split.

        Votes are subsets by the test rows of all splits (by targets, if several) by classes, as
        shares; for a continuous target the last axis holds the prediction.
        """
        n_entries = self.n_entries and self.n_entries * np.count_nonzero(masks) / masks.size
        step = max(1, int(_BATCH_BYTES // (self.subset_bytes + 32 * n_entries)))
        for start in range(0, len(masks), step):
            some = slice(start, start + step)
            yield some, *self._vote(np.ascontiguousarray(masks[some]))

    def _vote(self, masks: Masks) -> tuple[Vector, NDArray[np.int8]]:
        columns, shape = self.columns, (len(masks), self.edges[-1])
        votes = np.zeros((*shape, self.n_outputs))
        doubt = np.zeros((len(masks), len(self.splits)), np.int8)
        if self.bits and self.bits.suits(masks):
            self.bits.vote(masks, self.ballots[0], votes)
            return votes.reshape(shape + self.output_shape), doubt
        if not self.keeps_folds:
            columns = columns.take(np.logical_or.reduce(masks)[columns.feature])
        batch = plan_batch(masks, columns.feature, *self.rounding)
        for splits in self.stacks:
            folds = self._folds.get(splits) or self._stacked(columns, splits)
            space, before = self._workspace(folds), (splits.start, self.edges[splits.start])
            voting = self.rule, self.is_continuous, space.weights, votes, doubt
            vote_folds(tuple(folds), tuple(batch), voting, space.fit_to(folds, batch), before)
        return votes.reshape(shape + self.output_shape), doubt

    def _stacked(self, columns: Columns, splits: range) -> Fold:
        def scale(which: Any) -> Any:
            return None if self.scales is None else self.scales[which][..., columns.feature]

        if self.merges:
            folds = [merge_folds(columns, self.splits, self.ballots, scale(...), self.power)]
        else:
            folds = [
                build_fold(columns, self.splits[split], self.ballots, scale(split), self.power)
                for split in splits
            ]
        if self.keeps_folds:
            return self._folds.setdefault(splits, stack(folds))
        return stack(folds)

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
        k, self.weights = len(rank_weight), rank_weight
        screen = blank_screen(n_known, n_positions, k)
        found = Candidates(
            np.empty(n_positions, np.intp),
            np.empty(n_positions),
            np.empty(k),
            np.empty((2, max(k, n_outputs))),
        )
        seen, credit = np.empty(2 << n_positions.bit_length(), np.int32), np.full(1, _FIRST_CREDIT)
        self._fixed = tuple(screen), tuple(found), (np.zeros((3, n_positions)), seen, credit)
        self._n_positions, self._n_copied = n_positions, n_known + screen.n_strips * STRIP
        self._rows, self._words = blank_rows(0, n_positions, 0), blank_words(0, 0, 0, 0)
        self._n_dense = 0

    def fit_to(self, folds: Fold, batch: Batch) -> tuple[Any, ...]:
        n_entries, n_dense = sparse_entries(folds, batch), folds.raw.shape[1]
        if batch.n_lists > len(self._rows.offset) or n_entries > len(self._rows.entry_raw):
            self._rows = blank_rows(batch.n_lists, self._n_positions, 2 * n_entries)
        n_columns = batch.longest
        if n_columns >= len(self._words.next_entry) or min(n_columns, n_dense) > self._n_dense:
            n_columns += 1 + n_columns // 4
            self._n_dense = min(n_columns, n_dense)
            self._words = blank_words(self._n_copied, self._n_positions, self._n_dense, n_columns)
        return tuple(self._rows), tuple(self._words), *self._fixed
