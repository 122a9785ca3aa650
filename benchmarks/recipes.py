"""Single-objective recipes against random search, at an equal budget. Resumable."""

import argparse
import warnings

from common import RUNS, print_table

import deapfs
from deapfs import algorithms

SETS = ["sonar", "ionosphere", "movement", "urban", "musk1", "lsvt"]
RECIPES = ["sfe", "chc", "pbil", "binary_de", "woa", "hho", "sffs", "bstabc_dcm"]
FLOOR = "random_search"


def rows(results):
    fitness = 100 * results.pivot(index=["dataset", "run"], columns="algorithm", values="fitness")
    for name, runs in results.groupby("algorithm", sort=False):
        gain = (fitness[name] - fitness[FLOOR]).groupby("dataset")
        error = (gain.sem() ** 2).sum() ** 0.5 / gain.ngroups
        yield [
            f"`{name}`",
            f"{fitness[name].mean():.1f}",
            f"{gain.mean().mean():+.1f} ({error:.1f})",
            f"{(gain.mean() > 0).sum()} of {gain.ngroups}",
            f"{100 * runs['test_score'].mean():.1f}",
            f"{runs['n_selected'].mean():.0f}",
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="*", default=RECIPES, metavar="RECIPE")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    entrants = {name: name for name in [FLOOR, *options.recipes]}
    for name in sorted({"woa", "hho"} & entrants.keys()):
        entrants[f'{name}(transfer="V2")'] = algorithms.get(name, transfer="V2")
    settings = {"store": RUNS / "recipes", "n_jobs": options.jobs, "random_state": 2026}
    results = deapfs.compare(entrants, SETS, runs=5, max_evals=2000, **settings).results
    header = ["Recipe", "Fitness %", "Gain", "Sets ahead", "Held out %", "Features"]
    print_table(header, rows(results[results["algorithm"].isin(entrants)]))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The least populated class")
    main()
