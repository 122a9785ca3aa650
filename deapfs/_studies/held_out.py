"""Scoring a run's subsets on the rows that it never saw."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring

from deapfs._core.seeding import seeded
from deapfs._studies.data import StudyData
from deapfs._studies.metrics import Metric


@dataclass(frozen=True)
class HeldOut:
    """A run's training and test rows, with the model and scorer that judge every subset."""

    train: StudyData
    test: StudyData
    estimator: Any
    scoring: Any
    seed: int

    def score(self, support: np.ndarray) -> float:
        return self._score(self.fitted(support), support, self.scoring)

    def metrics(self, support: np.ndarray, metrics: Iterable[Metric]) -> dict[str, float | None]:
        """Score by each metric. One that fails is None, since it must not cost the run."""
        model, scores = self.fitted(support), dict[str, float | None]()
        for metric in metrics:
            try:
                scores[metric.key] = self._score(model, support, metric.scorer)
            except Exception as error:
                scores[metric.key] = None
                warnings.warn(f"{metric.column} is missing for some runs: {error}", stacklevel=2)
        return scores

    def fitted(self, support: np.ndarray) -> Any:
        train = self.train.columns(support)
        return seeded(self.train.cut(self.estimator, support), self.seed).fit(train.X, train.y)

    def _score(self, model: Any, support: np.ndarray, scoring: Any) -> float:
        test = self.test.columns(support)
        truth = () if test.y is None else (test.y,)
        score = float(check_scoring(model, scoring)(model, test.X, *truth))
        if not np.isfinite(score):
            raise ValueError(f"The score on the held-out rows is {score}.")
        return score
