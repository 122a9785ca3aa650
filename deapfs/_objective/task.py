"""A selection task: data, model, scorer and splits, checked and seeded."""

import copy
import math
import warnings
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import check_scoring
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    RandomizedSearchCV,
    StratifiedGroupKFold,
    StratifiedKFold,
    check_cv,
)
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from deapfs._core.fingerprint import digest
from deapfs._core.introspection import offered_keywords
from deapfs._core.seeding import seeded
from deapfs._core.table import (
    Table,
    column_name,
    is_continuous,
    read_table,
    read_target,
    without_missing,
)
from deapfs._core.types import Split
from deapfs._knn.estimators import KNNClassifier, KNNRegressor
from deapfs._loop.confinement import as_worker


@dataclass(frozen=True)
class Task:
    X: Any
    y: NDArray[Any]
    table: Table
    classes: NDArray[Any] | None
    target: NDArray[Any]
    """Class numbers, or the values of a continuous target."""
    estimator: Any
    scoring: Any
    splits: list[Split]
    shuffled: bool
    """Whether the splits are plain shuffled folds, with no groups or order to respect."""
    fit_params: dict[str, Any]
    score_params: dict[str, Any]
    seed: int

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    @property
    def guidance_splits(self) -> list[Split] | None:
        """The splits that weights and guides must respect; None lets any row see any other."""
        return None if self.shuffled else self.splits

    def fingerprint(self) -> dict[str, str]:
        return {
            "data": digest([self.X, np.flatnonzero(self.table.nominal)]),
            "labels": digest(self.y),
            "folds": digest(self.splits),
            "estimator": digest(self.estimator),
            "scoring": digest(self.scoring),
            "fit parameters": digest([self.fit_params, self.score_params]),
        }

    def constant_loss(self) -> float | None:
        """Return a constant predictor's score on its own rows if it is negative, as a loss is."""
        model = self.estimator[-1] if isinstance(self.estimator, Pipeline) else self.estimator
        is_tuner = isinstance(model, GridSearchCV | RandomizedSearchCV)
        scoring = model.scoring if self.scoring is None and is_tuner else self.scoring
        if scoring is None:
            return None
        usual = self._score_of(DummyClassifier() if self.n_classes else DummyRegressor(), scoring)
        # Scores such as R2 are 0 here but for rounding; a true loss that small has a tiny target.
        rounding = 1e-12 * min(1.0, float(np.var(self.target)))
        if not -math.inf < usual < -rounding:
            return None
        if self.n_classes:
            return usual
        # D2 of the absolute error is no loss, though only the median brings it to 0.
        median = self._score_of(DummyRegressor(strategy="median"), scoring)
        return None if median >= -rounding else usual

    def _score_of(self, constant: Any, scoring: Any) -> float:
        try:
            with warnings.catch_warnings(action="ignore"), as_worker():
                constant.fit(self.X, self.y)
                return float(check_scoring(constant, scoring)(constant, self.X, self.y))
        except Exception:  # The scorer needs more of a model than predictions.
            return math.nan

    def apply(self, alias: str, function: Any, columns: Any = slice(None)) -> Any:
        """Call ``function(X, y)`` on numbers, with the facts about the task that it declares."""
        offered = {
            "nominal": self.table.nominal[columns],
            "continuous": not self.n_classes,
            "splits": self.guidance_splits,
            "random_state": self.seed,
        }
        names = offered_keywords(alias, function, 2, offered)
        values = self.table.values[:, columns]
        values = values.copy() if "nominal" in names else without_missing(values)
        return function(values, self.target.copy(), **{name: offered[name] for name in names})


