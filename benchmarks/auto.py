"""The default algorithm beside simple tools, on held-out rows. Resumable.

python benchmarks/auto.py [STUDY ...]

It needs abess, boruta and lightgbm. Where a study has two lists of sets, the default was tuned
on the first and never on the second.
"""

import argparse
import os
import warnings
from pathlib import Path

import few_rows
import numpy as np
import simple_tools as tools
from common import ISBPSO_SETS, RUNS, print_table
from made_up import mixed_table
from scipy.stats import gmean
from simple_tools import Tool, prepared
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.svm import SVC

import deapfs
from deapfs import FeatureSelector, algorithms, datasets, operators, weights

SEED = 2026
SMALL_SETS = ["sonar", "movement", "urban", "musk1", "arrhythmia", "lsvt"]
FRESH_SETS = ["wine", "wisconsin", "glass", "coimbra"]
LINEAR_SETS = [
    (LogisticRegression(max_iter=1000), [*SMALL_SETS, "ionosphere", "pd_speech_averaged"]),
    (Ridge(), ["gasoline", "tecator", "residential", "communities"]),
    (
        LogisticRegression(max_iter=1000),
        ["breast_cancer", "retinopathy", "spambase", "hillvalley", "digits"],
    ),
    (Ridge(), ["compactiv"]),
]


def load(names):
    """Sets that deapfs does not know by name are files in the folder ``more`` of DEAPFS_DATA."""
    more = Path(os.environ.get("DEAPFS_DATA", ""), "more")
    return {n: datasets.load(n if n in datasets.names() else more / f"{n}.csv.gz") for n in names}


def rivals(model, prepares=True, **methods):
    return {
        label.replace("_", " "): Tool(method, model, prepares) for label, method in methods.items()
    }


def panel():
    for model, names in LINEAR_SETS:
        others = rivals(
            model, top_F=tools.top_f, L1=tools.l1, RFE=tools.rfe, abess=tools.best_subset
        )
        ours = {"auto": FeatureSelector(max_features=tools.PANEL)}
        yield ours | others, load(names), {"estimator": prepared(model), "runs": 10}


def linear():
    for model, names in LINEAR_SETS:
        others = rivals(model, L1=tools.l1_cv, RFECV=tools.rfe_cv)
        yield {"auto": "auto"} | others, load(names), {"estimator": prepared(model), "runs": 5}


def lightgbm():
    from lightgbm import LGBMClassifier

    return LGBMClassifier(n_estimators=60, importance_type="gain", n_jobs=1, verbose=-1)


def tree_tools(model):
    return rivals(
        model, False, RFECV=tools.rfe_cv, Boruta=tools.boruta, importance_cut=tools.importance_cut
    )


def boosting():
    tuned = ["sonar", "lsvt", "musk1", "spambase", "breast_cancer", "retinopathy", "madelon"]
    for names in (tuned, FRESH_SETS):
        entrants = {"auto": "auto"} | tree_tools(lightgbm())
        yield entrants, load(names), {"estimator": lightgbm(), "runs": 4}


def other_trees():
    """Histogram boosting has no importances, so the other tools select for it with LightGBM."""
    forest, sets = RandomForestClassifier(50), load(["ionosphere", "musk1", "breast_cancer"])
    for model, stand_in in (
        (forest, forest),
        (HistGradientBoostingClassifier(max_iter=60), lightgbm()),
    ):
        yield {"auto": "auto"} | tree_tools(stand_in), sets, {"estimator": model, "runs": 3}


def made_up():
    sets = {"made up": mixed_table(43_000, SEED + 1)}  # 70% of it is 30,000 rows.
    rival = rivals(lightgbm(), False, RFECV=tools.rfe_cv, importance_cut=tools.importance_cut)
    yield {"auto": "auto"} | rival, sets, {"estimator": lightgbm(), "runs": 1}
    forest = RandomForestClassifier(30, min_samples_leaf=20, max_features=0.3, max_samples=0.5)
    for model in (HistGradientBoostingClassifier(max_iter=60), forest):
        yield {"auto": "auto"}, sets, {"estimator": model, "runs": 1}


