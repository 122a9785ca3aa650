"""Time one peer on one problem. It runs in the peers' environment, which has no deapfs.

Usage: python peer.py PEER PROBLEM.npz [ROUNDS]. It prints one JSON object.
"""

import json
import sys
import time
from importlib.metadata import version

import numpy as np
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

POPULATION = 30
BUDGET = 3030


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
    return lambda: (selector.fit(X, y).support_, selector.fit_stats_["evaluated_candidates"])


def niapy_pso(X, y, cv):
    from niapy.algorithms.basic import ParticleSwarmOptimization
    from niapy.problems import Problem
    from niapy.task import Task

    class Selection(Problem):
        def _evaluate(self, position):
            support = position > 0.5
            if not support.any():
                return 1.0
            accuracy = cross_val_score(KNeighborsClassifier(), X[:, support], y, cv=cv).mean()
            return 0.9 * (1 - accuracy) + 0.1 * support.mean()

    task = Task(Selection(X.shape[1], lower=0, upper=1), max_evals=BUDGET)
    swarm = ParticleSwarmOptimization(population_size=POPULATION, seed=0)
    return lambda: (swarm.run(task)[0] > 0.5, task.evals)


def sequential(X, y, cv, rounds):
    from sklearn.feature_selection import SequentialFeatureSelector

    selector = SequentialFeatureSelector(KNeighborsClassifier(), n_features_to_select=rounds, cv=cv)
    evaluations = sum(X.shape[1] - taken for taken in range(rounds))
    return lambda: (selector.fit(X, y).support_, evaluations)


PEERS = {"sklearn-genetic-opt": genetic_opt, "niapy": niapy_pso, "scikit-learn": sequential}

if __name__ == "__main__":
    peer, path, *rounds = sys.argv[1:]
    problem = np.load(path)
    folds = list(PredefinedSplit(problem["fold"]).split())
    fit = PEERS[peer](problem["X"], problem["y"], folds, *map(int, rounds))
    started = time.process_time()
    support, evaluations = fit()
    seconds = time.process_time() - started
    selected = np.flatnonzero(support).tolist()
    record = {"seconds": seconds, "evaluations": evaluations, "selected": selected}
    print(json.dumps(record | {"version": version(peer)}))
