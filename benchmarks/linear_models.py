"""scikit-learn's default ridge and logistic regression, less the input checks.

On a few hundred rows the checks cost several times the fit, and a study makes a million fits.
"""

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin


class Ridge(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        X, y = np.asarray(X), np.asarray(y)
        centre = X.mean(axis=0)
        centred = X - centre
        self.coef_ = np.linalg.solve(centred.T @ centred + np.eye(len(centre)), centred.T @ y)
        self.intercept_ = y.mean() - centre @ self.coef_
        return self

    def predict(self, X):
        return np.asarray(X) @ self.coef_ + self.intercept_

    def score(self, X, y):
        return 1 - np.mean((self.predict(X) - y) ** 2) / np.var(y)


class LogisticRegression(ClassifierMixin, BaseEstimator):
    """For two classes, by Newton's method."""

    def fit(self, X, y):
        self.classes_, positive = np.unique(y, return_inverse=True)
        design = np.column_stack([X, np.ones(len(y))])
        penalty = np.diag([*np.ones(design.shape[1] - 1), 0])
        self.weights_ = np.zeros(design.shape[1])
        for _ in range(50):
            chance = expit(design @ self.weights_)
            gradient = design.T @ (chance - positive) + penalty @ self.weights_
            if abs(gradient).max() < 1e-4 * len(y):
                break
            hessian = design.T * (chance * (1 - chance)) @ design + penalty
            self.weights_ -= np.linalg.solve(hessian, gradient)
        return self

    def predict(self, X):
        is_positive = np.asarray(X) @ self.weights_[:-1] + self.weights_[-1] > 0
        return self.classes_[is_positive.astype(int)]
