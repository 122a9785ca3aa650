"""The fast path: a predictor stands in for the estimator, and the scores stay the same."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.utils.metaestimators import available_if

from deapfs._core.compile import warn_of_slowness
from deapfs._core.target import Target, columns_of
from deapfs._core.task import Task
from deapfs._core.types import Bits, Masks
from deapfs._engine.confinement import as_worker
from deapfs._engine.measure import Failure, Measure, Outcome
from deapfs._scoring.cross_validation import CrossValidation, mean_over_splits
from deapfs._scoring.metrics import batch_metric
from deapfs._scoring.predictions import (
    ORDER_IN_DOUBT,
    WINNERS_IN_DOUBT,
    Predictions,
    Predictor,
    Unsupported,
)
from deapfs._scoring.ranking import has_near_ties

_METRIC_SCORER = type(make_scorer(accuracy_score))


def needs_only_predictions(scoring: Any) -> bool:
    """Tell a metric from a function that is handed the fitted model and may look at anything."""
    return scoring is None or isinstance(scoring, str | _METRIC_SCORER)


def try_once(general: CrossValidation, task: Task) -> None:
    """Refuse a target or scorer that the estimator cannot take, with one column or with all."""
    columns = np.arange(task.X.shape[1])
    for mask in (columns == 0, columns >= 0):
        try:
            with as_worker():
                general.score_split(general.columns(mask), 0)
            return
        except Exception as error:
            cause = error
    hint = " Give the positive class the label 1, as in y == 'yes'." * ("pos_label" in str(cause))
    raise ValueError(
        f"{type(task.estimator).__name__} cannot be fitted and scored on this target "
        f"({task.target}). {Failure(cause).message}{hint}"
    ) from cause


class FastCrossValidation(Measure):
    """Scores a predictor's predictions."""

    def __init__(
        self,
        task: Task,
        general: CrossValidation,
        make_predictor: Callable[[Task], Predictor],
    ) -> None:
        if not task.target.is_plain:
            raise Unsupported("the target is neither classes nor values")
        if not needs_only_predictions(task.scoring):
            raise Unsupported("the scorer may need more than predictions")
        if task.score_params.keys() - {"sample_weight"}:
            raise Unsupported("the scorer has parameters")
        self.general, self.predictor = general, make_predictor(task)
        self.key, self.directions = general.key, general.directions
        self.truths = [task.target.coded[rows] for rows in self.predictor.tested_rows]
        self.metrics: list[Any] = []
        for split in task.splits:
            metrics = [batch_metric(name, task.target, split) for name in general.scorings]
            self.metrics.append(metrics if all(metrics) and not task.score_params else None)
        self.releases_gil = self.predictor.releases_gil and all(self.metrics)
        self.least_doubt, self.sums_errors = ORDER_IN_DOUBT, False
        if all(self.metrics):
            self.least_doubt = min(metric.least_doubt for metric in self.metrics[0])
            is_squared = all(metric.is_squared_loss for metric in self.metrics[0])
            self.sums_errors = is_squared and hasattr(self.predictor, "predict_errors")
        if getattr(self.predictor, "is_float32", False) and self.least_doubt < WINNERS_IN_DOUBT:
            raise Unsupported("this score of float32 data depends on its rounding")
        self._compile(np.arange(task.X.shape[1])[None] == 0)

    def _compile(self, masks: Masks) -> None:
        """Predict one column on one split, so that a kernel that cannot compile fails now."""
        try:
            with as_worker():
                next(self._predict(masks))
        except Unsupported:
            raise
        except Exception as error:
            cause = f"the {self.predictor.name} could not be compiled or run"
            warn_of_slowness(cause, error)
            raise Unsupported(cause) from error

    def _predict(self, masks: Masks) -> Iterator[Predictions]:
        predictor: Any = self.predictor
        if self.sums_errors:
            return predictor.predict_errors(masks)
        return predictor.predict(masks, self.least_doubt)

    def score(self, masks: Masks) -> list[Outcome]:
        general, failures = self.general, {}
        scores = np.full((len(masks), len(general.scorings), len(general.splits)), np.nan)
        for predicted in self._predict(masks):
            some, split = predicted.subsets, predicted.split
            in_doubt = predicted.doubt >= self.least_doubt
            for number, metric in enumerate(self.metrics[split] or ()):
                scores[some, number, split] = metric.function(self.truths[split], predicted)
            is_open = in_doubt | np.isnan(scores[some, :, split]).any(axis=1)
            for place in is_open.nonzero()[0].tolist():
                if (row := some.start + place) in failures:
                    continue
                try:
                    can_replay = not (in_doubt[place] or self.metrics[split])
                    replayed = self._replay(predicted, place) if can_replay else None
                    scores[row, :, split] = replayed or self._settle(masks[row], split)
                except Exception as error:
                    failures[row] = Failure(error)
        return [failures.get(row, mean) for row, mean in enumerate(mean_over_splits(scores))]

    def _settle(self, mask: Bits, split: int) -> list[float]:
        return self.general.score_split(self.general.columns(mask), split)

    def _replay(self, predicted: Predictions, place: int) -> list[float] | None:
        """Let the real scorer judge a stand-in that answers with one subset's predictions."""
        (train, test), target = self.general.splits[predicted.split], self.general.target
        order = self.predictor.tested_rows[predicted.split].argsort()[test.argsort().argsort()]
        model = (_RecordedClassifier if target.classes else _RecordedRegressor)()
        model.record(predicted, (place, order), target, train)
        scores = self.general.judge(model, test[:, None], test)
        return None if getattr(model, "gave_near_ties_", False) else scores


