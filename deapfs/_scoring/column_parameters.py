"""The parameters of known libraries that refer to columns, and how each follows a subset."""

import json
import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np

from deapfs._core.table import take
from deapfs._scoring.columns import KeptColumns

Rule = Callable[[Any, KeptColumns], Any]
"""Returns a parameter's value for a subset; the same object if it does not refer to columns."""


def _is_sequence(value: Any) -> bool:
    return hasattr(value, "__iter__") and not isinstance(value, str | Mapping)


def _entries(text: str) -> list[str]:
    return re.findall(r"[^\s,()\[\]]+", text)


def _each(value: Any, columns: KeptColumns) -> Any:
    """One entry for each column, or entries by name."""
    if isinstance(value, Mapping):
        return {new: value[old] for old in value for new in columns.follow([old])} or None
    if not _is_sequence(value):
        return value
    entries = list(value)
    columns.check_count(len(entries))
    kept = [entries[old] for old in columns.kept]
    if isinstance(value, list | tuple):
        return tuple(kept) if isinstance(value, tuple) else kept
    return np.asarray(value)[columns.kept]


def _each_or_shared(value: Any, columns: KeptColumns) -> Any:
    return _each(value, columns) if _is_sequence(value) and len(value) > 1 else value


def _each_in_text(value: Any, columns: KeptColumns) -> Any:
    """LightGBM also takes "1,0,-1"."""
    if isinstance(value, str):
        return ",".join(_each(_entries(value), columns)) if value else value
    return _each(value, columns)


def _xgboost_signs(value: Any, columns: KeptColumns) -> Any:
    """XGBoost also takes "(1,0,-1)", and leaves the columns past the end free."""
    if isinstance(value, Mapping):
        return _each(value, columns)
    signs = list(map(int, _entries(value) if isinstance(value, str) else value))
    return _each((*signs, *[0] * (columns.count - len(signs))), columns)


def _last_axis(value: Any, columns: KeptColumns) -> Any:
    if not _is_sequence(value):
        return value
    columns.check_count(np.shape(value)[-1])
    return np.asarray(value)[..., columns.kept]


def _bounds(value: Any, columns: KeptColumns) -> Any:
    return _each_or_shared(value, columns) if np.ndim(value) == 2 else value


def _metric_weights(value: Any, columns: KeptColumns) -> Any:
    names = [name for name in ("w", "V") if np.ndim(value.get(name)) == 1]
    return value | {name: _each(value[name], columns) for name in names} if names else value


def _some(value: Any, columns: KeptColumns) -> Any:
    """Names, positions or a mask. LightGBM also takes "0,3" and "name:a,b"."""
    if isinstance(value, str) and value.startswith("name:"):
        names = columns.follow(value.removeprefix("name:").split(","))
        return f"name:{','.join(names)}" if names else ""
    if isinstance(value, str) and re.fullmatch(r"[\d, ]+", value):
        return ",".join(map(str, columns.follow(map(int, _entries(value)))))
    return columns.follow(value) if _is_sequence(value) or type(value) is int else value


def _groups(value: Any, columns: KeptColumns) -> list[list[Any]]:
    if isinstance(value, str):
        value = json.loads(value if re.match(r"\s*\[\s*\[", value) else f"[{value}]")
    return [remaining for group in value if (remaining := columns.follow(group))]


def _scikit_learn_groups(value: Any, columns: KeptColumns) -> Any:
    """Columns in no group form one of their own."""
    return _groups(value, columns) or None if _is_sequence(value) else value


def _xgboost_groups(value: Any, columns: KeptColumns) -> Any:
    """Columns in no group interact with no other, but only while there is some group."""
    if not len(value) or value == "[]":
        return value
    groups = _groups(value, columns)
    return groups if groups and not isinstance(value, str) else json.dumps(groups or [[0]])


def _lightgbm_groups(value: Any, columns: KeptColumns) -> Any:
    """Columns in no group are not used, but only while there is some group."""
    if not (groups := _groups(value, columns)) and len(value):
        raise ValueError("it lets the model use none of this subset's columns")
    return groups


