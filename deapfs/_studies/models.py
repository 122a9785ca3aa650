"""Reading a selector of any kind: its model, its scorer, its folds, its cost and its subset."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.feature_selection import RFE, RFECV, SelectFromModel
from sklearn.pipeline import Pipeline

from deapfs._selector import FeatureSelector


def selects(item: Any) -> bool:
    if isinstance(item, type) or not hasattr(item, "fit"):
        return False
    if hasattr(item, "get_support"):
        return True
    if isinstance(item, Pipeline):
        return any(hasattr(step, "get_support") for _, step in item.steps)
    return _is_search(item) and selects(item.estimator)


def _is_search(item: Any) -> bool:
    return (
        hasattr(item, "refit") and hasattr(item, "estimator") and not hasattr(item, "get_support")
    )


def tunes_model(item: Any) -> bool:
    """Tell whether this is a grid search that may change the model, beside the selection."""
    if not _is_search(item):
        return False
    grids = getattr(item, "param_grid", None) or getattr(item, "param_distributions", None)
    if grids is None:
        return True
    paths = [
        name.split("__")
        for grid in ([grids] if isinstance(grids, Mapping) else grids)
        for name in grid
    ]
    steps = getattr(item.estimator, "steps", ())
    others = {name for name, step in steps if not hasattr(step, "get_support")}
    return any("estimator" in path or path[0] in others for path in paths)


def support_of(fitted: Any, names: list[str]) -> np.ndarray:
    if hasattr(fitted, "get_support"):
        return np.asarray(fitted.get_support(), dtype=bool)
    if not isinstance(fitted, Pipeline):
        return support_of(fitted.best_estimator_, names)
    last = max(i for i, (_, step) in enumerate(fitted.steps) if hasattr(step, "get_support"))
    features = pd.Index(names)
    chosen = pd.Index(fitted[: last + 1].get_feature_names_out(features.to_numpy(dtype=object)))
    if not chosen.isin(features).all():
        raise ValueError(
            f"The pipeline selects {chosen.difference(features)[0]!r}, which is not a column "
            "of the data. The steps before its selector must keep the columns' names."
        )
    return features.isin(chosen)


def model_of(selector: Any) -> Any:
    """Return what would be fitted to the selected columns, or None if the selector names none."""
    if hasattr(selector, "get_support"):
        model = getattr(selector, "estimator", None)
        return model if isinstance(selector, FeatureSelector) or hasattr(model, "score") else None
    if not isinstance(selector, Pipeline):
        return model_of(getattr(selector, "best_estimator_", selector.estimator))
    steps = [(name, step) for name, step in selector.steps if not hasattr(step, "get_support")]
    if not hasattr(selector[-1], "predict") or hasattr(selector[-1], "get_support"):
        if (model := model_of(_last_selector(selector))) is None:
            return None
        steps.append(("model of the selector", model))
    return clone(Pipeline(steps))


def scoring_of(selector: Any) -> Any:
    if (scoring := getattr(selector, "scoring", None)) is not None:
        # A grid search may have several scorers, of which `refit` names the one that counts.
        if isinstance(scoring, dict | list | tuple) and isinstance(selector.refit, str):
            return scoring[selector.refit] if isinstance(scoring, dict) else selector.refit
        return scoring
    if hasattr(selector, "get_support"):
        return None
    is_pipeline = isinstance(selector, Pipeline)
    return scoring_of(_last_selector(selector) if is_pipeline else selector.estimator)


def splitters_in(selector: Any) -> list[Any]:
    """Return each ``cv`` among the selector's parameters, however deep."""
    parameters = selector.get_params() if hasattr(selector, "get_params") else {}
    return [value for name, value in parameters.items() if name.rpartition("__")[2] == "cv"]


def n_fits(fitted: Any) -> int | None:
    """Return how many fits of its model a selection stands for, or None if that is not known."""
    if isinstance(fitted, FeatureSelector):
        return fitted.n_fits_
    if type(fitted) is RFECV:
        n_folds = sum(name.endswith("_test_score") for name in fitted.cv_results_) - 2
        return n_folds * len(fitted.cv_results_["n_features"]) + int(fitted.ranking_.max()) + 1
    if type(fitted) is RFE:
        return int(fitted.ranking_.max())
    if type(fitted) is SelectFromModel:
        return int(not fitted.prefit)
    is_filter = type(fitted).__module__.startswith("sklearn.feature_selection.")
    return 0 if fitted is None or (is_filter and not hasattr(fitted, "estimator")) else None


def _last_selector(pipeline: Pipeline) -> Any:
    return next(step for _, step in reversed(pipeline.steps) if hasattr(step, "get_support"))
