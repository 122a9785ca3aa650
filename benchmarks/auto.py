"""The default algorithm beside simple tools, on the held-out rows of 28 tables. Resumable.

python benchmarks/auto.py [MODEL ...] [--sizes any 4 10] [--splits 5] [--costly] [--report]

The tables are in the folder ``suite`` of DEAPFS_DATA. It needs lightgbm. Several processes may run
at once, on different models or sizes.
"""

import argparse
import json
import os
import time
import warnings
from functools import cache, partial
from itertools import product
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from common import RUNS, SUITE, print_table
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.stats import gmean
from sklearn import ensemble, linear_model, svm
from sklearn.base import clone, is_classifier
from sklearn.feature_selection import RFE, RFECV, f_classif, f_regression
from sklearn.model_selection import KFold, StratifiedKFold, train_test_split
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import StandardScaler

from deapfs import FeatureSelector, KNNClassifier, KNNRegressor

UNTOUCHED = SUITE[1::3]
"""The default was tuned without these sets, and on other splits of the rest."""

COSTLY = {"micromass", "relathe", "yale", "warpar", "tumors9", "leukemia1", "glioma", "srbct"}
"""On all their columns a booster takes minutes a split. Only --costly runs those fits."""

RESULTS = RUNS / "auto.jsonl"
_ELIMINATED = {}
_BOOSTING = {"learning_rate": 0.25, "random_state": 0}
_LIGHTGBM = {"n_estimators": 20, "num_leaves": 15, "max_bin": 31, "min_child_samples": 5}
_LIGHTGBM |= _BOOSTING | {"importance_type": "gain", "n_jobs": 1, "verbose": -1}
_HISTOGRAM = {
    "max_iter": 15,
    "max_leaf_nodes": 8,
    "max_bins": 31,
    "min_samples_leaf": 5,
} | _BOOSTING
MODELS = {
    "linear": (linear_model.Ridge(), linear_model.LogisticRegression(max_iter=1000)),
    "lightgbm": (LGBMRegressor(**_LIGHTGBM), LGBMClassifier(**_LIGHTGBM)),
    "forest": (
        ensemble.RandomForestRegressor(15, max_features=0.33, random_state=0),
        ensemble.RandomForestClassifier(15, random_state=0),
    ),
    "histogram": (
        ensemble.HistGradientBoostingRegressor(**_HISTOGRAM),
        ensemble.HistGradientBoostingClassifier(**_HISTOGRAM),
    ),
    "svc": (svm.SVR(), svm.SVC()),
    "knn": (KNNRegressor(), KNNClassifier()),
}


@cache
def table(name):
    return pd.read_csv(Path(os.environ["DEAPFS_DATA"], "suite", f"{name}.csv.gz"))


def parts(name, split):
    """Return 70% of the rows and the rest, standardised by the former, and if y holds classes."""
    *columns, target = table(name)
    X, y, has_classes = table(name)[columns], table(name)[target].to_numpy(), target == "class"
    y = np.unique(y, return_inverse=True)[1] if has_classes else (y - y.mean()) / y.std()
    terms = {"test_size": 0.3, "stratify": y if has_classes else None, "random_state": split}
    X, X_test, y, y_test = train_test_split(X.to_numpy(float), y, **terms)
    scaler = StandardScaler().fit(X)
    return (scaler.transform(X), y), (scaler.transform(X_test), y_test), has_classes


def ours(algorithm, X, y, model, size, seed):
    selector = FeatureSelector(model, algorithm=algorithm, max_features=size, random_state=seed)
    return selector.fit(X, y).support_, selector.n_fits_


def everything(X, y, model, size, seed):
    return np.ones(X.shape[1], bool), 0


def rfecv(X, y, model, size, seed):
    folds = (StratifiedKFold if is_classifier(model) else KFold)(shuffle=True, random_state=seed)
    return RFECV(model, step=0.1, cv=folds).fit(X, y).support_, None


