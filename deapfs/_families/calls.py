"""Weights and guides that study a whole task can also be called by themselves."""

from collections.abc import Callable
from typing import Any

from deapfs._core.seeding import draw_seed
from deapfs._core.table import as_rows_and_columns
from deapfs._families.neighbours.default import model_or_default
from deapfs._scoring.context import Context, Made
from deapfs._scoring.preparation import checked_task


def studied(
    kind: Callable[[Context], Made], context: Context | None, X: Any, y: Any, model: Any, seed: Any
) -> Made:
    """Return a study of this kind of the search's task or, in a call by itself, of X and y."""
    if context is None:
        X = as_rows_and_columns(X)
        model = model_or_default(model, y, X.shape[0], None, None)
        return kind(Context(checked_task(X, y, model, None, 5, draw_seed(seed))))
    if model is not None:
        raise ValueError("A search gives this the selector's estimator. Register it without one.")
    return context.once(kind, lambda: kind(context))
