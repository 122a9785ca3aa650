"""The recipes for wide data: at an equal budget, and beside their published figures. Resumable."""

import argparse
from collections import defaultdict
from itertools import product

import numpy as np
from common import RUNS, load, print_table
from scipy.spatial.distance import cdist, pdist, squareform
from scipy.special import expit
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import LeaveOneOut, PredefinedSplit
from sklearn.preprocessing import MinMaxScaler

import deapfs
from deapfs import algorithms, operators, stats, weights

SETS = [
    *("glioma", "prostate", "leukemia1", "tumors9", "srbct", "yale"),
    *("dlbcl", "warpar", "micromass"),
]
TERMS = {"estimator": deapfs.KNNClassifier(1), "scoring": "balanced_accuracy", "random_state": 2026}
PUBLISHED = {
    "leukemia1": {"all features": "79.5", "VLPSO": "93.3 (55)", "PSO-EMT": "91.1 (198)"},
    "dlbcl": {"all features": "82.3", "VLPSO": "86.5 (48)", "PSO-EMT": "93.8 (84)"},
    "tumors9": {"all features": "35.9", "VLPSO": "54.9 (47)", "PSO-EMT": "58.0 (263)"},
}


def entrants():
    """Return the entrants, with about 60 individuals where the paper's many would hardly move."""
    return {
        "auto": "auto",
        "Top 50 by F": SelectKBest(k=50),
        "VLPSO": algorithms.vlpso(60),
        "PSO-EMT": algorithms.pso_emt(30),
        "MTPSO": algorithms.mtpso(8),
        "MF-CSO": algorithms.mf_cso(16),
        "SFE-PSO": "sfe_pso",
        "SaPSO": algorithms.sapso(60),
        "PS-NSGA": "ps_nsga",
        "PRDH": algorithms.prdh(60),
        "SM-MOEA": algorithms.sm_moea(60),
        "ISBPSO": "isbpso",
        "BSTABC-DCM": "bstabc_dcm",
        "SFE": "sfe",
    }


def vlpso_fitness(X, y):
    """Leave-one-out 1-NN's balanced accuracy and the class distance, weighted as in VLPSO."""
    spans = np.ptp(X, axis=0)
    distances = squareform(pdist(X / np.where(spans > 0, spans, 1), "cityblock")) / X.shape[1]
    is_same = y[:, None] == y
    between = np.where(is_same, 1, distances).min(axis=1).mean()
    within = np.where(is_same, distances, 0).max(axis=1).mean()
    np.fill_diagonal(distances, np.inf)
    recall = np.average(y[distances.argmin(axis=1)] == y, weights=1 / is_same.sum(axis=1))
    return 0.8 * recall + 0.2 * expit(5 * (between - within))


def vlpso_as_published(size):
    toolbox = algorithms.vlpso(size)
    toolbox.register("guide", vlpso_fitness)
    toolbox.register("finalists", int, 1)
    return deapfs.FeatureSelector(algorithm=toolbox, size_weight=0)


def suite(names):
    return {name: load(f"suite/{name}") for name in names}


def summary_rows(results):
    """Yield each algorithm's means by data set and in all, and its lag behind the best, paired."""
    scores = 100 * results.pivot(index=["dataset", "run"], columns="algorithm", values="test_score")
    by_set = scores.groupby("dataset").mean().loc[results["dataset"].unique()]
    ranks, order = by_set.round(9).rank(axis=1, ascending=False).mean(), by_set.mean().sort_values()
    for name, mean in order[::-1].items():
        runs = results[results["algorithm"] == name]
        lags = (scores[order.index[-1]] - scores[name]).groupby("dataset").mean()
        yield [
            name,
            *(f"{score:.0f}" for score in by_set[name]),
            f"{mean:.1f}",
            f"{lags.mean():.1f} ({lags.sem():.1f})" * (name != order.index[-1]),
            f"{ranks[name]:.1f}",
            f"{runs['n_selected'].median():,.0f}",
            f"{runs['n_fits'].mean():,.0f}",
            f"{runs['cpu_seconds'].median():.1f}",
        ]


def print_summary(results):
    totals = ["Mean", "Behind", "Rank", "Features", "Fits", "Seconds"]
    print_table(["", *results["dataset"].unique(), *totals], summary_rows(results))


def table(sets, **terms):
    store = RUNS / "wide-table"
    study = deapfs.compare(entrants(), suite(sets or SETS), store=store, **TERMS, **terms)
    print_summary(study.results)
    print(stats.export(stats.friedman(study, reference="auto")))


def rerun(sets, max_evals, **terms):
    """Ten-fold cross-validation, with the papers' numbers of particles scaled to the budget."""
    data, size = suite(sets or PUBLISHED), 12 * max(3, round(max_evals / 1200))
    searches = {
        "PSO-EMT": (algorithms.pso_emt(size // 2), 5),
        "VLPSO": (vlpso_as_published(size), LeaveOneOut()),
    }
    terms |= TERMS | {"protocol": "tenfold", "max_evals": max_evals}
    for name, (search, cv) in searches.items():
        store = RUNS / f"wide-{name.lower()}-{max_evals}"
        study = deapfs.compare({name: search}, data, cv=cv, store=store, **terms)
        cells = stats.table(study, percent=True, digits=1, size=True)
        for label in (name, "all features"):
            cells[f"{label}, published"] = [PUBLISHED[each][label] for each in cells.index]
        print(stats.export(cells))


def protocols(sets, runs, **_):
    """Score PSO-EMT's promising features with no search, under the papers' ways and ours."""
    for name, data in suite(sets or ["tumors9"]).items():
        X, y = np.asarray(data.X, float), np.unique(data.y, return_inverse=True)[1]
        leaked, scores = promising(X, y), defaultdict(list)
        for run in range(runs):
            dealt = np.lexsort((np.random.default_rng(run).random(len(y)), y)).argsort() % 10
            splits = list(PredefinedSplit(dealt).split())
            masks = {
                "All features": [slice(None)] * 10,
                "ReliefF on training rows": [promising(X[rows], y[rows]) for rows, _ in splits],
                "ReliefF on all rows": [leaked] * 10,
            }
            for label, on_all_rows in product(masks, (False, True)):
                predicted = np.empty_like(y)
                for (train, test), mask in zip(splits, masks[label], strict=True):
                    columns = X[:, mask]
                    scaled = MinMaxScaler().fit(columns if on_all_rows else columns[train])
                    distances = cdist(*(scaled.transform(columns[rows]) for rows in (test, train)))
                    predicted[test] = y[train][distances.argmin(axis=1)]
                by_fold = [balanced_accuracy(y[test], predicted[test]) for _, test in splits]
                scores[label, on_all_rows].append(
                    [balanced_accuracy(y, predicted), np.mean(by_fold)]
                )
        print_table(
            [name, "Scaled on all rows", "Pooled", "Mean of folds"],
            ([*key, *(100 * np.mean(each, axis=0)).round(1)] for key, each in scores.items()),
        )


def promising(X, y):
    return operators.mask_at_knee(weights=weights.relieff(X, y))


def balanced_accuracy(y, predicted):
    return np.average(predicted == y, weights=1 / np.bincount(y)[y])


def main():
    experiments = {each.__name__: each for each in (table, rerun, protocols)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=experiments)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--max-evals", type=int, default=3030)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    terms = {"runs": options.runs, "max_evals": options.max_evals, "n_jobs": options.jobs}
    experiments[options.experiment](options.sets, **terms)


if __name__ == "__main__":
    main()
