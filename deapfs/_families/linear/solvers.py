"""Ways to a batch's outputs on one fold, from the quickest to the most thorough.

Each returns the outputs, subsets by outputs by test rows, and for each subset an estimate of the
root mean square by which rounding could part them from the real estimator's. That is not
finite where a solver cannot tell.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deapfs._core.types import Masks, Vector
from deapfs._families.columns import Subsets
from deapfs._families.linear import kernel, lapack
from deapfs._families.linear.designs import PartialDesign
from deapfs._families.linear.fold import Fold
from deapfs._families.linear.partial import regress
from deapfs._families.linear.separation import flag_weak_separation
from deapfs._families.linear.vectors import project
from deapfs._families.preprocessing import Preprocessing

_MOST_COMPILED_COLUMNS = 120
_SHAKE = 16
_NO_ROWS = np.empty((0, 0))


class Batch(NamedTuple):
    masks: Masks
    subsets: Subsets
    counts: NDArray[np.intp]
    largest: int
    roundoffs: Vector
    model: Any

    @classmethod
    def of(cls, masks: Masks, preprocessing: Preprocessing, model: Any) -> "Batch":
        subsets = Subsets.of(masks)
        counts = subsets.starts[1:] - subsets.starts[:-1]
        return cls(masks, subsets, counts, int(counts.max()), preprocessing.roundoffs(masks), model)


def in_turn(fold: Fold) -> list[Callable[[Fold, Batch], tuple[Vector, Vector]]]:
    if isinstance(fold.design, PartialDesign):
        return [by_nipals]
    from_products = [partial(by_elimination, from_products=True)] * fold.plan.keeps_products
    return [*from_products, by_elimination, by_lapack]


def by_elimination(fold: Fold, batch: Batch, from_products: bool = False) -> tuple[Vector, Vector]:
    (starts, columns), design = batch.subsets, fold.design
    # With more columns than rows, ridge solves another system, whose rounding differs.
    most = min(_MOST_COMPILED_COLUMNS, len(fold.train) if design.system.penalty else fold.width)
    coef, offsets, errors = _blank(fold, batch)
    if batch.largest > most and batch.counts.min() > most:
        return np.zeros((*offsets.shape, fold.n_stored_tests)), errors
    places = np.empty((3, len(columns)), np.intp)
    places[0] = columns
    trained, places[1] = (_NO_ROWS, 0) if from_products else fold.trained.take(columns)
    tested, places[2] = fold.tested.take(columns)
    tables = kernel.Tables(
        *(fold.products, trained, tested, fold.rhs, fold.noise, fold.facts.level),
        *(fold.test_size, design.sizes, len(fold.test)),
    )
    scratch = _scratch(min(most, batch.largest), trained.shape[1], len(coef), tested.shape[1])
    whitened, ranks = np.zeros(coef.shape), np.empty(len(errors), np.intp)
    results = kernel.Results(coef, offsets, errors, whitened, ranks)
    kernel.solve(tables, design.system, starts, places, batch.roundoffs, scratch, results)
    if (ratio := design.system.least_separation_ratio) and len(coef) > 2:
        squares = np.empty((2, *[max(len(coef), len(scratch.triangle))] * 2))
        flag_weak_separation(
            whitened, starts, ranks, design.class_shares, ratio, tuple(squares), errors
        )
    return _outputs(tested, places[2], starts, coef, offsets), errors


def by_lapack(fold: Fold, batch: Batch) -> tuple[Vector, Vector]:
    starts, columns = batch.subsets
    coef, offsets, errors = _blank(fold, batch)
    for s, roundoff in enumerate(batch.roundoffs):
        own = slice(starts[s], starts[s + 1])
        if not np.isfinite(fold.noise[columns[own]]).all():
            continue
        is_large = batch.counts[s] > min(_MOST_COMPILED_COLUMNS, len(fold.train))
        solution = None
        if is_large or (fold.products.size and fold.design.system.least_separation_ratio):
            solution = lapack.by_cholesky(fold, columns[own], roundoff)
        if solution := solution or lapack.by_svd(fold, columns[own], roundoff):
            coef[:, own], change, errors[s] = solution
            offsets[s] += change
    return _outputs(*fold.tested.take(columns), starts, coef, offsets), errors


def by_nipals(fold: Fold, batch: Batch) -> tuple[Vector, Vector]:
    """PLS has no handy bound on its errors, so it is run again on slightly shaken data."""
    (starts, columns), offsets = batch.subsets, _blank(fold, batch)[1]
    with np.errstate(invalid="ignore", over="ignore"):
        coef, shaken = regress(fold, batch.subsets, batch.model, _SHAKE * batch.roundoffs)
        tested, places = fold.tested.take(columns)
        moved = _outputs(tested, places, starts, shaken - coef, 0 * offsets)
        cancelled = abs(coef).sum(axis=0) * (fold.facts.level + fold.test_size)[columns]
        cancelled = np.add.reduceat(cancelled, starts[:-1]) + abs(fold.design.offsets).max()
        errors = np.sqrt((moved**2).sum(axis=(1, 2)) / len(fold.test))
        errors += kernel.SAFETY * batch.roundoffs * cancelled
    outputs = _outputs(tested, places, starts, coef, offsets)
    outputs[~(errors < 1e100)] = 0
    return outputs, errors


def _blank(fold: Fold, batch: Batch) -> tuple[Vector, Vector, Vector]:
    n_subsets, n_outputs = len(batch.counts), len(fold.rhs)
    offsets = np.zeros((n_subsets, n_outputs))
    if not fold.plan.sums_errors:
        offsets += fold.design.offsets
    return np.zeros((n_outputs, len(batch.subsets.columns))), offsets, np.full(n_subsets, np.inf)


def _outputs(tested: Vector, places: Any, starts: Any, coef: Vector, offsets: Vector) -> Vector:
    outputs = np.empty((*offsets.shape, tested.shape[1]))
    project(tested, places, starts, coef, offsets, outputs)
    return outputs


def _scratch(k: int, n_rows: int, n_outputs: int, n_tests: int) -> kernel.Scratch:
    padded = (k + 7) // 8 * 8
    shapes = (k, padded), (k, k + 1), (k, n_rows), (n_outputs, k)
    return kernel.Scratch._make(map(np.empty, [*shapes, (kernel.N_VECTORS, padded + n_tests)]))
