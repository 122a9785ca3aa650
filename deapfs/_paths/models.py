"""What can be told of a user's model without fitting it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import Pipeline
from sklearn.svm import LinearSVC, LinearSVR

from deapfs._core.table import Table, is_frame, take
from deapfs._core.types import Bits
from deapfs._families.protocol import split_pipeline

STANDARDISERS = (preprocessing.StandardScaler, preprocessing.RobustScaler)
RANGE_SCALERS = (preprocessing.MinMaxScaler, preprocessing.MaxAbsScaler)
_SCALERS = (*STANDARDISERS, *RANGE_SCALERS)
COLUMN_BY_COLUMN = (*_SCALERS, SimpleImputer)

_DWARFING_VARIANCE = 25
_WRAPPERS = (
    *(GridSearchCV, RandomizedSearchCV),
    *(OneVsRestClassifier, MultiOutputClassifier, MultiOutputRegressor),
)
_LINEAR = (LinearDiscriminantAnalysis, LinearSVC, LinearSVR, PLSRegression)


def parts_of(estimator: Any) -> tuple[list[Any], Any]:
    """Return all the transformers before a model, and the model inside any wrappers."""
    steps, model = _steps_of(estimator)
    return [leaf for step in steps for leaf in _leaves(step)], model


def _steps_of(estimator: Any) -> tuple[list[Any], Any]:
    steps, model = split_pipeline(estimator)
    inner = model.estimator if isinstance(model, _WRAPPERS) else getattr(model, "regressor", None)
    if inner is None and type(model) is not Pipeline:
        return steps, model
    more, model = _steps_of(model if inner is None else inner)
    return steps + more, model


def one_hot_columns(estimator: Any, X: Any) -> Bits:
    """Tell which columns a model takes as categories, even though they may hold numbers."""
    encoded, n_columns = np.zeros(X.shape[1], bool), X.shape[1]
    step = next(filter(_encodes, _steps_of(estimator)[0]), None)
    while isinstance(step, Pipeline):
        step = next(filter(_encodes, (part for _, part in step.steps)))
    if not isinstance(step, ColumnTransformer):
        return encoded | (step is not None)
    positions = pd.DataFrame([range(n_columns)], columns=list(X.columns) if is_frame(X) else None)
    is_left = ~encoded
    for _, part, selection in step.transformers:
        selection = selection(X) if callable(selection) else selection
        columns = np.ravel(take(positions, selection, axis=1)).astype(int)
        encoded[columns] |= _encodes(part)
        is_left[columns] = False
    return encoded | (is_left & _encodes(step.remainder))


def _encodes(step: Any) -> bool:
    return any(isinstance(leaf, preprocessing.OneHotEncoder) for leaf in _leaves(step))


def _leaves(step: Any) -> Iterator[Any]:
    if isinstance(step, Pipeline | ColumnTransformer):
        branches = step.steps if isinstance(step, Pipeline) else step.transformers
        for part in [*(branch[1] for branch in branches), getattr(step, "remainder", None)]:
            yield from _leaves(part)
    elif not isinstance(step, str | None):
        yield step


def is_linear(estimator: Any) -> bool:
    """Tell whether a model is linear in the numeric columns and the nominal values."""
    transformers, model = parts_of(estimator)
    is_in_family = any(
        kind.__module__.startswith("sklearn.linear_model") for kind in type(model).__mro__
    )
    is_linear_model = is_in_family or isinstance(model, _LINEAR) or kernel_of(model) == "linear"
    keep_linear = (*COLUMN_BY_COLUMN, preprocessing.OneHotEncoder)
    return is_linear_model and all(isinstance(step, keep_linear) for step in transformers)


def sees_equal_scales(estimator: Any, table: Table) -> bool:
    """Tell whether no column dwarfs the others by the time that they reach the model."""
    if any(isinstance(step, _SCALERS) for step in parts_of(estimator)[0]):
        return True
    variances = preprocessing.StandardScaler(with_mean=False).fit(table.values).var_
    return bool(np.nanmax(variances) <= _DWARFING_VARIANCE * np.nanmedian(variances))


def kernel_of(model: Any) -> Any:
    return getattr(model, "kernel", None)


def own_penalty(model: Any) -> float:
    """Return roughly the ridge penalty that a linear model puts on its coefficients."""
    if isinstance(model, Ridge | RidgeClassifier):
        return float(min(model.alpha) if hasattr(model.alpha, "__len__") else model.alpha)
    return 1 / model.C if hasattr(model, "C") and getattr(model, "penalty", "") is not None else 0
