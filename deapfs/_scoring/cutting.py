"""Cutting a model to a subset: whatever in it names or numbers columns follows them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from deapfs._scoring.column_parameters import KNOWN_NAMES, cut_parameters
from deapfs._scoring.columns import Input, KeptColumns

Parameters = dict[str, Any]


def cut_model(
    estimator: Any, fit_params: Mapping[str, Any], X: Any, columns: Any, y: Any = None
) -> tuple[Any, Parameters]:
    """Return the estimator and the keywords of its ``fit`` for some of the columns of `X`.

    `columns` is a mask or rising positions. Nothing is changed in place, and an estimator that
    refers to no column is returned itself, so clone the result before fitting it. `y` is needed
    only where a step refers to the output of a supervised transformer.
    """
    kept = np.arange(X.shape[1])[columns]
    if len(kept) == X.shape[1]:
        return estimator, dict(fit_params)
    return _cut(estimator, dict(fit_params), KeptColumns(lambda: Input(X, kept.tolist()), y))


def _has_parameters(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type | FrozenEstimator)


def _cut(model: Any, fit_params: Parameters, columns: KeptColumns) -> tuple[Any, Parameters]:
    own = model.get_params(deep=False) if _has_parameters(model) else {}
    if isinstance(fit_params.get("feature_name"), list):
        columns = columns.named(fit_params["feature_name"])
    if isinstance(model, Pipeline):
        changes, fit_params = _cut_steps(model, fit_params, columns)
    elif isinstance(model, ColumnTransformer):
        changes = _cut_branches(model, columns)
    else:
        changes, cut_fit_params = _cut_parts(model, own, fit_params, columns)
        lists = cut_parameters(model, own, columns)
        if _is_left_idle(model, own, lists, columns):
            return FunctionTransformer(feature_names_out="one-to-one"), {}
        changes |= lists | _cut_grids(own, changes, columns)
        fit_params = cut_fit_params or fit_params | cut_parameters(model, fit_params, columns)
    changes = {k: v for k, v in changes.items() if v is not own.get(k, getattr(model, k, None))}
    return clone(model).set_params(**changes) if changes else model, fit_params


def _is_left_idle(model: Any, own: Parameters, lists: Parameters, columns: KeptColumns) -> bool:
    """Tell whether a transformer has lost every column that it was to work on, among others.

    An empty list will not do for it: some refuse one, and some take it to mean all columns.
    """
    if not (lists and hasattr(model, "fit_transform")) or lists.keys() & KNOWN_NAMES:
        return False
    listed = [name for key in lists for name in columns.listed(own[key])]
    return not any(map(len, lists.values())) and columns.are_passed_on_by(model, listed)


def _cut_steps(
    pipeline: Pipeline, fit_params: Parameters, columns: KeptColumns
) -> tuple[Parameters, Parameters]:
    # Under metadata routing, keywords have no prefix, and some go through the transformers.
    transformed = getattr(pipeline, "transform_input", None) or ()
    raw = {name: fit_params[name] for name in transformed if name in fit_params}
    routed = {name: v for name, v in fit_params.items() if "__" not in name and name not in raw}
    result = fit_params | cut_parameters(pipeline, raw, columns)
    steps: list[tuple[str, Any]] = []
    for name, step in pipeline.steps:
        prefix, is_last = f"{name}__", len(steps) == len(pipeline.steps) - 1
        given = {k.removeprefix(prefix): v for k, v in fit_params.items() if k.startswith(prefix)}
        cut, keywords = _cut(step, given | (routed if is_last else {}), columns)
        result |= {prefix + key if key in given else key: value for key, value in keywords.items()}
        steps.append((name, cut))
        if hasattr(step, "transform"):
            columns = columns.after(step, cut)
    return {"steps": _unless_same(steps, pipeline.steps)}, result


def _cut_branches(transformer: ColumnTransformer, columns: KeptColumns) -> Parameters:
    branches = []
    for name, part, selection in transformer.transformers:
        # A function, such as make_column_selector, picks from whatever it is given.
        remaining = selection if callable(selection) else columns.follow(selection)
        if remaining:
            part = _cut(part, {}, columns.among(selection))[0]
        is_one = np.isscalar(selection) and remaining  # Its transformer takes a vector.
        branches.append((name, part, remaining[0] if is_one else remaining))
    others = columns.besides([selection for *_, selection in transformer.transformers])
    return {
        "transformers": _unless_same(branches, transformer.transformers),
        "remainder": _cut(transformer.remainder, {}, others)[0],
    }


def _cut_parts(
    model: Any, own: Parameters, fit_params: Parameters, columns: KeptColumns
) -> tuple[Parameters, Parameters]:
    """Cut the models inside a search, an ensemble or a wrapper, and the keywords that they get."""
    changes, passed_on = {}, []

    def cut(part: Any) -> Any:
        part, keywords = _cut(part, fit_params, columns)
        passed_on.append(keywords)
        return part

    # A stack's last model gets predictions, and a target's transformer gets y.
    apart = "transformer" if isinstance(model, TransformedTargetRegressor) else "final_estimator"
    for name, value in own.items():
        if _has_parameters(value) and name != apart:
            changes[name] = cut(value)
        elif name in ("estimators", "transformer_list") and _are_named(value):
            changes[name] = _unless_same([(label, cut(part)) for label, part in value], value)
    if own.get("passthrough") is True and _has_parameters(last := own.get(apart)):
        changes[apart] = _cut(last, {}, _stacked(model, changes, columns))[0]
    cut_keywords = {k: v for each in passed_on for k, v in each.items() if v is not fit_params[k]}
    return changes, cut_keywords and fit_params | cut_keywords


def _stacked(stack: Any, changes: Parameters, columns: KeptColumns) -> KeptColumns:
    """Return the columns of a stack's last model: predictions, and then those passed through."""
    quick = {"final_estimator": DummyClassifier() if is_classifier(stack) else DummyRegressor()}
    whole = clone(stack).set_params(**quick, cv=2)
    return columns.after(whole, clone(whole).set_params(**changes))


