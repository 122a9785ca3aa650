"""From what a user passes to a task: data, model, scorer and splits, checked and seeded."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.metrics import check_scoring
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    check_cv,
)
from sklearn.utils import get_tags

from deapfs._core.seeding import seeded, seeded_splitter
from deapfs._core.table import column_name, read_table
from deapfs._core.target import (
    Target,
    as_given,
    code_target,
    columns_of,
    is_plain,
    read_target,
)
from deapfs._core.task import Task
from deapfs._core.types import Split


def checked_task(
    X: Any,
    y: Any,
    estimator: Any,
    scoring: Any,
    cv: Any,
    seed: int,
    groups: Any = None,
    fit_params: dict[str, Any] | None = None,
    score_params: dict[str, Any] | None = None,
) -> Task:
    """`X` is the result of `as_rows_and_columns`."""
    table, n_rows = read_table(X), X.shape[0]
    labels = None if y is None and not needs_target(estimator) else read_target(y, n_rows)
    if not hasattr(estimator, "fit") or isinstance(estimator, type):
        raise TypeError(f"estimator must be a scikit-learn estimator instance, not {estimator!r}.")
    if isinstance(scoring, list | tuple | set | dict):
        raise ValueError(
            "scoring must be one scorer or its name. To weigh several, list them in objectives."
        )
    check_scoring(estimator, scoring)
    if not accepts_missing(estimator) and (holed := np.isnan(table.values.sum(axis=0))).any():
        raise ValueError(
            f"X has a missing value (NaN) in column {column_name(X, holed.argmax())!r}, which "
            f"{type(estimator).__name__} does not accept. Put an imputer before it in a pipeline."
        )
    if n_rows < 2:
        raise ValueError("X has 1 sample; cross-validation needs more.")

    target = _checked_target(as_given(y, labels), labels, estimator)
    if isinstance(groups, str):
        raise TypeError(f"groups takes one value for each row, such as frame[{groups!r}].")
    if groups is not None and len(groups) != n_rows:
        raise ValueError(f"groups has {len(groups)} entries, but X has {n_rows} rows.")
    splitter = _splitter(cv, target, groups, seed)
    with warnings.catch_warnings():
        if isinstance(cv, Integral | None):
            warnings.filterwarnings("ignore", "The least populated class")
        grouping = {} if groups is None else {"groups": groups}
        splits = [_as_indices(split, n_rows) for split in splitter.split(X, labels, **grouping)]
    if not splits:
        raise ValueError("cv gave no splits. A generator is used up after one fit: pass a list.")
    shuffled = type(splitter) in (KFold, StratifiedKFold) and splitter.shuffle
    return Task(
        *(X, table, target, seeded(estimator, seed), scoring),
        *(splits, shuffled, fit_params or {}, score_params or {}, seed),
        None if groups is None else pd.factorize(np.ravel(groups))[0],
    )


def needs_target(estimator: Any) -> bool:
    """Tell whether it is certain that an estimator cannot be fitted without y."""
    if not isinstance(estimator, BaseEstimator):
        return estimator is None
    is_supervised = is_classifier(estimator) or is_regressor(estimator)
    return is_supervised or get_tags(estimator).target_tags.required


def accepts_missing(estimator: Any) -> bool:
    """Assume so, unless it is one of scikit-learn's simple estimators, whose tags are reliable."""
    if not (
        isinstance(estimator, BaseEstimator) and type(estimator).__module__.startswith("sklearn.")
    ):
        return True
    is_composite = any(hasattr(part, "fit") for part in estimator.get_params().values())
    return is_composite or get_tags(estimator).input_tags.allow_nan


def _checked_target(given: Any, labels: Any, estimator: Any) -> Target:
    if not is_plain(labels):
        return code_target(given, labels, as_classes=False)
    as_classes = is_classifier(estimator) or labels.dtype.kind not in "biuf"
    target = code_target(given, labels, as_classes)
    if not np.ptp(target.coded, axis=0).any():
        kind = "class" if as_classes else "value"
        raise ValueError(f"y has only one {kind}, {labels[:1].tolist()[0]!r}: nothing to predict.")
    if target.n_classes == len(labels) > 20:
        raise ValueError(
            "Every row of y is a class of its own, so no model can be right. Is it an ID, or "
            "a continuous target that needs a regressor?"
        )
    if as_classes and is_regressor(estimator):
        first = columns_of(labels)[:, 0].tolist()
        example = next((label for label in first if isinstance(label, str)), first[0])
        raise ValueError(f"y holds labels such as {example!r}, but the estimator is a regressor.")
    if as_classes and labels.dtype.kind == "f" and (labels % 1).any():
        raise ValueError(
            "y is continuous, but the estimator is a classifier. Use a regressor, or give the "
            "classes whole numbers or names."
        )
    return target


def _splitter(cv: Any, target: Target, groups: Any, seed: int) -> Any:
    if not isinstance(cv, Integral | None):
        return seeded_splitter(check_cv(cv), seed)
    n_splits = 5 if cv is None else int(cv)
    stratify = target.classes and target.is_single and np.bincount(target.coded).max() >= n_splits
    if groups is None:
        return (StratifiedKFold if stratify else KFold)(n_splits, shuffle=True, random_state=seed)
    if (n_groups := len(np.unique(groups))) < n_splits:
        raise ValueError(f"cv={n_splits} needs as many groups, but there are {n_groups}. Lower cv.")
    folds = StratifiedGroupKFold if stratify else GroupKFold
    return folds(n_splits, shuffle=True, random_state=seed)


def _as_indices(split: Any, n_rows: int) -> Split:
    if not all(np.size(part) for part in split):
        raise ValueError("cv gave a split with no training rows or no test rows. Use fewer folds.")
    try:
        train, test = (np.arange(n_rows)[np.asarray(part)] for part in split)
    except IndexError as error:
        raise ValueError(f"cv gave a split that does not fit {n_rows} rows: {error}.") from None
    return train, test
