"""The parameters that refer to columns, and how each follows a subset."""

import json
import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from deapfs._core.table import take
from deapfs._scoring.columns import KeptColumns

Rule = Callable[[Any, KeptColumns], Any]
"""Returns a parameter's value for a subset; the same object if it does not refer to columns."""

_ONE_COLUMN = re.compile(r"(^|_)(col|column|variable|feature)s?(_to_drop|_names?)?$")
_OTHER_KEYS = re.compile(r"param|args|class_weight|scoring")


def _is_sequence(value: Any) -> bool:
    return hasattr(value, "__iter__") and not isinstance(value, str | Mapping)


def _entries(text: str) -> list[str]:
    return re.findall(r"[^\s,()\[\]]+", text)


def _like(old: Any, entries: list[Any]) -> Any:
    """Keep a parameter's type: CatBoost, for one, can be cloned with a tuple but not a list."""
    if isinstance(old, np.ndarray) and old.ndim and old.dtype != bool:
        return np.array(entries, old.dtype).reshape(-1, *old.shape[1:])
    return type(old)(entries) if type(old) in (tuple, set, frozenset) else entries


def _each(value: Any, columns: KeptColumns) -> Any:
    """One entry for each column, or entries by name."""
    if isinstance(value, Mapping):
        return {new: value[old] for old in value for new in columns.follow([old])} or None
    if not _is_sequence(value):
        return value
    entries = list(value)
    columns.check_count(len(entries))
    return _like(value, [entries[old] for old in columns.kept])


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


def _catboost_each(value: Any, columns: KeptColumns, neutral: int = 0) -> Any:
    """CatBoost also takes "(1,0,-1)", and "2:1,age:-1" for some of the columns."""
    if not isinstance(value, str):
        return _each(value, columns)
    if ":" not in value:
        return f"({_each_in_text(value, columns)})"
    pairs = (entry.rsplit(":", 1) for entry in value.split(","))
    cut = _each({int(key) if key.isdigit() else key: each for key, each in pairs}, columns)
    return ",".join(f"{key}:{each}" for key, each in (cut or {0: neutral}).items())


def _last_axis(value: Any, columns: KeptColumns) -> Any:
    if not _is_sequence(value):
        return value
    columns.check_count(np.shape(value)[-1])
    return np.asarray(value)[..., columns.kept]


def _bounds(value: Any, columns: KeptColumns) -> Any:
    return _each_or_shared(value, columns) if np.ndim(value) == 2 else value


def _metric_parameters(value: Any, columns: KeptColumns) -> Any:
    """Weights, variances, or Mahalanobis's covariance V or its inverse VI."""

    def cut(name: str, array: np.ndarray) -> np.ndarray:
        columns.check_count(len(array))
        if name == "VI":  # A block of the inverse is not the inverse of the block.
            return np.linalg.pinv(cut("V", np.linalg.pinv(array)))
        return array[np.ix_(*[columns.kept] * array.ndim)]

    names = [name for name in ("w", "V", "VI") if np.ndim(value.get(name))]
    return value | {name: cut(name, np.asarray(value[name])) for name in names} if names else value


def _some(value: Any, columns: KeptColumns) -> Any:
    """Names, positions or a mask. LightGBM also takes "0,3" and "name:a,b"."""
    if isinstance(value, str) and value.startswith("name:"):
        names = columns.follow(value.removeprefix("name:").split(","))
        return f"name:{','.join(names)}" if names else ""
    if isinstance(value, str) and re.fullmatch(r"[\d, ]+", value):
        return ",".join(map(str, columns.follow(map(int, _entries(value)))))
    is_position = isinstance(value, Integral) and not isinstance(value, bool)
    return _like(value, columns.follow(value)) if _is_sequence(value) or is_position else value


def _names(name: str, value: Any, columns: KeptColumns) -> Any:
    """Cut a parameter that no rule knows, if it holds nothing but names of the frame's columns."""
    if isinstance(value, Mapping) and name == "kw_args":
        cut = {key: _names(key, each, columns) for key, each in value.items()}
        return value if all(cut[key] is value[key] for key in value) else cut
    if isinstance(value, str):  # One word, such as "distance", may name a column by chance.
        is_lost = _ONE_COLUMN.search(name) and columns.has([value]) and not columns.follow(value)
        return [] if is_lost else value
    if isinstance(value, dict) and not _OTHER_KEYS.search(name) and columns.has(value):
        return _each(value, columns) or {}
    if isinstance(value, list | tuple | set | np.ndarray | pd.Index) and columns.has(value):
        return _like(value, columns.follow(value))
    return value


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
    "metric_params": _metric_parameters,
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
    "CatBoost": {
        **_all(_some, "text_features embedding_features ignored_features"),
        "monotone_constraints": _catboost_each,
        "feature_weights": partial(_catboost_each, neutral=1),
        **_all(_catboost_each, "first_feature_use_penalties per_object_feature_penalties"),
    },
    "OneHotEncoder": _all(_each, "categories drop"),
    "OrdinalEncoder": {"categories": _each},
    "TargetEncoder": {"categories": _each},
    "KBinsDiscretizer": {"n_bins": _each},
    "SplineTransformer": {"knots": _last_axis},
    "IterativeImputer": _all(_each, "min_value max_value"),
    "CategoricalNB": {"min_categories": _each},
    "RBF": {"length_scale": _each_or_shared, "length_scale_bounds": _bounds},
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
        try:
            cut = value if value is None else rules.get(name, partial(_names, name))(value, columns)
        except ValueError as error:
            raise ValueError(
                f"{name} of {type(model).__name__} cannot be cut to a subset: {error}."
            ) from error
        if cut is not value:
            changes[name] = cut
    return changes
