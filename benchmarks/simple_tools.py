"""The selectors that people would use instead, in the form that `compare` takes."""

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import (
    RFE,
    RFECV,
    SelectFromModel,
    SelectorMixin,
    f_classif,
    f_regression,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LassoCV, LogisticRegression, lars_path
from sklearn.model_selection import check_cv, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import l1_min_c

from deapfs import weights

PANEL = 10
SIZES = [1, 2, 3, 5, 8, 12, 20, 30, 50, 80, 120, 200]


def prepared(*model):
    return make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler(), *model)


class Tool(SelectorMixin, BaseEstimator):
    """Applies ``method(X, y, model, cv)`` to numbers, imputed and standardised if it `prepares`."""

    def __init__(self, method, model, prepares=True, cv=5, random_state=None):
        self.method = method
        self.model = model
        self.prepares = prepares
        self.cv = cv
        self.random_state = random_state

    def fit(self, X, y):
        if hasattr(X, "select_dtypes"):
            X = X.assign(**{name: X[name].cat.codes for name in X.select_dtypes("category")})
        X = prepared().fit_transform(X) if self.prepares else np.asarray(X, float)
        y = np.unique(y, return_inverse=True)[1] if is_classifier(self.model) else np.asarray(y)
        cv = list(check_cv(self.cv, y, classifier=is_classifier(self.model)).split(X, y))
        self.support_ = np.zeros(X.shape[1], bool)
        self.support_[self.method(X, y, clone(self.model), cv)] = True
        return self

    def _get_support_mask(self):
        return self.support_


def top_f(X, y, model, cv):
    scores = (f_classif if is_classifier(model) else f_regression)(X, y)[0]
    return np.argsort(-np.nan_to_num(scores))[:PANEL]


def rfe(X, y, model, cv):
    return RFE(model, n_features_to_select=PANEL, step=max(1, X.shape[1] // 100)).fit(X, y).support_


def rfe_cv(X, y, model, cv):
    return RFECV(model, step=0.1, cv=cv).fit(X, y).support_


def _l1_logistic(C):
    return OneVsRestClassifier(LogisticRegression(C=C, l1_ratio=1, solver="liblinear", tol=1e-2))


def _strengths(fitted):
    return np.abs([each.coef_[0] for each in fitted.estimators_]).sum(axis=0)


def l1(X, y, model, cv):
    """The penalty is eased until the panel is full."""
    if not is_classifier(model):
        path = lars_path(X, y - y.mean(), method="lasso")[2].T
        full = next((step for step in path if np.count_nonzero(step) >= PANEL), path[-1])
        return np.argsort(-abs(full))[:PANEL]
    for C in l1_min_c(X, y, loss="log") * 1.3 ** np.arange(1, 40):
        strengths = _strengths(_l1_logistic(C).fit(X, y))
        if np.count_nonzero(strengths) >= PANEL:
            break
    return np.argsort(-strengths)[:PANEL]


def l1_cv(X, y, model, cv):
    if not is_classifier(model):
        return LassoCV(cv=cv, alphas=30).fit(X, y).coef_ != 0
    candidates = l1_min_c(X, y, loss="log") * np.geomspace(2, 500, 6)
    scores = [cross_val_score(_l1_logistic(C), X, y, cv=cv).mean() for C in candidates]
    return _strengths(_l1_logistic(candidates[np.argmax(scores)]).fit(X, y)) > 0


def best_subset(X, y, model, cv):
    import abess

    kind = abess.LogisticRegression if y.max() == 1 else abess.MultinomialRegression
    fitted = (kind if is_classifier(model) else abess.LinearRegression)(support_size=PANEL)
    return np.argsort(-abs(fitted.fit(X, y).coef_).reshape(X.shape[1], -1).sum(axis=1))[:PANEL]


def importance_cut(X, y, model, cv):
    return SelectFromModel(model).fit(X, y).get_support()


def boruta(X, y, model, cv):
    """Thirty rounds. Features that are still undecided are kept."""
    from boruta import BorutaPy

    fitted = BorutaPy(model, model.n_estimators, max_iter=30, random_state=0).fit(X, y)
    return fitted.ranking_ <= max(2, fitted.ranking_.min())


def _top_k(weigh, X, y, model, cv):
    """Each fold of the choice of k weighs the features anew."""
    sizes = [size for size in SIZES if size < X.shape[1]] + [X.shape[1]]
    scores = np.zeros(len(sizes))
    for train, test in cv:
        order = np.argsort(-weigh(X[train], y[train]), kind="stable")
        for place, size in enumerate(sizes):
            columns = X[:, order[:size]]
            scores[place] += model.fit(columns[train], y[train]).score(columns[test], y[test])
    return np.argsort(-weigh(X, y), kind="stable")[: sizes[scores.argmax()]]


def top_k_by_information(X, y, model, cv):
    return _top_k(weights.mutual_information, X, y, model, cv)


def top_k_by_forest(X, y, model, cv):
    def weigh(X, y):
        return weights.importance(X, y, RandomForestClassifier(), random_state=0)

    return _top_k(weigh, X, y, model, cv)
