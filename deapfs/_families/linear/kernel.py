"""Solves the systems of many small subsets, and estimates what rounding does to their outputs.

With A = D'D + penalty, elimination finds a triangle W for which W A W' is the identity, so that
coef = W'W rhs. It works from the table of products, which is quick, or from the columns of D
(modified Gram-Schmidt), which loses half as many digits. A column that repeats earlier ones gives
a null vector instead, and the solution is the shortest one, as an SVD would find it.
"""

import math
from typing import Any, NamedTuple

from deapfs._core.compile import entry_point
from deapfs._families.linear.vectors import add_row, dot, helper
from deapfs._families.preprocessing import ROUNDOFF

SAFETY = 4.0
"""First-order estimates of rounding errors are multiplied by this."""

MOST_DISTURBANCE = 1e-3
"""Past this relative change in A, a first-order estimate means nothing."""


class Tables(NamedTuple):
    """A fold's arrays. `trained` is empty if the products are to be used."""

    products: Any
    trained: Any
    tested: Any
    rhs: Any
    noise: Any
    level: Any
    test_size: Any
    sizes: Any
    n_tests: int


class Results(NamedTuple):
    coef: Any
    offsets: Any
    errors: Any
    whitened: Any
    """W rhs. Like `coef`, it has an entry for each output and each column of each subset."""
    ranks: Any


class Scratch(NamedTuple):
    triangle: Any
    nulls: Any
    columns: Any
    sides: Any
    vectors: Any


PIVOT_ROW, LENGTH, NOISE, SPARE, INVERSE, N_VECTORS = range(6)
"""The rows of `Scratch.vectors`."""


@helper
def _eliminate(
    w: Any, q: Any, nulls: Any, v: Any, k: int, n_rows: int, penalty: float, roundoff: float
) -> tuple[int, float, float]:
    """Turn `w` into W.

    Return the number of null vectors, a bound on their eigenvalues, and the square of what is left
    of A times them.
    """
    n_nulls, null_bound, leak, padded = 0, 0.0, 0.0, (k + 7) // 8 * 8
    for p in range(k):
        if n_rows:
            for i in range(p, k):
                w[p, i] = dot(q, p, q, i, n_rows) + penalty * (dot(w, p, w, i, p) + (i == p))
        pivot, w[p, p] = w[p, p], 1.0
        length = noise = norm = 0.0
        for i in range(p + 1):
            length += abs(w[p, i]) * v[LENGTH, i]
            noise += abs(w[p, i]) * v[NOISE, i]
            norm += w[p, i] * w[p, i]
        floor = (16 * ROUNDOFF * noise) ** 2 + (0 if n_rows else 16 * ROUNDOFF * length**2)
        scale = 0.0
        if pivot > floor:
            scale = 1 / math.sqrt(pivot)
            for i in range(padded):
                v[PIVOT_ROW, i] = w[p, i]
            for i in range(p + 1, k):
                factor, w[i, p] = -v[PIVOT_ROW, i] / pivot, 0.0
                for j in range(padded):
                    w[i, j] += factor * v[PIVOT_ROW, j]
                if n_rows:
                    add_row(q, i, factor, q, p, n_rows)
        else:
            null_bound += (2 * floor + (SAFETY * roundoff * noise) ** 2) / norm
            for i in range(k):
                nulls[n_nulls, i] = w[p, i] if i <= p else 0.0
            for i in range(p + 1, k):
                leak, w[i, p] = leak + w[p, i] * w[p, i] / norm, 0.0
            _remove_nulls(nulls, n_nulls, nulls, n_nulls, k)
            nulls[n_nulls, k] = dot(nulls, n_nulls, nulls, n_nulls, k)
            n_nulls += 1
        for i in range(padded):
            w[p, i] = w[p, i] * scale if i <= p else 0.0
    return n_nulls, null_bound, leak


@helper
def _remove_nulls(a: Any, i: int, nulls: Any, n_nulls: int, k: int) -> None:
    """Project a row off the null vectors, which are orthogonal and end in their squared length."""
    for null in range(n_nulls):
        add_row(a, i, -dot(a, i, nulls, null, k) / nulls[null, k], nulls, null, k)


