"""One outer fold: select on its training rows, and try the result on the others."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from deapfs._assessment.judge import Answer, answer
from deapfs._assessment.models import model_of
from deapfs._core.seeding import seeded
from deapfs._selector import FeatureSelector
from deapfs._studies.conditions import Trial
from deapfs._studies.data import StudyData
from deapfs._studies.folds import Folds
from deapfs._studies.held_out import HeldOut
from deapfs._studies.selecting import fit_selector, support_of

# Each feature, and each size, costs a fit in every fold.
_MOST_FEATURES_LEFT_OUT = 50
_EVERY_SIZE_UP_TO, _SIZE_RATIO = 12, 1.25

MOST_ROWS = 20_000
"""Enough to tell subsets apart, where their level does not matter."""


def fold_checkpoint(checkpoint: Any, fold: int) -> Path:
    return Path(f"{Path(checkpoint)}.fold{fold + 1}")


@dataclass(frozen=True)
class Repeat:
    """Makes a fold's record: its ``support``, and the answers of that subset and of others."""

    method: str | None
    uses_own_model: bool
    in_detail: bool = True
    """Whether to test more than the selected subset and all features."""

    def __call__(self, trial: Trial, held_out: HeldOut) -> dict[str, Any]:
        selector = _for_fold(trial, held_out.train)
        fit_selector(selector, held_out.train)
        if self.uses_own_model and hasattr(selector, "best_estimator_"):
            held_out = replace(held_out, estimator=model_of(selector))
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
            self.known[subset.tobytes()] = answer(self.held_out, subset, self.method)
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


def _for_fold(trial: Trial, train: StudyData) -> Any:
    selector = seeded(trial.entrant.selector, trial.seed)
    if isinstance(selector, FeatureSelector):
        checkpoint = selector.checkpoint and fold_checkpoint(selector.checkpoint, trial.run)
        return selector.set_params(
            random_state=trial.seed, checkpoint=checkpoint, n_jobs=None, verbose=0
        )
    has_cv = hasattr(selector, "get_params") and "cv" in selector.get_params(deep=False)
    if has_cv and train.groups is not None:
        shared = trial.conditions
        folds = Folds(train, shared.estimator, shared.scoring, selector.cv, trial.seed)
        selector.set_params(cv=folds.splits)
    return selector


def _without_each(support: np.ndarray) -> dict[int, np.ndarray]:
    chosen = np.flatnonzero(support).tolist() if support.sum() <= _MOST_FEATURES_LEFT_OUT else []
    return {column: support & (np.arange(len(support)) != column) for column in chosen}


def _by_size(selector: Any, support: np.ndarray) -> dict[int, np.ndarray]:
    """Return the subset that the selector would give under each limit on the size."""
    limits = _limits(len(support))
    if isinstance(selector, FeatureSelector):
        front = selector.front_.sort_values(["score", "n_selected"], ascending=[False, True])
        offers = list(zip(front["n_selected"], front["support"], strict=True))
    elif np.shape(getattr(selector, "scores_", ())) == support.shape:
        scores = np.nan_to_num(selector.scores_, nan=-np.inf)
        places = scores.argsort(kind="stable")[::-1].argsort()
        offers = [(limit, places < limit) for limit in reversed(limits)]
    elif np.shape(getattr(selector, "ranking_", ())) == support.shape:
        subsets = (selector.ranking_ <= rank for rank in np.unique(selector.ranking_)[::-1])
        offers = [(subset.sum(), subset) for subset in subsets]
    else:
        offers = [(support.sum(), support)]
    sizes = [size for size, _ in offers]
    last = next(limit for limit in limits if limit >= max(sizes))
    return {
        limit: next(subset for size, subset in offers if size <= limit)
        for limit in limits
        if min(sizes) <= limit <= last
    }


def _limits(n_columns: int) -> list[int]:
    limits = [1]
    while limits[-1] < n_columns:
        last = limits[-1]
        following = last + 1 if last < _EVERY_SIZE_UP_TO else round(last * _SIZE_RATIO)
        limits.append(min(n_columns, following))
    return limits
