"""Steps made of steps. They are objects, so that they pickle and print, and they hold no state."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from deap import base

from deapfs._engine.aliases import check_step
from deapfs._engine.budget import Stop
from deapfs._engine.search import Search

Step = Callable[[Search], None]

_ROUNDING = 1e-9


def _check_steps(combinator: Any, *steps: Any) -> None:
    for step in steps:
        check_step(step, f"{type(combinator).__name__}()")


def _check_share(combinator: Any, share: float) -> None:
    if not 0 < share <= 1:
        raise ValueError(
            f"{type(combinator).__name__}() takes a share of the run in (0, 1], not {share!r}."
        )


@dataclass(eq=False, init=False)
class sequence:
    """Run steps one after another.

    Parameters
    ----------
    *steps : callable
        The steps, in order.
    """

    steps: tuple[Step, ...]

    def __init__(self, *steps: Step) -> None:
        _check_steps(self, *steps)
        self.steps = steps

    def __call__(self, search: Search) -> None:
        for step in self.steps:
            step(search)


@dataclass(eq=False)
class every:
    """Run a step each time that another `share` of the run has passed, but not at its start.

    Parameters
    ----------
    share : float
        The share of the run between calls, in (0, 1].
    step : callable
        The step to run.
    """

    share: float
    step: Step

    def __post_init__(self) -> None:
        _check_share(self, self.share)
        _check_steps(self, self.step)

    def __call__(self, search: Search) -> None:
        periods = math.floor(search.progress / self.share + _ROUNDING)
        if periods > search.state.get(self, 0):
            search.state[self] = periods
            self.step(search)


@dataclass(eq=False)
class when_stalled:
    """Run a step once the best has stood for a `share` of the run, then start counting again.

    In every other generation, run `otherwise`.

    Parameters
    ----------
    share : float
        The share of the run without a new best, in (0, 1].
    step : callable
        The step for a stalled search.
    otherwise : callable, default=None
        The step for the other generations.
    """

    share: float
    step: Step
    otherwise: Step | None = None

    def __post_init__(self) -> None:
        _check_share(self, self.share)
        _check_steps(self, self.step, self.otherwise or self.step)

    def __call__(self, search: Search) -> None:
        best, since = search.state.get(self, (None, 0.0))
        if best is not search.best:
            search.state[self] = best, since = search.best, search.progress
        if search.progress - since >= self.share - _ROUNDING:
            search.state.pop(self, None)
            self.step(search)
        elif self.otherwise:
            self.otherwise(search)


@dataclass(eq=False)
class with_probability:
    """Run a step with a probability, and `otherwise` the rest of the time.

    Parameters
    ----------
    probability : float
        The chance of `step` in each call.
    step : callable
        The step to run.
    otherwise : callable, default=None
        The step for the other calls.
    """

    probability: float
    step: Step
    otherwise: Step | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.probability <= 1:
            raise ValueError(f"A probability lies in [0, 1], not at {self.probability!r}.")
        _check_steps(self, self.step, self.otherwise or self.step)

    def __call__(self, search: Search) -> None:
        step = self.step if search.rng.random() < self.probability else self.otherwise
        if step:
            step(search)


@dataclass(eq=False, init=False)
class phases:
    """Run the ``generation`` of each toolbox in turn, on one population.

    `shares` divide the run, by default equally. Within a phase, progress goes from 0 to 1, steps
    start with a fresh ``state``, and the phase's own aliases stand in front of the outer toolbox's.
    A phase that converges leaves the rest of its share to the next.

    Parameters
    ----------
    *toolboxes : deap.base.Toolbox
        One for each phase, in order.
    shares : sequence of float, default=()
        The phases' relative lengths.
    """

    toolboxes: tuple[base.Toolbox, ...]
    shares: tuple[float, ...] = ()

    def __init__(self, *toolboxes: base.Toolbox, shares: Sequence[float] = ()) -> None:
        if not toolboxes or not all(hasattr(toolbox, "generation") for toolbox in toolboxes):
            raise TypeError("phases() takes toolboxes that have the alias 'generation'.")
        self.toolboxes, self.shares = toolboxes, tuple(shares) or (1,) * len(toolboxes)
        if len(self.shares) != len(toolboxes) or min(self.shares) <= 0:
            raise ValueError(f"phases() takes one positive share for each toolbox, not {shares}.")

    def __call__(self, search: Search) -> None:
        edges = [0.0, *(total / sum(self.shares) for total in accumulate(self.shares))]
        edges = search.state.setdefault(self, edges)
        current = sum(start <= search.progress + _ROUNDING for start in edges[:-1]) - 1
        start, share = edges[current], edges[current + 1] - edges[current]
        can_hand_over = current + 1 < len(self.toolboxes) and search.generations < math.inf
        if (self, current) not in search.state:
            search.state[self, current] = search._view(self.toolboxes[current])
        phase = search.state[self, current]
        phase.progress = max(0.0, search.progress - start) / share
        phase.generations = search.generations * share
        try:
            phase.toolbox.generation(phase)
        except Stop as stop:
            if not (can_hand_over and str(stop) == "converged"):
                raise
            edges[current + 1] = search.progress
