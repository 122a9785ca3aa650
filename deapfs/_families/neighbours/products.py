"""The products that make the keys. Most of the kernel's time is spent here.

A subset's dense columns are first copied into words, in the order in which they are multiplied. A
word is one float32, or two columns rounded to 16-bit integers, which multiply twice as fast.

As (q - t)^2 is q^2 + t^2 - 2 q t, so |q - t| is q + t - 2 min(q, t). Manhattan distances therefore
take the same course, with the lesser of two values as their product, and a value as its square.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deapfs._core.compile import part
from deapfs._families.neighbours.batch import Batch, length
from deapfs._families.neighbours.layout import STRIP, TILE, Fold, aligned_zeros
from deapfs._families.neighbours.rows import CHUNK, Rows
from deapfs._families.neighbours.screen import Screen, base_sums_at
from deapfs._families.neighbours.simd import (
    LANES,
    add,
    from_integers,
    lesser,
    load,
    load_splat,
    multiply,
    multiply_add,
    multiply_add_pairs,
    round_into_pairs,
    splat,
    store,
)

# No rounded row is much longer than this, so a value fits 16 bits and any sum of products 32.
_LONGEST_ROUNDED = 32_000
_HALF = TILE // 2


class Words(NamedTuple):
    """Scratch space for one subset's columns."""

    dense: NDArray[np.float32]
    """By vector of rows, then word, then lane: the training rows, then one panel's queries."""
    gathered: NDArray[np.float32]
    """Two columns without their twins."""
    next_entry: NDArray[np.intp]
    """For each sparse column, its first query that is yet to be multiplied."""


def blank_words(n_copied: int, n_positions: int, n_dense: int, n_columns: int) -> Words:
    gathered = np.zeros((2, n_positions), np.float32)
    return Words(aligned_zeros(n_copied * n_dense), gathered, np.zeros(n_columns, np.intp))


@part
def rounding_factor(plan: Any) -> Any:
    return np.float32(_LONGEST_ROUNDED / plan.reach)


@part
def rounding_error(plan: Any) -> Any:
    """Bound a key's error from rounding its words, by the Cauchy-Schwarz inequality."""
    moved = 0.51 * np.sqrt(plan.n_dense) * plan.reach / _LONGEST_ROUNDED
    return 2 * moved * (2 * plan.reach + moved)


@part
def copy_words(
    fold: Fold,
    batch: Batch,
    rows: Rows,
    words: Words,
    subset: int,
    start: int,
    stop: int,
    rounds: bool,
) -> None:
    """Copy the dense columns of the training rows, and of the queries from `start` to `stop`."""
    plan, n_positions = rows.plan[subset], len(fold.row)
    first, n_words = batch.start[plan.terms], (plan.n_dense + rounds) >> rounds
    factor = rounding_factor(plan) if rounds else np.float32(1)
    spans = (0, plan.n_known), (fold.first_query + start, fold.first_query + stop)
    for word in range(n_words):
        has_second = rounds and 2 * word + 1 < plan.n_dense
        a_listed = first + (word << rounds)
        a, b = batch.column[a_listed], batch.column[a_listed + has_second]
        source, a_at, b_at = fold.packed, a * n_positions, b * n_positions
        if plan.seating:
            for low, high in spans:
                for place in range(low, high):
                    position = np.uint32(rows.position[subset, place])
                    words.gathered[0, place] = fold.packed[a, position]
                    words.gathered[1, place] = fold.packed[b, position]
            source, a_at, b_at = words.gathered, 0, n_positions
        at, a_factor, b_factor = word * LANES, splat(factor), splat(factor * has_second)
        for low, high in spans:
            for place in range(low, high, LANES):
                value = multiply(load(source, a_at + place), a_factor)
                if rounds:
                    value = round_into_pairs(value, multiply(load(source, b_at + place), b_factor))
                store(words.dense, at, value)
                at += n_words * LANES
            if fold.power == 2:
                a_factor = multiply(a_factor, splat(batch.sign[a_listed]))
                b_factor = multiply(b_factor, splat(batch.sign[a_listed + has_second]))

    for i in range(plan.n_dense, length(batch.start, plan.terms)):
        words.next_entry[i] = fold.column_start[batch.column[first + i] - len(fold.packed)]


