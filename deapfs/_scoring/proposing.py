"""A task as those that only propose subsets should see it, so that they serve the user's model."""

from dataclasses import replace

import numpy as np
from sklearn.utils.class_weight import compute_sample_weight

from deapfs._core.table import Table
from deapfs._core.task import Task
from deapfs._core.types import Vector
from deapfs._scoring.cross_validation import scoring_name

_BY_CLASS = ("balanced_accuracy", "f1", "matthews_corrcoef", "recall")


def weighs_classes_equally(task: Task) -> bool:
    name = scoring_name(task)
    return isinstance(name, str) and (name in _BY_CLASS or name.endswith("_macro"))


def sample_weights(task: Task) -> Vector:
    """Return the weights that the model's ``fit`` gives the rows, with a mean of 1."""
    given = [value for key, value in task.fit_params.items() if key.endswith("sample_weight")]
    n_rows = task.X.shape[0]
    weights = np.asarray(given[-1], float) if given and np.shape(given[-1]) == (n_rows,) else 0
    return weights / np.mean(weights) if np.any(weights) else np.ones(n_rows)


def row_weights(task: Task) -> Vector:
    """Return `sample_weights` times the class weights of the model, or else of the scorer."""
    weights, by_class = sample_weights(task), getattr(task.view.model, "class_weight", None)
    if task.target.classes and task.target.is_single:
        if isinstance(by_class, dict):
            of_classes = [by_class.get(label, 1) for label in task.target.classes[0].tolist()]
            weights = weights * np.array(of_classes)[task.target.coded]
        elif by_class or weighs_classes_equally(task):
            weights = weights * compute_sample_weight("balanced", task.target.coded)
    return weights / weights.mean()


def as_the_model_sees(task: Task) -> Task:
    """Mark encoded columns as nominal, transform the target, and draw in its wildest values."""
    table = Table(task.table.values, task.table.nominal | task.view.one_hot_columns(task.X))
    if task.target.classes:
        return replace(task, table=table)
    values = task.view.seen_target(task.target.coded)
    low, high = np.percentile(values, [5, 95], axis=0)
    reach = np.where(high > low, high - low, np.inf)
    target = replace(task.target, coded=values.clip(low - reach, high + reach))
    return replace(task, table=table, target=target)