def make_task(
    X: Any, y: Any, estimator: Any, scoring: Any, cv: Any, seed: int, routed: dict[str, Any]
) -> Task:
    """`routed` has the keyword arguments for "fit", "score" and "split"."""
    table, labels = read_table(X), read_target(y, X.shape[0])
    if estimator is None:
        is_nominal = str(getattr(y, "dtype", "")) == "category"
        estimator = KNNRegressor() if is_continuous(labels) and not is_nominal else KNNClassifier()
        if is_classifier(estimator):
            warn_if_for_regression(scoring, "estimator=deapfs.KNNRegressor()")
    if not hasattr(estimator, "fit") or isinstance(estimator, type):
        raise TypeError(f"estimator must be a scikit-learn estimator instance, not {estimator!r}.")
    if isinstance(scoring, list | tuple | set | dict):
        raise ValueError("scoring must be one scorer or its name: a search maximises one number.")
    check_scoring(estimator, scoring)
    if not accepts_missing(estimator) and (holed := np.isnan(table.values.sum(axis=0))).any():
        raise ValueError(
            f"X has a missing value (NaN) in column {column_name(X, holed.argmax())!r}, which "
            f"{type(estimator).__name__} does not accept. Put an imputer before it in a pipeline."
        )
    if len(labels) < 2:
        raise ValueError("X has 1 sample; cross-validation needs more.")

    classes, target = _encode(labels, estimator)
    if classes is not None and labels.dtype.kind == "f" and (labels % 1).any():
        raise ValueError(
            "y is continuous, but the estimator is a classifier. Use a regressor, or give the "
            "classes whole numbers or names."
        )
    groups = routed["split"].get("groups")
    if isinstance(groups, str):
        raise TypeError(f"groups takes one value for each row, such as frame[{groups!r}].")
    if groups is not None and len(groups) != len(labels):
        raise ValueError(f"groups has {len(groups)} entries, but X has {len(labels)} rows.")
    splitter = _splitter(cv, target, classes is not None, groups, seed)
    with warnings.catch_warnings():
        if isinstance(cv, Integral | None):
            warnings.filterwarnings("ignore", "The least populated class")
        splits = [
            _as_indices(split, len(labels))
            for split in splitter.split(X, labels, **routed["split"])
        ]
    if not splits:
        raise ValueError("cv gave no splits. A generator is used up after one fit: pass a list.")
    shuffled = type(splitter) in (KFold, StratifiedKFold) and splitter.shuffle
    return Task(
        *(X, labels, table, classes, target, seeded(estimator, seed), scoring),
        *(splits, shuffled, routed["fit"], routed["score"], seed),
    )


def warn_if_for_regression(scoring: Any, remedy: str) -> None:
    """Point out a regression scorer on a target that was taken for classes."""
    endings = ("r2", "_variance", "_error", "_error_score", "_deviance")
    if isinstance(scoring, str) and scoring.endswith(endings):
        warnings.warn(
            f"The target has few values and was taken for classes, but {scoring} scores a "
            f"regression. For a regression, set {remedy}.",
            stacklevel=4,
        )


def accepts_missing(estimator: Any) -> bool:
    """Assume so, unless it is one of scikit-learn's simple estimators, whose tags are reliable."""
    if not (
        isinstance(estimator, BaseEstimator) and type(estimator).__module__.startswith("sklearn.")
    ):
        return True
    is_composite = any(hasattr(part, "fit") for part in estimator.get_params().values())
    return is_composite or get_tags(estimator).input_tags.allow_nan


def _encode(labels: NDArray[Any], estimator: Any) -> tuple[Any, NDArray[Any]]:
    if is_classifier(estimator) or labels.dtype.kind not in "biuf":
        classes, target = np.unique(labels, return_inverse=True)
        if len(classes) == 1:
            raise ValueError(f"y has only one class, {classes.tolist()[0]!r}: nothing to predict.")
        if len(classes) == len(labels) > 20:
            raise ValueError(
                "Every row of y is a class of its own, so no model can be right. Is it an ID, or "
                "a continuous target that needs a regressor?"
            )
        if is_regressor(estimator):
            raise ValueError(
                f"y holds labels such as {classes[0]!r}, but the estimator is a regressor."
            )
        return classes, target
    if np.ptp(labels.astype(float)) == 0:
        raise ValueError(f"y has only one value, {labels[0]}: nothing to predict.")
    return None, labels.astype(np.float64)


def _splitter(cv: Any, target: NDArray[Any], has_classes: bool, groups: Any, seed: int) -> Any:
    if not isinstance(cv, Integral | None):
        splitter = check_cv(cv)
        if getattr(splitter, "random_state", 0) is None:
            splitter = copy.copy(splitter)
            splitter.random_state = seed
        elif isinstance(getattr(splitter, "random_state", 0), np.random.RandomState):
            splitter = copy.deepcopy(splitter)
        return splitter
    n_splits = 5 if cv is None else int(cv)
    stratify = has_classes and np.bincount(target).max() >= n_splits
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
