"""The model that is used when none is given."""

import warnings
from typing import Any

from deapfs._core.target import guessed_kinds, is_plain, read_target
from deapfs._families.neighbours.estimators import KNNClassifier, KNNRegressor


def model_or_default(estimator: Any, y: Any, n_rows: int, scoring: Any, fit_params: Any) -> Any:
    if estimator is None:
        estimator = default_estimator(y, read_target(y, n_rows))
        if isinstance(estimator, KNNClassifier):
            warn_if_for_regression(scoring, "estimator=deapfs.KNNRegressor()")
    if type(estimator) in (KNNClassifier, KNNRegressor) and fit_params:
        raise TypeError(
            f"The default k-NN takes no {', '.join(fit_params)}. Pass an estimator that does."
        )
    return estimator


def default_estimator(y: Any, labels: Any) -> Any:
    if not is_plain(labels):
        raise ValueError(
            "y holds records, such as (event, time), which the default k-NN cannot take. "
            "Pass an estimator that does, such as a survival model."
        )
    kinds = guessed_kinds(y if hasattr(y, "iloc") else labels)
    if "unclear" in kinds and "values" not in kinds:
        warnings.warn(
            "The task is unclear: y has many whole numbers, which could be codes or amounts. They "
            "are taken for classes. Name the task by estimator=deapfs.KNNClassifier() or "
            "deapfs.KNNRegressor().",
            stacklevel=5,
        )
    return KNNRegressor() if "values" in kinds else KNNClassifier()


def warn_if_for_regression(scoring: Any, remedy: str) -> None:
    """Point out a regression scorer on a target that was taken for classes."""
    endings = ("r2", "_variance", "_error", "_error_score", "_deviance")
    if isinstance(scoring, str) and scoring.endswith(endings):
        warnings.warn(
            f"The target has few values and was taken for classes, but {scoring} scores a "
            f"regression. For a regression, set {remedy}.",
            stacklevel=5,
        )
