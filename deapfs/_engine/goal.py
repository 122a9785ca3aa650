"""What a run strives for: how measured values become fitnesses."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from deap import base

from deapfs._core.types import Vector
from deapfs._engine.encoding import Encoding
from deapfs._engine.evaluator import Evaluator


class Rating(NamedTuple):
    """A row for each subset of a batch. Everywhere, more is better."""

    fitness: Vector
    """DEAP's weighted values."""
    priority: Vector
    """The best subset has the greatest row. The first column, its merit, goes to the log."""
    criteria: Vector
    """What the front is taken over."""


class Goal(Protocol):
    @property
    def fitness_type(self) -> type[base.Fitness]: ...

    @property
    def sign(self) -> float:
        """-1 if the log should show merits negated, because the user minimises."""

    @property
    def keeps_ties(self) -> bool:
        """Whether the front holds all subsets with equal criteria, or one of them."""

    @property
    def watches_front(self) -> bool:
        """Whether ``patience`` counts a better front as an improvement."""

    def rate(self, values: Vector, sizes: Any, costs: Any) -> Rating:
        """Rate subsets from their measured values, which are a row for each."""


@dataclass(frozen=True)
class Problem:
    """All that the loop knows of what it is solving."""

    encoding: Encoding
    evaluator: Evaluator
    goals: Callable[[Any], dict[str, Goal]]
    """Returns a goal for each measure, given the toolbox's first individual with its fitness."""
    weigh: Callable[[Any], Any]
    """Calls the operator ``weigh``, for one weight per column."""
