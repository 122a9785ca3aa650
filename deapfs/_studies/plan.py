"""Checking a study's terms, and listing the runs that it needs."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from sklearn.base import is_classifier
from sklearn.metrics import check_scoring

from deapfs._core.fingerprint import digest
from deapfs._knn.estimators import KNNClassifier, KNNRegressor
from deapfs._studies.entrants import Entrant
from deapfs._studies.problems import Problem
from deapfs._studies.spread import Job
from deapfs._studies.store import Contents
from deapfs._studies.trial import Terms, Trial


@dataclass(frozen=True)
class Plan:
    """A study's table of contents, and its jobs by key and run number."""

    contents: Contents
    jobs: dict[tuple[str, int], Job]

    def names(self, key: str) -> list[tuple[str, str]]:
        """Return the data sets and labels that stand for this key."""
        return [
            (dataset, label)
            for dataset, entry in self.contents["datasets"].items()
            for label, algorithm in entry["algorithms"].items()
            if algorithm["key"] == key
        ]


def check_count(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}.")
    return int(value)


def check_weight(value: Any) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"size_weight must be a number from 0 to 1, not {value!r}.")
    return float(value)


def check_jobs(n_jobs: Any) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a number of workers, -1 or None, not {n_jobs!r}.")


def check_folds(cv: Any) -> Any:
    if hasattr(cv, "get_n_splits"):
        return cv
    if isinstance(cv, Integral):
        return check_count("cv", cv, least=2)
    raise TypeError(
        "cv must be a number of folds or a scikit-learn splitter. A list of splits cannot "
        "serve, since every run trains on other rows."
    )


def make_plan(
    entrants: dict[str, Entrant],
    problems: dict[str, Problem],
    asked: Terms,
    runs: int | None,
    max_evals: int | None,
) -> Plan:
    """List the jobs run by run, so that a study cut short has served all algorithms alike."""
    shared = (asked.protocol.identity, asked.estimator, asked.scoring, asked.cv, asked.seed)
    terms_key = digest(shared, code=True)
    datasets, jobs = {}, {}
    for name, problem in problems.items():
        terms = _settle(asked, problem)
        count = runs or asked.protocol.default_runs(problem)
        _check_splits(name, problem, terms, count)
        algorithms = {}
        for label, entrant in entrants.items():
            key = digest((terms_key, problem.key, entrant.key))
            algorithms[label] = {"key": key, "description": entrant.description}
            for run in range(count):
                jobs[key, run] = Trial(key, run, entrant, terms), problem
        datasets[name] = {
            "data": problem.key,
            "score": _score_name(terms),
            "algorithms": algorithms,
            "features": problem.features,
        }
    contents = {
        "terms": digest((terms_key, max_evals)),
        "settings": _settings(asked, max_evals),
        "datasets": datasets,
    }
    return Plan(contents, dict(sorted(jobs.items(), key=lambda item: item[0][1])))


def _settle(terms: Terms, problem: Problem) -> Terms:
    # The task is read from all rows: a training part alone might be read as the other task.
    estimator = terms.estimator
    if estimator is None:
        estimator = KNNRegressor() if problem.continuous else KNNClassifier()
    check_scoring(estimator, terms.scoring)
    return Terms(terms.protocol, estimator, terms.scoring, terms.cv, terms.seed)


def _check_splits(name: str, problem: Problem, terms: Terms, runs: int) -> None:
    try:
        terms.protocol.split(problem, is_classifier(terms.estimator), terms.seed, runs - 1)
    except ValueError as error:
        raise ValueError(f"Data set {name!r}: {error}") from None


def _score_name(terms: Terms) -> str:
    if terms.scoring is None:
        return "accuracy" if is_classifier(terms.estimator) else "R²"
    return terms.scoring if isinstance(terms.scoring, str) else "score"


def _settings(terms: Terms, max_evals: int | None) -> dict[str, Any]:
    scoring = getattr(terms.scoring, "__name__", terms.scoring)
    return {
        "protocol": terms.protocol.name,
        "estimator": "5 nearest neighbours" if terms.estimator is None else repr(terms.estimator),
        "scoring": "the estimator's own" if scoring is None else str(scoring),
        "cv": repr(terms.cv),
        "max_evals": "each algorithm's own" if max_evals is None else str(max_evals),
        "seed": terms.seed,
    }
