"""Small problems that several test modules share."""

import numpy as np
import pytest

import deapfs
from deapfs import algorithms

POPULATION_ALGORITHMS = [name for name in algorithms.names() if name not in ("sfs", "sbs")]
_OF_EACH_KIND = ("isbpso", "ga", "abc", "sfs", "nsga2", "pso_emt")


def mostly_slow(names):
    """Mark all recipes as slow but one of each kind, so that the quick part of a suite is small."""
    return [n if n in _OF_EACH_KIND else pytest.param(n, marks=pytest.mark.slow) for n in names]


def classification(n_rows=70, n_columns=12, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    signal = X[:, :3].sum(axis=1) + 0.5 * rng.normal(size=n_rows)
    return X, (signal > np.median(signal)).astype(int)


def regression(n_rows=70, n_columns=12, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    return X, X[:, :3].sum(axis=1) + 0.3 * rng.normal(size=n_rows)


class Linear:
    """A bit-string objective that records what it is asked."""

    def __init__(self, n_bits):
        self.gains, self.asked = np.random.default_rng(5).normal(size=n_bits), []

    def __call__(self, bits):
        self.asked.append(np.array(bits, bool))
        return (float(self.gains @ self.asked[-1]),)


def solve(toolbox, n_bits=20, evaluate=None, **settings):
    toolbox.register("evaluate", evaluate or Linear(n_bits))
    return deapfs.run(toolbox, n_bits, **{"random_state": 0} | settings)


def essentials(selector):
    """What two fits that should agree are compared by."""
    front = selector.front_.assign(support=selector.front_["support"].map(tuple))
    return repr(
        (selector.support_.tolist(), selector.best_score_, list(selector.logbook_))
    ), front.to_dict()
