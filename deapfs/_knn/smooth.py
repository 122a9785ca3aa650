"""The smooth score of `deapfs.guides.smooth_score`, for a batch of subsets."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from deapfs._core.checks import check_whole
from deapfs._core.table import Table
from deapfs._knn.kernel import Kernel
from deapfs._knn.voting import BY_RANK
from deapfs._loop.measure import Measure

_MOST_TESTED_ROWS = 5000


class SmoothScore(Measure):
    releases_gil = True

    def __init__(
        self,
        table: Table,
        target: NDArray[Any],
        continuous: bool,
        splits: Sequence[tuple[Any, Any]] | None,
        n_neighbors: int,
        softness: float,
        balanced: bool,
    ) -> None:
        check_whole("n_neighbors", n_neighbors, least=1)
        if not softness > 0:
            raise ValueError(f"softness must be positive, not {softness!r}.")
        leaves_out, splits = not splits, _sampled(splits, len(target))
        n_classes = 0 if continuous else max(2, target.max() + 1)
        self.target = (target - target.mean()) / (target.std() or 1) if continuous else target
        self.kernel = Kernel(
            table, self.target, n_classes, splits, n_neighbors, BY_RANK, leaves_out=leaves_out
        )
        self.softness = softness

        tested = np.concatenate([test for _, test in splits])
        self.row_weight = np.ones(len(target))
        if balanced and not continuous:
            self.row_weight /= np.bincount(target[tested], minlength=n_classes).clip(1)[target]
        self.row_weight /= self.row_weight[tested].sum()

    def score(self, masks: NDArray[np.bool_]) -> list[float]:
        scores = np.zeros(len(masks))
        for some, split, votes, _ in self.kernel.votes(masks):
            test = self.kernel.splits[split][1]
            merit = self._merit(self.target[test], votes)
            # In row order, a subset's sum does not depend on the rest of the batch.
            scores[some] += np.multiply(merit, self.row_weight[test], order="C").sum(axis=1)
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
