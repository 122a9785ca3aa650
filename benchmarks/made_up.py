"""Generated tables whose true columns are known."""

import numpy as np
import pandas as pd
from scipy.special import expit


def mixed_table(n_rows, seed, n_columns=80):
    """Fourteen columns named ``true``, six noisy copies of some, and pure noise.

    Four true ones matter only in pairs, two are categories, and every fifth number has gaps.
    """
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(12, n_rows))
    shop, region = rng.integers(12, size=n_rows), rng.integers(4, size=n_rows)
    signal = (
        [1, -0.8, 0.6, 0.5, -0.4, 0.35] @ x[:6]
        + np.sin(2 * x[6])
        + 0.5 * (x[7] ** 2 - 1)
        + x[8] * x[9]
        + np.sign(x[10] * x[11])
        + np.linspace(-1, 1, 12)[rng.permutation(12)][shop]
        + np.array([0.6, -0.6, 0.3, -0.3])[region]
    )
    columns = {f"true_{j}": column for j, column in enumerate(x)}
    columns |= {f"copy_{j}": x[j] + rng.normal(size=n_rows) for j in range(6)}
    columns |= {f"noise_{j}": rng.normal(size=n_rows) for j in range(n_columns - 24)}
    for name in list(columns)[::5]:
        columns[name] = np.where(rng.random(n_rows) < 0.1, np.nan, columns[name])
    levels = {f"noise_level_{j}": rng.integers(3 + 5 * j, size=n_rows) for j in range(4)}
    levels |= {"true_shop": shop, "true_region": region}
    X = pd.DataFrame(columns | {name: pd.Categorical(codes) for name, codes in levels.items()})
    return X[rng.permutation(X.columns)], (rng.random(n_rows) < expit(signal)).astype(int)


def tall_table(n_rows, seed):
    """Twenty numeric columns: six act alone, ever more weakly, and two as a pair."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 20))
    signal = X[:, :6] @ [2, 1.5, 1, 0.7, 0.4, 0.2] + X[:, 6] * X[:, 7]
    return X, (rng.random(n_rows) < expit(signal)).astype(int)
