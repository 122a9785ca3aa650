"""The outer folds."""

import copy
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, StratifiedKFold, TimeSeriesSplit

from deapfs._core.checks import check_whole
from deapfs._core.task import Task
from deapfs._core.types import Split
from deapfs._scoring.rows import Rows
from deapfs._studies.data import StudyData
from deapfs._studies.models import splitters_in

IN_ORDER = ("later", "blocks")

_FOLDS = 10
_MOST_TESTED_BY_NEIGHBOURS = 20_000


def outer_cv(cv: Any, selector: Any, data: StudyData) -> Any:
    """Settle a number of folds, or follow a splitter of the selector's that does not shuffle."""
    if not isinstance(cv, Integral | None):
        return cv
    n_folds = None if cv is None else check_whole("cv", cv, least=2)
    for splitter in splitters_in(selector):
        if hasattr(splitter, "split") and _is_to_follow(splitter, data):
            splitter = copy.copy(splitter)
            if n_folds and hasattr(splitter, "n_splits"):
                splitter.n_splits = n_folds
            return splitter
    n_units = len(np.unique(units_of(data)))
    if n_units < 2:
        raise ValueError("There are too few rows or groups to hold any out.")
    return min(n_folds or _FOLDS, n_units)


def _is_to_follow(splitter: Any, data: StudyData) -> bool:
    """Shuffled or grouped folds can stand in for the rest of scikit-learn's, and for no others."""
    if type(splitter) in (KFold, StratifiedKFold):
        return not splitter.shuffle and data.groups is None
    if type(splitter).__module__.startswith("sklearn."):
        return isinstance(splitter, TimeSeriesSplit)
    try:
        return bool(list(splitter.split(data.X, data.labels, data.groups)))
    except (ValueError, TypeError):
        return False  # It may be meant for other rows or another target, deep inside a model.


def go_forward(splits: list[Split]) -> bool:
    return all(train.max() < test.min() for train, test in splits)


def units_of(data: StudyData, copies: Rows | None = None) -> Rows:
    """Number the rows from 0, so that those which belong together share a number."""
    labels = copies if data.groups is None else data.groups
    return np.arange(data.X.shape[0]) if labels is None else pd.factorize(labels)[0]


def manner_of(splits: list[Split], data: StudyData) -> str:
    """Say what the folds hold out: "later" rows, "groups", "blocks" of rows, or any "rows"."""
    if go_forward(splits):
        return "later"
    if data.groups is not None:
        return "groups"
    are_blocks = all(1 < len(test) == np.ptp(test) + 1 for _, test in splits)
    return "blocks" if are_blocks else "rows"


def with_every_class_trained(task: Task, units: np.ndarray) -> list[Split]:
    """Keep in training the rows or groups that hold all there is of a class."""
    if not (task.target.classes and task.target.is_single):
        return task.splits
    classes, splits = task.target.coded, []
    for train, test in task.splits:
        is_needed = np.isin(units[test], units[~np.isin(classes, classes[train])])
        if not is_needed.all():
            splits.append((np.union1d(train, test[is_needed]), test[~is_needed]))
    if not splits:
        raise ValueError("Every class lies in one row or group, so none can be held out.")
    return splits


def affordable(task: Task) -> list[Split]:
    """Test only some of a tall table's rows if each must be compared with every training row."""
    share = _MOST_TESTED_BY_NEIGHBOURS / sum(len(test) for _, test in task.splits)
    if share >= 1 or not hasattr(task.view.model, "n_neighbors"):
        return task.splits
    rng = np.random.RandomState(task.seed)
    return [
        (train, np.sort(rng.choice(test, max(1, round(share * len(test))), replace=False)))
        for train, test in task.splits
    ]