@entry_point
def solve(
    tables: Tables,
    system: Any,
    starts: Any,
    places: Any,
    roundoffs: Any,
    scratch: Scratch,
    results: Results,
) -> None:
    """Set the coefficients, adjust the offsets, and estimate the outputs' root mean square error.

    `places` has three rows: each column's number, its place in `trained`, and that in `tested`.
    A subset that is too large for `scratch`, or too ill-conditioned, keeps its error. The error is
    NaN if the real estimator may leave out a direction that is not null.
    """
    products, trained, tested, rhs, noises, levels, test_size, sizes, n_tests = tables
    w, nulls, q, sides, v = scratch
    coef, offsets, errors, whitened, ranks = results
    n_rows, n_outputs = trained.shape[1], len(rhs)
    for s in range(len(errors)):
        first, k, roundoff = starts[s], starts[s + 1] - starts[s], roundoffs[s]
        if k > len(w):
            continue
        trace = largest = 0.0
        for i in range(k):
            column = places[0, first + i]
            for j in range(w.shape[1]):
                w[i, j] = products[column, places[0, first + j]] if j < k and not n_rows else 0.0
            if n_rows:
                place = places[1, first + i]
                for row in range(n_rows):
                    q[i, row] = trained[place, row]
                w[i, i] = dot(q, i, q, i, n_rows)
            trace, largest = trace + w[i, i], max(largest, w[i, i])
            for output in range(n_outputs):
                sides[output, i] = rhs[output, column]
        penalty = system.penalty + system.shrinkage * trace / k
        for i in range(k):
            w[i, i] += penalty
            v[LENGTH, i], v[INVERSE, i] = math.sqrt(w[i, i]), 0.0
            v[NOISE, i] = v[LENGTH, i] + noises[places[0, first + i]]

        n_nulls, null_bound, leak = _eliminate(w, q, nulls, v, k, n_rows, penalty, roundoff)

        for p in range(k):
            for i in range(p + 1):
                v[INVERSE, i] += w[p, i] * w[p, i]
        n_flat = 0
        inverse = condition = noise_condition = reach = spread = 0.0
        for i in range(k):
            n_flat += v[LENGTH, i] == 0
            if system.mixes_columns:
                v[LENGTH, i] = math.sqrt(v[LENGTH, i] ** 2 + trace / k)
            size = test_size[places[0, first + i]] ** 2
            inverse += v[INVERSE, i]
            condition += v[INVERSE, i] * v[LENGTH, i] ** 2
            noise_condition += v[INVERSE, i] * (v[LENGTH, i] + v[NOISE, i]) ** 2
            reach, spread = reach + v[INVERSE, i] * size, spread + size
        least, ratio = system.least_eigenvalue, system.least_eigenvalue_ratio
        is_squared = system.forms_products or not n_rows
        disturbance = roundoff * math.sqrt(noise_condition)
        disturbance += condition * (roundoff if system.forms_products else ROUNDOFF) * is_squared
        are_null = n_nulls == 0 or (n_nulls < k and null_bound < least + ratio * largest)
        if not (disturbance < MOST_DISTURBANCE and are_null):
            continue
        errors[s], least = math.nan, 1.02 * (least + ratio * trace)
        if inverse * least >= 1:  # The inverse's Frobenius norm is a closer bound than its trace.
            squares = 0.0
            for i in range(k):
                for j in range(i + 1):
                    squares += dot(w, i, w, j, j + 1) ** 2 * (1 + (j < i))
            if math.sqrt(squares) * least >= 1:
                continue
        if n_nulls > n_flat:  # Errors in the null vectors turn the solution.
            reach = inverse * spread * (1 + inverse * trace)
        elif n_rows:  # The test rows' mean leverage, in place of a bound on it.
            reach = 0.0
            for p in range(k):
                for row in range(tested.shape[1]):
                    v[SPARE, row] = 0.0
                for i in range(p + 1):
                    add_row(v, SPARE, w[p, i], tested, places[2, first + i], tested.shape[1])
                reach += dot(v, SPARE, v, SPARE, tested.shape[1]) / (k * n_tests)

        worst = 0.0
        for output in range(n_outputs):
            whole = dot(sides, output, sides, output, k) if n_nulls > n_flat else 0.0
            _remove_nulls(sides, output, nulls, n_nulls, k)
            for i in range(k):
                v[SPARE, i] = 0.0
            for is_refining in range(2 if n_rows else 1):
                if is_refining:  # Solving again for the residual undoes the errors in W.
                    for row in range(n_rows):
                        q[0, row] = 0.0
                    for i in range(k):
                        add_row(q, 0, v[SPARE, i], trained, places[1, first + i], n_rows)
                    for i in range(k):
                        product = dot(q, 0, trained, places[1, first + i], n_rows)
                        sides[output, i] -= product + penalty * v[SPARE, i]
                for p in range(k):
                    share = dot(w, p, sides, output, p + 1)
                    whitened[output, first + p] += share
                    add_row(v, SPARE, share, w, p, p + 1)
            _remove_nulls(v, SPARE, nulls, n_nulls, k)
            weighted = cancelled = explained = 0.0
            for i in range(k):
                value, column = v[SPARE, i], places[0, first + i]
                coef[output, first + i] = value
                explained += value * rhs[output, column]
                weighted += (value * v[LENGTH, i]) ** 2
                cancelled += (value * (levels[column] + test_size[column])) ** 2
            size = sizes[output] + math.sqrt(abs(explained)) + math.sqrt(whole * inverse)
            error = roundoff * math.sqrt(noise_condition) * size
            if is_squared:
                lost = 16 * roundoff if system.forms_products else ROUNDOFF
                error += lost * math.sqrt(condition * weighted)
            error += math.sqrt(leak) * inverse * size
            carried = math.sqrt(reach)
            if system.is_discriminant:
                offsets[s, output] -= explained / 2
                carried += size
            error = error * carried + roundoff * (math.sqrt(cancelled) + abs(offsets[s, output]))
            worst += error * error
        errors[s], ranks[s] = SAFETY * math.sqrt(worst), k - n_nulls
