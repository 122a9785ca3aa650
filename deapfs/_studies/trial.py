"""One run of one algorithm on one data set."""

import inspect
import random
import time
import warnings
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold
from sklearn.pipeline import Pipeline

from deapfs._core.seeding import seeded
from deapfs._core.task import Task
from deapfs._evaluation.confinement import as_worker
from deapfs._evaluation.evaluator import SCORE, Evaluator
from deapfs._evaluation.measure import Failure
from deapfs._loop.encoding import Encoding
from deapfs._loop.streams import global_states_kept
from deapfs._models.knn.estimators import KNNClassifier, KNNRegressor
from deapfs._scoring.constant import constant_loss
from deapfs._scoring.fast import choose_measure
from deapfs._scoring.preparation import make_task
from deapfs._selection import SelectionGoal
from deapfs._selector import FeatureSelector
from deapfs._studies.data import StudyData
from deapfs._studies.entrants import Entrant
from deapfs._studies.protocols import Protocol, fixed_fold_seed, search_seed

CURVE_FIELDS = ("evals", "best_fitness", "best_score", "best_size", "mean_size")
_CURVE_POINTS = 128
_HIDDEN_BY_PYTHON = (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning)


@dataclass(frozen=True)
class Conditions:
    """What all algorithms share on one data set."""

    protocol: Protocol
    estimator: Any
    scoring: Any
    cv: Any
    seed: int


@dataclass(frozen=True)
class Trial:
    """A run to make. Its data travel apart, since many trials share them."""

    key: str
    run: int
    entrant: Entrant
    conditions: Conditions


@dataclass(frozen=True)
class Attempt:
    """A finished run's record or a failed run's error; neither after Ctrl-C."""

    key: str
    run: int
    record: dict[str, Any] | None = None
    error: Failure | None = None
    warnings: tuple[str, ...] = ()


def attempt(trial: Trial, data: StudyData) -> Attempt:
    """Make the run. Errors and warnings come back in a form that any back end can carry."""
    record = error = None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        try:
            with as_worker(), global_states_kept():
                record = _perform(trial, data)
        except KeyboardInterrupt:
            return Attempt(trial.key, trial.run)
        except (Exception, SystemExit) as raised:
            error = Failure(raised)
    shown = [warning for warning in caught if not issubclass(warning.category, _HIDDEN_BY_PYTHON)]
    messages = tuple(dict.fromkeys(str(warning.message) for warning in shown))
    return Attempt(trial.key, trial.run, record, error, messages)


def _perform(trial: Trial, data: StudyData) -> dict[str, Any]:
    conditions = trial.conditions
    split = conditions.protocol.split(
        data, is_classifier(conditions.estimator), conditions.seed, trial.run
    )
    train, test = map(data.rows, split)
    if isinstance(conditions.estimator, KNNClassifier | KNNRegressor):
        _warm_up(data.continuous)
    # SelectKBest(mutual_info_classif), for one, has no seed but the global one.
    random.seed(search_seed(conditions.seed, trial.run))
    np.random.seed(search_seed(conditions.seed, trial.run))
    support, record = _select(trial, train)
    test_score = _test(trial, train.columns(support), test.columns(support))
    if conditions.protocol.searches_all_rows:
        support, record = _select(trial, data)
    return {**record, "test_score": test_score, "selected": np.flatnonzero(support).tolist()}


@cache
def _warm_up(continuous: bool) -> None:
    """Load the compiled kernels, which would otherwise count as the first algorithm's time."""
    X, y = np.random.RandomState(0).rand(40, 8), np.arange(40) % 2
    estimator = KNNRegressor() if continuous else KNNClassifier()
    _fit(FeatureSelector(estimator, algorithm="isbpso", max_evals=60), StudyData(X, y))


def _select(trial: Trial, data: StudyData) -> tuple[np.ndarray, dict[str, Any]]:
    selector = trial.entrant.selector
    if isinstance(selector, FeatureSelector):
        return _search(trial, data)
    support, seconds = np.ones(data.X.shape[1], dtype=bool), 0.0
    if selector is not None:
        selector = _seeded(selector, trial)
        if hasattr(selector, "set_params") and "cv" in selector.get_params(deep=False):
            selector.set_params(cv=_task(trial, data).splits)
        seconds = _fit(selector, data)
        support = _support(selector, data)
        if not support.any():
            raise ValueError("The selector chose no feature.")
    task = _task(trial, data.columns(support))
    goal = SelectionGoal(
        Encoding(len(support)), trial.entrant.size_weight, loss=constant_loss(task)
    )
    score = _cross_validated(task)
    return support, {
        "search_score": score,
        "fitness": float(goal.merit(score, support.sum())),
        "n_evals": None,
        "seconds": seconds,
        "curve": None,
    }


