"""Votes. Where screening leaves the neighbours in doubt, float64 distances settle them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deapfs._core.compile import part
from deapfs._families.neighbours.batch import Batch
from deapfs._families.neighbours.layout import STRIP, TILE, Fold
from deapfs._families.neighbours.rows import Rows, exact_distance
from deapfs._families.neighbours.rules import ALL_TIED, BY_DISTANCE, BY_RANK, EXACTLY_K
from deapfs._families.neighbours.screen import Screen
from deapfs._families.neighbours.settling import (
    Candidates,
    Voters,
    cast,
    find_least,
    share_ties,
    take_exactly_k,
)
from deapfs._families.neighbours.simd import LANES, add, lanes_at_most, load, multiply_add, splat

# A key whose error is below an eighth tells which multiple of a quarter the distance is.
_TELLS_QUARTERS = 0.11


class Voting(NamedTuple):
    """The rule of a vote, and its results, which are by subset."""

    rule: int
    is_continuous: bool
    rank_weight: NDArray[np.float64]
    votes: NDArray[np.float64]
    """Subsets by the test rows of all splits by outputs."""
    doubt: NDArray[np.int8]
    """Subsets by splits."""


@part
def vote_block(
    fold: Fold,
    batch: Batch,
    rows: Rows,
    screen: Screen,
    voting: Voting,
    found: Candidates,
    subset: int,
    before: tuple[int, int],
    first_query: int,
    error: float,
) -> int:
    """Vote for a block of queries; return how many distances were measured again.

    `before` counts the splits and the test rows of earlier folds. Keys may be off by `error`,
    besides their rows' slacks.
    """
    k, rule, doubts = len(voting.rank_weight), voting.rule, voting.doubt[subset - 1, before[0] :]
    plan, slack, tolerance = rows.plan[subset], rows.slack[subset], batch.tolerance[subset]
    voters = Voters(fold.label, fold.amount, rows.copies[subset], rows.twin[subset])
    keys, position_at = screen.nearest_key, rows.position[plan.seating]
    start, n_lanes = fold.first_query + first_query, min(LANES, plan.n_asked - first_query)
    is_equal_vote, leeway = rule in (ALL_TIED, EXACTLY_K), 2 * (error + tolerance)

    all_votes, clear, n_measured = voting.votes[subset - 1, before[1] :], 0, 0
    if not (voting.is_continuous or plan.has_twins or rule == BY_DISTANCE):
        # A query is clear if its gaps exceed what any row's slack could close.
        margins = multiply_add(load(slack, start), splat(2), splat(2 * plan.most_slack + leeway))
        clear = (1 << n_lanes) - 1
        for at in range(0 if rule == BY_RANK else (k - 1) * LANES, k * LANES, LANES):
            clear &= ~lanes_at_most(load(keys, at + LANES), add(load(keys, at), margins))
        block = all_votes[first_query : first_query + n_lanes]
        _vote_where(clear, screen.nearest_row, fold.label, voting.rank_weight, block)

    for lane in range(0 if (clear + 1) >> n_lanes else n_lanes):
        position = np.intp(position_at[start + lane])
        if clear >> lane & 1 or voters.twin[position] >= 0:
            continue

        # No row whose key is above the limit can be as near as the k-th.
        query, margin = position - fold.first_query, 2 * slack[position] + leeway
        limit, kth_key, n_voters, n_found, in_order = -np.inf, np.float32(0), 0, 0, True
        while n_voters < k:
            place = np.intp(screen.nearest_row[n_found * LANES + lane])
            kth_key, row = keys[n_found * LANES + lane], np.intp(position_at[place])
            in_order &= kth_key > limit
            limit = max(limit, kth_key + 2 * slack[row] + margin)
            n_voters += voters.copies[row]
            found.row[n_found] = place
            n_found += 1

        cell, votes = first_query % STRIP + lane, all_votes[query]
        is_plain = n_found == n_voters and (is_equal_vote or (in_order and rule == BY_RANK))
        if keys[n_found * LANES + lane] <= limit:
            n_tiles, is_plain = plan.n_known // TILE, False
            n_found = _find_within(limit, screen.keys, screen.tile_least, n_tiles, cell, found.row)
        for rank in range(k):
            found.distance[rank] = voting.rank_weight[rank]
        if voting.is_continuous or not is_plain:
            _sort_by_row(found.row, found.distance, n_found)
        if is_plain:
            for i in range(k):
                cast(voters, votes, np.intp(position_at[found.row[i]]), found.distance[i])
            continue

        for i in range(n_found):
            key, row = screen.keys[found.row[i] * STRIP + cell], np.intp(position_at[found.row[i]])
            width = margin + 2 * slack[row]
            if is_equal_vote and key + width < kth_key:
                distance = 0.0  # It votes whatever its distance is.
            elif plan.is_in_quarters and width < _TELLS_QUARTERS:
                distance = np.rint(4 * (np.float64(key) + rows.offset[subset, position])) / 4
            else:
                distance = exact_distance(fold, batch, rows, subset, row, position)
                n_measured += 1
            found.row[i], found.distance[i] = row, distance
        find_least(found, voters.copies, n_found)
        if rule < EXACTLY_K:
            share = share_ties(found, n_found, voters, votes, voting.rank_weight, rule == BY_RANK)
            rows.own_share[subset, query] = share
        else:
            root, split = fold.power * (rule == BY_DISTANCE), fold.split[position]
            doubt = take_exactly_k(found, n_found, voters, votes, tolerance, root)
            doubts[split] = max(doubts[split], doubt)
    return n_measured


@part
def finish_votes(fold: Fold, rows: Rows, voting: Voting, subset: int, votes: Any) -> None:
    """Give twins their votes, take back any query's vote for itself, and turn votes into shares."""
    own_share, n_outputs = rows.own_share[subset], votes.shape[1]
    for query in range(len(votes) * rows.plan[subset].has_twins):
        earlier = rows.twin[subset, fold.first_query + query] - fold.first_query
        if earlier >= 0:
            own_share[query] = own_share[earlier]
            for output in range(n_outputs):
                votes[query, output] = votes[earlier, output]
    voters = Voters(fold.label, fold.amount, rows.copies[subset], rows.twin[subset])
    for query in range(len(votes) * (voting.rank_weight[0] == 0)):
        cast(voters, votes[query], query, -own_share[query])
        own_share[query] = 0
    total = voting.rank_weight.sum()
    for query in range(len(votes)):
        if voting.rule == BY_DISTANCE and n_outputs > 1:
            # Dividing by their own sum makes a unanimous vote exactly 1, as it is in scikit-learn.
            total = max(1e-300, votes[query].sum())
        for output in range(n_outputs):
            votes[query, output] /= total


