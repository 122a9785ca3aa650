"""Linear models on the fast path: whole fits, the logistic guide, growth, memory and peers.

Name the parts to run, or none for all. The peers need mlxtend and abess.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings

import numpy as np
from common import ISBPSO_SETS, gain_of_a_fit, load, print_table
from scipy.stats import gmean
from sklearn.base import clone, is_classifier
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import KFold, StratifiedKFold, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from deapfs import FeatureSelector, Objective, algorithms, guides

CLASS_SETS = [
    *ISBPSO_SETS,
    *("coimbra", "glass", "ionosphere", "lung", "pd_speech_averaged", "retinopathy", "seeds"),
    *("wisconsin", "more/spambase", "more/sylva"),
]
VALUE_SETS = [
    f"more/{name}"
    for name in ("gasoline", "tecator", "tecator_multi", "residential", "communities", "compactiv")
]
CLASSIFIERS = [RidgeClassifier(), LinearDiscriminantAnalysis(), GaussianNB()]
REGRESSORS = [LinearRegression(), Ridge(), PLSRegression(5)]


def split(name, seed=0):
    """Return the training and the test part of a data set, 70 to 30."""
    targets = [f"target_{number}" for number in (1, 2, 3)] if "multi" in name else None
    data = load(name, target=targets)
    X, y = data.X.to_numpy(float), data.y.to_numpy()
    y = y if name in VALUE_SETS else np.unique(y, return_inverse=True)[1]
    strata = None if name in VALUE_SETS else y
    return train_test_split(X, y, test_size=0.3, stratify=strata, random_state=seed)


def behind_a_scaler(model, X):
    return make_pipeline(*[SimpleImputer()] * bool(np.isnan(X).any()), StandardScaler(), model)


def time_a_fit(estimator, X, y, toolbox, scoring=None):
    settings = {"scoring": scoring, "min_features": getattr(estimator[-1], "n_components", 1) or 1}
    selector = FeatureSelector(estimator, algorithm=toolbox, max_features=25, **settings)
    return gain_of_a_fit(selector.set_params(random_state=0), estimator, X, y)


def warm_up():
    X = np.random.default_rng(0).normal(size=(60, 8))
    for model in CLASSIFIERS + REGRESSORS:
        Objective(X, np.arange(60) % 3, model)([1] * 8)
    toolbox = guided_isbpso()
    FeatureSelector(LogisticRegression(), algorithm=toolbox, max_evals=9).fit(X, np.arange(60) % 3)


def guided_isbpso():
    toolbox = algorithms.isbpso()
    toolbox.register("guide", guides.logistic_score)
    return toolbox


def fits(only, scoring=None):
    figures = []
    for names, models in ((CLASS_SETS, CLASSIFIERS), (VALUE_SETS, REGRESSORS)):
        rows, needs_chances = [], scoring == "neg_log_loss"
        models = [each for each in models if hasattr(each, "predict_proba") or not needs_chances]
        for name in (name for name in names if not only or os.path.basename(name) in only):
            X, _, y, _ = split(name)
            found = [
                time_a_fit(behind_a_scaler(model, X), X, y, algorithms.isbpso(), scoring)
                for model in models
            ]
            cells = [
                f"{ratio:.0f}x" + f" ({real:.1%})" * (real > 5e-4) for _, ratio, real, _ in found
            ]
            rows.append([os.path.basename(name), f"{len(X)} x {X.shape[1]}", *cells])
            figures += found
        if rows:
            print_table(["Data set", "Shape", *(type(model).__name__ for model in models)], rows)
    _, ratios, _, differences = np.array(figures).T
    print(f"Against distinct subsets: mean {gmean(ratios):.0f}x, least {min(ratios):.0f}x.")
    print(f"Largest difference from cross_val_score: {differences.max():.1e}.\n")


def scorers(only):
    for scoring in ("roc_auc", "neg_log_loss"):
        print(scoring)
        fits(only or ["sonar", "musk1", "madelon", "spambase"], scoring)


def logistic(only):
    rows = []
    for name in only or ["sonar", "lsvt", "musk1", "madelon", "more/spambase", "urban", "movement"]:
        X, _, y, _ = split(name)
        estimator = behind_a_scaler(LogisticRegression(), X)
        _, ratio, _, difference = time_a_fit(estimator, X, y, guided_isbpso())
        rows.append([name, len(set(y)), f"{ratio:.0f}x", f"{difference:.4f}"])
    print_table(["Data set", "Classes", "Ratio", "Largest difference"], rows)


def growth(_):
    rng, rows = np.random.default_rng(0), []
    for n_rows in (2_000, 20_000, 200_000):
        X = rng.normal(size=(n_rows, 100))
        y, masks = X[:, :5].sum(axis=1) + rng.normal(size=n_rows), rng.random((3030, 100)) < 0.15
        objective = Objective(X, y, behind_a_scaler(Ridge(), X), random_state=0)
        started, times = time.process_time(), []
        for batch in np.split(masks, 101):
            objective.scores(batch)
            times.append(time.process_time() - started - sum(times))
        rows.append([f"{n_rows:,}", f"{np.median(times) / 30 * 1e6:.0f}"])
    print_table(["Rows", "One evaluation (µs)"], rows)


_FIT_AND_REPORT = """
import resource, time
import numpy as np
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from deapfs import FeatureSelector
rng = np.random.default_rng(0)
X = rng.normal(size={shape})
y = X[:, :5].sum(axis=1) + rng.normal(size=len(X))
started = time.process_time()
selector = FeatureSelector(make_pipeline(StandardScaler(), Ridge()), random_state=0, {settings})
assert "compiled" in selector.fit(X, y).scoring_path_
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
print(round(time.process_time() - started), round(peak / 1e6), round(4 * X.nbytes / 1e6 + 500))
"""


def memory(_):
    cases = [
        ((200, 100_000), "algorithm='isbpso', max_features=25"),
        ((200, 100_000), "algorithm='ga', max_evals=30"),
        ((1_000_000, 100), "algorithm='isbpso', scoring='neg_mean_squared_error'"),
    ]
    rows = (
        [shape, settings, *output_of(_FIT_AND_REPORT.format(shape=shape, settings=settings))]
        for shape, settings in cases
    )
    print_table(["Shape", "Settings", "Seconds", "Peak (MB)", "Bound (MB)"], rows)


_FIRST_FIT = """
import time
import numpy as np
from sklearn import cross_decomposition, linear_model, naive_bayes
import deapfs
X, toolbox, times = np.random.default_rng(0).normal(size=(60, 8)), deapfs.algorithms.ga(), []
if "Logistic" in "{model}":
    toolbox.register("guide", deapfs.guides.logistic_score)
