"""From the folds' records to an assessment."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from deapfs._assessment.intervals import intervals
from deapfs._assessment.judge import Judge
from deapfs._assessment.repeat import MOST_ROWS, Records
from deapfs._assessment.report import Assessment
from deapfs._assessment.splits import IN_ORDER, manner_of, units_of
from deapfs._assessment.substitutes import sample_of
from deapfs._core.task import Task
from deapfs._core.text import score_label
from deapfs._scoring.constant import constant_loss, constant_score
from deapfs._scoring.cross_validation import scoring_name
from deapfs._scoring.rows import Rows
from deapfs._scoring.sampling import on_rows, sample_rows
from deapfs._studies.data import StudyData
from deapfs._studies.folds import Folds

_COMMON_FOLDS = 3


def gather(records: Records, judge: Judge, data: StudyData, copies: Rows | None) -> Assessment:
    task, units, manner = judge.task, units_of(data, copies), manner_of(judge.task.splits, data)
    selected, everything = ([record[key] for record in records] for key in ("selected", "all"))
    score, all_features_score = judge.score(selected), judge.score(everything)
    if not np.isfinite([score, all_features_score]).all():
        raise ValueError(f"The score on the held-out rows is {score}.")
    supports = np.array([record["support"] for record in records])
    loss = constant_loss(task)
    grouped = data if copies is None else replace(data, groups=units)
    between = _variance_between(supports, grouped, task, manner in IN_ORDER)
    n_units = len(np.unique(np.concatenate([units[test] for _, test in task.splits])))
    interval, gain_interval = intervals(judge, selected, everything, between, n_units)
    if supports.all():
        gain_interval = (0.0, 0.0)
    names = pd.Index(data.features, name="feature")
    return Assessment(
        score=score,
        interval=interval,
        all_features_score=all_features_score,
        gain_interval=gain_interval,
        constant_score=judge.constant_score,
        by_size=_by_size(judge, records, all_features_score),
        lost_without=pd.Series(_lost_without(judge, records), names, name="lost_without"),
        supports=pd.DataFrame(supports, columns=names).rename_axis("fold"),
        splits=task.splits,
        scoring=score_label(scoring_name(task)),
        target=_target_name(data.y),
        n_rows=data.X.shape[0],
        seed=task.seed,
        _scale=1.0 if loss is None else -loss,
        _sample=sample_of(task.table),
        _manner=manner,
    )


def _variance_between(supports: np.ndarray, data: StudyData, task: Task, in_order: bool) -> float:
    """Return how much the folds' subsets differ in score, when all are tried on the same rows."""
    distinct, fold = np.unique(supports, axis=0, return_inverse=True)
    if len(distinct) == 1:
        return 0.0
    if data.X.shape[0] > MOST_ROWS:
        rows = sample_rows(task, MOST_ROWS)
        data, task = data.rows(rows), on_rows(task, rows)
    cv = task.splits if in_order or len(task.splits) <= _COMMON_FOLDS else _COMMON_FOLDS
    scores, is_empty = np.zeros(len(distinct)), ~distinct.any(axis=1)
    with warnings.catch_warnings(action="ignore"):
        try:
            folds = Folds(data, task.estimator, task.scoring, cv, task.seed)
            scores[~is_empty] = folds.scores(list(distinct[~is_empty]))[0]
        except ValueError:  # A class is too rare for the scorer; its few rows widen the interval.
            return 0.0
        if is_empty.any():
            scores[is_empty] = constant_score(replace(task, splits=folds.splits))
    return float(np.nan_to_num(pd.Series(scores[fold.ravel()]).var()))


def _by_size(judge: Judge, records: Records, all_features_score: float) -> pd.Series:
    offers = [record["by_size"] for record in records]
    scores = {}
    if all(offers):
        least = max(min(offer) for offer in offers)
        for size in sorted({size for offer in offers for size in offer if size >= least}):
            answers = [offer[max(each for each in offer if each <= size)] for offer in offers]
            scores[size] = judge.score(answers)
    scores[len(records[0]["support"])] = all_features_score
    return pd.Series(scores, name="score").rename_axis("n_selected")


def _lost_without(judge: Judge, records: Records) -> np.ndarray:
    """Take each feature out wherever a fold selected it, and scale the loss up to every fold."""
    losses = np.full(len(records[0]["support"]), np.nan)
    score = judge.score([record["whole"] for record in records])
    for column in {column for record in records for column in record["without"]}:
        answers = [record["without"].get(column, record["whole"]) for record in records]
        share = np.mean([column in record["without"] for record in records])
        losses[column] = (score - judge.score(answers)) / share
    return losses


def _target_name(y: Any) -> str | None:
    names = list(y.columns) if hasattr(y, "columns") else [getattr(y, "name", None)]
    return None if names == [None] else ", ".join(map(str, names))
