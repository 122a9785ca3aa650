"""Warn of columns that a search would exploit and a model could not use."""

import re
import warnings

import numpy as np
import pandas as pd

from deapfs.datasets import Dataset
from deapfs.datasets._table import quote, some

# With fewer rows, these patterns turn up by chance.
_MIN_ROWS = 20
_ID_NAME = re.compile(r"(^|[\s_.-])(?i:id|uuid)$|[a-z](Id|ID)$|^Unnamed: \d+$")


def screen(data: Dataset, task: str) -> None:
    y = data.y.to_numpy() if task == "regression" else pd.factorize(data.y)[0]
    if len(y) < _MIN_ROWS:
        return
    if task == "classification" and 2 * (y.max() + 1) > len(y):
        warnings.warn(
            f"the target {quote(str(data.y.name))} has {y.max() + 1} classes in {len(y)} rows; "
            "is --target right?",
            stacklevel=2,
        )
        return
    gives_away = _tracks if task == "regression" else _separates
    uncommon_rows = len(y) - data.y.value_counts().max()
    ids, leaks = [], []
    for position, (name, column) in enumerate(data.X.items()):
        if isinstance(column.dtype, pd.SparseDtype):
            # Rows left at zero could only share one value of the target.
            if column.array.npoints < uncommon_rows:
                continue
            column = column.sparse.to_dense()
        if _is_id(name, column, first=position == 0):
            ids.append(name)
        elif uncommon_rows and gives_away(column, y):
            leaks.append(name)
    for names, suspicion in ((ids, "may be an ID"), (leaks, "gives the target away")):
        if names:
            subject = "column" if len(names) == 1 else "each of the columns"
            warnings.warn(
                f"{subject} {some(names)} {suspicion}; --drop leaves a column out", stacklevel=2
            )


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
