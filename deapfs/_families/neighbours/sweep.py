"""The compiled sweep over some folds: plan each subset, then screen and vote, strip by strip."""

from functools import partial
from typing import Any

from deapfs._core.compile import entry_point, part
from deapfs._families.neighbours.batch import Batch, length
from deapfs._families.neighbours.layout import STRIP, Fold, unstack
from deapfs._families.neighbours.merging import mend_keys, sum_changes
from deapfs._families.neighbours.products import Words, copy_words, rounding_error, sum_keys
from deapfs._families.neighbours.rows import (
    Rows,
    begin_plan,
    bound_errors,
    gather_sparse_rows,
    sum_squares,
)
from deapfs._families.neighbours.screen import Screen, rank_nearest
from deapfs._families.neighbours.settling import Candidates
from deapfs._families.neighbours.simd import LANES, MULTIPLIES_PAIRS
from deapfs._families.neighbours.twins import expects_twins, leave_out_twins, merge_twins
from deapfs._families.neighbours.voting import Voting, finish_votes, vote_block

# Rounding to integers saves products, but leaves more distances to be measured again. It goes on
# while it has credit, which is counted in products of two vectors. No result depends on it.
_LEAST_ROUNDED_COLUMNS = 6
_MOST_CREDIT = 1e6
_CREDIT_WHILE_RESTING = 1 / 32


@partial(entry_point, _nrt=False)
def vote_folds(stacked: Any, listed: Any, ballot: Any, scratch: Any, before: Any) -> None:
    """Vote on a stack of folds. `before` counts the splits and the test rows of earlier stacks.

    It takes plain tuples, since numba spends longer on named ones than on a small fold.
    """
    folds, batch, voting = Fold(*stacked), Batch(*listed), Voting(*ballot)
    rows, words, screen = Rows(*scratch[0]), Words(*scratch[1]), Screen(*scratch[2])
    found, (sums, seen, credit) = Candidates(*scratch[3]), scratch[4]
    for number in range(len(folds.row)):
        fold, is_merged = unstack(folds, number), len(folds.change_start) > 0
        uses_base = _plan_subsets(fold, batch, rows, sums, seen, is_merged)
        for start in range(0, fold.n_queries, screen.n_strips * STRIP):
            for subset in range(0 if uses_base else 1, batch.n_lists):
                plan = rows.plan[subset]
                stop = min(start + screen.n_strips * STRIP, -(-plan.n_asked // STRIP) * STRIP)
                saving = _saving(plan) if subset and fold.power == 2 else 0
                rounds, copied = False, start
                if is_merged:
                    sum_changes(fold, batch, rows, screen, words, subset, start, stop, sums)
                for first in range(start, stop, STRIP):
                    if first == start or (rounds and credit[0] < 0):
                        rounds, copied = saving > 0 and credit[0] > 0, first
                        copy_words(fold, batch, rows, words, subset, first, stop, rounds)
                    sum_keys(fold, batch, rows, screen, words, subset, first, copied, rounds)
                    if is_merged:
                        mend_keys(fold, screen, subset, start, first, sums[2])
                    error, n_measured = rounding_error(plan) if rounds else 0.0, 0
                    end = min(first + STRIP, plan.n_asked) if subset else first
                    for query in range(first, end, LANES):
                        rank_nearest(screen, plan.n_known, query - first)
                        n_measured += vote_block(
                            fold, batch, rows, screen, voting, found, subset, before, query, error
                        )
                    cost = n_measured * _measuring(length(batch.start, subset))
                    gain = saving - cost if rounds else saving * _CREDIT_WHILE_RESTING
                    credit[0] += gain if gain < 0 or credit[0] < _MOST_CREDIT else 0

        for subset in range(1, batch.n_lists):
            votes = voting.votes[subset - 1, before[1] : before[1] + fold.n_queries]
            finish_votes(fold, rows, voting, subset, votes)
        before = before[0] + 1, before[1] + fold.n_queries


@part
def _plan_subsets(
    fold: Fold, batch: Batch, rows: Rows, sums: Any, seen: Any, is_merged: bool
) -> bool:
    """Fill in `rows`, and tell whether any subset builds on the base, which is subset 0.

    `sums` holds sums of squares: unsigned, signed, and the base's.
    """
    base_roundings, uses_base = 0, False
    for subset in range(batch.n_lists):
        plan = rows.plan[subset]
        begin_plan(fold, batch, rows, subset)
        if subset and len(rows.entry_raw):
            gather_sparse_rows(fold, batch, rows, subset)
        # Equal rows of a merged fold cannot stand for each other: they vote in different splits.
        if subset and not is_merged and expects_twins(fold, batch, subset):
            merge_twins(fold, batch, rows, subset, sums[0], seen)
            leave_out_twins(fold, batch, rows, subset)
        roundings = sum_squares(fold, batch, rows, subset, sums)
        if subset:
            uses_base |= plan.terms != subset
            roundings += base_roundings * (plan.terms != subset)
            bound_errors(fold, rows, subset, sums, roundings)
        else:
            base_roundings = roundings
            for position in range(len(fold.row)):
                sums[2, position] = sums[1, position]
    return uses_base


@part
def _saving(plan: Any) -> int:
    """Count the products of a strip that rounding would save."""
    is_in_range = 1e-9 < plan.reach < 1e9
    pays = MULTIPLIES_PAIRS and plan.n_dense >= _LEAST_ROUNDED_COLUMNS
    return plan.n_known * plan.n_dense if pays and is_in_range else 0


@part
def _measuring(n_columns: int) -> int:
    """Count the products that take as long as one float64 distance."""
    return 300 + 10 * n_columns
