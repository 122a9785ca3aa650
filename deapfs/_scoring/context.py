"""What deapfs's own weights and guides see of a fit, when they need more than X and y."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from deapfs._core.task import Task
from deapfs._core.types import Bits, Masks
from deapfs._engine.evaluator import Evaluator
from deapfs._engine.measure import Failure, Measure

Made = TypeVar("Made")


@dataclass(frozen=True)
class Context:
    """A function gets it by declaring ``_context``."""

    task: Task
    evaluator: Evaluator = field(default_factory=lambda: Evaluator(n_jobs=1))
    toolbox_map: Any = map
    max_size: float = math.inf
    kept: Sequence[int] = ()
    """The columns that every subset has."""
    made: dict[Hashable, Any] = field(default_factory=dict)
    subset: tuple[Bits, Any] | None = None
    """Behind a decorator: the mask that a guide is asked about, and the columns that it got."""

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy in another process scores by itself, and makes again what it needs."""
        return _alone, (self.task, self.max_size, self.kept)

    def once(self, key: Hashable, make: Callable[[], Made]) -> Made:
        """Return what `make` does, which all who ask for this key during one fit share."""
        if key not in self.made:
            self.made[key] = make()
        return self.made[key]

    def covers(self, X: Any) -> bool:
        """Tell whether a guide got the search's own columns, and not a decorator's."""
        return self.subset is None or X is self.subset[1]

    def answer(self, guide: Measure) -> Any:
        """Return a prepared guide to the search, or its value of one subset to a decorator."""
        return guide if self.subset is None else value_of(guide, self.subset[0])


def _alone(task: Task, max_size: float, kept: Sequence[int]) -> Context:
    return Context(task, max_size=max_size, kept=kept)


def value_of(guide: Measure, mask: Bits) -> Any:
    (outcome,) = guide.score(mask[None])
    if isinstance(outcome, Failure):
        raise outcome.error
    return outcome


class Formula(Measure):
    """A guide that is a quick function of a batch of masks."""

    is_cheap = True

    def __init__(self, function: Callable[[Masks], Any]) -> None:
        self.function = function

    def score(self, masks: Masks) -> list[float]:
        return self.function(masks).tolist()
