"""Data sets for which about 70 training rows must serve 2,000 or more columns."""

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

from deapfs import datasets

N_ROWS, N_COLUMNS = 600, 2000


def shifted(rng, n_informative, effect):
    """Independent normal columns, a few of which differ in mean between two classes."""
    y, X = np.arange(N_ROWS) % 2, rng.normal(size=(N_ROWS, N_COLUMNS))
    X[:, :n_informative] += effect * y[:, None] * rng.uniform(0.5, 1.5, n_informative)
    return X, y


def modules(rng):
    """Skewed columns in correlated modules, like gene expression; six modules follow the class."""
    y, factors = np.arange(N_ROWS) % 4, rng.normal(size=(N_ROWS, 100))
    factors[:, :6] += 1.3 * rng.normal(size=(4, 6))[y]
    loaded = factors[:, np.arange(3000) % 100] * rng.uniform(0.2, 1.2, 3000)
    return np.exp(0.4 * (loaded + rng.normal(size=loaded.shape))), y


def redundant(rng):
    return make_classification(
        N_ROWS,
        N_COLUMNS,
        n_informative=10,
        n_redundant=40,
        n_clusters_per_class=1,
        random_state=rng.integers(2**31),
    )


def with_probes(rng, name):
    """A real data set, widened with copies of its columns whose rows are shuffled."""
    data = datasets.load(name)
    rows = rng.permutation(len(data.y))[:N_ROWS]
    X = data.X.to_numpy(float)[rows]
    probes = [rng.permutation(X) for _ in range(N_COLUMNS // X.shape[1])]
    return np.hstack([X, *probes]), pd.factorize(data.y.to_numpy()[rows])[0]


MAKERS = {
    "many weak": lambda rng: shifted(rng, 80, 0.6),
    "few strong": lambda rng: shifted(rng, 6, 1.3),
    "modules": modules,
    "redundant": redundant,
    **{
        f"{name} + probes": lambda rng, name=name: with_probes(rng, name)
        for name in ("mfeat", "pd_speech_averaged", "urban", "interad")
    },
}


def make(name, seed):
    rng = np.random.default_rng(seed)
    X, y = MAKERS[name](rng)
    return X[:, rng.permutation(X.shape[1])], y
