"""Steps made of steps. They are objects, so that they pickle and print, and they hold no state."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from deap import base

from deapfs._engine.aliases import check_step
from deapfs._engine.run import Stop
from deapfs._engine.search import Search
from deapfs.steps._parts import Part, check_parts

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
    """Run each toolbox in turn, as a whole algorithm.

    A phase begins with its own ``population`` and ``start``. After the first, one member is the
    best so far. A toolbox without ``population`` carries on with the members that it finds. Its
    aliases, a ``guide`` included, stand in front of the outer toolbox's. Masks stay.

    `shares` divide the run, by default equally, and within a phase progress goes from 0 to 1. A
    phase that converges leaves the rest of its share to the next. The logbook gains ``phase``,
    ``phase_best_fitness`` and ``phase_best_size``.

    Parameters
    ----------
    *toolboxes : deap.base.Toolbox
        One for each phase, in order.
    shares : sequence of float, default=()
        The phases' relative lengths. One of 0 gets only what those before it leave.
    """

    toolboxes: tuple[base.Toolbox, ...]
    shares: tuple[float, ...] = ()

    def __init__(self, *toolboxes: base.Toolbox, shares: Sequence[float] = ()) -> None:
        check_parts(self, toolboxes)
        self.toolboxes, self.shares = toolboxes, tuple(shares) or (1,) * len(toolboxes)
        if len(self.shares) != len(toolboxes) or min(self.shares) < 0 or not self.shares[0]:
            raise ValueError(
                f"phases() takes one positive share for each toolbox, not {shares}. "
                "After the first, 0 is allowed."
            )

    def __call__(self, search: Search) -> None:
        if search.generations == math.inf and len(self.toolboxes) > 1:
            raise ValueError(
                "phases() shares out the run, but its 'generations' are infinite, so only the "
                "first phase would run. Register a number of them, or pass max_evals."
            )
        edges = [0.0, *(total / sum(self.shares) for total in accumulate(self.shares))]
        edges, begun = search.state.setdefault(self, (edges, {}))
        current = sum(start <= search.progress + _ROUNDING for start in edges[:-1]) - 1
        start, share = edges[current], edges[current + 1] - edges[current]
        earlier = [part.view for part in begun.values()]
        if is_new := current not in begun:
            begun[current] = Part(search, self.toolboxes[current])
        phase = begun[current].view
        phase.progress = max(0.0, search.progress - start) / share
        phase.generations = search.generations * share
        search._run.next_row[f"{search._log_prefix}phase"] = current
        try:
            if is_new:
                _begin(begun[current], earlier)
            phase._generation()
        except Stop as stop:
            if str(stop) != "converged" or current + 1 == len(self.toolboxes):
                raise
            edges[current + 1] = search.progress
        finally:
            begun[current].log_best("phase_")


def _begin(phase: Part, earlier: list[Search]) -> None:
    view = phase.view
    if not view._algorithm.has_population:
        if view._algorithm.start:
            view._score_first_population()
        elif scored := [member for member in view.population if member.fitness.valid]:
            phase.rate(scored)
        return
    # Phases with different guides each have a best of their own.
    sources = [each for each in (*earlier[::-1], phase.outer) if earlier and each.best]
    seeds = {bytes(each.best): (each.best, each) for each in sources}.values()
    view._start([best for best, _ in seeds])
    for best, source in seeds:  # A start may have put it aside.
        phase.receive(best, source)
