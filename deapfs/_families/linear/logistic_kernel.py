"""Minimises the penalised logistic loss by L-BFGS, preconditioned with each class's Hessian.

With two classes there is one output, the preconditioner is the whole Hessian, and the steps are
nearly Newton's. An old Hessian serves until progress is slow, since a new one costs many steps.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from deapfs._core.compile import entry_point
from deapfs._families.linear.vectors import add_row, dot, helper

_CONVERGED = 1e-7
"""The fit ends with a step that promises to lower the mean loss by less than half of this."""

_MOST_STEPS, _MOST_TRIALS, _MEMORY = 500, 40, 12
_GRADIENT, _DIRECTION, _CURVATURES, _SHARES, _N_VECTORS = range(2 * _MEMORY, 2 * _MEMORY + 5)
"""The rows of the vectors, after the remembered steps and the changes of the gradient."""


@helper
def _exp_of_negative(x: float) -> float:
    """Return exp(x) to about 1e-13, for x <= 0, by arithmetic that loops can do in vectors."""
    x = (x if x > -40.0 else -40.0) / 64
    tail = 1 / 120 + x * (1 / 720 + x * (1 / 5040 + x * (1 / 40320)))
    return (1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * tail))))) ** 64


@njit(error_model="numpy", fastmath={"contract"})  # As a helper, each caller would compile it.
def _find_chances(outputs: Any, change: Any, step: float, chances: Any, spare: Any) -> None:
    n_outputs, n_rows = outputs.shape
    if n_outputs == 1:
        for row in range(n_rows):
            output = outputs[0, row] + step * change[0, row]
            odds = _exp_of_negative(-abs(output))
            chances[0, row] = (1.0 if output > 0 else odds) / (1 + odds)
        return
    for row in range(n_rows):
        spare[0, row], spare[1, row] = -1e300, 0.0
    for c in range(n_outputs):
        for row in range(n_rows):
            output = chances[c, row] = outputs[c, row] + step * change[c, row]
            spare[0, row] = output if output > spare[0, row] else spare[0, row]
    for c in range(n_outputs):
        for row in range(n_rows):
            chances[c, row] = _exp_of_negative(chances[c, row] - spare[0, row])
            spare[1, row] += chances[c, row]
    for row in range(n_rows):
        spare[1, row] = 1 / spare[1, row]
    for c in range(n_outputs):
        for row in range(n_rows):
            chances[c, row] *= spare[1, row]


@helper
def _factor(hessian: Any, penalties: Any) -> None:
    """Overwrite with the Cholesky factor, whose diagonal is inverted."""
    for i in range(len(hessian)):
        for j in range(i):
            hessian[i, j] = (hessian[i, j] - dot(hessian, i, hessian, j, j)) * hessian[j, j]
        diagonal = hessian[i, i] + penalties[i]
        pivot, least = diagonal - dot(hessian, i, hessian, i, i), 1e-10 * diagonal + 1e-200
        hessian[i, i] = 1 / math.sqrt(pivot if pivot > least else least)


@helper
def _centre(direction: Any) -> None:
    """Adding the same to all classes changes no chance, and the solution sums to 0 over them."""
    n_outputs, width = direction.shape
    for i in range(width if n_outputs > 1 else 0):
        total = 0.0
        for c in range(n_outputs):
            total += direction[c, i]
        for c in range(n_outputs):
            direction[c, i] -= total / n_outputs


@helper
def _find_direction(v: Any, direction: Any, factors: Any, n_remembered: int) -> None:
    """The two loops of L-BFGS. `direction` is that row of `v`, as classes by columns."""
    (n_outputs, width), size = direction.shape, direction.size
    n_used = n_remembered if n_remembered < _MEMORY else _MEMORY
    for i in range(size):
        v[_DIRECTION, i] = -v[_GRADIENT, i]
    for age in range(n_used):
        slot = (n_remembered - 1 - age) % _MEMORY
        v[_SHARES, slot] = dot(v, slot, v, _DIRECTION, size) / v[_CURVATURES, slot]
        add_row(v, _DIRECTION, -v[_SHARES, slot], v, _MEMORY + slot, size)
    for c in range(n_outputs):
        factor = factors[c]
        for i in range(width):
            direction[c, i] = (direction[c, i] - dot(factor, i, direction, c, i)) * factor[i, i]
        for i in range(width - 1, -1, -1):
            direction[c, i] *= factor[i, i]
            add_row(direction, c, -direction[c, i], factor, i, i)
    _centre(direction)
    for age in range(n_used - 1, -1, -1):
        slot = (n_remembered - 1 - age) % _MEMORY
        back = dot(v, _MEMORY + slot, v, _DIRECTION, size) / v[_CURVATURES, slot]
        add_row(v, _DIRECTION, v[_SHARES, slot] - back, v, slot, size)


@entry_point
def minimise(
    design: Any,
    labels: Any,
    weights: Any,
    penalties: Any,
    coef: Any,
    factors: Any,
    is_warm: bool,
    scratch: Any,
) -> int:
    """Move `coef` to the minimum, and return the number of steps.

    `design` is columns by rows, `labels` is outputs by rows, and `weights` add up to 1. If
    `is_warm`, `coef` and the Hessians' `factors` are those of a similar problem.
    """
    outputs, change, chances, residuals, spare, weighted, v, direction, gradient = scratch
    (n_outputs, width), n_rows, size = coef.shape, len(weights), coef.size
    np.dot(coef, design, outputs)
    _find_chances(outputs, outputs, 0.0, chances, spare)
    n_remembered, promised, step, factored_at = 0, 0.0, 0.0, 0
    for n_steps in range(_MOST_STEPS):
        for c in range(n_outputs):
            for row in range(n_rows):
                residuals[c, row] = weights[row] * (chances[c, row] - labels[c, row])
        np.dot(residuals, design.T, gradient)
        slot = n_remembered % _MEMORY
        for c in range(n_outputs):
            for i in range(width):
                at, slope = c * width + i, gradient[c, i] + penalties[i] * coef[c, i]
                v[slot, at] = step * v[_DIRECTION, at]
                v[_MEMORY + slot, at], v[_GRADIENT, at] = slope - v[_GRADIENT, at], slope
        v[_CURVATURES, slot] = dot(v, slot, v, _MEMORY + slot, size)
        n_remembered = n_remembered + 1 if n_steps and v[_CURVATURES, slot] > 0 else 0

        age = n_steps - factored_at
        is_far = not is_warm and (n_steps == 0 or (age >= 3 and promised > 1e-3))
        if is_far or age >= (20 if n_outputs > 1 else 8) + width // 8:
            n_remembered, factored_at = 0, n_steps
            for c in range(n_outputs):
                for row in range(n_rows):
                    spare[0, row] = weights[row] * (chances[c, row] * (1 - chances[c, row]) + 1e-9)
                for i in range(width):
                    for row in range(n_rows):
                        weighted[i, row] = design[i, row] * spare[0, row]
                np.dot(weighted, design.T, factors[c])
                _factor(factors[c], penalties)

        _find_direction(v, direction, factors, n_remembered)
        promised, step = -dot(v, _GRADIENT, v, _DIRECTION, size), 1.0
        if promised > _CONVERGED:
            np.dot(direction, design, change)
            step = _search_line(labels, weights, penalties, coef, scratch, promised)
        for c in range(n_outputs):
            add_row(coef, c, step, direction, c, width)
            add_row(outputs, c, step, change, c, n_rows)
        if not promised > _CONVERGED:
            return n_steps
    return _MOST_STEPS


@helper
def _search_line(
    labels: Any, weights: Any, penalties: Any, coef: Any, scratch: Any, promised: float
) -> float:
    """Return a step that lowers the loss, and leave its chances. Only slopes are needed.

    The loss is convex, so it falls as far as its slope is negative. While no output moves by more
    than 1 it is also nearly quadratic, and a step may go a little past the minimum.
    """
    outputs, change, chances, _, spare, _, _, direction, _ = scratch
    (n_outputs, width), step = coef.shape, 1.0
    for trial in range(_MOST_TRIALS):
        _find_chances(outputs, change, step, chances, spare)
        slope, n_far = 0.0, 0
        for c in range(n_outputs):
            for row in range(len(weights)):
                slope += weights[row] * (chances[c, row] - labels[c, row]) * change[c, row]
                n_far += abs(step * change[c, row]) > 1
            for i in range(width):
                slope += penalties[i] * (coef[c, i] + step * direction[c, i]) * direction[c, i]
        if slope <= (0.0 if n_far else promised / 2) or trial == _MOST_TRIALS - 1:
            break
        shrink = 0.9 * promised / (promised + slope)
        step *= shrink if shrink > 0.1 else 0.1
    return step


def blank_scratch(n_outputs: int, width: int, n_rows: int) -> tuple[Any, ...]:
    size = n_outputs * width
    vectors = np.zeros((_N_VECTORS, max(size, _MEMORY)))
    return (
        *np.empty((4, n_outputs, n_rows)),
        *(np.empty((2, n_rows)), np.empty((width, n_rows)), vectors),
        *(vectors[_DIRECTION, :size].reshape(n_outputs, width), np.empty((n_outputs, width))),
    )
