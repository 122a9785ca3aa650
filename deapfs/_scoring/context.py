"""What deapfs's own weights and guides see of a fit, when they need more than X and y."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from deapfs._core.seeding import draw_seed
from deapfs._core.table import as_rows_and_columns
from deapfs._core.task import Task
from deapfs._engine.evaluator import Evaluator
from deapfs._scoring.preparation import make_task

Path = TypeVar("Path")


@dataclass(frozen=True)
class Context:
    """A function gets it by declaring ``_context``. It is then called once, on all columns."""

    task: Task
    evaluator: Evaluator = field(default_factory=lambda: Evaluator(n_jobs=1))
    toolbox_map: Any = map
    max_size: float = math.inf
    kept: Sequence[int] = ()
    """The columns that every subset has."""
    paths: dict[Any, Any] = field(default_factory=dict)
    """What a weighting and its guide share."""


def path_of(
    kind: Callable[[Context], Path],
    context: Context | None,
    X: Any,
    y: Any,
    estimator: Any,
    random_state: Any,
) -> Path:
    """Return a search's path of this kind or, in a direct call, that of the given data."""
    if context is None:
        seed = draw_seed(random_state)
        context = Context(make_task(as_rows_and_columns(X), y, estimator, None, 5, seed))
    elif estimator is not None:
        raise ValueError(
            "In a search, this uses the selector's estimator. Register it without one."
        )
    if kind not in context.paths:
        context.paths[kind] = kind(context)
    return context.paths[kind]
