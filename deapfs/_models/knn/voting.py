"""Votes. Where screening leaves the neighbours in doubt, float64 distances settle them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deapfs._core.compile import part
from deapfs._models.knn.batch import Batch, Rows, exact_distance
from deapfs._models.knn.layout import TILE, Fold
from deapfs._models.knn.screen import Screen
from deapfs._models.knn.simd import LANES, add, lanes_at_most, load, multiply_add, splat
from deapfs._models.protocol import VALUES_IN_DOUBT, WINNERS_IN_DOUBT

TIED = 1 + 1e-9
"""Squared distances within this factor are equal."""

ALL_TIED, BY_RANK, EXACTLY_K, BY_DISTANCE = range(4)
"""Who votes: all rows as near as the k-th; the same, sharing weights that fall with rank; or
k rows as in scikit-learn, equally or by 1 / distance."""

# Weights of 1 / distance agree with scikit-learn's only this far above its rounding error.
_RELIABLE_DISTANCE = 1e6


class Voting(NamedTuple):
    """The rule of a vote, its results, and scratch space for one query."""

    rule: int
    is_continuous: bool
    rank_weight: NDArray[np.float64]
    tolerance: NDArray[np.float64]
    """For each subset, how far scikit-learn's squared distances may be from the true ones."""
    votes: NDArray[np.float64]
    doubt: NDArray[np.int8]
    own_share: NDArray[np.float64]
    """Leaving one out, the vote that a query got from itself, among equal rows."""
    candidate: NDArray[np.intp]
    distance: NDArray[np.float64]
    least: NDArray[np.float64]
    tally: NDArray[np.float64]


@part
def vote_block(
    fold: Fold,
    batch: Batch,
    rows: Rows,
    screen: Screen,
    voting: Voting,
    subset: int,
    block: int,
    start: int,
) -> None:
    k, out = len(voting.rank_weight), subset - 1
    is_equal_vote = voting.rule == ALL_TIED or voting.rule == EXACTLY_K
    is_continuous = voting.is_continuous
    n_lanes = min(LANES, fold.first_query + fold.n_queries - start)
    done = (
        0 if is_continuous else _vote_if_clear(fold, rows, screen, voting, subset, start, n_lanes)
    )
    for lane in range(n_lanes):
        if done >> lane & 1:
            continue
        position = start + lane
        query = position - fold.first_query
        if rows.twin[subset, position] >= 0:
            twin = rows.twin[subset, position] - fold.first_query
            for label in range(voting.votes.shape[2]):
                voting.votes[out, query, label] = voting.votes[out, twin, label]
            voting.own_share[out, query] = voting.own_share[out, twin]
            continue

        # No row whose key is above the limit can be as near as the k-th.
        margin = 2 * rows.slack[subset, position] + 2 * voting.tolerance[subset]
        limit, n_voters, n_found, in_order = -np.inf, 0, 0, True
        while n_voters < k:
            row = np.intp(screen.nearest_row[n_found * LANES + lane])
            key = screen.nearest_key[n_found * LANES + lane]
            in_order &= key > limit
            limit = max(limit, key + 2 * rows.slack[subset, row] + margin)
            n_voters += rows.copies[subset, row]
            voting.candidate[n_found] = row
            n_found += 1

        if screen.nearest_key[n_found * LANES + lane] <= limit:
            n_found = _find_candidates(fold, screen, voting, block, lane, limit)
        elif n_found == n_voters and (is_equal_vote or (in_order and voting.rule == BY_RANK)):
            for rank in range(k):
                voting.distance[rank] = voting.rank_weight[rank]
            if is_continuous:
                _sort_by_row(voting.candidate, voting.distance, n_found)
            for i in range(k):
                _cast(fold, voting.votes[out, query], voting.candidate[i], voting.distance[i])
            continue
        _sort_by_row(voting.candidate, voting.distance, n_found)
        for i in range(n_found):
            row = voting.candidate[i]
            voting.distance[i] = exact_distance(fold, batch, rows, subset, row, position)
        _settle(fold, rows, voting, subset, query, n_found)


@part
def _vote_if_clear(
    fold: Fold, rows: Rows, screen: Screen, voting: Voting, subset: int, start: int, n_lanes: int
) -> int:
    """Vote for the queries whose gaps exceed any row's slack, and return a bit for each."""
    k, keys = len(voting.rank_weight), screen.nearest_key
    widest = 2 * rows.most_slack[subset] + 2 * voting.tolerance[subset]
    if voting.rule == BY_DISTANCE or widest == np.inf:
        return 0
    margin = multiply_add(load(rows.slack[subset], start), splat(2), splat(widest))
    clear = (1 << n_lanes) - 1
    for rank in range(0 if voting.rule == BY_RANK else k - 1, k):
        reach = add(load(keys, rank * LANES), margin)
        clear &= ~lanes_at_most(load(keys, (rank + 1) * LANES), reach)

    label, votes = voting.candidate, voting.votes[subset - 1, start - fold.first_query :]
    for target in range(len(fold.label)):
        for slot in range(k * LANES):
            label[slot] = fold.label[target, np.uint32(screen.nearest_row[slot])]
        for rank in range(k):
            weight = voting.rank_weight[rank]
            for lane in range(n_lanes):
                votes[lane, np.uintp(label[rank * LANES + lane])] += weight * (clear >> lane & 1)
    return clear


@part
def _cast(fold: Fold, votes: Any, row: int, weight: float) -> None:
    for target in range(len(fold.label)):
        votes[fold.label[target, row]] += weight * fold.amount[target, row]


