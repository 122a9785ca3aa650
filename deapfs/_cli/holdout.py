"""Estimate what selection is worth on rows that it never saw."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import check_scoring

from deapfs._scoring.cutting import cut_model
from deapfs._studies.data import StudyData
from deapfs._studies.protocols import get_protocol
from deapfs.datasets import Dataset


@dataclass(frozen=True)
class HeldOut:
    score: float
    all_features_score: float
    selected: list[str]
    n_rows: int


def holdout_checkpoint(checkpoint: Path) -> Path:
    return checkpoint.with_name(checkpoint.name + ".holdout")


def hold_out(fitted: Any, data: Dataset) -> HeldOut:
    """Repeat a fitted selector's search on 70% of the rows, and score its choice on the rest."""
    train, test = split(data, fitted.task_, fitted.seed_)
    X, y = data.X.iloc[train], data.y.iloc[train]
    selector = clone(fitted).set_params(
        random_state=fitted.seed_,
        callback=None,
        checkpoint=fitted.checkpoint and holdout_checkpoint(Path(fitted.checkpoint)),
    )
    selector.fit(X, y, groups=None if data.groups is None else data.groups.iloc[train])
    if selector.stop_reason_ == "interrupted":
        raise KeyboardInterrupt

    def score(columns: list[str]) -> float:
        model, _ = cut_model(selector.estimator_, {}, X, X.columns.isin(columns), y)
        model = clone(model).fit(X[columns], y)
        scorer = check_scoring(model, selector.scoring)
        return float(scorer(model, data.X.iloc[test][columns], data.y.iloc[test]))

    selected = list(X.columns[selector.support_])
    return HeldOut(score(selected), score(list(X.columns)), selected, len(test))


def split(data: Dataset, task: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return training and test rows, with no group on both sides and every class in training."""
    rows = np.arange(len(data.y))
    groups = None if data.groups is None else pd.factorize(data.groups)[0]
    has_classes = task == "classification" and data.y.ndim == 1
    train, _ = get_protocol("holdout").split(
        StudyData(data.X, data.y, groups), has_classes, seed, 0
    )
    if has_classes:
        units = rows if groups is None else groups
        is_unseen = ~data.y.isin(data.y.iloc[train]).to_numpy()
        train = np.union1d(train, rows[np.isin(units, units[is_unseen])])
    test = np.setdiff1d(rows, train)
    if len(test) < 2:
        raise ValueError("there are too few rows to hold any out")
    return train, test
