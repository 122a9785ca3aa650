"""What deapfs knows of one kind of model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from deapfs._core.task import Task
from deapfs._core.view import View
from deapfs._families.general.f_score import f_score
from deapfs._scoring.predictions import Predictor, Unsupported


def no_predictor(task: Task) -> Predictor:
    raise Unsupported("the estimator has no fast path")


@dataclass(frozen=True)
class Family:
    matches: Callable[[View], bool]
    predictor: Callable[[Task], Predictor] = no_predictor
    """Makes the exact stand-in for a task's estimator, or raises `Unsupported` with the reason."""
    rankings: tuple[Callable[..., Any], ...] = (f_score,)
    """Weightings that suit such a model, for the default's race."""
    guide: Callable[[Task], Any] = lambda task: None
    """Returns the guide of the default's search, or None to search on the score itself."""
    n_sizes: int = 7
    n_finalists: int = 3
    generations: int = 7
    most_rows: int = 20_000
    """What the default can afford: its ``sizes``, ``finalists``, ``generations`` and ``rows``."""
