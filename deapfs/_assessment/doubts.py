"""The check of the rows: whatever lets a model score well on these folds, and not on new rows."""

import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, stats
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import scale

from deapfs._assessment.splits import go_forward
from deapfs._core.table import Table, with_indicators, without_missing
from deapfs._core.task import Task
from deapfs._core.types import Vector
from deapfs._scoring.rows import (
    FEWEST_ROWS,
    Rows,
    first_copies,
    fullest_columns,
    giveaways,
)
from deapfs.datasets._table import some

GIVES_AWAY = "gives the target away"
"""The default search warns in these words too, and once is enough."""

_ID_NAME = re.compile(r"(^|[\s_.-])(?i:id|uuid)$|[a-z](Id|ID)$|^Unnamed: \d+$")
_MOST_ROWS, _MOST_COLUMNS, _MOST_NEIGHBOURS = 500, 1000, 50
# benchmarks/alarms.py counts the alarms that these limits raise on real and made-up tables.
_MANY_COPIES, _MOSTLY_ONE_WAY, _NEARLY_ALL = 0.05, 0.6, 0.9
_RELATED, _ALIKE, _VERY_ALIKE = 0.8, 0.5, 0.2
_WIDEST_GAP, _CLEAR_GAIN, _CLEAR_SIGNAL = 5, 0.5, 5
_TOO_GOOD = "The scores are probably too good"


class Doubt(NamedTuple):
    text: str
    """The cause and the remedy."""
    spoils: bool
    """Whether the comparison with all features is lost."""


def check_rows(task: Task, names: list[str], copies: Rows | None) -> list[Doubt]:
    """Warn of each reason to doubt a score on the task's splits, and return them all."""
    if task.target.coded is None or task.X.shape[0] < FEWEST_ROWS:
        return []
    doubts = list(_doubts(_Pairs(task), names, copies))
    for doubt in doubts:
        warnings.warn(doubt.text, stacklevel=3)
    return doubts


class _Pairs:
    """Compares rows in pairs, given as two arrays of their numbers."""

    def __init__(self, task: Task) -> None:
        self.task, self.n_rows = task, task.X.shape[0]
        targets = task.target.coded.reshape(self.n_rows, -1)
        self.targets = targets if task.target.classes else stats.rankdata(targets, axis=0)
        self.shuffled = np.random.default_rng(0).permutation(self.n_rows)
        if task.target.classes:
            shares = (np.bincount(target) / self.n_rows for target in targets.T)
            self.by_chance = sum(1 - share @ share for share in shares)
        else:
            self.by_chance = 2 * self.targets.var(axis=0).sum()

    def unlike(self, rows: Rows, others: Rows) -> Vector:
        """How far their targets differ: 0 if they agree, and 1 on average for any two rows."""
        steps = self.targets[rows] - self.targets[others]
        return (steps != 0 if self.task.target.classes else steps**2).sum(axis=1) / self.by_chance

    def parted(self, rows: Rows, others: Rows) -> np.ndarray:
        """Whether some split tests on one and trains on the other."""
        found = np.zeros(len(rows), bool)
        for train, test in self.task.splits:
            side = np.zeros(self.n_rows, int)
            side[train], side[test] = 1, -1
            found |= side[rows] * side[others] < 0
        return found

    def along(self, column: Vector) -> tuple[Rows, Rows]:
        """Pair each row with the next in a column's order, in which ties are shuffled."""
        order = self.shuffled[np.argsort(column[self.shuffled], kind="stable")]
        return order[:-1], order[1:]


def _doubts(pairs: _Pairs, names: list[str], copies: Rows | None) -> Iterator[Doubt]:
    task, rows = pairs.task, np.arange(pairs.n_rows)
    # Folds that go forward do what a forecast will do, with whatever subjects and order there are.
    is_forecast = len(task.splits) > 1 and go_forward(task.splits)
    ids, is_explained = {} if is_forecast else dict(_ids(pairs, names)), is_forecast
    for column, values in ids.items():
        before, after = pairs.along(values)
        is_parted, unlike = pairs.parted(before, after), pairs.unlike(before, after)
        if (is_repeat := is_parted & (values[before] == values[after])).mean() > 1 - _NEARLY_ALL:
            yield Doubt(
                f"Column {names[column]!r} may name subjects whose rows lie on both sides of the "
                "folds, which would make the scores too good. If so, pass it as groups (--groups).",
                spoils := _are_related(unlike[is_repeat]),
            )
            is_explained |= spoils
        else:
            spoils = _are_related(unlike[is_parted])
            yield Doubt(
                f"Column {names[column]!r} may be an ID"
                f"{', and the target follows it as it would not in new rows' if spoils else ''}. "
                "If so, leave it out (--drop).",
                spoils,
            )
    if copies is not None and pairs.parted(rows, copies).mean() > _MANY_COPIES:
        yield Doubt(
            f"{_TOO_GOOD}: copies of the same rows lie on both sides of the folds. Remove the "
            "copies, or give them a common label and pass that as groups (--groups).",
            True,
        )
    elif not is_explained and _has_near_copies(pairs, ~np.isin(np.arange(len(names)), list(ids))):
        yield Doubt(
            f"{_TOO_GOOD}: near copies of the same rows lie on both sides of the folds. If they "
            "come from one subject, site or batch, pass its label as groups (--groups).",
            True,
        )
    elif not is_explained and _is_series(pairs):
        yield Doubt(
            f"{_TOO_GOOD}: the rows follow an order, and the folds test on the neighbours of rows "
            "that they train on. If it is time, give the selector cv=TimeSeriesSplit() (--time). "
            "If the rows come in batches, pass their labels as groups (--groups).",
            True,
        )
    if leaks := [column for column in giveaways(task) if column not in ids]:
        yield Doubt(
            f"{'Column' if len(leaks) == 1 else 'Each of the columns'} "
            f"{some(names[column] for column in leaks)} {GIVES_AWAY}. Unless it is known "
            "before the target is, leave it out (--drop).",
            False,
        )


