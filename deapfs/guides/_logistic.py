"""A guide for logistic regression."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import StratifiedKFold, cross_val_score

from deapfs._families.linear.logistic import LogisticPredictor, logistic_model
from deapfs._families.protocol import Unsupported


def logistic_score(
    X: Any,
    y: Any,
    *,
    estimator: Any,
    scoring: Any,
    splits: Sequence[tuple[Any, Any]] | None = None,
    random_state: int | None = 0,
) -> float:
    """Return the cross-validated score of a logistic regression that is fitted to convergence.

    The problem is the estimator's own: its imputer, scaler, C, intercept and class weights. A loss
    becomes ``1 - loss / constant_loss``, where a constant predictor has `constant_loss`.

    As a toolbox's guide it runs on a compiled solver, with the selector's folds and sample
    weights, and is many times as fast as the estimator. Called by itself or through a decorator,
    it lets scikit-learn solve the problem.

    Parameters
    ----------
    X, y : arrays
        A subset's columns, and one target of classes.
    estimator : LogisticRegression or Pipeline
        With an L2 penalty or none, alone or behind ``SimpleImputer`` and scalers. The search
        supplies the selector's, unless you register another.
    scoring : str, scorer or None
        None means accuracy. The search supplies the selector's, unless you register another.
    splits : list of (train, test), optional
        The folds. Without them, a call by itself makes five stratified ones.
    random_state : int or None, default=0
        Shuffles those five folds.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = [[x] for x in (*range(5), *range(9, 14))], [0] * 5 + [1] * 5
    >>> logistic_score(X, y, estimator=LogisticRegression(), scoring="roc_auc")
    1.0
    """
    converged = clone(estimator)
    try:
        model = logistic_model(converged)
    except Unsupported as reason:
        raise ValueError(f"logistic_score cannot stand in for this model: {reason}.") from None
    solver = "liblinear" if model.solver == "liblinear" else "newton-cg"
    model.set_params(solver=solver, tol=1e-10, max_iter=1000)
    cv = splits or StratifiedKFold(shuffle=True, random_state=random_state)
    score = cross_val_score(converged, X, y, scoring=scoring, cv=cv, error_score="raise").mean()
    constant = DummyClassifier().fit(X, y)
    usual = check_scoring(constant, scoring)(constant, X, np.asarray(y))
    return float(1 - score / usual if usual < -1e-12 else score)


vars(logistic_score).update(_predictor=LogisticPredictor)
