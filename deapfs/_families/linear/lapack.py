"""One subset's system by LAPACK: for large subsets, and where weak directions are left out.

Both solvers return the coefficients, what to add to the offsets, and an estimate of the outputs'
root mean square rounding error; or None if they cannot tell what the real estimator would do.
"""

from typing import Any

import numpy as np
from numpy.linalg import norm
from numpy.typing import NDArray
from scipy.linalg import lapack

from deapfs._core.types import Vector
from deapfs._families.linear.fold import Fold
from deapfs._families.linear.kernel import MOST_DISTURBANCE, SAFETY

Solution = tuple[Vector, Vector, float] | None


def by_cholesky(fold: Fold, columns: NDArray[np.intp], roundoff: float) -> Solution:
    """Solve a system of full rank: in the columns' space, or the rows' if that is smaller."""
    system, rhs, design = fold.design.system, fold.rhs[:, columns], fold.design
    by_rows = len(columns) > len(fold.train)
    if by_rows and not system.penalty:
        return None
    if fold.products.size and not by_rows:
        matrix = fold.products[np.ix_(columns, columns)]
    else:
        trained = fold.trained.gather(columns)
        matrix = trained.T @ trained if by_rows else trained @ trained.T
    trace = matrix.trace()
    matrix.flat[:: len(matrix) + 1] += system.penalty + system.shrinkage * trace / len(columns)
    squares = np.full(len(matrix), trace) if system.mixes_columns else matrix.diagonal().copy()
    factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failed:
        return None
    whitener = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
    inverse = np.einsum("ij,ij->j", whitener, whitener)
    least = system.least_eigenvalue + system.least_eigenvalue_ratio * trace
    condition, noise = inverse @ squares, fold.noise[columns]
    if not (roundoff * condition < MOST_DISTURBANCE and inverse.sum() * least < 0.98):
        return None

    if by_rows:
        dual = design.targets @ whitener.T @ whitener
        coef, fitted = dual @ trained.T, design.sizes**2
        lengths = norm(dual * np.sqrt(squares))
        reach = norm(fold.tested.gather(columns).T @ trained @ whitener.T) / np.sqrt(len(fold.test))
        error = lengths * np.sqrt(inverse.sum()) * (np.sqrt(squares.max()) + noise.max()) * reach
        error += norm(dual) * norm(noise * fold.test_size[columns])
        return coef, 0 * fitted, _total(fold, columns, coef, roundoff, error)
    noise_condition = np.sqrt(inverse @ (squares + noise**2))
    whitened = _separating_part(fold, rhs @ whitener.T, roundoff * (condition + noise_condition))
    if whitened is None:
        return None
    coef, fitted = whitened @ whitener, (whitened**2).sum(axis=1)
    size = norm(design.sizes) + norm(whitened)
    error = noise_condition * size
    error += 4 * np.sqrt(condition) * norm(coef * np.sqrt(squares))
    error *= np.sqrt(inverse @ fold.test_size[columns] ** 2) + size * system.is_discriminant
    return coef, -fitted / 2 * system.is_discriminant, _total(fold, columns, coef, roundoff, error)


def by_svd(fold: Fold, columns: NDArray[np.intp], roundoff: float) -> Solution:
    """Solve within the directions that the real estimator keeps."""
    system, rhs = fold.design.system, fold.rhs[:, columns]
    if not (system.least_eigenvalue or system.least_eigenvalue_ratio):
        return None
    directions, values, _, failed = lapack.dgesdd(fold.trained.gather(columns), full_matrices=False)
    cutoff = np.sqrt(system.least_eigenvalue + system.least_eigenvalue_ratio * values[0] ** 2)
    noise, rank = values[0] + norm(fold.noise[columns]), np.count_nonzero(values > cutoff)
    if failed or not (rank and abs(values - cutoff).min() > 4 * SAFETY * roundoff * noise):
        return None
    whitener = directions[:, :rank] / values[:rank]
    whitened = rhs @ whitener
    size, turn = norm(fold.design.sizes) + norm(whitened), noise / values[rank - 1]
    if (whitened := _separating_part(fold, whitened, roundoff * turn)) is None:
        return None
    coef, tested = whitened @ whitener.T, fold.tested.gather(columns)
    reach = norm(whitener.T @ tested) / np.sqrt(rank * len(fold.test))
    if rank < len(columns):  # Rounding also turns the kept directions towards the others.
        kept = directions[:, :rank]
        gap = values[rank - 1] - (values[rank] if rank < len(values) else 0)
        reach *= values[rank - 1] / gap
        reach += norm(tested - kept @ (kept.T @ tested)) / np.sqrt(len(fold.test)) / gap
        size += norm(rhs - rhs @ kept @ kept.T) / gap
    error = turn * size * (reach + size * system.is_discriminant)
    lowered = -(whitened**2).sum(axis=1) / 2 * system.is_discriminant
    return coef, lowered, _total(fold, columns, coef, roundoff, error)


def _separating_part(fold: Fold, whitened: Vector, relative_error: float) -> Vector | None:
    """Leave out the directions that part the classes too little for LDA."""
    if not (ratio := fold.design.system.least_separation_ratio):
        return whitened
    _, strengths, axes = np.linalg.svd(whitened * fold.design.class_shares[:, None], False)
    cutoff = np.sqrt(ratio) * strengths[0]
    if not abs(strengths - cutoff).min() > 4 * SAFETY * relative_error * (1 + norm(whitened)):
        return None
    return whitened @ axes[strengths > cutoff].T @ axes[strengths > cutoff]


def _total(fold: Fold, columns: Any, coef: Vector, roundoff: float, error: float) -> float:
    cancelled = norm(coef * (fold.facts.level[columns] + fold.test_size[columns]))
    return SAFETY * roundoff * (error + cancelled + norm(fold.design.offsets))
