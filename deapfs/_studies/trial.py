"""One run of one algorithm on one data set."""

import inspect
import random
import time
import traceback
import warnings
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold
from sklearn.pipeline import Pipeline

from deapfs._core.seeding import seeded
from deapfs._knn.estimators import KNNClassifier, KNNRegressor
from deapfs._loop.streams import global_states_kept
from deapfs._loop.workers import as_worker
from deapfs._selector import FeatureSelector
from deapfs._studies.entrants import Entrant
from deapfs._studies.problems import Problem
from deapfs._studies.protocols import Protocol, fixed_fold_seed, search_seed

CURVE_FIELDS = ("evals", "best_fitness", "best_score", "best_size", "mean_size")
_CURVE_POINTS = 128
_HIDDEN_BY_PYTHON = (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning)


@dataclass(frozen=True)
class Terms:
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
    terms: Terms


class Failure(NamedTuple):
    message: str
    traceback: str

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        return cls(f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error)))


@dataclass(frozen=True)
class Outcome:
    """A finished run's record or a failed run's error; neither after Ctrl-C."""

    key: str
    run: int
    record: dict[str, Any] | None = None
    error: Failure | None = None
    warnings: tuple[str, ...] = ()


def attempt(trial: Trial, problem: Problem) -> Outcome:
    """Make the run. Errors and warnings come back as text, which any back end can carry."""
    record = error = None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        try:
            with as_worker(), global_states_kept():
                record = _perform(trial, problem)
        except KeyboardInterrupt:
            return Outcome(trial.key, trial.run)
        except (Exception, SystemExit) as raised:
            error = Failure.of(raised)
    shown = [warning for warning in caught if not issubclass(warning.category, _HIDDEN_BY_PYTHON)]
    messages = tuple(dict.fromkeys(str(warning.message) for warning in shown))
    # Of a search inside a pipeline or a grid search, only its warning shows that it was cut.
    if any(message.startswith("The search was interrupted") for message in messages):
        return Outcome(trial.key, trial.run)
    return Outcome(trial.key, trial.run, record, error, messages)


def _perform(trial: Trial, problem: Problem) -> dict[str, Any]:
    terms = trial.terms
    split = terms.protocol.split(problem, is_classifier(terms.estimator), terms.seed, trial.run)
    train, test = map(problem.rows, split)
    if isinstance(terms.estimator, KNNClassifier | KNNRegressor):
        _warm_up(problem.continuous)
    # SelectKBest(mutual_info_classif), for one, has no seed but the global one.
    random.seed(search_seed(terms.seed, trial.run))
    np.random.seed(search_seed(terms.seed, trial.run))
    support, record = _select(trial, train)
    test_score = _test(trial, train.columns(support), test.columns(support))
    if terms.protocol.searches_all_rows:
        support, record = _select(trial, problem)
    return {**record, "test_score": test_score, "selected": np.flatnonzero(support).tolist()}


@cache
def _warm_up(continuous: bool) -> None:
    """Load the compiled kernels, which would otherwise count as the first algorithm's time."""
    X, y = np.random.RandomState(0).rand(40, 8), np.arange(40) % 2
    estimator = KNNRegressor() if continuous else KNNClassifier()
    _fit(FeatureSelector(estimator, algorithm="isbpso", max_evals=60), Problem(X, y))


def _select(trial: Trial, data: Problem) -> tuple[np.ndarray, dict[str, Any]]:
    selector = trial.entrant.selector
    if isinstance(selector, FeatureSelector):
        return _search(trial, data)
    support, seconds = np.ones(data.X.shape[1], dtype=bool), 0.0
    if selector is not None:
        selector = _seeded(selector, trial)
        if hasattr(selector, "set_params") and "cv" in selector.get_params(deep=False):
            selector.set_params(cv=_cross_validate(trial, data).splits_)
        seconds = _fit(selector, data)
        support = _support(selector, data)
        if not support.any():
            raise ValueError("The selector chose no feature.")
    scored = _cross_validate(trial, data.columns(support))
    # That fit saw the chosen columns only, so its fitness lacks the reward for the others.
    fitness = scored.best_fitness_ + trial.entrant.size_weight * (1 - support.mean())
    return support, {
        "search_score": float(scored.best_score_),
        "fitness": float(fitness),
        "n_evals": None,
        "seconds": seconds,
        "curve": None,
    }


def _search(trial: Trial, data: Problem) -> tuple[np.ndarray, dict[str, Any]]:
    selector = _on_terms(clone(trial.entrant.selector), trial, data)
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


def _cross_validate(trial: Trial, data: Problem) -> Any:
    """Score all of these columns just as a search would: same folds, model and fitness."""
    scorer = FeatureSelector(
        algorithm="random_search",
        size_weight=trial.entrant.size_weight,
        min_features=data.X.shape[1],
        max_evals=1,
    )
    _fit(_on_terms(scorer, trial, data), data)
    return scorer


def _on_terms(selector: FeatureSelector, trial: Trial, data: Problem) -> Any:
    terms, cv = trial.terms, trial.terms.cv
    if terms.protocol.fixes_folds and isinstance(cv, int):
        plain = StratifiedKFold if is_classifier(terms.estimator) else KFold
        splitter = plain if data.groups is None else GroupKFold
        cv = splitter(cv, shuffle=True, random_state=fixed_fold_seed(terms.seed))
    return selector.set_params(
        estimator=terms.estimator if selector.estimator is None else selector.estimator,
        scoring=terms.scoring if selector.scoring is None else selector.scoring,
        cv=cv,
        random_state=search_seed(terms.seed, trial.run),
    )


def _seeded(estimator: Any, trial: Trial) -> Any:
    if not hasattr(estimator, "get_params"):
        return clone(estimator, safe=False)
    return seeded(estimator, search_seed(trial.terms.seed, trial.run))


def _fit(selector: Any, data: Problem) -> float:
    """Fit, and return the seconds that it took."""
    grouped = data.groups is not None and "groups" in inspect.signature(selector.fit).parameters
    start = time.perf_counter()
    selector.fit(data.X, data.y, **({"groups": data.groups} if grouped else {}))
    seconds = time.perf_counter() - start
    # A search answers Ctrl-C with its best so far, which must not pass for a finished run.
    if getattr(selector, "stop_reason_", None) == "interrupted":
        raise KeyboardInterrupt
    return seconds


def _support(fitted: Any, data: Problem) -> np.ndarray:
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


def _test(trial: Trial, train: Problem, test: Problem) -> float:
    model = _seeded(trial.terms.estimator, trial).fit(train.X, train.y)
    score = float(check_scoring(model, trial.terms.scoring)(model, test.X, test.y))
    if not np.isfinite(score):
        raise ValueError(f"The score on the held-out rows is {score}.")
    return score