for _ in range(2):
    started = time.process_time()
    deapfs.FeatureSelector({model}, algorithm=toolbox, max_evals=9).fit(X, np.arange(60) % 3)
    times.append(time.process_time() - started)
print(round(times[0] - times[1], 1))
"""


def compiling(_):
    rows = []
    for model in [
        *("linear_model.RidgeClassifier()", "cross_decomposition.PLSRegression(1)"),
        *("naive_bayes.GaussianNB()", "linear_model.LogisticRegression()"),
    ]:
        with tempfile.TemporaryDirectory() as cache:
            rows.append([model, *output_of(_FIRST_FIT.format(model=model), NUMBA_CACHE_DIR=cache)])
    print_table(["Model", "Seconds added to a first fit"], rows)


def output_of(script, **variables):
    command, environment = [sys.executable, "-c", script], os.environ | variables
    return subprocess.check_output(command, env=environment, text=True).split()


def by_deapfs(algorithm):
    def choose(estimator, X, y, cv):
        selector = FeatureSelector(estimator, algorithm=algorithm, cv=cv, max_features=10)
        return np.flatnonzero(selector.set_params(random_state=0).fit(X, y).support_)

    return choose


def by_mlxtend(estimator, X, y, cv):
    from mlxtend.feature_selection import SequentialFeatureSelector

    selector = SequentialFeatureSelector(estimator, k_features=(1, 10), cv=cv).fit(X, y)
    return list(selector.k_feature_idx_)


def by_abess(estimator, X, y, cv):
    import abess

    kind = abess.LogisticRegression if is_classifier(estimator) else abess.LinearRegression
    return np.flatnonzero(kind(support_size=range(1, 11), cv=5).fit(X, y).coef_)


def peers(only, n_splits=3):
    """All get the standardised columns that vary, and may keep ten."""
    choosers = {
        "auto": by_deapfs("auto"),
        "isbpso": by_deapfs("isbpso"),
        "sfs": by_deapfs("sfs"),
        "mlxtend": by_mlxtend,
        "abess": by_abess,
    }
    rows = []
    for name in only or ["sonar", "ionosphere", "more/tecator", "more/communities"]:
        is_regression, results = name in VALUE_SETS, {tool: [] for tool in choosers}
        model = Ridge() if is_regression else RidgeClassifier()
        for seed in range(n_splits):
            X, X_test, y, y_test = split(name, seed)
            scaler = make_pipeline(VarianceThreshold(), StandardScaler()).fit(X)
            X, X_test = scaler.transform(X), scaler.transform(X_test)
            cv = (KFold if is_regression else StratifiedKFold)(5, shuffle=True, random_state=seed)
            for tool, choose in choosers.items():
                started = time.process_time()
                kept = choose(model, X, y, cv)
                spent = time.process_time() - started
                score = clone(model).fit(X[:, kept], y).score(X_test[:, kept], y_test)
                results[tool].append((100 * score, len(kept), spent))
        means = [np.mean(found, axis=0) for found in results.values()]
        rows.append([name, *("{:.1f} / {:.1f} / {:.2g} s".format(*each) for each in means)])
    print_table(["Data set", *choosers], rows)


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (fits, scorers, logistic, growth, memory, compiling, peers)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar=" | ".join(parts))
    parser.add_argument("--only", nargs="+", metavar="DATA_SET")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        warm_up()
        for part in arguments.parts or parts:
            parts[part](arguments.only)
