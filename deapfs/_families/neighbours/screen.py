"""Screening: a float32 key, |t|^2 - 2 q.t, ranks the training rows t for each query q.

A block is one vector of queries, a strip is two blocks, and a panel is a few strips. A strip's keys
are stored by training row, then query.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deapfs._core.compile import part
from deapfs._families.neighbours.layout import STRIP, TILE, aligned_zeros, round_up
from deapfs._families.neighbours.simd import (
    LANES,
    add,
    flag_at_most,
    flags_of_any_lane,
    if_less,
    load,
    load_splat,
    splat,
    store,
)

_PANEL_BYTES = 1_500_000
_LEAST_STRIPS = 2
# Sorted places held in registers. What falls out of them goes through the next six, and so on.
_SLOTS = 6

_BITS = np.arange(1 << TILE)[:, None] >> np.arange(LANES) & 1
_SET_BITS, _N_SET_BITS = np.argsort(-_BITS, kind="stable").astype(np.float32), _BITS.sum(axis=1)


class Screen(NamedTuple):
    """Scratch space for one panel."""

    n_strips: int
    keys: NDArray[np.float32]
    """One strip's keys, and then the base's sums for the whole panel."""
    tile_least: NDArray[np.float32]
    zeros: NDArray[np.float32]
    spilled_key: NDArray[np.float32]
    spilled_row: NDArray[np.float32]
    nearest_key: NDArray[np.float32]
    nearest_row: NDArray[np.float32]
    tiles: NDArray[np.float32]
    hits: NDArray[np.float32]
    change_sums: NDArray[np.float32]
    """In a merged fold, what changes of scale add to the keys, by query and then training row."""


def blank_screen(n_known: int, n_positions: int, k: int) -> Screen:
    strip = n_known * STRIP
    most_strips = max(_LEAST_STRIPS, _PANEL_BYTES // (4 * strip))
    n_strips = min(most_strips, (n_positions - n_known) // STRIP)
    slots = round_up(k + 1, _SLOTS) * LANES
    sizes = {
        "keys": (1 + n_strips) * strip,
        "change_sums": 2 * n_strips * strip,
        "tile_least": strip // TILE + TILE * STRIP,
        "zeros": max(n_known, TILE * STRIP),
        **dict.fromkeys(["spilled_key", "spilled_row"], n_known * LANES),
        **dict.fromkeys(["nearest_key", "nearest_row"], slots),
        **dict.fromkeys(["tiles", "hits"], n_known + LANES),
    }
    vectors: dict[str, Any] = {name: aligned_zeros(size) for name, size in sizes.items()}
    return Screen(n_strips, **vectors)


@part
def base_sums_at(screen: Screen, n_known: int, first_query: int) -> int:
    return (1 + first_query // STRIP % screen.n_strips) * n_known * STRIP


@part
def rank_nearest(screen: Screen, n_known: int, lanes: int) -> None:
    """Sort the least keys of a strip's block, with their rows, without a branch on the data."""
    n_tiles, n_slots = n_known // TILE, len(screen.nearest_key) // LANES

    # The tiles' minima give a bound that few rows pass, for an eighth of the work.
    source, bound = screen.tile_least, splat(0)
    for _ in range(0, n_slots, _SLOTS):
        k0 = k1 = k2 = k3 = k4 = bound = splat(3e38)
        for at in range(lanes, n_tiles * STRIP, STRIP):
            k0, key = _order(k0, load(source, at))
            k1, key = _order(k1, key)
            k2, key = _order(k2, key)
            k3, key = _order(k3, key)
            k4, key = _order(k4, key)
            bound, key = _order(bound, key)
            store(screen.spilled_key, at, key)
        source = screen.spilled_key

    n_near_tiles = n_hits = 0
    for tile in range(0, n_tiles, TILE):
        near = _near(screen.tile_least, tile * STRIP + lanes, bound)
        near &= (1 << min(TILE, n_tiles - tile)) - 1
        n_near_tiles = _append(near, tile, screen.tiles, n_near_tiles)
    for i in range(n_near_tiles):
        row = int(screen.tiles[i]) * TILE
        near = _near(screen.keys, row * STRIP + lanes, bound)
        n_hits = _append(near, row, screen.hits, n_hits)

    for first_slot in range(0, n_slots, _SLOTS):
        s0 = s1 = s2 = s3 = s4 = s5 = splat(np.inf), splat(0)
        for i in range(n_hits):
            if first_slot:
                entry = load(screen.spilled_key, i * LANES), load(screen.spilled_row, i * LANES)
            else:
                at = int(screen.hits[i]) * STRIP + lanes
                entry = load(screen.keys, at), load_splat(screen.hits, i)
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
def _near(keys: Any, at: int, bound: Any) -> Any:
    """Return a bit for each of the next eight vectors that has a lane within the bound."""
    flags = splat(0)
    for step in range(TILE):
        flags = flag_at_most(flags, load(keys, at + step * STRIP), bound, 1 << step)
    return np.intp(flags_of_any_lane(flags))


@part
def _append(bits: int, first: int, found: Any, n_found: int) -> int:
    """Append the numbers of the set bits, counted from `first`."""
    store(found, n_found, add(load(_SET_BITS, bits * LANES), splat(first)))
    return n_found + _N_SET_BITS[np.uintp(bits)]


@part
def _order(a: Any, b: Any) -> tuple[Any, Any]:
    return if_less(b, a, b, a), if_less(b, a, a, b)


@part
def _order_with_rows(a: Any, b: Any) -> tuple[Any, Any]:
    least = if_less(b[0], a[0], b[0], a[0]), if_less(b[0], a[0], b[1], a[1])
    return least, (if_less(b[0], a[0], a[0], b[0]), if_less(b[0], a[0], a[1], b[1]))
