"""The default algorithm against ISBPSO and top-k filters, on held-out rows. Resumable.

python benchmarks/auto.py [quality] [ablation] [few-rows] [linear] [regression]
"""

import argparse
import warnings

import few_rows
import numpy as np
import pandas as pd
from common import ISBPSO_SETS, RUNS, print_table
from linear_models import LogisticRegression, Ridge
from scipy.stats import gmean
from sklearn import datasets as bundled
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedShuffleSplit, check_cv

import deapfs
from deapfs import algorithms, operators, weights

SEED = 2026
OTHER_SETS = ["ionosphere", "pd_speech_averaged", "retinopathy", "digits", "breast_cancer"]
ABLATION_SETS = [name for name in ISBPSO_SETS if name not in ("isolet5", "mfeat", "interad")]
SIZES = [1, 2, 3, 5, 8, 12, 20, 30, 50, 80, 120, 200]


class TopK(SelectorMixin, BaseEstimator):
    """The k best features by a weighting. Each fold of the choice of k weighs them anew."""

    def __init__(self, weigh, cv=5, random_state=None):
        self.weigh = weigh
        self.cv = cv
        self.random_state = random_state

    def fit(self, X, y):
        X, y = np.asarray(X, float), np.asarray(y)
        sizes = [size for size in SIZES if size <= X.shape[1]]
        scores = np.zeros(len(sizes))
        for train, test in check_cv(self.cv, y, classifier=True).split(X, y):
            order = self._order(X[train], y[train])
            for place, size in enumerate(sizes):
                columns = X[:, order[:size]]
                model = deapfs.KNNClassifier().fit(columns[train], y[train])
                scores[place] += model.score(columns[test], y[test])
        self.support_ = np.isin(np.arange(X.shape[1]), self._order(X, y)[: sizes[scores.argmax()]])
        return self

    def _order(self, X, y):
        return np.argsort(-self.weigh(X, y, self.random_state), kind="stable")

    def _get_support_mask(self):
        return self.support_


def by_information(X, y, seed):
    return weights.mutual_information(X, y)


def by_forest(X, y, seed):
    complete = SimpleImputer(keep_empty_features=True).fit_transform(X)
    return weights.importance(complete, y, RandomForestClassifier(), random_state=seed)


def without(alias, *replacement, **keywords):
    toolbox = algorithms.guided_annealing()
    if replacement:
        toolbox.register(alias, *replacement, **keywords)
    else:
        toolbox.unregister(alias)
    return toolbox


def quality():
    rivals = {"top-k MI": TopK(by_information), "top-k forest": TopK(by_forest)}
    for sets in (ISBPSO_SETS, OTHER_SETS):
        yield {"auto": "auto", "ISBPSO": "isbpso"} | rivals, sets, {}


def ablation():
    variants = {
        "no guide": without("guide"),
        "MI alone": without("weigh", weights.mutual_information),
        "NCA alone": without("weigh", weights.neighbourhood_components),
        "bit flips": without("mutate", operators.mut_flip_unmasked),
        "no search": without("generation", stop_at_once),
    }
    yield {"auto": "auto", "ISBPSO": "isbpso"} | variants, ABLATION_SETS, {}


def stop_at_once(search):
    search.stop()


def scarce():
    sets = {name: few_rows.make(name, SEED) for name in few_rows.MAKERS}
    entrants = {"auto": "auto", "top-k MI": TopK(by_information), "no guard": "guided_annealing"}
    yield entrants, sets, {"protocol": StratifiedShuffleSplit(10, train_size=70)}


def continuous_sets():
    return {
        "diabetes": bundled.load_diabetes(return_X_y=True),
        "linear": bundled.make_regression(250, 80, n_informative=12, noise=80, random_state=SEED),
        "friedman": bundled.make_friedman1(250, 40, noise=1, random_state=SEED),
    }


def linear():
    entrants = {"auto": "auto", "ISBPSO": "isbpso"}
    yield entrants, continuous_sets(), {"estimator": Ridge()}
    made = bundled.make_classification(250, 40, n_informative=6, n_redundant=6, random_state=SEED)
    sets = {"sonar": "sonar", "ionosphere": "ionosphere", "generated": made}
    yield entrants, sets, {"estimator": LogisticRegression()}


def regression():
    yield {"auto": "auto", "ISBPSO": "isbpso"}, continuous_sets(), {}


STUDIES = {
    "quality": quality,
    "ablation": ablation,
    "few-rows": scarce,
    "linear": linear,
    "regression": regression,
}


def report(results, labels):
    def means(measure):
        return results.pivot_table(measure, "dataset", "algorithm", sort=False)

    score, size, seconds = 100 * means("test_score"), means("n_selected"), means("seconds")
    rows = [
        [name, *(f"{score.at[name, label]:.1f} ({size.at[name, label]:.0f})" for label in labels)]
        for name in score.index
    ]
    rows.append(["mean", *(f"{score[label].mean():.2f}" for label in labels)])
    print_table(["Data set", *labels], rows)
    runs = results.pivot(index=["dataset", "run"], columns="algorithm", values="test_score")
    gain = 100 * (runs[labels[0]] - runs[labels[1]])
    error = np.sqrt((gain.groupby("dataset").sem() ** 2).sum()) / len(score)
    ratios = pd.DataFrame(
        {"size": size[labels[0]] / size[labels[1]], "time": seconds[labels[0]] / seconds[labels[1]]}
    )
    print(
        f"{labels[0]} against {labels[1]}: {gain.mean():+.2f} points, standard error {error:.2f};",
        end=" ",
    )
    print(f"size x{gmean(ratios['size']):.2f}, time x{gmean(ratios['time']):.2f}\n", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(STUDIES), metavar="STUDY")
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    for name in arguments.studies:
        for entrants, sets, settings in STUDIES[name]():
            shared = {"store": RUNS / "auto", "n_jobs": arguments.jobs, "random_state": SEED}
            study = deapfs.compare(entrants, sets, runs=10, max_evals=3030, **shared, **settings)
            print(f"## {name}\n")
            report(study.results, [*entrants, "all features"])


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The least populated class")
    main()
