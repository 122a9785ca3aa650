"""What ``algorithm="auto"`` means for a task. It depends on shape, model and scorer alone."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from deap.base import Toolbox
from sklearn.base import is_classifier, is_regressor
from sklearn.preprocessing import StandardScaler

from deapfs import algorithms, guides, operators, steps, weights
from deapfs._core.task import Task
from deapfs._core.view import SCALERS
from deapfs._families import bayes, family_of, kernel_machines, linear, neighbours
from deapfs._scoring.cross_validation import scoring_name
from deapfs._scoring.fast import needs_only_predictions

Recipe = Callable[..., Toolbox]

_MOST_ROWS = 20_000
_FEW_ROWS, _MANY_COLUMNS_PER_ROW, _SHARP_FOCUS = 150, 5, 3.0
_ROWS_AT_FULL_PARSIMONY = 100
_WIDE_FOR_A_KERNEL = 50

_BY_ROW = ("accuracy", "r2", "neg_mean_squared_error", "neg_root_mean_squared_error")
_BY_CLASS = ("balanced_accuracy", "f1", "f1_macro", "matthews_corrcoef")


def recommend(task: Task, objectives: tuple[str, ...], has_costs: bool) -> Toolbox:
    model = task.estimator
    is_predictor = task.target.is_plain and (is_classifier(model) or is_regressor(model))
    is_usual = is_predictor and needs_only_predictions(task.scoring)
    can_be_guided = is_usual and set(objectives) <= {"score", "size", "cost"}
    recipe = algorithms.guided_front if objectives else algorithms.guided_annealing
    family = family_of(task)
    is_kernel_machine = family is kernel_machines.FAMILY
    if family in (neighbours.FAMILY, bayes.FAMILY) and not task.view.wrappers:
        toolbox = _for_quick_models(task, recipe)
    elif can_be_guided and is_kernel_machine and _is_wide_and_scaled(task):
        toolbox = _on_the_smooth_score(task, recipe, parsimony=0.05)
        toolbox.register("finalists", int, 8)
    elif family is linear.FAMILY and is_usual:
        toolbox = _on_a_path(recipe, weights.forward_ridge, guides.ridge_projection, 0.3, 10)
    elif can_be_guided and not has_costs:  # Elimination never learns of a cheap substitute.
        # The fewer the rows, the noisier the curve, and the more a feature must show.
        parsimony = round(max(math.sqrt(_ROWS_AT_FULL_PARSIMONY / task.X.shape[0]), 0.4), 2)
        finalists = 10 if objectives else 4
        toolbox = _on_a_path(
            recipe, weights.elimination, guides.elimination_curve, parsimony, finalists
        )
    else:
        toolbox = _without_a_guide(recipe, is_usual)
    if hasattr(toolbox, "guide") and not can_be_guided:
        toolbox.unregister("guide")
    # A kernel machine's time grows with the square of the rows, or faster.
    most_rows = _MOST_ROWS // 2 if is_kernel_machine else _MOST_ROWS
    if task.X.shape[0] > most_rows:
        toolbox.register("rows", int, most_rows)
    return toolbox


def _is_wide_and_scaled(task: Task) -> bool:
    """On such a table a kernel machine is slow to eliminate with, and likes what k-NN likes."""
    variances = StandardScaler(with_mean=False).fit(task.table.values).var_
    is_even = np.nanmax(variances) <= 25 * np.nanmedian(variances)
    return task.X.shape[1] > _WIDE_FOR_A_KERNEL and (_is_scaled(task) or is_even)


def _is_scaled(task: Task) -> bool:
    return any(type(step) in SCALERS for step in task.view.transformers)


def _resembles_default_model(task: Task) -> bool:
    model = task.view.model
    is_euclidean = getattr(model, "p", 2) == 2
    is_scaled = _is_scaled(task) or not hasattr(model, "p")
    return is_euclidean and is_scaled and getattr(model, "n_neighbors", 0) in range(3, 11)


def _for_quick_models(task: Task, recipe: Recipe) -> Toolbox:
    toolbox = _on_the_smooth_score(task, recipe, parsimony=0.2)
    if not (is_default_knn := _resembles_default_model(task)):
        toolbox.register("weigh", weights.mutual_information)
    if not (is_default_knn and scoring_name(task) in (*_BY_ROW, *_BY_CLASS)):
        toolbox.unregister("guide")
        vars(toolbox).pop("parsimony", None)
    return toolbox


def _on_the_smooth_score(task: Task, recipe: Recipe, parsimony: float) -> Toolbox:
    n_rows, n_columns = task.X.shape
    # Among so many columns, learned weights and wide moves find only chance patterns.
    is_scarce = n_rows < _FEW_ROWS and n_columns > _MANY_COLUMNS_PER_ROW * n_rows
    toolbox = recipe(focus=_SHARP_FOCUS) if is_scarce else recipe()
    if is_scarce:
        toolbox.register("weigh", weights.mutual_information)
    elif not hasattr(toolbox, "objectives"):
        toolbox.register("parsimony", float, parsimony)
    if scoring_name(task) in _BY_CLASS:
        toolbox.register("guide", guides.smooth_score, balanced=True)
    return toolbox


def _on_a_path(recipe: Recipe, weigh: Any, guide: Any, parsimony: float, finalists: int) -> Toolbox:
    toolbox = recipe(focus=0.5)
    toolbox.register("weigh", weigh)
    toolbox.register("guide", guide)
    toolbox.register("finalists", int, finalists)
    if hasattr(toolbox, "objectives"):
        toolbox.register("population", operators.init_prefixes, n=30)
        return toolbox
    toolbox.register("parsimony", float, parsimony)
    toolbox.register("population", operators.init_prefixes, n=300)
    toolbox.register("generation", steps.anneal, temperature=0.001)
    return toolbox


def _without_a_guide(recipe: Recipe, can_eliminate: bool) -> Toolbox:
    toolbox = recipe(size=10, generations=15)
    toolbox.unregister("guide")
    toolbox.register("weigh", weights.elimination if can_eliminate else weights.mutual_information)
    return toolbox
