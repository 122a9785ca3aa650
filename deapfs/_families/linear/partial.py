"""Partial least squares by NIPALS, as ``PLSRegression`` runs it, for many subsets."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from deapfs._core.compile import entry_point
from deapfs._core.types import Vector
from deapfs._families.columns import Subsets
from deapfs._families.linear.fold import Fold
from deapfs._families.linear.vectors import add_row, dot, helper

_WEIGHTS, _PREVIOUS, _SCORES = range(3)


@helper
def _find_weights(sides: Any, v: Any, k: int, tol: float, max_iter: int) -> bool:
    """Find the direction of most covariance by the power method. Tell whether it converged."""
    for iteration in range(max_iter - 1):
        for i in range(k):
            v[_PREVIOUS, i], v[_WEIGHTS, i] = v[_WEIGHTS, i], 0.0 if iteration else sides[0, i]
        for target in range(len(sides) if iteration else 0):
            add_row(v, _WEIGHTS, dot(sides, target, v, _PREVIOUS, k), sides, target, k)
        unit, change = 1 / math.sqrt(dot(v, _WEIGHTS, v, _WEIGHTS, k)), 0.0
        for i in range(k):
            v[_WEIGHTS, i] *= unit
            change += (v[_WEIGHTS, i] - v[_PREVIOUS, i]) ** 2
        if len(sides) == 1 or (iteration and change < tol):
            return True
    return False


@entry_point
def _regress(
    trained: Any,
    places: Any,
    starts: Any,
    rhs: Any,
    noise: Any,
    jitter: Any,
    limits: Any,
    scratch: Any,
    coef: Any,
) -> None:
    """`rhs`, `noise` and `coef` have an entry for each of `places`."""
    (tol, max_iter), (q, sides, rotations, loadings, v) = limits, scratch
    n_rows, n_targets = trained.shape[1], len(rhs)
    for s in range(len(starts) - 1):
        first, k = starts[s], starts[s + 1] - starts[s]
        for i in range(k):
            place, pattern = places[first + i], i % len(jitter)
            shake = noise[first + i] / math.sqrt(n_rows)
            for row in range(n_rows):
                q[i, row] = trained[place, row] + shake * jitter[pattern, row]
            for target in range(n_targets):
                moved = noise[first + i] * jitter[pattern, n_rows + target]
                sides[target, i] = rhs[target, first + i] + moved
        for component in range(len(rotations)):
            converged = _find_weights(sides, v, k, tol, max_iter)
            for row in range(n_rows):
                v[_SCORES, row] = 0.0
            for i in range(k):
                add_row(v, _SCORES, v[_WEIGHTS, i], q, i, n_rows)
                rotations[component, i] = v[_WEIGHTS, i]
            square = dot(v, _SCORES, v, _SCORES, n_rows) if converged else math.nan
            for i in range(k):
                loadings[component, i] = dot(q, i, v, _SCORES, n_rows) / square
                add_row(q, i, -loadings[component, i], v, _SCORES, n_rows)
            for earlier in range(component):
                overlap = dot(loadings, earlier, v, _WEIGHTS, k)
                add_row(rotations, component, -overlap, rotations, earlier, k)
            for target in range(n_targets):
                covariance = dot(sides, target, v, _WEIGHTS, k)
                add_row(sides, target, -covariance, loadings, component, k)
                for i in range(k):
                    coef[target, first + i] += rotations[component, i] * covariance / square


def regress(fold: Fold, subsets: Subsets, model: Any, roundoffs: Vector) -> tuple[Vector, Vector]:
    """Return the coefficients, and those of data that are shaken by as much as `roundoffs`."""
    (starts, columns), sizes = subsets, fold.design.sizes[:, None]
    trained, places = fold.trained.take(columns)
    counts, n_rows, n_targets = np.diff(starts), trained.shape[1], len(sizes)
    k = counts.max()
    shapes = [(k, n_rows), (n_targets, k), *[(model.n_components, k)] * 2, (3, max(k, n_rows))]
    scratch, limits = tuple(map(np.zeros, shapes)), (float(model.tol), int(model.max_iter))
    rhs, noise = fold.rhs.take(columns, axis=1) / sizes, fold.noise[columns]
    coef, jitter = np.zeros((2, *rhs.shape)), _jitter(n_rows + n_targets)
    for out, shake in zip(
        coef, (np.zeros(len(noise)), noise * roundoffs.repeat(counts)), strict=True
    ):
        _regress(trained, places, starts, rhs, shake, jitter, limits, scratch, out)
    return coef[0] * sizes, coef[1] * sizes


@lru_cache(maxsize=8)
def _jitter(length: int) -> Vector:
    return np.random.default_rng(0).normal(size=(31, length))