class _RecordedRegressor(RegressorMixin, BaseEstimator):
    def record(self, predicted: Predictions, where: Any, target: Target, train: Any) -> None:
        self.values_ = predicted.values[where]

    def predict(self, X: Any) -> Any:
        return self.values_


class _RecordedClassifier(ClassifierMixin, BaseEstimator):
    def record(self, predicted: Predictions, where: Any, target: Target, train: Any) -> None:
        seen = [np.unique(column) for column in columns_of(target.coded[train])]
        winners = columns_of(predicted.winners[where].astype(np.intp))
        labels = [each[won] for each, won in zip(target.classes, winners, strict=True)]
        classes = [each[known] for each, known in zip(target.classes, seen, strict=True)]
        self.labels_ = labels[0] if target.is_single else np.column_stack(labels)
        self.classes_ = classes[0] if target.is_single else classes
        self.predicted_, self.place_, self.gave_near_ties_ = predicted, where[0], False
        if predicted.decisions is not None:
            decisions = predicted.decisions[where]
            self.decisions_ = decisions[..., 0] if decisions.shape[-1] == 1 else decisions
        if predicted.probabilities is not None:
            shares = predicted.probabilities[where].reshape(len(winners[0]), len(seen), -1)
            by_target = [shares[:, number, known] for number, known in enumerate(seen)]
            self.probabilities_ = by_target[0] if target.is_single else by_target

    def predict(self, X: Any) -> Any:
        return self.labels_

    @available_if(lambda self: hasattr(self, "probabilities_"))
    def predict_proba(self, X: Any) -> Any:
        self._note_ties(self.predicted_.probabilities, self.predicted_.probability_slack)
        return self.probabilities_

    @available_if(lambda self: hasattr(self, "decisions_"))
    def decision_function(self, X: Any) -> Any:
        self._note_ties(self.predicted_.decisions, self.predicted_.slack)
        return self.decisions_

    def _note_ties(self, outputs: Any, slack: Any) -> None:
        """The scorer may rank what it is given, so a near tie spoils its score."""
        if slack is not None:
            self.gave_near_ties_ |= has_near_ties(outputs[self.place_], slack[self.place_])