def rfe(X, y, model, size, seed):
    """Halve a wide table down to 50 columns, and then drop one at a time."""
    if (key := joblib.hash([X, y, clone(model)])) not in _ELIMINATED:
        columns = np.arange(X.shape[1])
        while len(columns) > 50:
            halving = RFE(model, n_features_to_select=max(50, len(columns) // 2), step=len(columns))
            columns = columns[halving.fit(X[:, columns], y).support_]
        ranks = RFE(model, n_features_to_select=1).fit(X[:, columns], y).ranking_
        _ELIMINATED[key] = columns[ranks.argsort()]
    return np.isin(np.arange(X.shape[1]), _ELIMINATED[key][:size]), None


def top_f(X, y, model, size, seed):
    return best(np.nan_to_num((f_classif if is_classifier(model) else f_regression)(X, y)[0]), size)


def l1(X, y, model, size, seed):
    """The penalty is eased until the panel is full."""
    if not is_classifier(model):
        path = linear_model.lars_path(X, y - y.mean(), method="lasso", max_iter=5 * size)[2].T
        return best(abs(next((s for s in path if np.count_nonzero(s) >= size), path[-1])), size)
    for C in svm.l1_min_c(X, y, loss="log") * 1.3 ** np.arange(1, 30):
        lasso = linear_model.LogisticRegression(C=C, l1_ratio=1, solver="liblinear", tol=1e-2)
        fitted = OneVsRestClassifier(lasso).fit(X, y).estimators_
        if np.count_nonzero(sizes := np.abs([each.coef_[0] for each in fitted]).sum(0)) >= size:
            break
    return best(sizes, size)


def best(scores, size):
    return np.argsort(-scores, kind="stable").argsort() < size, None


def methods(model, size):
    has_importances = model in ("linear", "lightgbm", "forest")
    if size:
        rivals = {"RFE": rfe} if has_importances else {}
        return {"auto": partial(ours, "auto")} | rivals | {"top F": top_f, "L1": l1}
    rivals = {"RFECV": rfecv} if has_importances else {}
    rivals |= {"ISBPSO": partial(ours, "isbpso")} if model == "knn" else {}
    return {"auto": partial(ours, "auto"), "all features": everything} | rivals


def stored():
    lines = RESULTS.read_text().splitlines() if RESULTS.exists() else []
    return pd.DataFrame(map(json.loads, lines), columns=[*KEY, "score", "size", "fits", "seconds"])


KEY = ["model", "limit", "set", "split", "method"]


def run(arguments):
    done = set(stored()[KEY].itertuples(index=False, name=None))
    limits = [0 if size == "any" else int(size) for size in arguments.sizes]
    jobs = product(range(arguments.splits), arguments.models, limits, arguments.sets)
    for split, kind, limit, name in jobs:
        is_costly = name in COSTLY and not limit and kind in ("lightgbm", "histogram")
        if is_costly and not arguments.costly:
            continue
        for label, method in methods(kind, limit).items():
            if (key := (kind, limit, name, split, label)) in done or label in arguments.skip:
                continue
            (X, y), (X_test, y_test), has_classes = parts(name, split)
            model, started = clone(MODELS[kind][has_classes]), time.process_time()
            support, fits = method(X, y, model, limit or None, split)
            seconds = time.process_time() - started
            score = 100 * model.fit(X[:, support], y).score(X_test[:, support], y_test)
            with RESULTS.open("a") as file:
                print(json.dumps([*key, score, int(support.sum()), fits, seconds]), file=file)


def comparisons(results):
    results["group"] = np.where(results["set"].isin(UNTOUCHED), "untouched", "tuned")
    on = ["model", "limit", "group", "set", "split"]
    is_ours = results["method"] == "auto"
    pairs = results[is_ours].merge(results[~is_ours], on=on, suffixes=("", "_theirs"))
    for (model, limit, rival, group), runs in pairs.groupby([*on[:2], "method_theirs", "group"]):
        gains = (runs["score"] - runs["score_theirs"]).groupby(runs["set"])
        means, error = gains.mean(), np.sqrt((gains.sem() ** 2).sum(skipna=False)) / gains.ngroups
        splits = " to ".join(map(str, sorted({gains.size().min(), gains.size().max()})))
        is_search = rival in ("RFECV", "ISBPSO")
        yield [
            *(model, limit or "any", rival, f"{gains.ngroups} {group}", splits),
            f"{means.mean():+.1f}" + (f" ({error:.1f})" if error > 0 else ""),
            f"{means.min():+.1f} {means.idxmin()}",
            (means < -2).sum(),
            f"{gmean(runs['size']):.0f}, {gmean(runs['size_theirs']):.0f}",
            f"{runs['seconds'].sum() / runs['seconds_theirs'].sum():.1f}" if is_search else "",
            f"{runs['fits'].mean():.0f}",
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), metavar="MODEL")
    parser.add_argument("--sizes", nargs="+", default=["any", "4", "10"])
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--sets", nargs="+", default=SUITE)
    parser.add_argument("--skip", nargs="+", default=[], metavar="METHOD")
    parser.add_argument("--costly", action="store_true")
    parser.add_argument("--report", action="store_true", help="only print what is stored")
    arguments = parser.parse_args()
    RUNS.mkdir(exist_ok=True)
    if not arguments.report:
        FeatureSelector().fit(*parts("heart", 0)[0])  # Compiling is not timed.
        run(arguments)
    header = ["Model", "Size", "Rival", "Sets", "Splits", "Gain", "Worst set", "Sets below -2"]
    print_table([*header, "Features", "Time", "Fits"], comparisons(stored()))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
