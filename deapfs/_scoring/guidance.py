"""Applying a toolbox's ``weigh`` and ``guide`` to a task."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from deapfs._core.fingerprint import digest
from deapfs._core.introspection import (
    offered_keywords,
    open_parameters,
    undecorated,
    unwrapped,
    wanted_keywords,
)
from deapfs._core.table import without_missing
from deapfs._core.target import columns_of
from deapfs._core.task import Task
from deapfs._core.types import Bits, Masks
from deapfs._engine.confinement import as_worker
from deapfs._engine.measure import Measure, Outcome
from deapfs._families.protocol import Unsupported
from deapfs._scoring.constant import constant_loss
from deapfs._scoring.context import Context
from deapfs._scoring.cross_validation import CrossValidation
from deapfs._scoring.fast import FastCrossValidation

_ON_REQUEST = ("estimator", "scoring")


def column_weights(context: Context, weigh: Callable[..., Any]) -> Any:
    """Return a weight for each column. They are equal if nothing can stand for the target."""
    task = context.task
    if task.target.coded is None:
        return np.ones(task.X.shape[1])
    if _wants_context("weigh", weigh):
        return weigh(task.X, task.target.given, _context=context)
    with as_worker():
        results = _apply("weigh", weigh, task, slice(None))
    # Some of scikit-learn's score functions return p-values too.
    results = [r[0] if isinstance(r, tuple) and np.ndim(r[0]) else r for r in results]
    return results[0] if len(results) == 1 else np.ma.masked_invalid(results).mean(0).filled(np.nan)


def guide_measure(context: Context, guide: Any) -> Measure:
    """Return a guide as a measure, on its batch kernel if it has one.

    A guide's ``_batch_form`` takes the table, the target and the guide's own keywords. Its
    ``_predictor`` takes a task, and stands in for the estimator in cross-validation.
    """
    task, function = context.task, unwrapped(guide)
    if _wants_context("guide", guide):
        return _Prepared(guide(task.X, task.target.given, _context=context))
    # functools.wraps copies the attribute, but a decorator must see every call.
    forms = () if hasattr(function, "__wrapped__") else dir(function)
    measure: Measure
    if "_predictor" in forms:
        measure = _Approximation(task, function, _keywords(task, guide))
    elif "_batch_form" in forms:
        keywords = _keywords(task, guide)
        wanted = inspect.signature(function._batch_form).parameters.keys() & keywords.keys()
        settings = {name: keywords[name] for name in wanted}
        measure = function._batch_form(task.table, task.target.coded, **settings)
    else:
        measure = _OneByOne(task, guide)
    measure.key = f"guide {digest([guide, task.shuffled, task.seed])}{task.sample}"
    return measure


def _keywords(task: Task, guide: Any) -> dict[str, Any]:
    defaults = {name: each.default for name, each in inspect.signature(guide).parameters.items()}
    return defaults | _facts("guide", guide, task, slice(None))


class _Approximation(Measure):
    """A cross-validated score from a predictor that is not exact, with a loss rescaled as R2 is."""

    def __init__(self, task: Task, guide: Any, keywords: dict[str, Any]) -> None:
        if keywords["estimator"] is not task.estimator:
            task = replace(task, estimator=keywords["estimator"], fit_params={})
        if keywords["scoring"] is not task.scoring:
            task = replace(task, scoring=keywords["scoring"], score_params={})
        if splits := keywords["splits"]:
            rows = np.arange(task.X.shape[0])
            task = replace(task, splits=[(rows[train], rows[test]) for train, test in splits])
        try:
            self.measure = FastCrossValidation(task, CrossValidation(task), guide._predictor)
        except Unsupported as reason:
            raise ValueError(f"{guide.__name__} cannot guide this search: {reason}.") from reason
        self.loss = constant_loss(task)

    def score(self, masks: Masks) -> list[Outcome]:
        outcomes = self.measure.score(masks)
        if self.loss is None:
            return outcomes
        return [1 - each / self.loss if isinstance(each, float) else each for each in outcomes]


def _wants_context(alias: str, function: Any) -> bool:
    return bool(wanted_keywords(alias, function, 2, ["_context"]))


class _Prepared(Measure):
    key, is_cheap = "prepared guide", True

    def __init__(self, function: Callable[[Masks], Any]) -> None:
        self.function = function

    def score(self, masks: Masks) -> list[float]:
        return self.function(masks).tolist()


class _OneByOne(Measure):
    def __init__(self, task: Task, guide: Any) -> None:
        self.task, self.guide = task, guide

    def score_one(self, mask: Bits) -> float:
        values = _apply("guide", self.guide, self.task, np.flatnonzero(mask))
        if np.size(values[0]) != 1 or values[0] is None:
            raise TypeError(f"'guide' must return one number for a subset, not {values[0]!r:.60}.")
        return float(np.mean(values))


def _facts(alias: str, function: Any, task: Task, columns: Any) -> dict[str, Any]:
    offered = {
        "nominal": task.table.nominal[columns],
        "continuous": not task.target.classes,
        "splits": None if task.shuffled else task.splits,
        "random_state": task.seed,
    }
    # A function with a default of its own, such as `weights.importance`, keeps it.
    required = open_parameters(function, 2)
    offered |= {name: getattr(task, name) for name in _ON_REQUEST if required.get(name)}
    return {name: offered[name] for name in offered_keywords(alias, function, 2, offered)}


def _apply(alias: str, function: Any, task: Task, columns: Any) -> list[Any]:
    """Call ``function(X, y)`` on numbers: for each target that varies, unless it takes them all."""
    facts, values = _facts(alias, function, task, columns), task.table.values[:, columns]
    targets = [task.target.coded]
    if targets[0].ndim == 2 and not any(
        getattr(f, "multi_output", 0) for f in undecorated(function)
    ):
        targets = [each for each in columns_of(targets[0]) if np.ptp(each)]
    return [
        function(
            values.copy() if "nominal" in facts else without_missing(values), y.copy(), **facts
        )
        for y in targets
    ]
