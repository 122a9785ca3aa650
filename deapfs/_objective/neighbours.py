"""The fast path: k-NN models scored by the kernel, with the scores that they would get."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from deapfs._core.checks import check_whole
from deapfs._knn.estimators import KNNClassifier, KNNRegressor
from deapfs._knn.kernel import Kernel
from deapfs._knn.layout import arrange
from deapfs._knn.voting import ALL_TIED, BY_DISTANCE, EXACTLY_K, SHARES_IN_DOUBT, WINNER_IN_DOUBT
from deapfs._loop.measure import Failure, Measure
from deapfs._objective.general import CrossValidation, scoring_name
from deapfs._objective.metrics import batch_metric
from deapfs._objective.task import Task

_OURS, _SCIKIT_LEARNS = (KNNClassifier, KNNRegressor), (KNeighborsClassifier, KNeighborsRegressor)
_METRIC_SCORER = type(make_scorer(accuracy_score))


class Unsupported(Exception):
    """Says why a task cannot take the fast path."""


def choose_measure(task: Task) -> tuple[Measure, str]:
    """Return the quickest exact measure of a task, and a line that says which it is."""
    if type(task.estimator) in _OURS and task.fit_params:
        raise TypeError(
            f"The default k-NN takes no {', '.join(task.fit_params)}. Pass an estimator that does."
        )
    try:
        return NeighbourScore(task), "compiled k-NN kernel"
    except Unsupported as reason:
        return CrossValidation(task), f"general cross-validation ({reason})"


def _split_model(estimator: Any) -> tuple[list[Any], Any]:
    """Return a pipeline's transformers and its last step."""
    if type(estimator) is not Pipeline:
        return [], estimator
    *transformers, model = (step for _, step in estimator.steps)
    return [step for step in transformers if step not in (None, "passthrough")], model


def is_scaled_neighbour_model(estimator: Any) -> bool:
    """Tell whether a model finds much the same few neighbours as the default one."""
    transformers, model = _split_model(estimator)
    if type(model) in _SCIKIT_LEARNS:
        is_alike = _is_euclidean(model) and list(map(_is_plain_scaler, transformers)) == [True]
    else:
        is_alike = type(model) in _OURS and not transformers
    return is_alike and model.n_neighbors in range(3, 11)


class NeighbourScore(Measure):
    def __init__(self, task: Task) -> None:
        transformers, model = _split_model(task.estimator)
        if not (task.scoring is None or isinstance(task.scoring, str | _METRIC_SCORER)):
            raise Unsupported("the scorer may need more than predictions")
        if task.fit_params or task.score_params:
            raise Unsupported("there are fit parameters")
        self.general, self.classes, self.target = CrossValidation(task), task.classes, task.target
        self.has_scoring = task.scoring is not None
        self.scales: Any = None
        self.magnitudes: Any = None
        if type(model) in _OURS and not transformers:
            check_whole("n_neighbors", model.n_neighbors, least=1)
            rule = ALL_TIED
        else:
            rule = _rule_of(model, task)
            self._mimic(transformers, task)
        name = scoring_name(task) or "r2"
        self.metrics = [
            batch_metric(name, task.classes, task.target[train], task.target[test])
            for train, test in task.splits
        ]
        self.releases_gil = rule == ALL_TIED and all(self.metrics)
        self.needs_shares = name == "roc_auc" or not all(self.metrics)
        self.kernel = Kernel(
            task.table,
            task.target,
            task.n_classes,
            arrange(task.splits, task.table, task.target, task.n_classes),
            model.n_neighbors,
            rule,
            self.scales,
        )

    def _mimic(self, transformers: list[Any], task: Task) -> None:
        """Take the scaler's factors, and what bounds scikit-learn's rounding, for each split."""
        values = task.table.values
        if len(transformers) > 1 or not all(map(_is_plain_scaler, transformers)):
            raise Unsupported("the pipeline does more than standard or min-max scaling")
        if task.table.nominal.any() or np.isnan(values.sum()):
            raise Unsupported("the data have nominal or missing values")
        try:
            clone(task.estimator).fit(self.general.columns(np.arange(values.shape[1]) == 0), task.y)
        except Exception:
            raise Unsupported("the estimator does not accept the data or its parameters") from None
        self.scales = np.ones((len(task.splits), values.shape[1]))
        for split, (train, _) in enumerate(task.splits if transformers else []):
            rows = sparse.csr_array(values)[train] if sparse.issparse(values) else values[train]
            scaler = clone(transformers[0]).fit(rows)
            if scaler.scale_ is not None:
                self.scales[split] = scaler.scale_ ** (1 if type(scaler) is MinMaxScaler else -1)
        largest = abs(values).max(axis=0)
        largest = largest.toarray().ravel() if sparse.issparse(largest) else largest
        # Centring can double a value, and a min-max scaler then moves it into its range.
        ends = [abs(end) for scaler in transformers for end in getattr(scaler, "feature_range", ())]
        self.magnitudes = (2 * largest * self.scales + max(ends, default=0)) ** 2
        if self.magnitudes.max() > 1e24:
            raise Unsupported("the values are too large")
        self.roundoff = _roundoff(task.X)
        if self.roundoff > 1e-15 and _split_model(task.estimator)[1].weights == "distance":
            raise Unsupported("distance weights on float32 data depend on its rounding")

    def score(self, masks: NDArray[np.bool_]) -> list[float | Failure]:
        tolerances = None
        if self.magnitudes is not None:
            relative = 2**-52 * (masks.sum(axis=1) + 8) + 4 * self.roundoff
            tolerances = relative * (self.magnitudes @ masks.T) + 1e-300
        scores = np.empty((len(masks), len(self.metrics)))
        failures: dict[int, Failure] = {}
        least_doubt = SHARES_IN_DOUBT if self.needs_shares else WINNER_IN_DOUBT
        for some, split, votes, doubt in self.kernel.votes(masks, tolerances):
            metric, unsettled = self.metrics[split], doubt >= least_doubt
            if self.needs_shares and self.classes is not None and self.kernel.rule == BY_DISTANCE:
                unsettled |= _has_near_ties(votes)
            if metric:
                scores[some, split] = metric(self.target[self.kernel.splits[split][1]], votes)
            for row in unsettled.nonzero()[0] if metric else range(len(votes)):
                subset = some.start + row
                try:
                    if unsettled[row]:
                        score = self.general.score_split(self.general.columns(masks[subset]), split)
                    else:
                        score = self._replay(votes[row], split)
                    scores[subset, split] = score
                except Exception as error:
                    failures.setdefault(subset, Failure(error))
        return [failures.get(row, score) for row, score in enumerate(scores.mean(axis=1).tolist())]

    def _replay(self, votes: NDArray[np.float64], split: int) -> float:
        """Let the real scorer judge a stand-in that answers with the kernel's votes."""
        train, test = self.general.splits[split]
        votes = votes[self.kernel.splits[split][1].argsort()][test.argsort().argsort()]
        model: Any = _RecordedRegressor()
        if self.classes is not None:
            seen = np.unique(self.target[train])
            model, votes = _RecordedClassifier(), votes[:, seen]
            model.classes_ = self.classes[seen]
        scorer = self.general.scorer if self.has_scoring else type(model).score
        return scorer(model, votes, self.general.y[test])