def _are_related(unlike: Vector) -> bool:
    return len(unlike) > 1 and bool(unlike.mean() < min(_RELATED, 1 - 3 / np.sqrt(len(unlike))))


def _ids(pairs: _Pairs, names: list[str]) -> Iterator[tuple[int, Vector]]:
    """Yield the columns of labels or whole numbers that seem to name rows or subjects."""
    table, most_rows = pairs.task.table, _NEARLY_ALL * pairs.n_rows
    for column in np.flatnonzero((table.values != 0).sum(axis=0) >= most_rows):
        values = fullest_columns(table.values[:, [column]], 1).ravel()
        if (values % 1 > 0).any() or (n_distinct := len(pd.unique(values))) < FEWEST_ROWS:
            continue
        if n_distinct >= most_rows:
            follows_rows = abs(np.sign(np.diff(values)).mean()) > _MOSTLY_ONE_WAY
            is_id = table.nominal[column] or follows_rows or np.ptp(values) < 1.1 * n_distinct
        else:  # Each value has its own target, which says nothing of the next value's.
            before, after = pairs.along(values)
            unlike, is_same = pairs.unlike(before, after), values[before] == values[after]
            is_telling = (
                is_same.mean() > 1 / 3 and is_same.sum() * min(pairs.by_chance, 1) > FEWEST_ROWS
            )
            is_id = is_telling and (
                unlike[is_same].mean() < _VERY_ALIKE and unlike[~is_same].mean() > _ALIKE
            )
        if is_id or _ID_NAME.search(names[column]):
            yield int(column), values


def _has_near_copies(pairs: _Pairs, is_feature: np.ndarray) -> bool:
    """Find the widest gap among each row's neighbours.

    Near copies stand before a wide gap, and tell the target better than the row beyond it.
    """
    table, target = pairs.task.table, pairs.task.target
    distinct = pairs.shuffled[
        (first_copies(table.values) == np.arange(pairs.n_rows))[pairs.shuffled]
    ]
    if len(distinct) < FEWEST_ROWS or not is_feature.any():
        return False
    values = with_indicators(Table(table.values[:, is_feature], table.nominal[is_feature]))[0]
    with warnings.catch_warnings(action="ignore"):
        values = scale(values[distinct], with_mean=not sparse.issparse(values))
    finder = NearestNeighbors(
        n_neighbors=min(_MOST_NEIGHBOURS, len(distinct) // 4), algorithm="brute"
    )
    distances, places = finder.fit(values).kneighbors(values[:_MOST_ROWS])
    gaps, neighbours = distances[:, 2:] / (distances[:, 1:-1] + 1e-9), distinct[places]
    n_close = gaps.argmax(axis=1) + 2
    rows, widths = neighbours[:, 0], gaps.max(axis=1).clip(max=_WIDEST_GAP)
    nearest = pairs.unlike(rows, neighbours[:, 1])
    gains = pairs.unlike(rows, neighbours[np.arange(len(rows)), n_close]) - nearest
    gains *= pairs.parted(rows, neighbours[:, 1])
    if target.classes and target.is_single:  # A class may well stand apart as a whole.
        gains *= 2 * n_close <= np.bincount(target.coded[distinct])[target.coded[rows]]
    return bool(
        nearest @ (widths - 1) < _ALIKE * (widths - 1).sum()
        and np.mean(gains * widths) > _CLEAR_GAIN
        and gains.mean() > _CLEAR_SIGNAL * stats.sem(gains)
    )


def _is_series(pairs: _Pairs) -> bool:
    """Tell whether the target and some features change little from row to row.

    The features must change less than they would in a file that was only sorted by its target.
    """
    rows = np.flatnonzero(pairs.parted(np.arange(pairs.n_rows - 1), np.arange(1, pairs.n_rows)))
    if len(rows) < FEWEST_ROWS or pairs.unlike(rows, rows + 1).mean() > _ALIKE:
        return False
    values = without_missing(fullest_columns(pairs.task.table.values, _MOST_COLUMNS))
    ranks, (before, after) = stats.rankdata(values, axis=0), pairs.along(pairs.targets[:, 0])
    in_file = ((ranks[rows] - ranks[rows + 1]) ** 2).mean(axis=0)
    by_target = ((ranks[before] - ranks[after]) ** 2).mean(axis=0)
    return bool(np.count_nonzero(in_file < _VERY_ALIKE * by_target) >= min(2, values.shape[1]))
