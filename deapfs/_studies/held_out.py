"""Scoring a run's subsets on the rows that it never saw."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import check_scoring

from deapfs._core.seeding import seeded
from deapfs._scoring.cross_validation import scoring_name
from deapfs._studies.data import StudyData
from deapfs._studies.metrics import Metric

Answer = Any
"""What one subset gives on the held-out rows: its predictions, or its score."""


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

    def answer(self, support: np.ndarray, method: str | None) -> Answer:
        """Return what the model's method gives for the held-out rows, or with None their score."""
        if not support.any():
            return self._constant_answer(~support, method)
        if method is None:
            return self.score(support)
        return np.asarray(getattr(self.fitted(support), method)(self.test.columns(support).X))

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
        model, params = self.train.cut(self.estimator, support)
        return seeded(model, self.seed).fit(train.X, train.y, **params)

    def _constant_answer(self, every_column: np.ndarray, method: str | None) -> Answer:
        if scoring_name(self) is None:
            raise ValueError("The selector chose no feature.")
        constant = DummyClassifier() if is_classifier(self.estimator) else DummyRegressor()
        given = {name.rpartition("__")[2]: value for name, value in self.train.fit_params.items()}
        weights = {name: value for name, value in given.items() if name == "sample_weight"}
        guess = replace(self, estimator=constant, train=replace(self.train, fit_params=weights))
        if method != "decision_function":
            return guess.answer(every_column, method)
        shares = guess.answer(every_column, "predict_proba")
        return shares[:, 1] - 0.5 if shares.shape[1] == 2 else shares

    def _score(self, model: Any, support: np.ndarray, scoring: Any) -> float:
        test = self.test.columns(support)
        truth = () if test.y is None else (test.y,)
        score = float(check_scoring(model, scoring)(model, test.X, *truth, **test.score_params))
        if not np.isfinite(score):
            raise ValueError(f"The score on the held-out rows is {score}.")
        return score
