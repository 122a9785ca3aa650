"""The smooth score of `deapfs.guides.smooth_score`, for a batch of subsets."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from deapfs._core.checks import check_whole
from deapfs._core.table import Table
from deapfs._core.target import columns_of, standardised
from deapfs._engine.measure import Measure
from deapfs._families.neighbours.loading import any_kernel
from deapfs._families.neighbours.rules import BY_RANK

_MOST_TESTED_ROWS = 5000


class SmoothScore(Measure):
    releases_gil = True

    def __init__(
        self,
        table: Table,
        target: NDArray[Any],
        n_neighbors: int,
        softness: float,
        balanced: bool,
        splits: Sequence[tuple[Any, Any]] | None,
        continuous: bool,
    ) -> None:
        check_whole("n_neighbors", n_neighbors, least=1)
        if not softness > 0:
            raise ValueError(f"softness must be positive, not {softness!r}.")
        leaves_out, splits = not splits, _sampled(splits, len(target))
        n_classes = 0 if continuous else max(2, target.max() + 1)
        self.target = standardised(target) if continuous else target
        self.kernel = any_kernel()(
            table, self.target, n_classes, splits, n_neighbors, BY_RANK, leaves_out=leaves_out
        )
        self.softness = softness

        tested = np.concatenate([test for _, test in splits])
        self.weight = np.ones(target.shape)
        if balanced and not continuous:
            for weight, labels in zip(columns_of(self.weight), columns_of(target), strict=True):
                weight /= np.bincount(labels[tested], minlength=n_classes).clip(1)[labels]
        self.weight /= self.weight[tested].sum()

    def score(self, masks: NDArray[np.bool_]) -> list[float]:
        scores = np.zeros(len(masks))
        for some, split, votes, _ in self.kernel.votes(masks):
            test = self.kernel.splits[split][1]
            votes = votes.reshape(len(votes), -1, votes.shape[-1])
            merit = self._merit(self.target[test].ravel(), votes)
            # In row order, a subset's sum does not depend on the rest of the batch.
            scores[some] += np.multiply(merit, self.weight[test].ravel(), order="C").sum(axis=1)
        return scores.tolist()

    def _merit(self, true: NDArray[Any], votes: NDArray[np.float64]) -> NDArray[np.float64]:
        if votes.shape[2] == 1:
            return 1 - (votes[:, :, 0] - true) ** 2
        if votes.shape[2] == 2:
            return expit((votes[:, :, 1] - votes[:, :, 0]) * (2 * true - 1) / self.softness)
        own_cell = np.s_[:, np.arange(len(true)), true]
        own, votes[own_cell] = votes[own_cell], 0
        return expit((own - votes.max(axis=2)) / self.softness)


def _sampled(splits: Sequence[tuple[Any, Any]] | None, n_rows: int) -> list[tuple[Any, Any]]:
    """Test a fixed sample of the rows if they are many; all training rows remain neighbours."""
    rng, rows = np.random.default_rng(0), np.arange(n_rows)
    if not splits:
        rows = rng.permutation(n_rows)
        return [(rows, rows[:_MOST_TESTED_ROWS])]
    each = max(1, _MOST_TESTED_ROWS // len(splits))
    return [(rows[train], rng.permutation(rows[test])[:each]) for train, test in splits]
