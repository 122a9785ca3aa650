"""Votes on columns of two values, where a distance is a count of differences.

For every four columns, a table holds each row's distance from each of the 16 patterns that a query
can have. A distance fits a byte, so one addition covers four columns of 32 rows or more. The votes
are those of the sweep under ALL_TIED, to the last bit.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deapfs._core.compile import entry_point, part
from deapfs._core.individual import sizes_of
from deapfs._core.types import Bits, Masks, Split, Vector
from deapfs._families.neighbours.layout import round_up
from deapfs._families.neighbours.simd import (
    LANES,
    add_bytes,
    bytes_at_most,
    count_ones,
    lesser_bytes,
    load,
    splat_byte,
    store,
    subtract_bytes,
)

_WIDTH, _FAR, _MOST_ROWS = 4 * LANES, 255, 20_000
_LEAST_MEAN_DISTANCE = 8
"""Nearer rows are often equal, and then the sweep is quicker, since it merges twins."""


class BitTable(NamedTuple):
    """The columns of a table that have two values, as bytes of 0 and 255."""

    ones: NDArray[np.uint8]
    floors: NDArray[np.uint8]
    """Splits by rows: what a distance starts from, which puts all but training rows far away."""
    queries: NDArray[np.intp]
    """The split, the row and the number of voters of each query."""
    other_columns: Bits
    chance_to_differ: Vector

    def suits(self, masks: Masks) -> bool:
        return bool(
            not np.count_nonzero(masks & self.other_columns)
            and sizes_of(masks).max() < _FAR
            and (masks * self.chance_to_differ).sum() >= _LEAST_MEAN_DISTANCE * len(masks)
        )

    def vote(self, masks: Masks, label: NDArray[np.intp], votes: Vector) -> None:
        _vote(self.ones, self.floors, self.queries, masks, label, votes)


def as_bit_table(values: Any, splits: Sequence[Split], k: int) -> BitTable | None:
    """Return None if no subset could suit it."""
    if not isinstance(values, np.ndarray) or len(values) > _MOST_ROWS:
        return None
    low, high = values.min(axis=0), values.max(axis=0)
    is_high = values == high
    has_two = (is_high | (values == low)).all(axis=0) & ((high == low) | (high > low + 1e-300))
    share = is_high.mean(axis=0)
    if (chance := 2 * share * (1 - share))[has_two].sum() < _LEAST_MEAN_DISTANCE:
        return None
    n_padded = round_up(len(values), 4 * _WIDTH)
    ones, queries = np.zeros((values.shape[1], n_padded), np.uint8), []
    ones[:, : len(values)][is_high.T] = 255
    floors = np.full((len(splits), n_padded), _FAR, np.uint8)
    for split, (train, test) in enumerate(splits):
        floors[split, train] = 0
        if np.count_nonzero(floors[split] == 0) < len(train):  # A row votes more than once.
            return None
        queries += [(split, row, min(k, len(train))) for row in test.tolist()]
    return BitTable(ones, floors, np.array(queries, np.intp), ~has_two, chance)


@entry_point
def _vote(ones: Any, floors: Any, queries: Any, masks: Any, label: Any, votes: Any) -> None:
    n_rows, counts = ones.shape[1], np.zeros(_FAR, np.intp)
    distances, found = np.empty(n_rows, np.uint8), np.empty(n_rows, np.uintp)
    for subset in range(len(masks)):
        columns = masks[subset].nonzero()[0]
        starts = np.empty((len(columns) + 3) // 4, np.intp)
        tables = np.zeros(len(starts) * 16 * n_rows + 64, np.uint8)
        tables = tables[-np.intp(tables.ctypes.data) % 64 :]  # It begins a cache line.
        patterns = np.zeros((len(starts), n_rows), np.uint8)
        _tabulate(ones, columns, tables, patterns)
        for query in range(len(queries)):
            split, row, k = queries[query, 0], queries[query, 1], queries[query, 2]
            for group in range(len(starts)):
                starts[group] = (16 * group + patterns[group, np.uintp(row)]) * n_rows
            bound = _measure(tables, starts, floors, split * n_rows, distances, k)
            n_found = n_near = _find_within(distances, bound, found, counts)
            while n_near - counts[bound] >= k:
                n_near, bound = n_near - counts[bound], bound - 1
            for i in range(n_found):
                counts[distances[found[i]]], share = 0, k / n_near * (distances[found[i]] <= bound)
                for target in range(len(label)):
                    votes[subset, query, np.uintp(label[target, found[i]])] += share
            for output in range(votes.shape[2]):
                votes[subset, query, output] /= k


@part
def _tabulate(ones: Any, columns: Any, tables: Any, patterns: Any) -> None:
    """Fill in the tables, which are groups by patterns by rows, and each row's own patterns."""
    n_rows = ones.shape[1]
    for i in range(len(columns)):
        group, bit = i // 4, 1 << i % 4
        for row in range(0, n_rows, _WIDTH):
            full = load(ones, columns[i] * n_rows + row)
            one, zero = lesser_bytes(full, splat_byte(1)), subtract_bytes(splat_byte(1), full)
            at = group * n_rows + row
            store(patterns, at, add_bytes(load(patterns, at), lesser_bytes(full, splat_byte(bit))))
            for pattern in range(16 * group, 16 * group + bit):
                so_far = load(tables, pattern * n_rows + row)
                store(tables, pattern * n_rows + row, add_bytes(so_far, one))
                store(tables, (pattern + bit) * n_rows + row, add_bytes(so_far, zero))


@part
def _measure(tables: Any, starts: Any, floors: Any, floor: int, distances: Any, k: int) -> int:
    """Fill in a query's distances, and return one that at least k of them do not exceed."""
    least = splat_byte(_FAR)
    for first in range(0, len(distances), 4 * _WIDTH):
        at = floor + first
        a, b = load(floors, at), load(floors, at + _WIDTH)
        c, d = load(floors, at + 2 * _WIDTH), load(floors, at + 3 * _WIDTH)
        for group in range(len(starts)):
            at = starts[group] + first
            a, b = add_bytes(a, load(tables, at)), add_bytes(b, load(tables, at + _WIDTH))
            c = add_bytes(c, load(tables, at + 2 * _WIDTH))
            d = add_bytes(d, load(tables, at + 3 * _WIDTH))
        at = first
        for total in (a, b, c, d):
            store(distances, at, total)
            least, at = lesser_bytes(least, total), at + _WIDTH
    bound = 0
    for step in (128, 64, 32, 16, 8, 4, 2, 1):
        bound += step * (count_ones(bytes_at_most(least, splat_byte(bound + step - 1))) < k)
    return min(bound, _FAR - 1)


@part
def _find_within(distances: Any, bound: int, found: Any, counts: Any) -> int:
    """List the rows within the bound, and count them by distance."""
    n_found, limit = 0, splat_byte(bound)
    for first in range(0, len(distances), 64):
        near = 0
        for at in range(0, 64, _WIDTH):
            near |= bytes_at_most(load(distances, first + at), limit) << at
        while near:
            less: Any = np.int64(np.uint64(near) - np.uint64(1))  # A signed one could overflow.
            row = np.uintp(first + count_ones(~near & less))
            found[n_found], n_found, near = row, n_found + 1, near & less
            counts[distances[row]] += 1
    return n_found
