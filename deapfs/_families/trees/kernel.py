"""A small gradient booster on binned columns, compiled."""

from typing import Any

import numpy as np

from deapfs._core.compile import compiled_if_possible

N_BINS = 32
_LEAF_PENALTY = 3.0
"""As if each leaf held so many more rows with no residual. It keeps tiny leaves from counting."""


@compiled_if_possible
def boost(
    bins: Any, weights: Any, residuals: Any, gains: Any, n_trees: int, depth: int, rate: float
) -> None:
    """Take each tree's predictions from the `residuals`, and add each split's gain to `gains`.

    `bins` is columns by rows, and `residuals` rows by outputs. The first rows have `weights`, and
    are trained on; the others are only predicted.
    """
    (n_columns, n_rows), n_outputs, n_trained = bins.shape, residuals.shape[1], len(weights)
    weighted = np.empty((n_trained, n_outputs + 1))
    weighted[:, n_outputs] = weights
    sums = np.empty((2**depth, N_BINS, n_outputs + 1))
    totals, left = np.empty((2**depth, n_outputs + 1)), np.empty(n_outputs + 1)
    nodes = np.empty(n_rows, np.uint8)
    for _ in range(n_trees):
        nodes[:] = 0
        for row in range(n_trained):
            for output in range(n_outputs):
                weighted[row, output] = weights[row] * residuals[row, output]
        for level in range(depth + 1):
            n_nodes = 2**level
            totals[:] = 0
            for row in range(n_trained):
                for output in range(n_outputs + 1):
                    totals[nodes[row], output] += weighted[row, output]
            if level == depth:
                break
            best, columns = np.zeros(n_nodes), np.zeros(n_nodes, np.intp)
            edges = np.full(n_nodes, N_BINS)
            for column in range(n_columns):
                sums[:n_nodes] = 0
                for row in range(n_trained):
                    for output in range(n_outputs + 1):
                        sums[nodes[row], bins[column, row], output] += weighted[row, output]
                for node in range(n_nodes):
                    left[:], mass = 0, totals[node, n_outputs]
                    for edge in range(N_BINS - 1):
                        if sums[node, edge, n_outputs] == 0:
                            continue
                        left[n_outputs] += sums[node, edge, n_outputs]
                        below = above = whole = 0.0
                        for output in range(n_outputs):
                            left[output] += sums[node, edge, output]
                            below += left[output] ** 2
                            above += (totals[node, output] - left[output]) ** 2
                            whole += totals[node, output] ** 2
                        gain = (
                            below / (left[n_outputs] + _LEAF_PENALTY)
                            + above / (mass - left[n_outputs] + _LEAF_PENALTY)
                            - whole / (mass + _LEAF_PENALTY)
                        )
                        if gain > best[node] + 1e-12:
                            best[node], columns[node], edges[node] = gain, column, edge
            for node in range(n_nodes):
                gains[columns[node]] += best[node]
            for row in range(n_rows):
                node = nodes[row]
                nodes[row] = 2 * node + (bins[columns[node], row] > edges[node])
        for row in range(n_rows):
            step = rate / (totals[nodes[row], n_outputs] + _LEAF_PENALTY)
            for output in range(n_outputs):
                residuals[row, output] -= step * totals[nodes[row], output]
