"""The multi-objective recipes and pymoo's NSGA-II, by hypervolume on held-out rows. Resumable.

Finished runs are kept in benchmarks/.runs/fronts. Delete that folder after changing a recipe.
"""

import argparse
import time
import warnings
from functools import cache

import joblib
import moocore
import numpy as np
import pandas as pd
from common import ISBPSO_SETS, RUNS, print_table
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import Problem
from pymoo.operators.crossover.pntx import TwoPointCrossover
from pymoo.operators.mutation.bitflip import BitflipMutation
from pymoo.operators.sampling.rnd import BinaryRandomSampling
from pymoo.optimize import minimize
from sklearn.model_selection import train_test_split

import deapfs

SEED, BUDGET = 2026, 3030
TUNED_ON = ["sonar", "movement", "urban", "musk1", "arrhythmia", "lsvt"]
LARGE = ["madelon", "isolet5", "mfeat", "interad"]
RECIPES = ["nsga2", "sparse_ea", "daea", "moead", "cmdpso", "porss"]
ENTRANTS = ["guided_front", "guided_annealing", *RECIPES, "pymoo", "random_search"]


class Selection(Problem):
    def __init__(self, objective, n_columns):
        super().__init__(n_var=n_columns, n_obj=2, xl=0, xu=1, vtype=bool)
        self.objective = objective

    def _evaluate(self, masks, out, **_):
        out["F"] = np.column_stack([masks.mean(axis=1), 1 - self.objective.scores(masks)])


def search(entrant, X, y, seed):
    """Return a front's subsets and their scores. One seed gives every entrant the same folds."""
    if entrant == "pymoo":
        problem = Selection(deapfs.Objective(X, y, random_state=seed), X.shape[1])
        variation = {"crossover": TwoPointCrossover(), "mutation": BitflipMutation()}
        nsga2 = NSGA2(30, BinaryRandomSampling(), **variation)
        found = minimize(problem, nsga2, ("n_eval", BUDGET), seed=seed)
        filled = found.X.any(axis=1)
        return found.X[filled], 1 - found.F[filled, 1]
    settings = {"objectives": ["score", "size"]} if entrant == "auto" else {}
    selector = deapfs.FeatureSelector(
        algorithm=entrant, max_evals=BUDGET, random_state=seed, **settings
    )
    front = selector.fit(X, y).front_
    return list(front["support"]), front["score"]


@cache
def load(name):
    data = deapfs.datasets.load(name)
    return data.X.to_numpy(float), data.y.to_numpy()


def run(entrant, dataset, seed):
    X, y = load(dataset)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=seed)
    started = time.process_time()
    supports, scores = search(entrant, X, y, seed)
    seconds = time.process_time() - started
    tested = [deapfs.KNNClassifier().fit(X[:, s], y).score(X_test[:, s], y_test) for s in supports]

    def hypervolume(accuracies):
        points = np.column_stack([np.mean(supports, axis=1), 1 - np.array(accuracies)])
        return moocore.hypervolume(points, ref=[1, 1])

    row = {"entrant": entrant, "dataset": dataset, "seed": seed, "seconds": seconds}
    return row | {"search": hypervolume(scores), "test": hypervolume(tested)}


def report(results):
    """Print means over the sets. The lead is the first entrant's, paired by split."""
    entrants = list(results["entrant"].unique())
    means = results.pivot_table(["search", "test", "seconds"], "dataset", "entrant", sort=False)
    paired = results.pivot(index=["dataset", "seed"], columns="entrant", values="test")
    tuned = means.index.isin(TUNED_ON)
    rows = []
    for name in entrants:
        test, lead = means["test", name], (paired[entrants[0]] - paired[name]).groupby("dataset")
        error = (lead.sem() ** 2).sum(skipna=False) ** 0.5 / lead.ngroups
        columns = means["search", name], test[tuned], test[~tuned], test
        cells = [f"{column.mean():.3f}" for column in columns]
        cells += [
            f"{lead.mean().mean():+.3f}" + (f" ({error:.3f})" if error > 0 else ""),
            f"{means['seconds', name].mean():.1f}",
        ]
        rows.append([name, *cells])
    header = ["", "In the search", "Held out: tuned sets", "other sets", "all", "Lead", "Seconds"]
    print_table(header, rows)
    by_set = means["test"][entrants].map("{:.3f}".format).reset_index()
    print_table(by_set.columns, by_set.to_numpy())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("entrants", nargs="*", default=ENTRANTS, metavar="ENTRANT")
    parser.add_argument("--datasets", nargs="+", default=ISBPSO_SETS, metavar="NAME")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--large-splits", type=int, default=1, help=f"for {', '.join(LARGE)}")
    options, stored = parser.parse_args(), joblib.Memory(RUNS / "fronts", verbose=0).cache(run)
    rows = [
        stored(entrant, dataset, SEED + split)
        for dataset in options.datasets
        for split in range(options.large_splits if dataset in LARGE else options.splits)
        for entrant in options.entrants
    ]
    report(pd.DataFrame(rows))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The least populated class")
    main()
