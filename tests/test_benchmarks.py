import runpy
from pathlib import Path

import pytest
from sklearn import datasets, linear_model
from sklearn.preprocessing import minmax_scale

LEAN = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "linear_models.py"))


def test_the_lean_ridge_is_scikit_learns():
    X, y = datasets.load_diabetes(return_X_y=True)
    ours, theirs = (
        kind().fit(X[:300], y[:300]).score(X[300:], y[300:])
        for kind in (LEAN["Ridge"], linear_model.Ridge)
    )
    assert ours == pytest.approx(theirs, abs=1e-10)


def test_the_lean_logistic_regression_is_scikit_learns():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    X, y = minmax_scale(X), y.astype(str)
    ours = LEAN["LogisticRegression"]().fit(X, y)
    theirs = linear_model.LogisticRegression(tol=1e-8).fit(X, y)
    assert ours.weights_ == pytest.approx([*theirs.coef_[0], *theirs.intercept_], abs=0.01)
    assert (ours.predict(X) == theirs.predict(X)).all()