def _search(trial: Trial, data: StudyData) -> tuple[np.ndarray, dict[str, Any]]:
    selector = _on_conditions(clone(trial.entrant.selector), trial, data)
    seconds = _fit(selector, data)
    log = selector.logbook_
    kept = np.unique(np.linspace(0, len(log) - 1, min(len(log), _CURVE_POINTS)).round())
    rows = [log[int(index)] for index in kept]
    return selector.get_support(), {
        "search_score": float(selector.best_score_),
        "fitness": float(selector.best_fitness_),
        "n_evals": int(selector.n_evals_),
        "seconds": seconds,
        "curve": {field: [_short(row[field]) for row in rows] for field in CURVE_FIELDS},
    }


def _short(value: Any) -> float | None:
    return None if value is None or not np.isfinite(value) else float(f"{value:.8g}")


def _task(trial: Trial, data: StudyData) -> Task:
    """Return the task that a search of this trial would have: same folds, model and scorer."""
    shared, seed = trial.conditions, search_seed(trial.conditions.seed, trial.run)
    cv = _folds(shared, data)
    return make_task(data.X, data.y, shared.estimator, shared.scoring, cv, seed, data.groups)


def _cross_validated(task: Task) -> float:
    with Evaluator() as evaluator:
        evaluator.add(SCORE, choose_measure(task)[0])
        ((score,),) = evaluator(np.ones((1, task.X.shape[1]), bool))
        if (error := evaluator.first_error()) is not None:
            raise error
    return float(score)


def _folds(shared: Conditions, data: StudyData) -> Any:
    if not (shared.protocol.fixes_folds and isinstance(shared.cv, int)):
        return shared.cv
    plain = StratifiedKFold if is_classifier(shared.estimator) and data.labels.ndim == 1 else KFold
    splitter = plain if data.groups is None else GroupKFold
    return splitter(shared.cv, shuffle=True, random_state=fixed_fold_seed(shared.seed))


def _on_conditions(selector: FeatureSelector, trial: Trial, data: StudyData) -> Any:
    shared = trial.conditions
    return selector.set_params(
        estimator=shared.estimator if selector.estimator is None else selector.estimator,
        scoring=shared.scoring if selector.scoring is None else selector.scoring,
        cv=_folds(shared, data),
        random_state=search_seed(shared.seed, trial.run),
    )


def _seeded(estimator: Any, trial: Trial) -> Any:
    return seeded(estimator, search_seed(trial.conditions.seed, trial.run))


def _fit(selector: Any, data: StudyData) -> float:
    """Fit, and return the seconds that it took."""
    grouped = data.groups is not None and "groups" in inspect.signature(selector.fit).parameters
    start = time.perf_counter()
    selector.fit(data.X, data.y, **({"groups": data.groups} if grouped else {}))
    seconds = time.perf_counter() - start
    # A search that answered Ctrl-C with its best so far must not pass for a finished run.
    if getattr(selector, "stop_reason_", None) == "interrupted":
        raise KeyboardInterrupt
    return seconds


def _support(fitted: Any, data: StudyData) -> np.ndarray:
    if hasattr(fitted, "get_support"):
        return np.asarray(fitted.get_support(), dtype=bool)
    if not isinstance(fitted, Pipeline):
        return _support(fitted.best_estimator_, data)
    last = max(i for i, (_, step) in enumerate(fitted.steps) if hasattr(step, "get_support"))
    features = pd.Index(data.features)
    chosen = pd.Index(fitted[: last + 1].get_feature_names_out(features.to_numpy(dtype=object)))
    if not chosen.isin(features).all():
        raise ValueError(
            f"The pipeline selects {chosen.difference(features)[0]!r}, which is not a column "
            "of the data. The steps before its selector must keep the columns' names."
        )
    return features.isin(chosen)


def _test(trial: Trial, train: StudyData, test: StudyData) -> float:
    model = _seeded(trial.conditions.estimator, trial).fit(train.X, train.y)
    truth = () if test.y is None else (test.y,)
    score = float(check_scoring(model, trial.conditions.scoring)(model, test.X, *truth))
    if not np.isfinite(score):
        raise ValueError(f"The score on the held-out rows is {score}.")
    return score
