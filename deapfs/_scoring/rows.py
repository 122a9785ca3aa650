"""What makes a score too good: copies of a row, and a column that gives the target away."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse, special, stats

from deapfs._core.table import Table
from deapfs._core.target import columns_of
from deapfs._core.task import Task
from deapfs._scoring.sampling import sample_rows

Rows = NDArray[np.intp]

FEWEST_ROWS, MOST_ROWS = 20, 2000
"""Patterns turn up by chance in fewer rows than the first, and the second are enough to see one."""

_BY_CHANCE = 0.001
# Columns that depend on each other repeat more often than independent ones would.
_DEPENDENCE = 3
_BLOCK = 1000
# A few wrong labels do not hide a leak. An honest measurement may well explain 99% of a value.
_LEFT_OF_CLASSES, _LEFT_OF_VALUES = 0.05, 0.001


def copies_in(task: Task) -> Rows | None:
    return copy_groups(task.table, task.target.coded if task.target.classes else None)


def copy_groups(table: Table, classes: Any = None) -> Rows | None:
    """Return group labels that keep the copies of a row together: the number of the first one.

    It is None if no row repeats, or if chance explains the repeats, as in a small discrete table.
    `classes` are the labels of a single class target, which may explain why columns go together.
    """
    first = first_copies(table.values)
    n_repeated = np.count_nonzero(np.bincount(first)[first] > 1)
    if not n_repeated:
        return None
    kind = np.zeros_like(first) if np.ndim(classes) != 1 else pd.factorize(np.asarray(classes))[0]
    n_of_kind = np.bincount(kind)[kind]
    n_matches = n_of_kind - 1.0  # The other rows that each would equal, if columns were shuffled.
    for column in fullest_columns(table.values, _BLOCK).T:
        cell = pd.factorize(column, use_na_sentinel=False)[0] * len(kind) + kind
        cell = pd.factorize(cell)[0]
        n_matches *= np.bincount(cell)[cell] / n_of_kind
        expected = _DEPENDENCE * -np.expm1(-n_matches).sum()
        if stats.poisson.sf(n_repeated // 2 - 1, expected / 2) < _BY_CHANCE:
            return first
    return None


def first_copies(values: Any) -> Rows:
    """Return, for each row, the number of the first one with the same values."""
    if sparse.issparse(values):
        values = sparse.csr_array(values, copy=True)
        values.eliminate_zeros()
        parts = (np.split(part, values.indptr[1:-1]) for part in (values.indices, values.data))
        keys = (places.tobytes() + cells.tobytes() for places, cells in zip(*parts, strict=True))
    else:
        keys = ((row + 0.0).tobytes() for row in values)  # Adding makes one zero of 0 and -0.
    seen: dict[bytes, int] = {}
    return np.array([seen.setdefault(key, row) for row, key in enumerate(keys)])


def fullest_columns(values: Any, most: int) -> NDArray[np.float64]:
    """Return a dense table as it is, and of a sparse one the columns with the most values."""
    if not sparse.issparse(values):
        return values
    return values[:, np.argsort(-(values != 0).sum(axis=0), kind="stable")[:most]].toarray()


def giveaways(task: Task) -> list[int]:
    """Return the columns that alone tell a target, for all rows or very nearly.

    Sorted by such a column, the rows have much the same target as their neighbours.
    """
    if task.target.coded is None or task.X.shape[0] < FEWEST_ROWS:
        return []
    # Rows with the same value must not stay in the order of a file that is sorted by its target.
    rows = np.random.default_rng(0).permutation(sample_rows(task, MOST_ROWS))
    values, are_classes, found = task.table.values[rows], bool(task.target.classes), set()
    targets = columns_of(task.target.coded[rows])
    for target in targets:
        counts = np.unique(target, return_counts=True)[1]
        # The ways to order the targets, among which one column must not hit on a sorted one.
        orders = special.gammaln(len(rows) + 1) - special.gammaln(counts + 1).sum()
        orders -= special.gammaln(len(counts) + 1) if are_classes else 0
        if orders < np.log(len(targets) * values.shape[1] / _BY_CHANCE):
            continue
        target = target if are_classes else stats.rankdata(target)
        least = _unevenness(np.sort(target), are_classes)
        allowed = _LEFT_OF_CLASSES if are_classes else _LEFT_OF_VALUES
        limit = least + allowed * (_unevenness(target, are_classes) - least)
        for columns, block in _dense_blocks(values, (len(rows) - counts.max()) / 2):
            in_order = target[np.argsort(block, axis=0, kind="stable")]
            found.update(columns[_unevenness(in_order, are_classes) <= limit].tolist())
    return sorted(found)


def _unevenness(targets: Any, are_classes: bool) -> Any:
    steps = np.diff(targets, axis=0)
    return (steps != 0 if are_classes else steps**2).sum(axis=0)


def _dense_blocks(values: Any, least_filled: float) -> Iterator[tuple[Rows, NDArray[np.float64]]]:
    """Rows left at zero could only share one value of the target, so emptier columns are out."""
    filled = np.flatnonzero((values != 0).sum(axis=0) >= least_filled)
    for start in range(0, len(filled), _BLOCK):
        columns = filled[start : start + _BLOCK]
        block = values[:, columns]
        yield columns, block.toarray() if sparse.issparse(block) else block