def _are_named(parts: Any) -> bool:
    return isinstance(parts, list | tuple) and all(isinstance(part, tuple) for part in parts)


def _cut_grids(own: Parameters, parts: Parameters, columns: KeptColumns) -> Parameters:
    changes = {}
    for name in own.keys() & {"param_grid", "param_distributions"} if "estimator" in parts else ():
        # A step that is left idle takes its parameters with it.
        gone = own["estimator"].get_params().keys() - parts["estimator"].get_params().keys()
        grids = [own[name]] if isinstance(own[name], Mapping) else own[name]
        cut = [_cut_grid(own["estimator"], grid, gone, columns) for grid in grids]
        if any(new is not old for new, old in zip(cut, grids, strict=True)):
            changes[name] = cut[0] if isinstance(own[name], Mapping) else cut
    return changes


def _cut_grid(model: Any, grid: Parameters, gone: set[str], columns: KeptColumns) -> Parameters:
    """Cut each candidate of a search in its place in the model."""
    if gone & grid.keys():
        grid = {key: values for key, values in grid.items() if key not in gone}
    lists = {key: values for key, values in grid.items() if not hasattr(values, "rvs")}
    parts = {key: values[0] for key, values in lists.items() if any(map(_has_parameters, values))}

    def cut(key: str, value: Any) -> Any:
        candidate = clone(model).set_params(**clone(parts | {key: value}, safe=False))
        return _cut(candidate, {}, columns)[0].get_params().get(key, [])

    known = KNOWN_NAMES | {"transformers"}
    keys = [
        key
        for key, values in lists.items()
        if key in parts
        or key.rpartition("__")[2] in known
        or any(isinstance(value, list | tuple) and columns.has(value) for value in values)
    ]
    return grid | {key: [cut(key, value) for value in lists[key]] for key in keys} if keys else grid


def _unless_same(new: list[Any], old: Any) -> Any:
    """Return the old list of tuples if the new one holds the same objects."""
    pairs = (pair for rows in zip(new, old, strict=True) for pair in zip(*rows, strict=True))
    return old if all(first is second for first, second in pairs) else new
