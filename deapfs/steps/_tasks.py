"""Searches over different columns that learn from each other."""

import math
from functools import partial
from typing import Any

import numpy as np

from deapfs._core.individual import get_bits, set_bits, snapshot
from deapfs._engine.search import Search
from deapfs.steps._combinators import every
from deapfs.steps._islands import Island, advance_together, islands


class tasks(islands):
    """Run toolboxes as `islands`, each on columns of its own, with transfer between them.

    A task's alias ``columns``, such as `deapfs.operators.mask_at_knee`, returns the bits that it
    may use. Without one, or if they hold no subset within the limits, it uses all.

    There are two kinds of transfer. Migrants suit any family: they lose the features that their
    new task lacks, and are scored again if that changes them. Operators may also declare
    ``others``, a dict from each other task's number to its search, and ``stalled``, the
    generations since their own task's last new best. The logbook gains ``task_0_best_fitness``
    and so on.

    Parameters
    ----------
    *toolboxes : deap.base.Toolbox
        One for each task. They form a ring, in this order.
    interval : float, default=0.1
        The share of the run between migrations.
    n_migrants : int, default=1
        How many of its best each task then copies to the next, where they replace worse members.
    """

    def __call__(self, search: Search) -> None:
        if self not in search.state:
            ring: list[Island] = [
                _Task(search, each, f"task_{n}_") for n, each in enumerate(self.toolboxes)
            ]
            for task in ring:
                others = {n: other.view for n, other in enumerate(ring) if other is not task}
                task.view._offers = {"others": others, "stalled": 0}
                if task.view._optional("columns"):
                    task.keep_to(_checked(task.view.call("columns"), search.n_bits))
            search.state[self] = ring, every(self.interval, partial(self._migrate, ring))
        advance_together(search, *search.state[self])


def _checked(columns: Any, n_bits: int) -> Any:
    if np.shape(columns) != (n_bits,):
        raise TypeError(f"'columns' must return {n_bits} booleans, true for the task's bits.")
    return columns


class _Task(Island):
    def advance(self) -> None:
        best, offers = self.view.best, self.view._offers
        super().advance()
        offers["stalled"] = offers["stalled"] + 1 if self.view.best is best else 0

    def receive(self, newcomer: Any, origin: Search) -> bool:
        view, newcomer = self.view, snapshot(newcomer)
        (bits,) = view._encoding.repaired(get_bits(newcomer)[None], view.allowed, view.rng, False)
        set_bits(newcomer, bits)
        return super().receive(newcomer, origin)


def swap_columns(search: Search, share: float = 0.05) -> None:
    """Swap some of a task's columns for ones that it lacks, at random: PSO-EMT (Chen et al. 2022).

    Bits that are masked for the whole run stay out, and a swap that would leave no subset within
    ``max_cost`` is not made. It costs no evaluation.

    Parameters
    ----------
    search : Search
        The task's view of the run.
    share : float, default=0.05
        The share of its columns to swap.
    """
    before, whole = search.allowed, search._run.population.allowed
    inside, outside = np.flatnonzero(before), np.flatnonzero(whole & ~before)
    count, swapped = min(math.ceil(share * len(inside)), len(inside), len(outside)), before.copy()
    for pool in (inside, outside):
        swapped[search.rng.choice(pool, count, replace=False)] ^= True
    search._population.allowed = whole
    try:
        search.restrict(swapped)
    except ValueError:
        search._population.allowed = before