class _RecordedClassifier(ClassifierMixin, BaseEstimator):
    classes_: NDArray[Any]

    def predict_proba(self, votes: NDArray[np.float64]) -> NDArray[np.float64]:
        return votes

    def predict(self, votes: NDArray[np.float64]) -> NDArray[Any]:
        return self.classes_[votes.argmax(axis=1)]


class _RecordedRegressor(RegressorMixin, BaseEstimator):
    def predict(self, votes: NDArray[np.float64]) -> NDArray[np.float64]:
        return votes[:, 0]


def _has_near_ties(shares: NDArray[np.float64]) -> Any:
    """Tell, for each subset, whether rounding could change the order of two rows' shares."""
    ordered = np.sort(shares, axis=1)
    is_fraction = (ordered[:, 1:] > 0) & (ordered[:, :-1] < 1)
    return (is_fraction & (np.diff(ordered, axis=1) < 1e-7)).any(axis=(1, 2))


def _rule_of(model: Any, task: Task) -> int:
    if type(model) not in _SCIKIT_LEARNS:
        raise Unsupported("the estimator is not a plain k-NN")
    if not _is_euclidean(model):
        raise Unsupported("the metric is not Euclidean")
    if callable(model.weights):
        raise Unsupported("the weights are a function")
    if not isinstance(model.n_neighbors, Integral) or int(model.n_neighbors) > min(
        len(train) for train, _ in task.splits
    ):
        raise Unsupported("n_neighbors exceeds a training fold")
    if not task.n_classes and task.y.dtype.kind == "f" and task.y.dtype.itemsize < 8:
        raise Unsupported("means of a float32 target depend on its rounding")
    return BY_DISTANCE if model.weights == "distance" else EXACTLY_K


def _is_euclidean(model: Any) -> bool:
    by_name = model.metric in ("euclidean", "l2") or (model.metric, model.p) == ("minkowski", 2)
    return by_name and not model.metric_params


def _is_plain_scaler(step: Any) -> bool:
    return type(step) is StandardScaler or (type(step) is MinMaxScaler and not step.clip)


def _roundoff(X: Any) -> float:
    """Return the precision of the coarsest floats in X, in which scikit-learn may compute."""
    kinds = {str(kind).lower() for kind in (X.dtypes if hasattr(X, "columns") else [X.dtype])}
    if any("float16" in kind for kind in kinds):
        raise Unsupported("the data are float16")
    return 2**-23 if any("float32" in kind for kind in kinds) else 2**-52
