"""Run one peer on one problem. It runs in the peers' environment, which has no deapfs.

python peer.py whole PEER PROBLEM.npz    the peer as it is, timed from start to end
python peer.py search PEER PROBLEM.npz   the peer's search, with the caller's scores
python peer.py time - PROBLEM.npz        how long the caller's subsets take to cross-validate

Each message, in or out, is one line of JSON.
"""

import json
import sys
import time
from importlib.metadata import version
from unittest.mock import patch

import numpy as np
from sklearn import model_selection
from sklearn.model_selection import PredefinedSplit
from sklearn.neighbors import KNeighborsClassifier

POPULATION = 30
BUDGET = 3030
ROUNDS = 10


def genetic_opt(X, y, cv):
    from sklearn_genetic import GAFeatureSelectionCV

    # Each of its generations breeds twice the population.
    generations = (BUDGET - POPULATION) // (2 * POPULATION)
    selector = GAFeatureSelectionCV(
        KNeighborsClassifier(),
        cv=cv,
        scoring="accuracy",
        population_size=POPULATION,
        generations=generations,
        verbose=False,
        random_state=0,
    )
    return lambda: selector.fit(X, y).support_


def niapy_pso(X, y, cv):
    from niapy.algorithms.basic import ParticleSwarmOptimization
    from niapy.problems import Problem
    from niapy.task import Task

    class Selection(Problem):
        def _evaluate(self, position):
            support = position > 0.5
            if not support.any():
                return 1.0
            folds = model_selection.cross_val_score(KNeighborsClassifier(), X[:, support], y, cv=cv)
            return 0.9 * (1 - folds.mean()) + 0.1 * support.mean()

    task = Task(Selection(X.shape[1], lower=0, upper=1), max_evals=BUDGET)
    swarm = ParticleSwarmOptimization(population_size=POPULATION, seed=0)
    return lambda: swarm.run(task)[0] > 0.5


def sequential(X, y, cv):
    from sklearn.feature_selection import SequentialFeatureSelector

    selector = SequentialFeatureSelector(KNeighborsClassifier(), n_features_to_select=ROUNDS, cv=cv)
    return lambda: selector.fit(X, y).support_


PEERS = {"sklearn-genetic-opt": genetic_opt, "niapy": niapy_pso, "scikit-learn": sequential}
CROSS_VALIDATORS = {
    "sklearn-genetic-opt": "sklearn_genetic.genetic_search.cross_validate",
    "niapy": "sklearn.model_selection.cross_val_score",
    "scikit-learn": "sklearn.feature_selection._sequential.cross_val_score",
}


def send(message):
    print(json.dumps(message), flush=True)


def whole(peer, X, y, cv):
    fit = PEERS[peer](X, y, cv)
    started = time.process_time()
    selected = np.flatnonzero(fit()).tolist()
    seconds = time.process_time() - started
    return {"seconds": seconds, "selected": selected, "version": version(peer)}


def search(peer, X, y, cv):
    """Run a whole search, and time all of it but the cross-validation, which the caller does."""
    asking = 0.0

    def ask(estimator, columns, *_, **__):
        nonlocal asking
        started = time.process_time()
        send(columns[-1].astype(int).tolist())
        scores = np.array(json.loads(input()))
        asking += time.process_time() - started
        if peer == "sklearn-genetic-opt":
            return {"test_score": scores, "fit_time": 0 * scores, "score_time": 0 * scores}
        return scores

    # A last row, which is in no fold, tells `ask` which columns it has been given.
    X, y = np.vstack([X, np.arange(X.shape[1])]), np.append(y, y[0])
    with patch(CROSS_VALIDATORS[peer], ask):
        record = whole(peer, X, y, cv)
    return record | {"seconds": record["seconds"] - asking}


def time_subsets(X, y, cv):
    for line in sys.stdin:
        seconds = 0.0
        for subset in json.loads(line):
            columns = X[:, subset]
            started = time.process_time()
            model_selection.cross_val_score(KNeighborsClassifier(), columns, y, cv=cv)
            seconds += time.process_time() - started
        send(seconds)


if __name__ == "__main__":
    job, peer, path = sys.argv[1:]
    problem = np.load(path)
    data = problem["X"], problem["y"], list(PredefinedSplit(problem["fold"]).split())
    if job == "time":
        time_subsets(*data)
    else:
        send({"whole": whole, "search": search}[job](peer, *data))
