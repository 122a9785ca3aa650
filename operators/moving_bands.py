"""Operators that move contiguous bands, for spectra and other ordered columns."""

import numpy as np

from deapfs import FeatureSelector, algorithms

LEAST_WIDTH, MOST_BANDS = 8, 4


def bands_of(bits):
    return np.flatnonzero(np.diff(np.array(bits, int), prepend=0, append=0)).reshape(-1, 2)


def bits_of(bands, n_bits):
    starts = np.array(bands)[:, :1].clip(0, n_bits - LEAST_WIDTH)
    ends = np.maximum(np.array(bands)[:, 1:], starts + LEAST_WIDTH)
    return ((starts <= np.arange(n_bits)) & (np.arange(n_bits) < ends)).any(axis=0)


def init_bands(n, n_bits, rng):
    return [bits_of([(start, start)], n_bits) for start in rng.integers(n_bits, size=n)]


def mut_bands(individual, rng):
    """Take one band, and shift it, resize it, drop it, or open a new one."""
    band, *others = rng.permutation(bands_of(individual))
    new = np.repeat(rng.integers(len(individual)), 2)
    shifts = rng.integers(-LEAST_WIDTH, LEAST_WIDTH + 1, size=2)
    moves = [band + shifts[0]], [band + shifts], [] if others else [new], [new, band]
    individual[:] = bits_of([*others, *moves[rng.integers(4)]][:MOST_BANDS], len(individual))
    return (individual,)


def moving_bands(size=10, generations=30):
    toolbox = algorithms.guided_annealing(size, generations)
    toolbox.unregister("guide")
    toolbox.register("population", init_bands, n=size)
    toolbox.register("mutate", mut_bands)
    return toolbox


if __name__ == "__main__":
    # Each spectrum mixes five peaks. The target is the height of the second, less the fourth.
    rng, centres = np.random.default_rng(0), np.array([[20], [60], [100], [140], [180]])
    heights, peaks = rng.random((80, 5)), np.exp(-(((np.arange(200) - centres) / 9) ** 2))
    X, y = heights @ peaks + rng.normal(0, 0.1, (80, 200)), heights[:, 1] - heights[:, 3]
    selector = FeatureSelector(algorithm=moving_bands(), random_state=0).fit(X, y)
    print(f"bands {bands_of(selector.support_).tolist()}, search score {selector.best_score_:.3f}")
