"""One query's vote, from the float64 distances of its candidates."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deapfs._core.compile import part
from deapfs._families.neighbours.rules import TIED
from deapfs._scoring.predictions import VALUES_IN_DOUBT, WINNERS_IN_DOUBT

# Weights of 1 / distance agree with scikit-learn's only this far above its rounding error.
_RELIABLE_DISTANCE = 1e6


class Candidates(NamedTuple):
    """Scratch space for one query: the rows that may vote on it."""

    row: NDArray[np.intp]
    distance: NDArray[np.float64]
    least: NDArray[np.float64]
    tally: NDArray[np.float64]


class Voters(NamedTuple):
    """The training rows of one subset on one fold, as `Fold` and `Rows` describe them."""

    label: NDArray[np.intp]
    amount: NDArray[np.float64]
    copies: NDArray[np.int32]
    twin: NDArray[np.int32]


@part
def cast(voters: Voters, votes: Any, row: int, weight: float) -> None:
    for target in range(len(voters.label)):
        votes[voters.label[target, row]] += weight * voters.amount[target, row]


@part
def find_least(found: Candidates, copies: Any, n_found: int) -> None:
    """Sort the k least distances of the candidates and their copies."""
    least, k = found.least, len(found.least)
    for rank in range(k):
        least[rank] = np.inf
    for i in range(n_found):
        for _ in range(min(k, copies[found.row[i]])):
            distance = found.distance[i]
            for rank in range(k):
                least[rank], distance = min(least[rank], distance), max(least[rank], distance)


@part
def _first_rank(least: Any, distance: float) -> int:
    rank = 0
    while rank < len(least) and distance > least[rank] * TIED:
        rank += 1
    return rank


@part
def share_ties(
    found: Candidates, n_found: int, voters: Voters, votes: Any, rank_weight: Any, by_rank: bool
) -> float:
    """Share a weight equally among the rows that tie for it; return the nearest rows' share."""
    k, copies, twin = len(found.least), voters.copies, voters.twin
    weight, count = found.tally[0], found.tally[1]
    for rank in range(k):
        weight[rank] = count[rank] = 0
        weight[_first_rank(found.least, found.least[rank]) * by_rank] += rank_weight[rank]
    for i in range(n_found):
        rank = _first_rank(found.least, found.distance[i])
        if rank < k:
            count[rank * by_rank] += copies[found.row[i]]
    if rank_weight[0] == 0:  # The first rank is the query's own.
        count[0] = max(1, count[0] - 1)
    for i in range(n_found):
        rank, row = _first_rank(found.least, found.distance[i]), found.row[i]
        if rank < k:
            share = weight[rank * by_rank] / count[rank * by_rank]
            while row >= 0:
                cast(voters, votes, row, share)
                row = twin[row]
    return weight[0] / count[0]


@part
def take_exactly_k(
    found: Candidates, n_found: int, voters: Voters, votes: Any, tolerance: float, root: int
) -> int:
    """Vote on one target as scikit-learn would; return what its choice of ties could change.

    A row's weight is 1 over this `root` of its distance; or 1, if that is 0.
    """
    k, copies, twin = len(found.least), voters.copies, voters.twin
    kth, by_distance = found.least[k - 1], root > 0
    if by_distance and found.least[0] <= _RELIABLE_DISTANCE * tolerance:
        return WINNERS_IN_DOUBT
    sure, tied = found.tally[0], found.tally[1]
    for label in range(len(votes)):
        sure[label] = tied[label] = 0
    n_open, n_tied, first_tied, all_alike = k, 0, -1, True
    for i in range(n_found):
        n_open -= copies[found.row[i]] * (found.distance[i] < kth - tolerance)
    n_left, total = n_open, 0.0
    for i in range(n_found):
        row, distance = found.row[i], found.distance[i]
        weight = 1 / (np.sqrt(distance) if root == 2 else distance) if by_distance else 1.0
        while row >= 0 and distance <= kth + tolerance:
            label, is_tied = voters.label[0, row], distance >= kth - tolerance
            if is_tied:
                first_tied = row if first_tied < 0 else first_tied
                all_alike &= label == voters.label[0, first_tied]
                all_alike &= voters.amount[0, row] == voters.amount[0, first_tied]
                tied[label] += 1
                n_tied += 1
                n_left -= 1
            else:
                sure[label] += 1
            if not is_tied or n_left >= 0:
                votes[label] += weight * voters.amount[0, row]
                total += weight
            row = twin[row]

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
