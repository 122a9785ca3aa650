"""The votes of the default model and of the smooth score, if the kernel cannot be compiled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial.distance import cdist

from deapfs._core.table import Table, column_means
from deapfs._core.types import Bits, Masks, Split
from deapfs._families.neighbours.rules import ALL_TIED, BY_RANK, TIED

_PAIRS_AT_ONCE = 1 << 20


@dataclass
class PlainKernel:
    """`Kernel` in NumPy, under the rules ALL_TIED and BY_RANK."""

    table: Table
    target: NDArray[Any]
    n_classes: int
    splits: Sequence[Split]
    k: int
    rule: int = ALL_TIED
    leaves_out: bool = False
    power: int = 2

    def votes(self, masks: Masks) -> Iterator[tuple[slice, int, Any, NDArray[np.int8]]]:
        outputs = self.target[..., None]
        outputs = 1.0 * (outputs == np.arange(self.n_classes) if self.n_classes else outputs)
        for place, mask in enumerate(masks):
            for split, (train, test) in enumerate(self.splits):
                votes = [
                    (np.tensordot(weights, outputs[train], 1).T / weights.sum(axis=1)).T
                    for weights in map(self._weights, self._distances(mask, train, test))
                ]
                yield slice(place, place + 1), split, np.vstack(votes)[None], np.zeros(1, np.int8)

    def _distances(self, mask: Bits, train: Any, test: Any) -> Iterator[NDArray[np.float64]]:
        """Yield the distances of a few test rows at a time."""
        values, nominal = self.table.values[:, np.flatnonzero(mask)], self.table.nominal[mask]
        values = values.toarray() if sparse.issparse(values) else values
        numbers, codes = values[:, ~nominal], np.nan_to_num(values[:, nominal], nan=-np.pi)
        span = np.fmax.reduce(numbers[train]) - np.fmin.reduce(numbers[train])
        numbers, span = numbers[:, span > 1e-300], span[span > 1e-300]
        numbers = np.where(np.isnan(numbers), column_means(numbers[train]), numbers)
        # A power of two changes no digit, and keeps the squares within range.
        span, exponent = np.frexp(span)
        numbers, step = np.ldexp(numbers, -exponent), max(1, _PAIRS_AT_ONCE // len(train))
        for start in range(0, len(test), step):
            rows = test[start : start + step]
            metric = "sqeuclidean" if self.power == 2 else "cityblock"
            distances = cdist(numbers[rows], numbers[train], metric, w=span**-self.power)
            for column in codes.T:
                distances += column[rows, None] != column[train]
            if self.leaves_out:
                np.fill_diagonal(distances[:, start:], np.inf)
            yield distances

    def _weights(self, distances: NDArray[np.float64]) -> Any:
        k = min(self.k, distances.shape[1] - self.leaves_out)
        limits = np.sort(distances)[:, :k] * TIED
        if self.rule != BY_RANK:
            return 1.0 * (distances <= limits[:, -1:])
        ranks = sum(distances > limit[:, None] for limit in limits.T)
        weights = np.zeros(distances.shape)
        for weight, tied_rank in zip(range(k, 0, -1), np.sort(ranks).T, strict=False):
            is_tied = ranks == tied_rank[:, None]
            weights += weight * is_tied / is_tied.sum(axis=1, keepdims=True)
        return weights