@part
def sum_keys(
    fold: Fold,
    batch: Batch,
    rows: Rows,
    screen: Screen,
    words: Words,
    subset: int,
    first_query: int,
    first_copied: int,
    rounds: bool,
) -> None:
    """Fill in a subset's keys, or the base's sums, for the strip that begins at `first_query`."""
    plan, keys = rows.plan[subset], screen.keys
    base_at = base_sums_at(screen, fold.first_query, first_query)
    target_at = 0 if subset else base_at
    source, source_at, stride = keys, base_at, STRIP
    if plan.terms == subset:
        source, source_at, stride = screen.zeros, 0, 0

    if plan.n_dense < length(batch.start, plan.terms):
        for row in range(0, plan.n_known, TILE):
            for cell in range(0, TILE * STRIP, LANES):
                value = load(source, source_at + row * stride + cell)
                store(keys, target_at + row * STRIP + cell, value)
        _add_sparse_products(fold, batch, rows, words, subset, first_query, keys[target_at:])
        source, source_at, stride = keys, target_at, STRIP

    n_words = (plan.n_dense + rounds) >> rounds
    factor = splat(-2 / np.float64(rounding_factor(plan)) ** 2 if rounds else -2)
    queries_at = (plan.n_known + first_query - first_copied) * n_words
    for done in range(0, max(1, n_words), CHUNK):
        signs = batch.sign[batch.start[plan.terms] + done :][: min(CHUNK, n_words - done)]
        extra = rows.offset[subset] if subset and done + len(signs) == n_words else screen.zeros
        for tile in range(0, plan.n_known, TILE):
            left = right = splat(np.inf)
            for row in range(tile, tile + TILE, _HALF):
                known_at = (row & -LANES) * n_words + done * LANES + (row & LANES - 1)
                where = words.dense, known_at, queries_at + done * LANES, n_words * LANES, signs
                if rounds:
                    sums = _sum_pairs(*where)
                else:
                    sums = _sum_floats(*where) if fold.power == 2 else _sum_lesser(*where)
                at, to = source_at + row * stride, target_at + row * STRIP
                for on_left, on_right in sums:
                    offset = load_splat(extra, row)
                    key = add(multiply_add(on_left, factor, load(source, at)), offset)
                    other = add(multiply_add(on_right, factor, load(source, at + LANES)), offset)
                    store(keys, to, key)
                    store(keys, to + LANES, other)
                    left, right = lesser(left, key), lesser(right, other)
                    at, to, row = at + STRIP, to + STRIP, row + 1
            store(screen.tile_least, tile * (STRIP // TILE), left)
            store(screen.tile_least, tile * (STRIP // TILE) + LANES, right)
        source, source_at, stride = keys, target_at, STRIP


def _summing(accumulate: Any, finish: Any) -> Any:
    @part
    def sum_products(words: Any, known_at: int, left_at: int, apart: int, signs: Any) -> Any:
        """Multiply four training rows by two blocks of queries, in registers."""
        l0 = l1 = l2 = l3 = r0 = r1 = r2 = r3 = splat(0)
        for word in range(len(signs)):
            i, sign = word * LANES, load_splat(signs, word)
            left, right = load(words, left_at + i), load(words, left_at + apart + i)
            known = load_splat(words, known_at + i)
            l0, r0 = accumulate(left, known, sign, l0), accumulate(right, known, sign, r0)
            known = load_splat(words, known_at + i + 1)
            l1, r1 = accumulate(left, known, sign, l1), accumulate(right, known, sign, r1)
            known = load_splat(words, known_at + i + 2)
            l2, r2 = accumulate(left, known, sign, l2), accumulate(right, known, sign, r2)
            known = load_splat(words, known_at + i + 3)
            l3, r3 = accumulate(left, known, sign, l3), accumulate(right, known, sign, r3)
        return finish(l0, r0), finish(l1, r1), finish(l2, r2), finish(l3, r3)

    return sum_products


_as_they_are = part(lambda left, right: (left, right))
_as_floats = part(lambda left, right: (from_integers(left), from_integers(right)))
# A true product's sign is already in the queries' words.
_sum_floats = _summing(part(lambda q, t, _, total: multiply_add(q, t, total)), _as_they_are)
_sum_pairs = _summing(part(lambda q, t, _, total: multiply_add_pairs(q, t, total)), _as_floats)
_sum_lesser = _summing(
    part(lambda q, t, sign, total: multiply_add(lesser(q, t), sign, total)), _as_they_are
)


@part
def _overlap(a: Any, b: Any) -> Any:
    """The Manhattan product of sparse values, whose squares are their absolute values."""
    return max(np.float32(0), max(min(a, b), -max(a, b)))


@part
def _add_sparse_products(
    fold: Fold, batch: Batch, rows: Rows, words: Words, subset: int, first_query: int, keys: Any
) -> None:
    plan, position = rows.plan[subset], fold.entry_position
    place, first_place = rows.place[plan.seating], fold.first_query + first_query
    last_place = fold.first_query + min(first_query + STRIP, plan.n_asked) - 1
    last = rows.position[plan.seating, last_place]
    for i in range(plan.n_dense, length(batch.start, plan.terms)):
        at = batch.start[plan.terms] + i
        column = batch.column[at]
        first_entry = fold.column_start[column - len(fold.packed)]
        entry, end = words.next_entry[i], fold.column_start[column - len(fold.packed) + 1]
        while entry < end and position[entry] <= last:
            lane = place[position[entry]] - first_place
            if lane >= 0 and position[entry] >= fold.first_query:
                factor, own = np.float32(-2) * batch.sign[at], fold.entry_scaled[entry]
                other = np.uintp(first_entry)
                while position[other] < fold.n_train:
                    row = place[np.uintp(position[other])]
                    if row >= 0:
                        value = fold.entry_scaled[other]
                        product = own * value if fold.power == 2 else _overlap(own, value)
                        keys[np.uintp(row * STRIP + lane)] += factor * product
                    other += np.uintp(1)
            entry += 1
        words.next_entry[i] = entry
