"""Compiled loops over rows of matrices. They take indices, since slices cost reference counts."""

from typing import Any

from numba.extending import register_jitable

from deapfs._core.compile import entry_point

helper = register_jitable(error_model="numpy", fastmath={"reassoc", "contract"})
"""Decorates a function for compiled code, and lets its sums use vector instructions."""


@helper
def dot(a: Any, i: int, b: Any, j: int, length: int) -> float:
    total = 0.0
    for at in range(length):
        total += a[i, at] * b[j, at]
    return total


@helper
def add_row(a: Any, i: int, factor: float, b: Any, j: int, length: int) -> None:
    for at in range(length):
        a[i, at] += factor * b[j, at]


@entry_point
def project(tested: Any, places: Any, starts: Any, coef: Any, offsets: Any, outputs: Any) -> None:
    """Set the outputs, subsets by outputs by test rows, to ``coef @ tested + offsets``."""
    n_subsets, n_outputs, n_rows = outputs.shape
    for s in range(n_subsets):
        last = starts[s + 1] - 1
        for output in range(n_outputs):
            for row in range(n_rows):
                outputs[s, output, row] = offsets[s, output]
            for at in range(starts[s], last + 1, 4):
                a, b = places[at], places[min(at + 1, last)]
                c, d = places[min(at + 2, last)], places[min(at + 3, last)]
                of_a = coef[output, at]
                of_b = coef[output, at + 1] if at + 1 <= last else 0.0
                of_c = coef[output, at + 2] if at + 2 <= last else 0.0
                of_d = coef[output, at + 3] if at + 3 <= last else 0.0
                for row in range(n_rows):
                    first = of_a * tested[a, row] + of_b * tested[b, row]
                    outputs[s, output, row] += first + of_c * tested[c, row] + of_d * tested[d, row]


@entry_point
def pick_winners(outputs: Any, winners: Any, closest: Any, top: Any, second: Any) -> None:
    """Set each row's greatest output, and each subset's least lead over a runner-up."""
    n_subsets, n_outputs, n_rows = outputs.shape
    for s in range(n_subsets):
        for row in range(n_rows):
            top[row], second[row], winners[s, row] = outputs[s, 0, row], -1e308, 0
        for output in range(1, n_outputs):
            for row in range(n_rows):
                value, best = outputs[s, output, row], top[row]
                winners[s, row] = output if value > best else winners[s, row]
                second[row] = max(second[row], min(value, best))
                top[row] = max(value, best)
        lead = 1e308
        for row in range(n_rows):
            lead = min(lead, top[row] - second[row])
        closest[s] = lead
