"""Kinds of model. Each has a folder, and one entry in `FAMILIES`; the first that matches holds."""

from collections.abc import Sequence
from typing import Any

from deapfs._core.task import Task
from deapfs._engine.measure import Measure
from deapfs._families.bayes import family as bayes
from deapfs._families.family import Family
from deapfs._families.general import family as general
from deapfs._families.kernel_machines import family as kernel_machines
from deapfs._families.linear import family as linear
from deapfs._families.neighbours import family as neighbours
from deapfs._families.neighbours.default import model_or_default
from deapfs._families.trees import family as trees
from deapfs._scoring.cross_validation import CrossValidation
from deapfs._scoring.fast import FastCrossValidation, try_once
from deapfs._scoring.predictions import Predictor, Unsupported
from deapfs._scoring.preparation import checked_task

FAMILIES: list[Family] = [
    neighbours.FAMILY,
    linear.FAMILY,
    bayes.FAMILY,
    kernel_machines.FAMILY,
    trees.FAMILY,
    general.FAMILY,
]


def family_of(task: Task) -> Family:
    return next(family for family in FAMILIES if family.matches(task.view))


def make_task(
    X: Any,
    y: Any,
    estimator: Any,
    scoring: Any,
    cv: Any,
    seed: int,
    groups: Any = None,
    fit_params: dict[str, Any] | None = None,
    score_params: dict[str, Any] | None = None,
) -> Task:
    """Return `checked_task`, with the default k-NN if no estimator is given."""
    estimator = model_or_default(estimator, y, X.shape[0], scoring, fit_params)
    return checked_task(X, y, estimator, scoring, cv, seed, groups, fit_params, score_params)


def find_predictor(task: Task) -> Predictor:
    """Return the predictor that stands in for the task's estimator, or raise `Unsupported`."""
    if task.view.wrappers:
        raise Unsupported(f"the model is inside a {type(task.view.wrappers[0]).__name__}")
    return family_of(task).predictor(task)


def choose_measure(task: Task, others: Sequence[str] = ()) -> tuple[Measure, str]:
    """Return the quickest exact measure of a task, and a line that says which it is."""
    general = CrossValidation(task, others)
    if others or not task.target.is_single:
        try_once(general, task)
    pooling = "; predictions pooled, as the folds are too small for the metric" * general.pools
    try:
        fast = FastCrossValidation(task, general, find_predictor)
    except Unsupported as reason:
        return general, f"general cross-validation ({reason}){pooling}"
    return fast, fast.predictor.name + pooling
