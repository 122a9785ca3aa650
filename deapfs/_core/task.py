"""A selection task: data, model, scorer and splits."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from deapfs._core.fingerprint import digest
from deapfs._core.table import Table
from deapfs._core.target import Target
from deapfs._core.types import Split
from deapfs._core.view import View, read_model


@dataclass(frozen=True)
class Task:
    """All that decides a score. With other `splits`, it measures on fewer folds or rows."""

    X: Any
    """The features as the user gave them, for the estimator."""
    table: Table
    """The same as numbers, for fast models, weights and guides."""
    target: Target
    estimator: Any
    scoring: Any
    splits: list[Split]
    shuffled: bool
    """Whether the splits are plain shuffled folds, with no groups or order to respect."""
    fit_params: dict[str, Any]
    score_params: dict[str, Any]
    seed: int
    groups: Any = None
    """The number of each row's group, if there are groups."""
    sample: str = ""
    """Says which rows it is on if not all, to tell its measures apart in a journal."""

    @cached_property
    def view(self) -> View:
        return read_model(self.estimator, self.X)

    def fingerprint(self) -> dict[str, str]:
        return {
            "data": digest([self.X, np.flatnonzero(self.table.nominal)]),
            "labels": digest(self.target.labels),
            "folds": digest(self.splits),
            "estimator": digest(self.estimator),
            "scoring": digest(self.scoring),
            "fit parameters": digest([self.fit_params, self.score_params]),
        }
