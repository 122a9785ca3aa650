"""Warn of columns, or an order of rows, that a search would exploit and a model could not use."""

import re
import warnings

import numpy as np
import pandas as pd

from deapfs._cli.targets import target_columns
from deapfs.datasets import Dataset
from deapfs.datasets._table import quote, some

# With fewer rows, these patterns turn up by chance.
_MIN_ROWS = 20
_STRONG_AUTOCORRELATION = 0.6
_ID_NAME = re.compile(r"(^|[\s_.-])(?i:id|uuid)$|[a-z](Id|ID)$|^Unnamed: \d+$")


def screen(data: Dataset, task: str) -> None:
    if len(data.y) < _MIN_ROWS:
        return
    targets = []
    for name, target in target_columns(data).items():
        y = target.to_numpy() if task == "regression" else pd.factorize(target)[0]
        if task == "classification" and 2 * (y.max() + 1) > len(y):
            warnings.warn(
                f"the target {quote(name)} has {y.max() + 1} classes in {len(y)} rows; "
                "is --target right?",
                stacklevel=2,
            )
            return
        uncommon_rows = len(y) - target.value_counts().max()
        # Among many labels, some are so rare that a column matches one by chance.
        if uncommon_rows >= (1 if data.y.ndim == 1 else _MIN_ROWS):
            targets.append((y, uncommon_rows))
    gives_away = _tracks if task == "regression" else _separates
    ids, leaks = [], []
    for position, (name, column) in enumerate(data.X.items()):
        is_sparse = isinstance(column.dtype, pd.SparseDtype)
        n_stored = column.array.npoints if is_sparse else len(column)
        # Rows left at zero could only share one value of the target.
        within_reach = [y for y, uncommon_rows in targets if uncommon_rows <= n_stored]
        if is_sparse and not within_reach:
            continue
        column = column.sparse.to_dense() if is_sparse else column
        if _is_id(name, column, first=position == 0):
            ids.append(name)
        elif any(gives_away(column, y) for y in within_reach):
            leaks.append(name)
    for names, suspicion in ((ids, "may be an ID"), (leaks, "gives the target away")):
        if names:
            subject = "column" if len(names) == 1 else "each of the columns"
            warnings.warn(
                f"{subject} {some(names)} {suspicion}; --drop leaves a column out", stacklevel=2
            )


def warn_of_time_order(data: Dataset, task: str) -> None:
    """Shuffled folds let a model copy a row's target from its neighbours in time."""
    # Rows of one group may well be alike, and are kept together anyway.
    units = np.arange(len(data.y)) if data.groups is None else pd.factorize(data.groups)[0]
    pairs = np.flatnonzero(np.diff(units))
    if task != "regression" or len(pairs) < _MIN_ROWS:
        return
    for name, target in target_columns(data).items():
        if target.is_monotonic_increasing or target.is_monotonic_decreasing:
            continue  # The file was sorted by its target.
        ranks = target.rank().to_numpy() - (len(target) + 1) / 2
        correlation = np.mean(ranks[pairs] * ranks[pairs + 1]) / ranks.var()
        if correlation > _STRONG_AUTOCORRELATION:
            warnings.warn(
                f"the target {quote(name)} of {data.name} changes little from row to row "
                f"(autocorrelation {min(correlation, 1):.2f}). If the rows are in time order, "
                "shuffled folds overstate every score: name the column that orders them with "
                "--time",
                stacklevel=2,
            )
            return


def _is_id(name: str, column: pd.Series, first: bool) -> bool:
    distinct = column.nunique()
    if _ID_NAME.search(name) and distinct >= _MIN_ROWS:
        return True
    if distinct < 0.9 * len(column):
        return False
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if column.dtype.kind not in "iu":
        return False
    return first or int(column.max()) - int(column.min()) < 1.1 * len(column)


def _separates(column: pd.Series, classes: np.ndarray) -> bool:
    """Whether a few values, or one range for each class, tell the class of every row."""
    values, distinct = pd.factorize(column, sort=True, use_na_sentinel=False)
    class_of_value = np.empty(len(distinct), dtype=classes.dtype)
    class_of_value[values] = classes
    if (class_of_value[values] != classes).any():
        return False
    changes = np.count_nonzero(np.diff(class_of_value))
    return 5 * len(distinct) <= len(classes) or changes == classes.max()


def _tracks(column: pd.Series, y: np.ndarray) -> bool:
    """Whether the column puts the rows in the target's order, or in the reverse."""
    if isinstance(column.dtype, pd.CategoricalDtype) or column.hasnans or column.nunique() < 2:
        return False
    return abs(np.corrcoef(column.rank(), pd.Series(y).rank())[0, 1]) > 0.9999