def _data(value: Any, columns: KeptColumns) -> Any:
    """A table, a pair of a table and its target, or a list or tuple of either."""
    if len(getattr(value, "shape", ())) != 2:
        return type(value)(_data(each, columns) for each in value)
    columns.check_count(value.shape[1])
    return take(value, columns.kept, axis=1)


def _tables(value: Any, columns: KeptColumns) -> Any:
    is_nested_list = isinstance(value, list) and np.isscalar(value[0][0])
    return _data(np.asarray(value) if is_nested_list else value, columns)


def _pairs(value: Any, columns: KeptColumns) -> Any:
    if isinstance(value, tuple) and not isinstance(value[0], tuple):
        return (_tables(value[0], columns), *value[1:])
    return [_pairs(tuple(pair), columns) for pair in value]


def _in_a_file(value: Any, columns: KeptColumns) -> Any:
    if value:
        raise ValueError("the positions in its file cannot be renumbered")
    return value


def _all(rule: Rule, names: str) -> dict[str, Rule]:
    return dict.fromkeys(names.split(), rule)


_OF_ANY_MODEL = {
    **_all(_some, "categorical_features categorical_feature cat_features"),
    **_all(_each, "monotonic_cst feature_name feature_types feature_weights"),
    **_all(_tables, "X_val eval_X"),
    "eval_set": _pairs,
    "interaction_cst": _scikit_learn_groups,
    "monotone_constraints": _each_in_text,
}

# By the name of a class or of one of its bases, so that no library need be imported.
_OF_CLASS: dict[str, dict[str, Rule]] = {
    "LGBMModel": {
        **_all(_some, "cat_feature categorical_column cat_column"),
        **_all(_each_in_text, "mc monotone_constraint monotonic_cst max_bin_by_feature"),
        **_all(_each_in_text, "feature_contri feature_contrib fc fp feature_penalty"),
        **_all(_each_in_text, "cegb_penalty_feature_lazy cegb_penalty_feature_coupled"),
        **_all(_in_a_file, "forcedsplits_filename forced_splits_filename forced_splits_file"),
        **_all(_in_a_file, "forced_splits fs forcedbins_filename"),
        "interaction_constraints": _lightgbm_groups,
    },
    "XGBModel": {
        "monotone_constraints": _xgboost_signs,
        "interaction_constraints": _xgboost_groups,
    },
    "OneHotEncoder": _all(_each, "categories drop"),
    "OrdinalEncoder": {"categories": _each},
    "TargetEncoder": {"categories": _each},
    "KBinsDiscretizer": {"n_bins": _each},
    "SplineTransformer": {"knots": _last_axis},
    "IterativeImputer": _all(_each, "min_value max_value"),
    "CategoricalNB": {"min_categories": _each},
    "RBF": {"length_scale": _each_or_shared, "length_scale_bounds": _bounds},
    "NeighborsBase": {"metric_params": _metric_weights},
    "BaseSGD": {"coef_init": _last_axis},
    "KMeans": {"init": _last_axis},
    "MiniBatchKMeans": {"init": _last_axis},
    "GaussianMixture": {"means_init": _last_axis},
    "CoxPHSurvivalAnalysis": {"alpha": _each},
    "CoxnetSurvivalAnalysis": {"penalty_factor": _each},
}

NEVER_BY_ROW = frozenset(_OF_ANY_MODEL) - {"X_val", "eval_X"}
"""Fit parameters that may be as long as X is tall, but only by chance."""

KNOWN_NAMES = frozenset(_OF_ANY_MODEL).union(*_OF_CLASS.values())


@cache
def _rules(kind: Any) -> dict[str, Rule]:
    rules = dict(_OF_ANY_MODEL)
    for base in reversed(kind.__mro__):
        rules |= _OF_CLASS.get(base.__name__, {})
    return rules


def cut_parameters(
    model: Any, parameters: Mapping[str, Any], columns: KeptColumns
) -> dict[str, Any]:
    """Return the new values of those of a model's parameters that refer to columns."""
    rules, changes = _rules(model.__class__), {}
    for name, value in parameters.items():
        if name in rules and value is not None:
            try:
                cut = rules[name](value, columns)
            except ValueError as error:
                raise ValueError(
                    f"{name} of {type(model).__name__} cannot be cut to a subset: {error}."
                ) from error
            if cut is not value:
                changes[name] = cut
    return changes
