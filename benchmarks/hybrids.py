"""Adaptive and prescreened hybrids against their plain forms, at an equal budget. Resumable."""

import argparse
import runpy
from functools import partial
from pathlib import Path

from common import RUNS, print_table

import deapfs
from deapfs import algorithms
from deapfs import operators as ops

COOKBOOK = Path(__file__).parents[1] / "operators"
HEADER = ["Search", "Fitness %", "Gain", "Sets ahead", "Held out %", "Gain", "Features", "CPU s"]


def flip_many(individual, rng):
    return ops.mut_flip_unmasked(individual, 0.3 * len(individual), rng=rng)


def add_many(individual, rng):
    individual[rng.random(len(individual)) < 0.4] = 1
    return (individual,)


def shuffle(individual, rng):
    individual[:] = rng.permutation(ops.get_bits(individual))
    return (individual,)


def invert(individual):
    individual[:] = ~ops.get_bits(individual)
    return (individual,)


def ga_with(mutate):
    toolbox = algorithms.ga()
    toolbox.register("mutate", mutate)
    return toolbox


def choice():
    useful = ops.mut_add_drop_swap
    among_five = partial(ops.adaptive, useful, flip_many, add_many, shuffle, invert)
    mutations = {"Even choice": among_five(floor=0.2), "The useful one alone": useful}
    mutations |= {"Matching": among_five(), "Bandit": among_five(rule="bandit")}
    entrants = {name: ga_with(mutate) for name, mutate in mutations.items()}
    return entrants, ["sonar", "musk1", "lsvt", "urban"], {"runs": 5, "max_evals": 1500}


def bees():
    adaptive, even = (
        runpy.run_path(COOKBOOK / "adaptive_bees.py")["toolbox"],
        algorithms.bstabc_dcm(),
    )
    even.register("forage", ops.adaptive(*adaptive.forage.func.parts, floor=1 / 3))
    entrants = {"BSTABC-DCM": "bstabc_dcm", "Three moves, evenly": even, "Adaptive": adaptive}
    return entrants, ["sonar", "musk1", "lsvt", "urban"], {"runs": 5, "max_evals": 1500}


def prescreen():
    script = runpy.run_path(COOKBOOK / "prescreened_ga.py")
    terms = {"runs": 3, "max_evals": 150, "estimator": script["model"], "cv": 3}
    return {"GA": "ga", "Prescreened": script["toolbox"]}, ["sonar", "ionosphere", "lsvt"], terms


def rows(results):
    """Compare each search with the first, run by run."""
    tables = [
        100 * results.pivot(index=["dataset", "run"], columns="algorithm", values=measure)
        for measure in ("fitness", "test_score")
    ]
    plain = results["algorithm"].iloc[0]
    for name, runs in results.groupby("algorithm", sort=False):
        cells = []
        for table in tables:
            gain = (table[name] - table[plain]).groupby("dataset")
            error = (gain.sem() ** 2).sum() ** 0.5 / gain.ngroups
            ahead = f"{(gain.mean() > 0).sum()} of {gain.ngroups}"
            compared = [f"{gain.mean().mean():+.2f} ({error:.2f})", ahead]
            cells += [f"{table[name].mean():.1f}", *(["", ""] if name == plain else compared)]
        yield [
            name,
            *cells[:-1],
            f"{runs['n_selected'].mean():.0f}",
            f"{runs['cpu_seconds'].mean():.1f}",
        ]


def main():
    experiments = {each.__name__: each for each in (choice, bees, prescreen)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(experiments), help=", ".join(experiments))
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    for name in options.names:
        entrants, sets, terms = experiments[name]()
        terms |= {"store": RUNS / f"hybrids-{name}", "n_jobs": options.jobs, "random_state": 2026}
        results = deapfs.compare(entrants, sets, **terms).results
        print_table(HEADER, rows(results[results["algorithm"].isin(entrants)]))


if __name__ == "__main__":
    main()
