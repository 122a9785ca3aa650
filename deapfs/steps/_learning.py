"""Steps that learn from what a run has scored."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np

from deapfs._core.checks import check_whole
from deapfs._core.seeding import seeded
from deapfs._core.types import Masks, Vector
from deapfs._engine.aliases import check_step
from deapfs._engine.confinement import as_worker
from deapfs._engine.run import Request
from deapfs._engine.search import Search
from deapfs.operators._adaptive import Choice
from deapfs.operators._credit import merit_of
from deapfs.operators._pareto import front_numbers
from deapfs.steps._combinators import Step

Charge = Callable[[Request], None]


class adaptive(Choice):
    """Run one of several steps, and favour those whose individuals have gained.

    A step earns the mean gain of the individuals that it has scored, so cheap and dear steps are
    compared by the evaluation. The logbook has each one's share, as ``share:step:NAME``.

    Parameters
    ----------
    *parts : callable
        The steps.
    rule, credit, rate, floor, window, exploration
        As in `deapfs.operators.adaptive`, which also says what a gain is. A use is one call.
    """

    def _check_part(self, part: Any) -> None:
        check_step(part, "steps.adaptive()")

    def __call__(self, search: Search) -> None:
        number, yardstick, reward = self._choose(search, "step")
        gains: list[float] = []

        def watch(charge: Charge, request: Request) -> None:
            before = list(map(merit_of, request.individuals))
            charge(request)
            gains.extend(map(yardstick.gain, request.individuals, before))

        _run_through(watch, self.parts[number], search)
        reward(sum(gains) / max(1, len(gains)))


@dataclass(eq=False)
class prescreen:
    """Run a step, but score only those of its new candidates of which a regressor expects most.

    For each batch, a clone of `model` learns the scores of ``search.history`` from its masks. The
    candidates are ranked by the fitness, or the front, that its estimates would give them. The
    rest cost no evaluation, and count as failed: they have the worst fitness, and lose every
    comparison. An estimate never becomes a fitness or the best. Known subsets always pass.

    Parameters
    ----------
    step : callable
        The step, which should propose whole batches.
    model : regressor
        Any of scikit-learn's.
    keep : float or int, default=0.25
        The share of a batch's new candidates that is scored, rounded up; or their number.
    warm_up : int, default=20
        The scores that must be known before anything is screened.
    memory : int, default=1000
        The most subsets to learn from, which are the latest.
    """

    step: Step
    model: Any
    keep: float = 0.25
    warm_up: int = 20
    memory: int = 1000

    def __post_init__(self) -> None:
        check_step(self.step, "prescreen()")
        if not hasattr(type(self.model), "fit") or hasattr(self.model, "predict_proba"):
            raise TypeError(f"prescreen() takes a regressor, such as Ridge(), not {self.model!r}.")
        if isinstance(self.keep, Integral):
            check_whole("keep", self.keep, least=1)
        elif not (isinstance(self.keep, Real) and 0 < self.keep <= 1):
            raise ValueError(f"keep is a share in (0, 1] or a whole number, not {self.keep!r}.")
        check_whole("memory", self.memory, least=check_whole("warm_up", self.warm_up, least=1))

    def __call__(self, search: Search) -> None:
        _run_through(partial(self._screen, search), self.step, search)

    def _screen(self, search: Search, charge: Charge, request: Request) -> None:
        run, (steering, individuals, bits, reserve) = search._run, request
        history = run.histories[steering.measure]
        new = np.flatnonzero(history._lacks(bits))
        count = self.keep if isinstance(self.keep, Integral) else math.ceil(self.keep * len(new))
        if len(new) <= count or len(history) < self.warm_up:
            return charge(request)
        masks, values = history._latest(self.memory)
        if (is_known := np.isfinite(values).all(axis=1)).sum() < self.warm_up:
            return charge(request)
        estimates = self._estimates(masks[is_known], values[is_known], bits[new], run.plan.seed)
        dropped = new[_best_first(search, request, new, estimates)[count:]]
        kept = np.delete(np.arange(len(bits)), dropped).tolist()
        no_values = np.full((len(dropped), values.shape[1]), np.nan)
        run.rate(steering, [individuals[row] for row in dropped], bits[dropped], no_values)
        return charge(Request(steering, [individuals[row] for row in kept], bits[kept], reserve))

    def _estimates(self, masks: Masks, values: Vector, candidates: Masks, seed: int) -> Vector:
        X, unseen, columns = masks.astype(float), candidates.astype(float), []
        with as_worker():
            for y in values.T:
                model = seeded(self.model, seed)
                model.fit(X, y)
                columns.append(model.predict(unseen))
        return np.column_stack(columns)


def _best_first(search: Search, request: Request, rows: Any, estimates: Vector) -> Any:
    encoding, bits = search._encoding, request.bits[rows]
    sizes = bits.sum(axis=1) + encoding.n_kept
    rating = search._run.goal(request.steering).rate(estimates, sizes, encoding.cost(bits))
    keys = [-rating.priority[:, 0]]
    return np.lexsort(
        [*keys, front_numbers(rating.fitness)] if rating.fitness.shape[1] > 1 else keys
    )


def _run_through(between: Callable[[Charge, Request], None], step: Step, search: Search) -> None:
    """Run a step, with a function between it and the scoring of what it proposes."""
    charge = search._charge
    search._charge = partial(between, charge)
    try:
        step(search)
    finally:
        search._charge = charge
