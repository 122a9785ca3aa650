"""Tune a hybrid of our operators on half of the suite, and judge it on the other. Resumable."""

import argparse

from common import RUNS
from deap import tools
from wide import SETS, TERMS, print_summary, suite

import deapfs
from deapfs import algorithms, guides, stats, steps, weights
from deapfs import operators as ops

# The suite's sets, dealt in turn, without those of over 600 rows.
TUNING = [
    "heart",
    "hepatitis",
    "promoter",
    "glioma",
    "prostate",
    "triazines",
    "leukemia1",
    "tumors9",
]
JUDGING = ["robot", "micromass", "yale", "warpar", "housing", "autoprice", "dlbcl", "srbct"]


def build(trial):
    def one_of(name, module, *choices):
        return getattr(module, trial.suggest_categorical(name, choices))

    size = trial.suggest_int("size", 10, 60, step=10)
    family = trial.suggest_categorical("family", ["swarm", "genetic", "annealing"])
    toolbox = algorithms.isbpso(size) if family == "swarm" else algorithms.random_search(size)
    filters = "f_score", "mutual_information", "relieff", "combined_rank"
    toolbox.register("weigh", one_of("weigh", weights, *filters))
    start = one_of("population", ops, "init_weighted", "init_ranked", "init_sparse")
    toolbox.register("population", start, n=size)
    toolbox.register("mutate", one_of("mutate", ops, "mut_add_drop_swap", "mut_balanced"))
    if family == "annealing":
        toolbox.register("generation", steps.anneal, n=size)
    else:
        toolbox.register("mate", one_of("mate", ops, "cx_one_point", "cx_uniform", "cx_differing"))
    if family == "genetic":
        toolbox.register("select", tools.selTournament, tournsize=2)
        toolbox.register("survive", tools.selBest)
        toolbox.register("generation", steps.breed, distinct=True)
    if trial.suggest_categorical("guided", [False, True]):
        toolbox.register("guide", guides.smooth_score)
        toolbox.register("parsimony", float, trial.suggest_float("parsimony", 0.1, 3, log=True))
    return toolbox


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=12)
    parser.add_argument("--runs", type=int, default=2, help="on the sets that judge")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    terms = {"max_evals": 1000, "n_jobs": options.jobs, "random_state": 2026}
    tuned = deapfs.tune(
        build, suite(TUNING), trials=options.trials, runs=2, store=RUNS / "tuning", **terms
    )
    print(tuned.trials.to_string(), deapfs.describe(tuned.toolbox), sep="\n\n")
    rivals = {"Tuned": tuned.toolbox, "ISBPSO": "isbpso", "auto": "auto"}
    rivals["MTPSO"] = algorithms.mtpso(4)
    store = RUNS / "tuning-judged"
    study = deapfs.compare(rivals, suite(JUDGING), runs=options.runs, store=store, **terms)
    print_summary(study.results)
    print(stats.export(stats.friedman(study, reference="Tuned")))

    # The same splits and terms as in wide.py's table, whose rows these can be set beside.
    unseen = suite(name for name in SETS if name in JUDGING)
    terms = TERMS | {"runs": options.runs, "n_jobs": options.jobs}
    print_summary(deapfs.compare({"Tuned": tuned.toolbox}, unseen, **terms).results)


if __name__ == "__main__":
    main()
