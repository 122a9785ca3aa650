"""Screening in float32: a key, |t|^2 - 2 q.t, ranks the training rows t for each query q.

A block is one vector of queries, and a panel is a few blocks. Keys are stored by block, then
training row, then lane.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deapfs._core.compile import part
from deapfs._models.knn.batch import CHUNK, Batch
from deapfs._models.knn.layout import TILE, Fold, round_up
from deapfs._models.knn.simd import (
    LANES,
    add,
    if_less,
    lanes_at_most,
    load,
    load_splat,
    multiply_add,
    splat,
    store,
)

_PANEL_BYTES = 400_000
# Sorted places held in registers. What falls out of them goes through the next six, and so on.
_SLOTS = 6


class Screen(NamedTuple):
    """Scratch space for one panel."""

    n_blocks: int
    base: NDArray[np.float32]
    keys: NDArray[np.float32]
    tile_least: NDArray[np.float32]
    queries: NDArray[np.float32]
    zeros: NDArray[np.float32]
    spilled_key: NDArray[np.float32]
    spilled_row: NDArray[np.float32]
    nearest_key: NDArray[np.float32]
    nearest_row: NDArray[np.float32]
    column_at: NDArray[np.intp]
    tiles: NDArray[np.intp]
    hits: NDArray[np.intp]


def blank_screen(n_train: int, n_queries: int, k: int) -> Screen:
    n_train = round_up(n_train, TILE)
    block = n_train * LANES
    n_blocks = min(max(1, _PANEL_BYTES // (4 * block)), round_up(n_queries, LANES) // LANES)
    panel, slots = n_blocks * block, round_up(k + 1, _SLOTS) * LANES
    sizes = [
        panel,
        panel,
        panel // TILE + TILE * LANES,
        CHUNK * LANES,
        block,
        block,
        block,
        slots,
        slots,
    ]
    memory = np.zeros(sum(sizes) + LANES, np.float32)
    aligned = memory[-memory.ctypes.data // 4 % LANES :]
    vectors: list[Any] = np.split(aligned, np.cumsum(sizes))[:-1]
    indices: list[Any] = [
        np.empty(size, np.intp) for size in (CHUNK, n_train + TILE, n_train + TILE)
    ]
    return Screen(n_blocks, *vectors, *indices)


@part
def sum_keys(
    fold: Fold, batch: Batch, screen: Screen, subset: int, offset: Any, start: int, n_blocks: int
) -> None:
    """Fill in a subset's keys, or the base's sums, for the panel that begins at `start`."""
    n_dense, n_positions = fold.packed.shape
    block_size = fold.first_query * LANES
    target = screen.keys if subset else screen.base
    source, stride = (screen.base, block_size) if batch.from_base[subset] else (screen.zeros, 0)
    at, end = batch.change_start[subset], batch.change_start[subset + 1]
    dense_end = end
    while dense_end > at and batch.change[dense_end - 1] >= n_dense:
        dense_end -= 1

    if dense_end < end:
        for block in range(n_blocks):
            for cell in range(0, block_size, LANES):
                store(target, block * block_size + cell, load(source, block * stride + cell))
        _add_sparse_products(fold, batch, dense_end, end, target, start, n_blocks)
        source, stride = target, block_size

    while True:
        count = min(CHUNK, dense_end - at)
        is_last = at + count == dense_end
        for block in range(n_blocks):
            for i in range(count):
                screen.column_at[i] = batch.change[at + i] * n_positions
                queries = load(fold.packed, screen.column_at[i] + start + block * LANES)
                factor = splat(-2 * batch.sign[at + i])
                store(screen.queries, i * LANES, multiply_add(queries, factor, splat(0)))
            extra = offset if is_last else screen.zeros
            _add_dense_products(fold, screen, count, source, block * stride, extra, target, block)
        if is_last:
            return
        at += count
        source, stride = target, block_size


@part
def _add_sparse_products(
    fold: Fold, batch: Batch, first: int, end: int, target: Any, start: int, n_blocks: int
) -> None:
    position = fold.entry_position
    for at in range(first, end):
        column = batch.change[at] - len(fold.packed)
        first_entry = fold.column_start[column]
        for entry in range(fold.column_start[column + 1] - 1, first_entry - 1, -1):
            query = position[entry] - start
            if query < 0:
                break
            if query < n_blocks * LANES:
                cell = query // LANES * LANES * fold.first_query + query % LANES
                factor = np.float32(-2) * batch.sign[at] * fold.entry_scaled[entry]
                other = first_entry
                while position[other] < fold.n_train:
                    target[cell + position[other] * LANES] += factor * fold.entry_scaled[other]
                    other += 1


@part
def _add_dense_products(
    fold: Fold,
    screen: Screen,
    count: int,
    source: Any,
    source_at: int,
    extra: Any,
    target: Any,
    block: int,
) -> None:
    """Store source + products + extra, and each tile's least key. Most time is spent here."""
    packed, queries, column_at = fold.packed, screen.queries, screen.column_at
    for row in range(0, fold.first_query, TILE):
        s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0)
        for i in range(count):
            query, at = load(queries, i * LANES), column_at[i] + row
            s0 = multiply_add(query, load_splat(packed, at), s0)
            s1 = multiply_add(query, load_splat(packed, at + 1), s1)
            s2 = multiply_add(query, load_splat(packed, at + 2), s2)
            s3 = multiply_add(query, load_splat(packed, at + 3), s3)
            s4 = multiply_add(query, load_splat(packed, at + 4), s4)
            s5 = multiply_add(query, load_splat(packed, at + 5), s5)
            s6 = multiply_add(query, load_splat(packed, at + 6), s6)
            s7 = multiply_add(query, load_splat(packed, at + 7), s7)
        least, at = splat(np.inf), row
        first = block * fold.first_query
        for products in (s0, s1, s2, s3, s4, s5, s6, s7):
            key = add(add(products, load(source, source_at + at * LANES)), load_splat(extra, at))
            store(target, (first + at) * LANES, key)
            least = if_less(key, least, key, least)
            at += 1
        store(screen.tile_least, (first + row) // TILE * LANES, least)


@part
def rank_nearest(fold: Fold, screen: Screen, block: int) -> None:
    """Sort each query's least keys, with their rows, without a branch on the data."""
    n_tiles, n_slots = fold.first_query // TILE, len(screen.nearest_key) // LANES
    tiles_at, keys_at = block * n_tiles * LANES, block * fold.first_query * LANES

    # The tiles' minima give a bound that few rows pass, for an eighth of the work.
    source, source_at, bound = screen.tile_least, tiles_at, splat(0)
    for _ in range(0, n_slots, _SLOTS):
        k0 = k1 = k2 = k3 = k4 = bound = splat(3e38)
        for at in range(0, n_tiles * LANES, LANES):
            k0, key = _order(k0, load(source, source_at + at))
            k1, key = _order(k1, key)
            k2, key = _order(k2, key)
            k3, key = _order(k3, key)
            k4, key = _order(k4, key)
            bound, key = _order(bound, key)
            store(screen.spilled_key, at, key)
        source, source_at = screen.spilled_key, 0

    n_near_tiles = n_hits = 0
    for tile in range(0, n_tiles, TILE):
        at = tiles_at + tile * LANES
        n_near_tiles = _list_near(screen.tile_least, at, bound, tile, screen.tiles, n_near_tiles)
    for i in range(n_near_tiles):
        row = screen.tiles[i] * TILE
        if row < fold.first_query:
            n_hits = _list_near(screen.keys, keys_at + row * LANES, bound, row, screen.hits, n_hits)

    for first_slot in range(0, n_slots, _SLOTS):
        s0 = s1 = s2 = s3 = s4 = s5 = splat(np.inf), splat(0)
        for i in range(n_hits):
            if first_slot:
                entry = load(screen.spilled_key, i * LANES), load(screen.spilled_row, i * LANES)
            else:
                entry = load(screen.keys, keys_at + screen.hits[i] * LANES), splat(screen.hits[i])
            s0, entry = _order_with_rows(s0, entry)
            s1, entry = _order_with_rows(s1, entry)
            s2, entry = _order_with_rows(s2, entry)
            s3, entry = _order_with_rows(s3, entry)
            s4, entry = _order_with_rows(s4, entry)
            s5, entry = _order_with_rows(s5, entry)
            store(screen.spilled_key, i * LANES, entry[0])
            store(screen.spilled_row, i * LANES, entry[1])
        at = first_slot * LANES
        for key, row in (s0, s1, s2, s3, s4, s5):
            store(screen.nearest_key, at, key)
            store(screen.nearest_row, at, row)
            at += LANES


@part
def _list_near(keys: Any, at: int, bound: Any, first: int, found: Any, n_found: int) -> int:
    """Append the numbers of those of the next eight vectors that have a lane within the bound."""
    near = 0
    for step in range(TILE):  # All loads come first: they would wait for the stores' addresses.
        near |= (lanes_at_most(load(keys, at + step * LANES), bound) > 0) << step
    for step in range(TILE):
        found[np.uintp(n_found)] = first + step
        n_found += near >> step & 1
    return n_found


@part
def _order(a: Any, b: Any) -> tuple[Any, Any]:
    return if_less(b, a, b, a), if_less(b, a, a, b)


@part
def _order_with_rows(a: Any, b: Any) -> tuple[Any, Any]:
    least = if_less(b[0], a[0], b[0], a[0]), if_less(b[0], a[0], b[1], a[1])
    return least, (if_less(b[0], a[0], a[0], b[0]), if_less(b[0], a[0], a[1], b[1]))
