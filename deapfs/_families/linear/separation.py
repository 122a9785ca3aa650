"""Whether LDA keeps every direction in which the class means differ."""

import math
from typing import Any

from deapfs._core.compile import entry_point
from deapfs._families.linear.vectors import dot


@entry_point
def flag_weak_separation(
    whitened: Any, starts: Any, ranks: Any, shares: Any, ratio: float, scratch: Any, errors: Any
) -> None:
    """Make the error NaN where a direction may be weaker than `ratio` times the best.

    The strengths are the eigenvalues of the whitened means' inner products, by class or by column.
    With the limit taken from the diagonal, each that is above it gives a positive Cholesky pivot.
    """
    (means, square), n_classes = scratch, len(shares)
    for s in range(len(errors)):
        if not errors[s] < math.inf:
            continue
        first, k, total = starts[s], starts[s + 1] - starts[s], 0.0
        by_class = ranks[s] >= n_classes - 1
        for c in range(n_classes):
            for i in range(k):
                value = whitened[c, first + i] * shares[c]
                means[c if by_class else i, i if by_class else c] = value
                total += value * value
        size, length = (n_classes, k) if by_class else (k, n_classes)
        n_strong = 0
        for i in range(size):
            for j in range(i + 1):
                entry = dot(means, i, means, j, length) - dot(square, i, square, j, j)
                if by_class:  # The centred means have one null direction, which is filled in.
                    entry += total * shares[i] * shares[j]
                if j < i:
                    square[i, j] = entry * square[j, j]
                else:
                    entry -= 1.02 * ratio * total
                    square[i, i] = 1 / math.sqrt(entry) if entry > 0 else 0.0
                    n_strong += entry > 0
        if n_strong != (n_classes if by_class else ranks[s]):
            errors[s] = math.nan
