"""Reading a pipeline: whether its transformers treat each column by itself, and their weights."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils.metadata_routing import get_routing_for_object

from deapfs._core.table import as_pandas, is_frame, take
from deapfs._core.task import Task
from deapfs._core.types import Vector
from deapfs._families.protocol import Unsupported

SHIFT_AND_SCALE: dict[type, Callable[[Any], tuple[Any, Any]]] = {
    StandardScaler: lambda s: (s.mean_ if s.with_mean else 0, 1 / s.scale_ if s.with_std else 1),
    MinMaxScaler: lambda s: (-s.min_ / s.scale_, s.scale_),
    MaxAbsScaler: lambda s: (0, 1 / s.scale_),
    RobustScaler: lambda s: (
        s.center_ if s.with_centering else 0,
        1 / s.scale_ if s.with_scaling else 1,
    ),
}


def flattened(estimator: Any, X: Any) -> Any:
    """Open nested pipelines, and a first ``ColumnTransformer`` that sends all columns one way."""
    if type(estimator) is not Pipeline or len(estimator.steps) == 1:
        return estimator
    (name, first), *others = estimator.steps[:-1]
    if type(first) is ColumnTransformer:
        first = _only_branch(first, X)
    return Pipeline([*_leaves([(name, first), *others]), estimator.steps[-1]])


def _leaves(steps: list[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    for name, step in steps:
        if type(step) is Pipeline:
            yield from ((f"{name}/{inner}", leaf) for inner, leaf in _leaves(step.steps))
        else:
            yield name, step


def _only_branch(router: Any, X: Any) -> Any:
    """Return the transformer that gets every column of every subset, or else the router."""
    busy = []
    for _, transformer, selector in router.transformers:
        # Another function could choose by a column's place, or by the other columns.
        if type(selector) is make_column_selector and isinstance(X, pd.DataFrame):
            count = len(selector(X))
        elif getattr(selector, "marks_each_column_alone", False):
            count = sum(selector(X))
        else:
            return router
        busy += [(transformer, count)] * bool(count)
    is_simple = len(busy) == 1 and busy[0][1] == X.shape[1] and not router.transformer_weights
    return busy[0][0] if is_simple else router


def is_by_column(step: Any) -> bool:
    if type(step) is SimpleImputer:
        is_plain = isinstance(step.strategy, str) and not step.add_indicator
        return is_plain and isinstance(step.missing_values, float) and np.isnan(step.missing_values)
    return type(step) in SHIFT_AND_SCALE and not getattr(step, "clip", False)


def kinds_of_columns(X: Any) -> list[Any]:
    if not is_frame(X):
        return [X.dtype] * X.shape[1]
    return list((X if isinstance(X, pd.DataFrame) else as_pandas(take(X, [0]))).dtypes)


def takes(steps: list[Any], kind: Any) -> bool:
    strategies = {step.strategy for step in steps if type(step) is SimpleImputer}
    allowed = (
        "f" if "constant" in strategies else "fiu" if "most_frequent" in strategies else "fiub"
    )
    return kind.kind in allowed and (kind.kind != "f" or kind.itemsize in (4, 8))


def try_on_noise(task: Task, n_columns: int) -> None:
    noise = np.random.default_rng(0).normal(size=(task.X.shape[0], n_columns))
    try:
        clone(task.estimator).fit(noise, task.target.given, **task.fit_params)
    except Exception:
        raise Unsupported("the estimator does not accept the target or its parameters") from None


def sample_weights(task: Task) -> list[Vector | None]:
    """Return the weights, or None, of each transformer and then of the model."""
    estimator, params = task.estimator, task.fit_params
    steps = estimator.steps if type(estimator) is Pipeline else [(None, estimator)]
    weights, unused = [], set(params)
    for name, step in (pair for pair in steps if pair[1] not in (None, "passthrough")):
        key = "sample_weight" if name is None else f"{name}__sample_weight"
        if name and get_config()["enable_metadata_routing"]:
            key = next(iter(get_routing_for_object(step).consumes("fit", params)), "")
        unused.discard(key)
        weights.append(None if params.get(key) is None else np.asarray(params[key], np.float64))
    given = [each for each in weights if each is not None]
    if unused or any(each.shape != task.X.shape[:1] or (each < 0).any() for each in given):
        raise Unsupported("there are fit parameters other than a weight for each row")
    return weights