def top_k(model):
    return {
        "top-k MI": Tool(tools.top_k_by_information, model),
        "top-k forest": Tool(tools.top_k_by_forest, model),
    }


def kernel():
    tuned = [*SMALL_SETS, "ionosphere", "pd_speech_averaged", "breast_cancer", "retinopathy"]
    for names in (tuned, [*FRESH_SETS, "hillvalley"]):
        entrants = {"auto": "auto"} | top_k(SVC())
        yield entrants, load(names), {"estimator": prepared(SVC()), "runs": 5}


def narrow():
    tuned = ["iris", "wine", "breast_cancer", "wisconsin", "seeds", "glass", "coimbra"]
    for names in (tuned, ["digits", "retinopathy", "ionosphere"]):
        yield {"auto": "auto"}, load(names), {"runs": 10}


def neighbours():
    yield {"auto": "auto", "ISBPSO": "isbpso"}, load(ISBPSO_SETS), {"runs": 6}


def without(alias, *replacement, **keywords):
    toolbox = algorithms.guided_annealing()
    if replacement:
        toolbox.register(alias, *replacement, **keywords)
    else:
        toolbox.unregister(alias)
    return toolbox


def stop_at_once(search):
    search.stop()


def ablation():
    variants = {
        "whole": "guided_annealing",
        "no guide": without("guide"),
        "MI alone": without("weigh", weights.mutual_information),
        "NCA alone": without("weigh", weights.neighbourhood_components),
        "bit flips": without("mutate", operators.mut_flip_unmasked),
        "no search": without("generation", stop_at_once),
    }
    yield variants, load(ISBPSO_SETS[:8]), {"runs": 10}


def scarce():
    sets = {name: few_rows.make(name, SEED) for name in few_rows.MAKERS}
    entrants = {"auto": "auto", "guided_annealing": "guided_annealing"}
    yield entrants, sets, {"protocol": StratifiedShuffleSplit(10, train_size=70), "runs": 10}


STUDIES = {
    study.__name__: study
    for study in (
        panel,
        linear,
        boosting,
        other_trees,
        made_up,
        kernel,
        narrow,
        neighbours,
        ablation,
        scarce,
    )
}


def report(study, labels):
    results = study.results

    def means(measure):
        return results.pivot_table(measure, "dataset", "algorithm", sort=False)[labels]

    score, size, seconds = 100 * means("test_score"), means("n_selected"), means("seconds")
    rows = [
        [name, *(f"{score.at[name, label]:.1f} ({size.at[name, label]:.0f})" for label in labels)]
        for name in score.index
    ]
    rows.append(
        ["mean", *(f"{score[label].mean():.2f} ({gmean(size[label]):.0f})" for label in labels)]
    )
    rows.append(["seconds in all", *(f"{total:.1f}" for total in seconds.sum())])
    print_table(["Data set", *labels], rows)
    runs = results.pivot(index=["dataset", "run"], columns="algorithm", values="test_score")
    for label in labels[1:]:
        gain = 100 * (runs[labels[0]] - runs[label])
        error = np.sqrt((gain.groupby("dataset").sem() ** 2).sum()) / len(score)
        print(f"Against {label}: {gain.mean():+.2f} points, standard error {error:.2f}")
    for label in labels[:-1] if "made up" in score.index else ():
        kinds = study.supports("made up", label).iloc[0].groupby(lambda name: name.split("_")[0])
        print(f"{label} selects {kinds.sum().to_dict()}")
    print(flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(STUDIES), metavar="STUDY")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    for name in arguments.studies:
        for entrants, sets, settings in STUDIES[name]():
            shared = {
                "store": RUNS / f"auto-{name}",
                "n_jobs": arguments.jobs,
                "random_state": SEED,
            }
            study = deapfs.compare(entrants, sets, **shared, **settings)
            print(f"## {name}: {study.settings['estimator']}\n")
            report(study, [*entrants, "all features"])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    warnings.filterwarnings("default", ".* failed and are missing")
    main()