@part
def _sort_by_row(row: Any, value: Any, count: int) -> None:
    """Fix the order of a sum, so that its rounding does not depend on the rest of the batch."""
    for i in range(1, count):
        while i > 0 and row[i - 1] > row[i]:
            row[i - 1], row[i] = row[i], row[i - 1]
            value[i - 1], value[i] = value[i], value[i - 1]
            i -= 1


@part
def _find_candidates(
    fold: Fold, screen: Screen, voting: Voting, block: int, lane: int, limit: float
) -> int:
    n_found, first = 0, block * fold.first_query
    for tile in range(fold.first_query // TILE):
        if screen.tile_least[(first // TILE + tile) * LANES + lane] <= limit:
            for row in range(tile * TILE, (tile + 1) * TILE):
                voting.candidate[n_found] = row
                n_found += screen.keys[(first + row) * LANES + lane] <= limit
    return n_found


@part
def _settle(fold: Fold, rows: Rows, voting: Voting, subset: int, query: int, n_found: int) -> None:
    least, k = voting.least, len(voting.rank_weight)
    for rank in range(k):
        least[rank] = np.inf
    for i in range(n_found):
        for _ in range(min(k, rows.copies[subset, voting.candidate[i]])):
            distance = voting.distance[i]
            for rank in range(k):
                least[rank], distance = min(least[rank], distance), max(least[rank], distance)
    votes = voting.votes[subset - 1, query]
    if voting.rule < EXACTLY_K:
        voting.own_share[subset - 1, query] = _share_ties(
            fold, rows, voting, subset, votes, n_found
        )
    else:
        doubt = _take_exactly_k(fold, rows, voting, subset, votes, n_found)
        voting.doubt[subset - 1] = max(voting.doubt[subset - 1], doubt)


@part
def _first_rank(least: Any, distance: float) -> int:
    rank = 0
    while rank < len(least) and distance > least[rank] * TIED:
        rank += 1
    return rank


@part
def _share_ties(
    fold: Fold, rows: Rows, voting: Voting, subset: int, votes: Any, n_found: int
) -> float:
    """Share a weight equally among the rows that tie for it; return the nearest rows' share."""
    k, by_rank = len(voting.least), voting.rule == BY_RANK
    weight, count = voting.tally[0], voting.tally[1]
    for rank in range(k):
        weight[rank] = count[rank] = 0
        weight[_first_rank(voting.least, voting.least[rank]) * by_rank] += voting.rank_weight[rank]
    for i in range(n_found):
        rank = _first_rank(voting.least, voting.distance[i])
        if rank < k:
            count[rank * by_rank] += rows.copies[subset, voting.candidate[i]]
    if voting.rank_weight[0] == 0:  # The first rank is the query's own.
        count[0] = max(1, count[0] - 1)
    for i in range(n_found):
        rank, row = _first_rank(voting.least, voting.distance[i]), voting.candidate[i]
        if rank < k:
            share = weight[rank * by_rank] / count[rank * by_rank]
            while row >= 0:
                _cast(fold, votes, row, share)
                row = rows.twin[subset, row]
    return weight[0] / count[0]


@part
def _take_exactly_k(
    fold: Fold, rows: Rows, voting: Voting, subset: int, votes: Any, n_found: int
) -> int:
    """Vote on one target as scikit-learn would; return what its choice of ties could change."""
    k, tolerance = len(voting.least), voting.tolerance[subset]
    kth, by_distance = voting.least[k - 1], voting.rule == BY_DISTANCE
    if by_distance and voting.least[0] <= _RELIABLE_DISTANCE * tolerance:
        return WINNERS_IN_DOUBT
    sure, tied = voting.tally[0], voting.tally[1]
    for label in range(len(votes)):
        sure[label] = tied[label] = 0
    n_open, n_tied, first_tied, all_alike = k, 0, -1, True
    for i in range(n_found):
        n_open -= rows.copies[subset, voting.candidate[i]] * (voting.distance[i] < kth - tolerance)
    n_left, total = n_open, 0.0
    for i in range(n_found):
        row, distance = voting.candidate[i], voting.distance[i]
        weight = 1 / np.sqrt(distance) if by_distance else 1.0
        while row >= 0 and distance <= kth + tolerance:
            label, is_tied = fold.label[0, row], distance >= kth - tolerance
            if is_tied:
                first_tied = row if first_tied < 0 else first_tied
                all_alike &= label == fold.label[0, first_tied]
                all_alike &= fold.amount[0, row] == fold.amount[0, first_tied]
                tied[label] += 1
                n_tied += 1
                n_left -= 1
            else:
                sure[label] += 1
            if not is_tied or n_left >= 0:
                votes[label] += weight * fold.amount[0, row]
                total += weight
            row = rows.twin[subset, row]

    winner = 0
    for label in range(len(votes)):
        votes[label] /= total / k
        winner = label if votes[label] > votes[winner] else winner
    doubt = 0 if n_tied == n_open or (all_alike and not by_distance) else VALUES_IN_DOUBT
    if doubt and (by_distance or len(votes) == 1):
        return WINNERS_IN_DOUBT
    assured = sure[winner] + max(0, n_open - n_tied + tied[winner])
    for rival in range(len(votes)):
        if by_distance:
            could_win = votes[rival] > votes[winner] * (1 - 1 / _RELIABLE_DISTANCE)
        else:
            could_win = doubt > 0 and sure[rival] + min(n_open, tied[rival]) >= assured
        if could_win and rival != winner:
            return WINNERS_IN_DOUBT
    return doubt
