"""The fast path: a predictor stands in for the estimator, and the scores stay the same."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.utils.metaestimators import available_if

from deapfs._core.target import Target, columns_of
from deapfs._core.task import Task
from deapfs._core.types import Masks
from deapfs._evaluation.confinement import as_worker
from deapfs._evaluation.measure import Failure, Measure, Outcome
from deapfs._models import find_predictor
from deapfs._models.protocol import ORDER_IN_DOUBT, Predictions, Unsupported
from deapfs._scoring.cross_validation import CrossValidation, mean_over_splits
from deapfs._scoring.metrics import batch_metric

_METRIC_SCORER = type(make_scorer(accuracy_score))


def choose_measure(task: Task, others: Sequence[str] = ()) -> tuple[Measure, str]:
    """Return the quickest exact measure of a task, and a line that says which it is."""
    general = CrossValidation(task, others)
    if others or not task.target.is_single:
        _try_once(general, task)
    try:
        fast = FastCrossValidation(task, general)
    except Unsupported as reason:
        return general, f"general cross-validation ({reason})"
    return fast, fast.predictor.name


def _try_once(general: CrossValidation, task: Task) -> None:
    """Refuse a target or scorer that the estimator cannot take, with one column or with all."""
    columns = np.arange(task.X.shape[1])
    for mask in (columns == 0, columns >= 0):
        try:
            with as_worker():
                general.score_split(general.columns(mask), 0)
            return
        except Exception as error:
            cause = error
    raise ValueError(
        f"{type(task.estimator).__name__} cannot be fitted and scored on this target "
        f"({task.target}). {Failure(cause).message}"
    ) from cause


class FastCrossValidation(Measure):
    def __init__(self, task: Task, general: CrossValidation) -> None:
        if not task.target.is_plain:
            raise Unsupported("the target is neither classes nor values")
        if not (task.scoring is None or isinstance(task.scoring, str | _METRIC_SCORER)):
            raise Unsupported("the scorer may need more than predictions")
        if task.score_params:
            raise Unsupported("the scorer has parameters")
        self.general, self.predictor = general, find_predictor(task)
        self.key, self.directions = general.key, general.directions
        self.truths = [task.target.coded[rows] for rows in self.predictor.tested_rows]
        self.metrics: list[Any] = []
        for split in task.splits:
            metrics = [batch_metric(name, task.target, split) for name in general.scorings]
            self.metrics.append(metrics if all(metrics) else None)
        self.releases_gil = self.predictor.releases_gil and all(self.metrics)
        self.least_doubt = ORDER_IN_DOUBT
        if all(self.metrics):
            self.least_doubt = min(metric.least_doubt for metric in self.metrics[0])

    def score(self, masks: Masks) -> list[Outcome]:
        general, failures = self.general, {}
        scores = np.zeros((len(masks), len(general.scorings), len(general.splits)))
        for predicted in self.predictor.predict(masks, self.least_doubt):
            some, split = predicted.subsets, predicted.split
            metrics, in_doubt = self.metrics[split], predicted.doubt >= self.least_doubt
            for number, metric in enumerate(metrics or ()):
                scores[some, number, split] = metric.function(self.truths[split], predicted)
            for place in in_doubt.nonzero()[0].tolist() if metrics else range(len(in_doubt)):
                row = some.start + place
                try:
                    scores[row, :, split] = (
                        general.score_split(general.columns(masks[row]), split)
                        if in_doubt[place]
                        else self._replay(predicted, place)
                    )
                except Exception as error:
                    failures[row] = Failure(error)
        return [failures.get(row, mean) for row, mean in enumerate(mean_over_splits(scores))]

    def _replay(self, predicted: Predictions, place: int) -> list[float]:
        """Let the real scorer judge a stand-in that answers with one subset's predictions."""
        (train, test), target = self.general.splits[predicted.split], self.general.target
        order = self.predictor.tested_rows[predicted.split].argsort()[test.argsort().argsort()]
        model = (_RecordedClassifier if target.classes else _RecordedRegressor)()
        model.record(predicted, (place, order), target, train)
        return self.general.judge(model, test[:, None], test)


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
        return self.probabilities_

    @available_if(lambda self: hasattr(self, "decisions_"))
    def decision_function(self, X: Any) -> Any:
        return self.decisions_
