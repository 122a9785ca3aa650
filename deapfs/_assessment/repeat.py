"""An assessment's study: one entrant, whose runs are the outer folds."""

import warnings
from bisect import bisect_left
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.model_selection import check_cv
from sklearn.pipeline import Pipeline

from deapfs._core.task import Task
from deapfs._families.neighbours.default import default_estimator
from deapfs._selector import FeatureSelector
from deapfs._studies.conditions import Conditions, Trial
from deapfs._studies.data import StudyData
from deapfs._studies.entrants import Entrant
from deapfs._studies.held_out import Answer, HeldOut
from deapfs._studies.models import model_of, support_of
from deapfs._studies.protocols import get_protocol
from deapfs._studies.running import make_runs

Records = list[dict[str, Any]]

# Each feature, and each size, costs a fit in every fold.
_MOST_FEATURES_LEFT_OUT = 50
_EVERY_SIZE_UP_TO, _SIZE_RATIO = 12, 1.25

MOST_ROWS = 20_000
"""Enough to tell subsets apart, where their level does not matter."""


def own_selector(selector: Any) -> FeatureSelector | None:
    """Find a `FeatureSelector`, which may be in a pipeline or a fitted grid search."""
    fitted = getattr(selector, "best_estimator_", selector)
    parts = [fitted, *(fitted.named_steps.values() if isinstance(fitted, Pipeline) else ())]
    return next((part for part in parts if isinstance(part, FeatureSelector)), None)


def repeat_in_folds(
    selector: Any,
    data: StudyData,
    task: Task,
    repeat: "Repeat",
    n_jobs: int | None,
    verbose: bool | None,
) -> tuple[Records, list[str]]:
    """Return each fold's record, and the warnings that the folds gave."""
    if isinstance(selector, FeatureSelector) and selector.estimator is None:
        # The task is read from all rows: a training part alone might be read as the other task.
        selector = clone(selector).set_params(estimator=default_estimator(data.y, data.labels))
    entrant, folds = Entrant(clone(selector, safe=False), 0.0), range(len(task.splits))
    protocol = get_protocol(check_cv(task.splits))
    shared = Conditions(protocol, task.estimator, task.scoring, None, task.seed)
    jobs = [(Trial("fold", fold, entrant, shared, examine=repeat), data) for fold in folds]
    made = make_runs(jobs, n_jobs, verbose, stops_at_error=True)
    if made.interrupted:
        raise KeyboardInterrupt
    for (_, fold), failure in made.errors.items():
        message = f"Outer fold {fold + 1} of {len(folds)} failed. {failure.message}"
        raise ValueError(message) from failure.error
    return [made.records["fold", fold] for fold in folds], list(made.warnings)


@dataclass(frozen=True)
class Repeat:
    """Makes a fold's record: its ``support``, and the answers of that subset and of others."""

    method: str | None
    uses_own_model: bool
    in_detail: bool = True
    """Whether to test more than the selected subset and all features."""
    chosen_size: int | None = None

    def __call__(self, selector: Any, held_out: HeldOut) -> dict[str, Any]:
        if self.uses_own_model and hasattr(selector, "best_estimator_"):
            held_out = replace(held_out, estimator=model_of(selector))
        if self.chosen_size and (own := own_selector(selector)):
            own.choose(index=0)  # The least, for a repeat that has no subset so small.
            with suppress(ValueError):
                own.choose(self.chosen_size)
        support = support_of(selector, held_out.train.features)
        tester = _Tester(held_out, self.method)
        record = {
            "support": support,
            "selected": tester(support),
            "all": tester(np.ones_like(support)),
            "by_size": tester.where_possible(_by_size(selector, support) if self.in_detail else {}),
        }
        if held_out.train.X.shape[0] > MOST_ROWS:
            tester = _Tester(replace(held_out, train=_sample(held_out)), self.method)
        without = tester.where_possible(_without_each(support) if self.in_detail else {})
        return record | {"whole": tester(support), "without": without}


class _Tester:
    """Gives a subset's answer on one fold, fitting it only once."""

    def __init__(self, held_out: HeldOut, method: str | None) -> None:
        self.held_out, self.method, self.known = held_out, method, dict[bytes, Answer]()

    def __call__(self, subset: np.ndarray) -> Answer:
        if subset.tobytes() not in self.known:
            self.known[subset.tobytes()] = self.held_out.answer(subset, self.method)
        return self.known[subset.tobytes()]

    def where_possible(self, subsets: dict[int, np.ndarray]) -> dict[int, Answer]:
        answers = {}
        for key, subset in subsets.items():
            try:
                answers[key] = self(subset)
            except Exception as error:
                if subset.any():
                    warnings.warn(f"Some subsets could not be tested: {error}", stacklevel=2)
        return answers


def _sample(held_out: HeldOut) -> StudyData:
    """Draw training rows, among them one of every class."""
    train = held_out.train
    rows = np.random.RandomState(held_out.seed).permutation(train.X.shape[0])[:MOST_ROWS]
    if is_classifier(held_out.estimator) and train.labels.ndim == 1:
        rows = np.append(rows, np.flatnonzero(~pd.Series(train.labels).duplicated()))
    return train.rows(np.unique(rows))


def _without_each(support: np.ndarray) -> dict[int, np.ndarray]:
    chosen = np.flatnonzero(support).tolist() if support.sum() <= _MOST_FEATURES_LEFT_OUT else []
    return {column: support & (np.arange(len(support)) != column) for column in chosen}


def _by_size(selector: Any, support: np.ndarray) -> dict[int, np.ndarray]:
    """Return the subset that the selector would give under each limit on the size."""
    limits = _limits(len(support))
    if isinstance(selector, FeatureSelector):
        sizes = list(selector.front_["n_selected"])
        curve: Any = selector.curve_
        if curve is not None:  # Beyond the front, only the small sizes are worth a fit.
            sizes += list(curve["n_selected"].clip(upper=max(_EVERY_SIZE_UP_TO, *sizes)))
        return {limit: selector.choose(limit).support_ for limit in _spanning(limits, sizes)}
    if np.shape(getattr(selector, "scores_", ())) == support.shape:
        scores = np.nan_to_num(selector.scores_, nan=-np.inf)
        places = scores.argsort(kind="stable")[::-1].argsort()
        offers = [(limit, places < limit) for limit in reversed(limits)]
    elif np.shape(getattr(selector, "ranking_", ())) == support.shape:
        subsets = (selector.ranking_ <= rank for rank in np.unique(selector.ranking_)[::-1])
        offers = [(subset.sum(), subset) for subset in subsets]
    else:
        offers = [(support.sum(), support)]
    return {
        limit: next(subset for size, subset in offers if size <= limit)
        for limit in _spanning(limits, [size for size, _ in offers])
    }


def _spanning(limits: list[int], sizes: list[int]) -> list[int]:
    return limits[bisect_left(limits, min(sizes)) : bisect_left(limits, max(sizes)) + 1]


def _limits(n_columns: int) -> list[int]:
    limits = [1]
    while limits[-1] < n_columns:
        last = limits[-1]
        following = last + 1 if last < _EVERY_SIZE_UP_TO else round(last * _SIZE_RATIO)
        limits.append(min(n_columns, following))
    return limits
