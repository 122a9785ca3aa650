"""The race: each fold ranks the columns, and the user's model is scored on each ranking's best."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import norm

from deapfs._auto.curve import curve_of, fewest_within, ladder, next_probe
from deapfs._auto.folds import FoldScores
from deapfs._core.clock import out_of_time
from deapfs._core.types import Bits, Vector
from deapfs._engine.encoding import Encoding
from deapfs._families.general.f_score import f_score
from deapfs._scoring.context import Context
from deapfs._scoring.guidance import column_weights
from deapfs._scoring.proposing import as_the_model_sees
from deapfs._scoring.sampling import on_rows

Order = NDArray[np.intp]

FOLDS = "score on a fold"
_N_PROBES = 4
_FEW_ROWS = 100
"""Up to so many rows, caution is at its full; from there it falls in proportion."""
_CLEAR_LEAD, _FALSE_ALARMS = 4.0, 0.02
"""There is signal if the curve leads a constant guess by so many standard errors, or if a column
passes an F test that noise would pass so often."""


class Race:
    """Finds `curve`, and in it the `size` that is the fewest features within the tolerance."""

    def __init__(
        self,
        context: Context,
        encoding: Encoding,
        rankings: Sequence[Any],
        n_sizes: int,
        tolerance: float,
    ) -> None:
        self._context, self._encoding, self._folds = context, encoding, FoldScores(context.task)
        context.evaluator.add(FOLDS, self._folds, context.toolbox_map)
        whole = replace(context, task=as_the_model_sees(context.task))
        self.weights = _weights(whole, rankings)
        self._fold_orders = [
            list(map(self._order, _weights(self._training(train), rankings)))
            for train, _ in self._folds.splits
        ]
        self.orders = list(map(self._order, self.weights))

        self._scores: list[dict[int, Vector]] = [{} for _ in self.orders]
        self.tolerance, self.caution = tolerance, min(1.0, _FEW_ROWS / context.task.X.shape[0])
        self._run(n_sizes, tolerance)
        self.has_signal = self._has_signal(whole)
        row = fewest_within(self.curve["score"], tolerance) if self.has_signal else 0
        self.size, self.winner = (int(self.curve.at[row, key]) for key in ("n_selected", "ranking"))
        self.beats_a_constant = self.has_signal and not self._lead <= tolerance

    def _training(self, train: Order) -> Context:
        """Return the context of a fold's training rows, which knows nothing of its test rows."""
        task = on_rows(self._context.task, train)
        splits = [(inner, test) for inner, test in task.splits if len(inner) and len(test)]
        sample = f"{self._context.task.sample} of {len(train)} from {train[0]}, {train.sum()}"
        task = replace(task, splits=splits, shuffled=task.shuffled or not splits, sample=sample)
        return replace(self._context, task=as_the_model_sees(task))

    def _order(self, weights: Vector) -> Order:
        """Return the bits by falling weight, without those that would exceed ``max_cost``."""
        encoding = self._encoding
        order = np.argsort(-encoding.bit_weights(weights), kind="stable")
        if not encoding.costs or encoding.costs.limit == math.inf:
            return order
        taken, everything = np.zeros(len(order), bool), np.ones(len(order), bool)
        for bit in order:
            taken[bit] = True
            taken[bit] = encoding.costs.least(taken, everything) <= encoding.costs.limit
        return order[taken[order]]

    def _run(self, n_sizes: int, tolerance: float) -> None:
        encoding = self._encoding
        most = min(encoding.max_size, max(map(len, self.orders)))
        tried = ladder(encoding.n_kept + encoding.min_size, encoding.n_kept + most, n_sizes)
        for size in tried:
            if not (any(self._scores) and out_of_time()):
                self._measure(size, range(len(self.orders)))
        if not any(self._scores):
            raise self._context.evaluator.first_error(FOLDS) or AssertionError
        self.curve = curve_of(self._scores, self.caution)
        for _ in range(_N_PROBES):
            size, ranking = self.curve.loc[fewest_within(self.curve["score"], tolerance)].iloc[
                [0, -1]
            ]
            probe = next_probe(sorted(tried), sorted(tried).index(size))
            if probe is None or out_of_time():
                return
            tried.append(probe)
            self._measure(probe, [int(ranking)])
            self.curve = curve_of(self._scores, self.caution)

    def _measure(self, size: int, rankings: Sequence[int]) -> None:
        """Score these rankings' prefixes on every fold. One that the model fails on is left out."""
        orders = [of_a_fold[ranking] for ranking in rankings for of_a_fold in self._fold_orders]
        columns = [prefix(self._encoding, order, size) for order in orders]
        folds = np.tile(np.eye(len(self._folds.splits), dtype=bool), (len(rankings), 1))
        masks = np.hstack([self._encoding.columns(columns), folds])
        scores = self._context.evaluator(masks, FOLDS).reshape(len(rankings), -1)
        for ranking, by_fold in zip(rankings, scores, strict=True):
            if not np.isnan(by_fold).any():
                self._scores[ranking][size] = by_fold

    @property
    def _lead(self) -> float:
        return float(self.curve["score"].max() - self._folds.constant)

    def _has_signal(self, whole: Context) -> bool:
        """The best of many points on a curve of pure noise is luck, and must not pick the size."""
        if not self._lead <= _CLEAR_LEAD * (self.curve["standard_error"] ** 2).mean() ** 0.5:
            return True
        scores = column_weights(whole, f_score)
        return bool(len(scores) * norm.sf(scores.max()) < _FALSE_ALARMS)


def _weights(context: Context, rankings: Sequence[Any]) -> list[Vector]:
    context = replace(context, made={})  # What they share is of these rows, and is then let go.
    return [column_weights(context, ranking) for ranking in rankings]


def prefix(encoding: Encoding, order: Order, size: int) -> Bits:
    """Return the bits that come first in an order, so that with those kept there are `size`."""
    bits = np.zeros(encoding.n_bits, bool)
    bits[order[: size - encoding.n_kept]] = True
    return bits
