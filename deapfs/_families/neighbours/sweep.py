"""The compiled sweep over some folds: plan each subset, then screen and vote, strip by strip."""

from collections.abc import Callable
from typing import Any

from deapfs._core.compile import entry_point, part, source_digest
from deapfs._families.neighbours.batch import Batch, length
from deapfs._families.neighbours.layout import STRIP, Fold, unstack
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
from deapfs._families.neighbours.voting import Voting, copy_votes_to_twins, vote_block

# Rounding to integers saves products, but leaves more distances to be measured again. It goes on
# while it has credit, which is counted in products of two vectors. No result depends on it.
_LEAST_ROUNDED_COLUMNS = 6
_MOST_CREDIT = 1e6
_CREDIT_WHILE_RESTING = 1 / 32


def _compile_kernel(sources: int) -> Callable[..., None]:
    def vote_folds(
        folds: Fold,
        batch: Batch,
        rows: Rows,
        screen: Screen,
        words: Words,
        voting: Voting,
        found: Candidates,
        sums: Any,
        seen: Any,
        credit: Any,
    ) -> int:
        for number in range(len(folds.row)):
            # Subset 0 is the base. `sums` holds squares: those removed, those added, the base's.
            fold, base_roundings, uses_base = unstack(folds, number), 0, False
            for subset in range(batch.n_lists):
                plan = rows.plan[subset]
                begin_plan(fold, batch, rows, subset)
                if subset and len(rows.entry_raw):
                    gather_sparse_rows(fold, batch, rows, subset)
                if subset and expects_twins(fold, batch, subset):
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

            for start in range(0, fold.n_queries, screen.n_strips * STRIP):
                for subset in range(0 if uses_base else 1, batch.n_lists):
                    plan, out = rows.plan[subset], (number, subset - 1)
                    stop = min(start + screen.n_strips * STRIP, -(-plan.n_asked // STRIP) * STRIP)
                    saving = _saving(plan) if subset else 0
                    rounds, copied = False, start
                    for first in range(start, stop, STRIP):
                        if first == start or (rounds and credit[0] < 0):
                            rounds, copied = saving > 0 and credit[0] > 0, first
                            copy_words(fold, batch, rows, words, subset, first, stop, rounds)
                        sum_keys(fold, batch, rows, screen, words, subset, first, copied, rounds)
                        error, n_measured = rounding_error(plan) if rounds else 0.0, 0
                        end = min(first + STRIP, plan.n_asked) if subset else first
                        for query in range(first, end, LANES):
                            rank_nearest(screen, plan.n_known, query - first)
                            n_measured += vote_block(
                                fold, batch, rows, screen, voting, found, out, query, error
                            )
                        cost = n_measured * _measuring(length(batch.start, subset))
                        gain = saving - cost if rounds else saving * _CREDIT_WHILE_RESTING
                        credit[0] += gain if gain < 0 or credit[0] < _MOST_CREDIT else 0

            for subset in range(1, batch.n_lists):
                if rows.plan[subset].has_twins:
                    results = voting.votes[number, subset - 1], voting.own_share[number, subset - 1]
                    copy_votes_to_twins(rows.twin[subset], fold.first_query, *results)
        return sources  # A closure's variables are part of numba's cache key.

    return entry_point(vote_folds, _nrt=False)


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


vote_folds = _compile_kernel(source_digest(__file__))
