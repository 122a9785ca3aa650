"""Benjamini and Hochberg's rule on F tests of single columns. See docs/reference/assess.md."""

from typing import Any

import numpy as np
from scipy import linalg, sparse, stats
from sklearn.utils import gen_batches

from deapfs._core.table import commonest_values, without_missing
from deapfs._core.target import columns_of
from deapfs._core.task import Task
from deapfs._core.types import Vector
from deapfs._scoring.rows import Rows

_FAR_OUT = 3  # Tukey's outer fences, in interquartile ranges.
_SHUFFLES, _PRODUCTS, _CELLS = (100, 1000), 2e9, 10**6
_TAIL = 0.05


def q_values(task: Task, units: Rows, are_copies: bool, is_series: bool) -> Vector:
    """Return each column's q-value. The rows of a unit are a group, or else copies."""
    if task.target.coded is None:
        return np.full(task.X.shape[1], np.nan)
    rows = np.unique(units, return_index=True)[1] if are_copies else np.arange(len(units))
    table, units, values = task.table, units[rows], task.table.values[rows]
    numbers = without_missing(values[:, ~table.nominal])
    blocks = [numbers if sparse.issparse(numbers) else _fenced(numbers)]
    blocks += [commonest_values(values[:, [column]]) for column in np.flatnonzero(table.nominal)]
    tests = []
    for coded in columns_of(task.target.coded[rows])[..., None]:
        target = coded == np.unique(coded) if task.target.classes else _fenced(coded)
        tests.append(_between(blocks, target - target.mean(axis=0), units, is_series))
        tests.append(None if is_series else _p_values(blocks, target, units))
    p_values = np.ones(len(table.nominal))
    if made := [test for test in tests if test is not None]:  # Simes's rule joins a column's tests.
        joined = stats.false_discovery_control(made, axis=0).min(axis=0)
        p_values[np.argsort(table.nominal, kind="stable")] = joined
    return np.atleast_1d(stats.false_discovery_control(p_values))


def _between(blocks: list[Any], target: np.ndarray, units: Rows, is_series: bool) -> Vector | None:
    """Test on the means of the units, which are single rows if there are no groups."""
    means = _averaging(units)
    target = means @ target
    # The means of small groups vary more. Sizes within a factor of two are given one variance.
    alike = np.unique(np.log2(np.bincount(units)).astype(int), return_inverse=True)[1]
    if (spread := np.sqrt(_averaging(alike) @ (target**2).sum(axis=1))).min() > 1e-8 * spread.max():
        target /= spread[alike, None]
    if is_series and target[:-1].any():  # Only what the row before does not foretell is evidence.
        kept = (target[1:] * target[:-1]).sum() / (target[:-1] ** 2).sum()
        means, target = means[1:] - kept * means[:-1], target[1:] - kept * target[:-1]
    return _p_values([means @ block for block in blocks], target, np.zeros(len(target), int))


def _fenced(values: np.ndarray) -> np.ndarray:
    """Centre the columns, and draw in the wild values that would decide a test alone."""
    low, middle, high = np.percentile(values, [25, 50, 75], axis=0)
    reach = np.where(high > low, _FAR_OUT * (high - low), np.inf)
    return np.asarray(values.clip(low - reach, high + reach) - middle)


def _averaging(strata: np.ndarray) -> Any:
    return sparse.csr_array((1 / np.bincount(strata)[strata], (strata, np.arange(len(strata)))))


def _p_values(blocks: list[Any], targets: np.ndarray, strata: np.ndarray) -> Vector | None:
    """Test within strata each column of the first block, and each further block as a whole."""
    means, sizes = _averaging(strata), np.bincount(strata)

    def basis(block: np.ndarray) -> np.ndarray:
        axes, lengths, _ = linalg.svd(block - (means @ block)[strata], full_matrices=False)
        return np.asarray(axes[:, lengths > 1e-8 * linalg.norm(block.astype(float))])

    numbers, freedom = blocks[0], len(strata) - len(sizes)
    if freedom < 2 or not (targets := basis(targets)).shape[1]:
        return None
    bases = [basis(block) for block in blocks[1:]]
    squares = (numbers**2).sum(axis=0)
    spread = squares - sizes @ (means @ numbers) ** 2
    spread = np.where(spread > 1e-9 * squares, spread, np.inf)
    # Pillai's trace, as a share of its most. With one column or one target, this is the F test.
    widths = np.array([1] * len(spread) + [max(1, each.shape[1]) for each in bases])
    most, cells = np.minimum(widths, targets.shape[1]), widths * targets.shape[1]
    shape = np.array([cells, np.maximum(most * freedom - cells, 1e-9)]) / 2

    def explained(orders: np.ndarray) -> np.ndarray:
        placed = targets[orders.T].reshape(len(targets), -1)
        parts = [(numbers.T @ placed) ** 2 / spread[:, None]]
        parts += [((each.T @ placed) ** 2).sum(axis=0, keepdims=True) for each in bases]
        return np.vstack(parts).reshape(len(most), len(orders), -1).sum(axis=2) / most[:, None]

    p_values = stats.beta.sf(explained(np.arange(len(strata))[None])[:, 0], *shape)
    # The F test assumes normal values. Shuffled targets show where it finds too much.
    n_shuffles = int(np.clip(_PRODUCTS / targets.size / (len(most) + 500), *_SHUFFLES))
    rng, places = np.random.default_rng(0), strata.argsort(kind="stable").argsort()
    limits, by_chance = stats.beta.isf(_TAIL, *shape), []
    for batch in gen_batches(n_shuffles, max(1, _CELLS // (sum(numbers.shape) * targets.shape[1]))):
        draws = rng.random((batch.stop - batch.start, len(strata)))
        shares = explained((strata + draws).argsort()[:, places])
        high = np.nonzero(shares > limits[:, None])
        by_chance.append(stats.beta.sf(shares[high], *shape[:, high[0]]))
    n_tries = n_shuffles * len(most)
    n_lower = np.searchsorted(np.sort(np.concatenate(by_chance)), p_values * (1 + 1e-6), "right")
    is_refuted = n_lower > n_tries * p_values + 3 * np.sqrt(n_tries * p_values)
    return np.where(most * freedom > cells, np.where(is_refuted, n_lower / n_tries, p_values), 1)