@part
def _vote_where(clear: int, nearest_row: Any, label: Any, rank_weight: Any, votes: Any) -> None:
    """Let the k nearest vote on the queries whose bits are set, without a branch on the data."""
    for target in range(len(label)):
        for rank in range(len(rank_weight)):
            weight, at = rank_weight[rank], rank * LANES
            for lane in range(len(votes)):
                output = label[target, np.uint32(nearest_row[np.uintp(at + lane)])]
                votes[lane, np.uintp(output)] += weight if clear >> lane & 1 else 0.0


@part
def _sort_by_row(row: Any, value: Any, count: int) -> None:
    """Fix the order of a sum, so that its rounding does not depend on the rest of the batch."""
    for i in range(1, count):
        while i > 0 and row[i - 1] > row[i]:
            row[i - 1], row[i] = row[i], row[i - 1]
            value[i - 1], value[i] = value[i], value[i - 1]
            i -= 1


@part
def _find_within(
    limit: float, keys: Any, tile_least: Any, n_tiles: int, cell: int, found: Any
) -> int:
    n_found = 0
    for tile in range(n_tiles):
        if tile_least[np.uintp(tile * STRIP + cell)] <= limit:
            for place in range(tile * TILE, (tile + 1) * TILE):
                found[np.uintp(n_found)] = place
                n_found += keys[np.uintp(place * STRIP + cell)] <= limit
    return n_found
