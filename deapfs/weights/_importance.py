"""Weights from a fitted model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline


def importance(
    X: Any, y: Any, estimator: Any, *, random_state: int | None = None
) -> NDArray[np.float64]:
    """Fit a clone of `estimator`; return its ``feature_importances_``, or the size of ``coef_``.

    A pipeline's last step is read, so its other steps must keep the columns as they are.
    """
    model = clone(estimator)
    unseeded = (
        n for n, v in model.get_params().items() if n.endswith("random_state") and v is None
    )
    model.set_params(**dict.fromkeys(unseeded, random_state)).fit(X, y)
    model = model[-1] if isinstance(model, Pipeline) else model
    if hasattr(model, "feature_importances_"):
        return np.asarray(model.feature_importances_, float)
    if hasattr(model, "coef_"):
        return np.abs(np.atleast_2d(model.coef_)).sum(axis=0)
    raise TypeError(f"{type(model).__name__} has neither feature_importances_ nor coef_.")
